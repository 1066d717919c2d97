import { Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { instantOf } from "@/format/zone";
import type { QuotaInput } from "@/gql/graphql";
import { draftOf, inputOf, quotaChanges, type Quota, type QuotaDraft } from "./draft";
import { useLimitTexts } from "./limitTexts";
import { fieldOf, FIELDS, keyOf, useRaiseWording, type LimitId, type Raise } from "./raises";
import { useRaiseTexts } from "./raiseTexts";

/** What a form holds beside the limits: a time on the service's clock, and the keys of the raises that are ticked. */
export const NO_END = { until: "", renewed: [] as string[] };
export type EndDraft = typeof NO_END;

const BY_SERIES = ["max_concurrent_gpus", "daily_gpu_hours"];

/** Null is no limit. */
function valueIn(quota: QuotaInput, id: LimitId): number | null {
  const part: Omit<QuotaInput, "series"> | undefined = id.series
    ? quota.series?.find(({ series }) => series === id.series)
    : quota;
  const value = part?.[fieldOf(id)] ?? null;
  if (id.limit === "priority") return value ?? 0;
  return value === 0 && ["daily_gpu_hours", "storage_gb"].includes(id.limit) ? null : value;
}

function limitsIn(...quotas: QuotaInput[]): LimitId[] {
  const ids = new Set(quotas.flatMap((quota) => quota.series ?? []).map(({ series }) => series));
  return [
    ...Object.keys(FIELDS).map((limit) => ({ limit, series: null })),
    ...[...ids].flatMap((series) => BY_SERIES.map((limit) => ({ limit, series }))),
  ];
}

/** Turns a form into a mutation's `quota` and `until`, or throws its problem. Naming a limit replaces its raise, so
 * only those that were changed or ticked are named. */
export function useQuotaChange(quota: Quota, raises: readonly Raise[]) {
  const t = useRaiseTexts();
  const limitTexts = useLimitTexts();
  const format = useFormat();
  const { label } = useRaiseWording();
  const { timezone } = useSession().settings;
  const before = inputOf(draftOf(quota));

  // The server's complaints name no series, so they would land beside the wrong field.
  function checkRaise(id: LimitId, value: number | null) {
    const usual = raises.find((each) => keyOf(each) === keyOf(id))?.usual ?? valueIn(before, id);
    const refuse = (text: string) => {
      throw id.series
        ? new Problem(limitTexts("labelled", { label: label(id), text }))
        : new Problem(text, { field: fieldOf(id) });
    };
    if (usual === null) refuse(t("noLimitToRaise"));
    else if (value !== null && value <= usual) refuse(t("notAbove", { usual: format.number(usual) }));
    else if (value === null && id.series && id.limit === "max_concurrent_gpus") refuse(t("needsNumber"));
  }

  function raised(draft: QuotaDraft & EndDraft): QuotaInput {
    const after = inputOf(draft);
    const { allowedProfiles } = quotaChanges(quota, draft);
    const changes: QuotaInput = allowedProfiles ? { allowedProfiles } : {};
    const bySeries = new Map<string, object>();
    for (const id of limitsIn(before, after)) {
      const value = valueIn(after, id);
      if (value === valueIn(before, id) && !draft.renewed.includes(keyOf(id))) continue;
      checkRaise(id, value);
      // Within a series, null would leave the hours as they are, and 0 is no limit.
      if (id.series) bySeries.set(id.series, { ...bySeries.get(id.series), [fieldOf(id)]: value ?? 0 });
      else changes[fieldOf(id)] = value;
    }
    if (bySeries.size) changes.series = [...bySeries].map(([series, its]) => ({ series, ...its }));
    if (Object.keys(changes).length === 0) throw new Problem(t("nothingRaised"));
    return changes;
  }

  function forGood(draft: QuotaDraft & EndDraft): QuotaInput {
    const kept = raises.filter((each) => !each.series && draft.renewed.includes(keyOf(each)));
    return { ...Object.fromEntries(kept.map((each) => [fieldOf(each), each.value])), ...quotaChanges(quota, draft) };
  }

  return (draft: QuotaDraft & EndDraft) =>
    draft.until ? { quota: raised(draft), until: instantOf(draft.until, timezone) } : { quota: forGood(draft) };
}
