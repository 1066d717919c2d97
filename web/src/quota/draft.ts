import { graphql } from "@/gql";
import type { QuotaInput, QuotaLimitsFragment } from "@/gql/graphql";
import { changedFields } from "@/ui/changedFields";
import { toNumber, toQuantity } from "@/ui/Inputs";

graphql(`
  fragment QuotaLimits on Quota {
    maxConcurrentGpus
    maxConcurrentJobs
    dailyGpuHours
    borrowLimit
    storageGb
    priority
    allowedProfiles
    series {
      series
      maxConcurrentGpus
      dailyGpuHours
    }
  }
`);

export type Quota = QuotaLimitsFragment | null | undefined;
export type QuotaDraft = ReturnType<typeof draftOf>;

/** A quota as a form holds it, where an empty field is no limit. */
export function draftOf(quota: Quota) {
  return {
    maxConcurrentGpus: toQuantity(quota?.maxConcurrentGpus),
    maxConcurrentJobs: toQuantity(quota?.maxConcurrentJobs),
    dailyGpuHours: toQuantity(quota?.dailyGpuHours || null),
    borrowLimit: toQuantity(quota?.borrowLimit),
    storageGb: toQuantity(quota?.storageGb || null),
    priority: toQuantity(quota?.priority || null),
    allowedProfiles: quota?.allowedProfiles ?? [],
    series: Object.fromEntries(
      (quota?.series ?? []).map(({ series, maxConcurrentGpus, dailyGpuHours }) => [
        series,
        { maxConcurrentGpus: toQuantity(maxConcurrentGpus), dailyGpuHours: toQuantity(dailyGpuHours || null) },
      ]),
    ),
  };
}

export function inputOf(draft: QuotaDraft): QuotaInput {
  return {
    maxConcurrentGpus: toNumber(draft.maxConcurrentGpus),
    maxConcurrentJobs: toNumber(draft.maxConcurrentJobs),
    dailyGpuHours: toNumber(draft.dailyGpuHours),
    borrowLimit: toNumber(draft.borrowLimit),
    storageGb: toNumber(draft.storageGb),
    priority: toNumber(draft.priority),
    allowedProfiles: draft.allowedProfiles,
    series: Object.entries(draft.series)
      .map(([series, its]) => ({
        series,
        maxConcurrentGpus: toNumber(its.maxConcurrentGpus),
        dailyGpuHours: toNumber(its.dailyGpuHours),
      }))
      .filter((its) => its.maxConcurrentGpus !== null || its.dailyGpuHours !== null),
  };
}

/** Only the limits that the form changes, so that saving it undoes nobody else's work. */
export function quotaChanges(quota: Quota, draft: QuotaDraft): QuotaInput {
  return changedFields(inputOf(draftOf(quota)), inputOf(draft));
}
