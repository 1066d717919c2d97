import { useEffect, useState } from "react";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { wallTime } from "@/format/zone";

/** The present, renewed this often. */
export function useNow(everyMs: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}

/** As 2026-09, in the service's zone. */
export function useCurrentMonth(): string {
  const { settings } = useSession();
  return wallTime(useNow(60_000), settings.timezone).slice(0, 7);
}

/** A date and time in the service's zone. */
export function Time({ at }: { at: string }) {
  const format = useFormat();
  return (
    <time dateTime={at} title={format.exactTime(at)} style={{ whiteSpace: "nowrap" }}>
      {format.dateTime(at)}
    </time>
  );
}

/** How long ago, or how soon. */
export function RelativeTime({ at }: { at: string }) {
  const format = useFormat();
  const now = useNow(5_000);
  return (
    <time dateTime={at} title={format.exactTime(at)} style={{ whiteSpace: "nowrap" }}>
      {format.relative(at, now)}
    </time>
  );
}
