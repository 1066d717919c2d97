import type { RegisteredSeriesFragment, Weekday } from "@/gql/graphql";
import { useLanguage } from "@/i18n";
import { useCommon } from "@/i18n/common";

export type Window = RegisteredSeriesFragment["windows"][number];

export const WEEK: Weekday[] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

export function useWeekdayName() {
  const { format } = new Intl.DateTimeFormat(useLanguage(), { weekday: "short", timeZone: "UTC" });
  // 2024 began on a Monday.
  return (day: Weekday) => format(Date.UTC(2024, 0, 1 + WEEK.indexOf(day)));
}

export function useWindowWording() {
  const t = useCommon();
  const nameOf = useWeekdayName();
  return ({ days, from, to }: Window) => {
    const when =
      days.length === WEEK.length
        ? t("everyDay")
        : WEEK.filter((day) => days.includes(day))
            .map(nameOf)
            .join(" ");
    return `${when} ${from}–${to}`;
  };
}
