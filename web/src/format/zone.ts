/** A time on the wall clock of a zone, as a `datetime-local` input holds it: 2026-09-01T08:00. */
export function wallTime(moment: number, timeZone: string): string {
  const style = { timeZone, dateStyle: "short", timeStyle: "short" } as const;
  // Swedish writes dates as ISO 8601 does.
  return new Intl.DateTimeFormat("sv-SE", style).format(moment).replace(" ", "T");
}

/** The instant at which a zone's wall clock shows this time, as ISO 8601. */
export function instantOf(wall: string, timeZone: string): string {
  const wanted = Date.parse(`${wall}Z`);
  const corrected = (guess: number) => guess + wanted - Date.parse(`${wallTime(guess, timeZone)}Z`);
  // Twice, since the zone's offset may change between the first guess and the answer.
  return new Date(corrected(corrected(wanted))).toISOString();
}

/** Dates are texts such as 2026-09-01. */
export function addDays(date: string, days: number): string {
  return new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);
}

export function datesOfMonth(period: string): string[] {
  return Array.from({ length: 31 }, (_, day) => addDays(`${period}-01`, day)).filter((date) => date.startsWith(period));
}

/** The range that a date input offers, which is also the API's. */
export const DATE_RANGE = { min: "1970-01-02", max: "2999-12-30" };

/** While a year is being typed, a date input holds years such as 0020. */
export const isInRange = (date: string) => /^\d{4}-/.test(date) && date >= DATE_RANGE.min && date <= DATE_RANGE.max;
