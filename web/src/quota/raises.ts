import { useSession } from "@/api/session";
import { secondsBetween, useFormat } from "@/format";
import { graphql } from "@/gql";
import type { RaisedLimitFragment } from "@/gql/graphql";
import { useLanguage } from "@/i18n";
import { useCommon } from "@/i18n/common";
import { useLimitTexts } from "./limitTexts";

graphql(`
  fragment RaisedLimit on Raise {
    limit
    series
    value
    usual
    until
  }
`);

export type Raise = RaisedLimitFragment;
/** Which limit of a quota. */
export type LimitId = Pick<Raise, "limit" | "series">;

/** The limits that can be raised, from their names in the cluster file to those in a quota. */
export const FIELDS = {
  max_concurrent_gpus: "maxConcurrentGpus",
  max_concurrent_jobs: "maxConcurrentJobs",
  daily_gpu_hours: "dailyGpuHours",
  borrow_limit: "borrowLimit",
  storage_gb: "storageGb",
  priority: "priority",
} as const;

export const fieldOf = ({ limit }: LimitId) => FIELDS[limit as keyof typeof FIELDS];
export const keyOf = ({ limit, series }: LimitId) => `${limit} ${series ?? ""}`;

/** Up to here, a weekday can mean only one day. */
const NEAR_SECONDS = 6 * 86_400;

/** Puts raises into words. */
export function useRaiseWording() {
  const t = useLimitTexts();
  const common = useCommon();
  const format = useFormat();
  const locale = useLanguage();
  const { timezone: timeZone } = useSession().settings;

  function when(until: string) {
    if (secondsBetween(Date.now(), until) > NEAR_SECONDS) return format.dateTime(until);
    const style = { weekday: "long", hour: "2-digit", minute: "2-digit", timeZoneName: "short" } as const;
    return new Date(until).toLocaleString(locale, { timeZone, hourCycle: "h23", ...style });
  }
  const sentence = (value: string | null, usual: string, until: string) =>
    t("raised", { value: value ?? common("noLimit"), usual, time: when(until) });
  const label = (id: LimitId) =>
    id.series ? t("ofSeries", { series: id.series, limit: t(fieldOf(id)) }) : t(fieldOf(id));
  const course = ({ value, usual, until }: Raise) =>
    sentence(value == null ? null : format.number(value), format.number(usual), until);

  return {
    label,
    /** Such as "24 until Friday 18:00, then 8". */
    course,
    /** The same, after the limit's name. */
    labelled: (raise: Raise) => t("labelled", { label: label(raise), text: course(raise) }),
    ofBudget: (budget: string | null | undefined, { usual, until }: { usual: string; until: string }) =>
      sentence(budget == null ? null : format.money(budget), format.money(usual), until),
  };
}
