import { addDays, datesOfMonth, instantOf, isInRange, wallTime } from "@/format/zone";

export const VIEWS = ["week", "month"] as const;
export type View = (typeof VIEWS)[number];

export const dateAt = (moment: number, zone: string) => wallTime(moment, zone).slice(0, 10);

/** The calendar's week that holds this instant. */
export const calendarPath = (at: string, zone: string) => `/calendar?date=${dateAt(Date.parse(at), zone)}`;

export const isDate = (text: string) => isInRange(text) && !Number.isNaN(Date.parse(text)) && addDays(text, 0) === text;

/** 0 is Monday. */
export const weekdayOf = (date: string) => (new Date(date).getUTCDay() + 6) % 7;

/** The week or month around a date. Instants are milliseconds; a day is not always 24 hours long. */
export function spanOf(view: View, date: string, zone: string) {
  const dates =
    view === "month"
      ? datesOfMonth(date.slice(0, 7))
      : Array.from({ length: 7 }, (_, day) => addDays(date, day - weekdayOf(date)));
  const next = addDays(dates.at(-1)!, 1);
  const midnights = [...dates, next].map((each) => Date.parse(instantOf(`${each}T00:00`, zone)));
  const [start, end] = [midnights[0]!, midnights.at(-1)!];
  return {
    view,
    start,
    end,
    days: dates.map((each, index) => ({ date: each, start: midnights[index]!, end: midnights[index + 1]! })),
    previous: view === "month" ? `${addDays(dates[0]!, -1).slice(0, 7)}-01` : addDays(dates[0]!, -7),
    next,
    /** How far through it an instant is, from 0 to 1. */
    share: (moment: number) => Math.min(1, Math.max(0, (moment - start) / (end - start))),
  };
}

export type Span = ReturnType<typeof spanOf>;
