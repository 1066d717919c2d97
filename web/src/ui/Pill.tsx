import type { ReactNode } from "react";
import type { JobState } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import classes from "./ui.module.css";

export type Tone = "neutral" | "good" | "info" | "warn" | "bad" | "special";

export function Pill({ tone = "neutral", dot, children }: { tone?: Tone; dot?: boolean; children: ReactNode }) {
  return (
    <span className={classes.pill} data-tone={tone} data-dot={dot || undefined}>
      {children}
    </span>
  );
}

export const STATE_TONES: Record<JobState, Tone> = {
  QUEUED: "warn",
  STARTING: "info",
  RUNNING: "good",
  PAUSED: "special",
  SUCCEEDED: "info",
  FAILED: "bad",
  CANCELLED: "neutral",
};

export const UNFINISHED: JobState[] = ["QUEUED", "STARTING", "RUNNING", "PAUSED"];

export function StatePill({ state }: { state: JobState }) {
  const t = useCommon();
  return (
    <Pill tone={STATE_TONES[state]} dot={UNFINISHED.includes(state)}>
      {t(`state.${state}`)}
    </Pill>
  );
}
