import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { wallTime } from "@/format/zone";
import type { WhatIfState } from "@/gql/graphql";
import type { Tone } from "@/ui/Pill";

export const RUN_TONES: Record<WhatIfState, Tone> = {
  RUNNING: "info",
  DONE: "good",
  FAILED: "bad",
  CANCELLED: "neutral",
};

/** The API's span ends before `to`. People name its first and last day. */
export function useSpan() {
  const format = useFormat();
  const { timezone } = useSession().settings;
  return ({ from, to }: { from: string; to: string }) => {
    const [first, last] = [Date.parse(from), Date.parse(to) - 1];
    const dateOf = (moment: number) => wallTime(moment, timezone).slice(0, 10);
    return { from: dateOf(first), to: dateOf(last), text: `${format.date(first)} – ${format.date(last)}` };
  };
}
