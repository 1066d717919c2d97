import { useFormat } from "@/format";
import { useCommon } from "@/i18n/common";
import type { Quota } from "./draft";
import { useLimitTexts } from "./limitTexts";

/** Puts quotas into words. */
export function useLimitWording() {
  const t = useLimitTexts();
  const common = useCommon();
  const format = useFormat();

  /** Each limit that is set, by its label. */
  function limits(quota: Quota): Map<string, string> {
    if (!quota) return new Map();
    const all: [string, number | string | null | undefined][] = [
      [t("maxConcurrentGpus"), quota.maxConcurrentGpus],
      [t("maxConcurrentJobs"), quota.maxConcurrentJobs],
      [t("dailyGpuHours"), quota.dailyGpuHours || null],
      [t("borrowLimit"), quota.borrowLimit],
      [t("storageGb"), quota.storageGb || null],
      [t("priority"), quota.priority || null],
      [t("allowedProfiles"), quota.allowedProfiles.join(", ") || null],
    ];
    for (const { series, maxConcurrentGpus, dailyGpuHours } of quota.series) {
      all.push([t("ofSeries", { series, limit: t("maxConcurrentGpus") }), maxConcurrentGpus]);
      all.push([t("ofSeries", { series, limit: t("dailyGpuHours") }), dailyGpuHours || null]);
    }
    const set = all.filter(([, value]) => value != null);
    return new Map(set.map(([label, value]) => [label, typeof value === "number" ? format.number(value) : value!]));
  }

  return {
    /** In one line. */
    brief(quota: NonNullable<Quota>): string {
      const main = [
        quota.maxConcurrentGpus != null && common("gpuCount", { count: quota.maxConcurrentGpus }),
        quota.maxConcurrentJobs != null && common("jobCount", { count: quota.maxConcurrentJobs }),
        quota.dailyGpuHours > 0 && t("hoursADay", { hours: format.number(quota.dailyGpuHours) }),
        quota.borrowLimit != null && t("borrows", { count: quota.borrowLimit }),
      ].filter(Boolean);
      const shown = main.length ? main : [...limits(quota)].slice(0, 1).map((limit) => limit.join(": "));
      const count = limits(quota).size - shown.length;
      return [...shown, ...(count ? [t("moreLimits", { count })] : [])].join(" · ") || common("noLimit");
    },
    differences(before: Quota, after: Quota) {
      const [were, are] = [limits(before), limits(after)];
      const unset = (label: string) => (label === t("priority") ? "0" : common("noLimit"));
      return [...new Set([...were.keys(), ...are.keys()])]
        .filter((label) => were.get(label) !== are.get(label))
        .map((label) => ({ label, before: were.get(label) ?? unset(label), after: are.get(label) ?? unset(label) }));
    },
  };
}
