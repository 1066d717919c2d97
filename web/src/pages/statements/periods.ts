import { useFormat } from "@/format";
import { useTexts } from "./texts";

export const isMonth = (period: string) => /^\d{4}-\d\d$/.test(period);

/** The quarters and years, as the API names them, in which these months lie. */
export function longerPeriods(months: string[], fiscalYearStart: number) {
  const named = (start: number, prefix: string) => {
    const places = months.map((month) => {
      const shifted = Number(month.slice(0, 4)) * 12 + Number(month.slice(5)) - 1 + ((13 - start) % 12);
      return { year: `${prefix}${Math.floor(shifted / 12)}`, quarter: Math.floor((shifted % 12) / 3) + 1 };
    });
    return [...new Set(places.flatMap(({ year, quarter }) => [year, `${year}-Q${quarter}`]))];
  };
  return { calendar: named(1, ""), fiscal: fiscalYearStart === 1 ? [] : named(fiscalYearStart, "FY") };
}

/** Puts any period into words. */
export function usePeriodName() {
  const t = useTexts();
  const format = useFormat();
  return (period: string) => {
    const [, fiscal, year, quarter] = /^(FY)?(\d{4})(?:-Q(\d))?$/.exec(period) ?? [];
    if (!year) return period.split("..").map(format.month).join(" – ");
    const name = t(fiscal ? "fiscalYear" : "year", { year });
    return quarter ? t("quarter", { quarter, year: name }) : name;
  };
}
