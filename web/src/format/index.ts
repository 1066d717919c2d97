import { useMemo } from "react";
import { useSession } from "@/api/session";
import { useLanguage } from "@/i18n";
import { useCommon } from "@/i18n/common";
import { toDecimal, type Micros } from "./money";

/** ISO 8601, as the API gives it, or milliseconds since 1970. */
export type Moment = string | number;

// prettier-ignore
const UNITS = [["days", 86_400], ["hours", 3_600], ["minutes", 60], ["seconds", 1]] as const;

export function secondsBetween(from: Moment, to: Moment): number {
  return (new Date(to).getTime() - new Date(from).getTime()) / 1000;
}

/** Numbers, money and times in the reader's language, the service's currency and the service's time zone. */
export function useFormat() {
  const locale = useLanguage();
  const t = useCommon();
  const { timezone, currency } = useSession().settings;

  return useMemo(() => {
    const moments = (options: Intl.DateTimeFormatOptions, timeZone = timezone) => {
      const format = new Intl.DateTimeFormat(locale, { timeZone, hourCycle: "h23", ...options });
      return (moment: Moment) => format.format(new Date(moment));
    };
    // Given a decimal string, Intl rounds it exactly, half up.
    const amounts = (maximumFractionDigits: number) => {
      const style = { style: "currency", currency, minimumFractionDigits: 2, maximumFractionDigits } as const;
      const format = new Intl.NumberFormat(locale, style);
      return (micros: Micros) => format.format(toDecimal(micros));
    };
    const [coarse, fine] = [1, 2].map(
      (maximumFractionDigits) => new Intl.NumberFormat(locale, { maximumFractionDigits }),
    );
    const number = (value: number) => (Math.abs(value) < 10 ? fine! : coarse!).format(value);
    const relative = new Intl.RelativeTimeFormat(locale, { style: "short" });
    const day = { month: "short", day: "numeric" } as const;
    const clock = { hour: "2-digit", minute: "2-digit" } as const;
    const year = moments({ year: "numeric" });
    const thisYear = moments({ ...day, ...clock, timeZoneName: "short" });
    const otherYear = moments({ year: "numeric", ...day, ...clock, timeZoneName: "short" });
    const month = moments({ year: "numeric", month: "long" }, "UTC");
    const exact = moments({ year: "numeric", ...day, ...clock, second: "2-digit" });

    return {
      number,
      percent: new Intl.NumberFormat(locale, { style: "percent" }).format,
      /** GPU-seconds as a number of GPU-hours. */
      hours: (seconds: number) => number(seconds / 3600),
      /** To the cent. */
      money: amounts(2),
      /** With every decimal place that it has. */
      price: amounts(6),
      /** With the zone's short name. */
      dateTime: (moment: Moment) => (year(moment) === year(Date.now()) ? thisYear : otherYear)(moment),
      /** To the second, with the zone's full name. */
      exactTime: (moment: Moment) => `${exact(moment)} ${timezone}`,
      date: moments({ year: "numeric", ...day }),
      day: moments(day),
      clock: moments({ ...clock, second: "2-digit" }),
      /** A period such as 2026-09. */
      month: (period: string) => month(`${period}-01T00:00:00Z`),
      /** Its two largest units, such as 3h 20m. */
      duration(seconds: number) {
        const whole = Math.max(0, Math.round(seconds));
        const parts = UNITS.map(([unit, size], index) => {
          return { unit, n: Math.floor((whole % (UNITS[index - 1]?.[1] ?? Infinity)) / size) };
        });
        const largest = parts.findIndex(({ n }) => n > 0);
        const shown = largest < 0 ? parts.slice(-1) : parts.slice(largest, largest + 2).filter(({ n }) => n > 0);
        return shown.map(({ unit, n }) => t(unit, { n })).join(locale === "en" ? " " : "");
      },
      relative(moment: Moment, now: Moment) {
        const seconds = secondsBetween(now, moment);
        if (seconds > -60 && seconds < 5) return t("justNow");
        const [unit, size] = UNITS.find(([, each]) => Math.abs(seconds) >= each)!;
        return relative.format(Math.round(seconds / size), unit).replaceAll(" ", "\u00a0");
      },
    };
  }, [locale, t, timezone, currency]);
}
