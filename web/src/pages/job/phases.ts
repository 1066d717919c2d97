import { secondsBetween } from "@/format";
import type { JobDetailFragment } from "@/gql/graphql";

export interface Phase {
  kind: "QUEUED" | "PAUSED" | "STARTING" | "RUNNING" | "STOPPING";
  from: string;
  /** Null while it lasts. */
  to: string | null;
  attempt?: JobDetailFragment["attempts"][number];
  /** Who paused it. */
  by?: string | null;
}

/** The time between attempts, cut where the job was paused or resumed. */
function waits({ controls }: JobDetailFragment, from: string, to: string | null): Phase[] {
  const turns = controls.filter(({ action }) => action !== "CANCEL");
  const cuts = turns.map(({ at }) => at).filter((at) => at > from && (to === null || at < to));
  return [from, ...cuts].map((start, index) => {
    const last = turns.findLast(({ at }) => at <= start);
    const span = { from: start, to: cuts[index] ?? to };
    return last?.action === "PAUSE" ? { kind: "PAUSED", by: last.by, ...span } : { kind: "QUEUED", ...span };
  });
}

/** The job's life. The moments of starting count as the wait before an attempt that did run. */
export function phasesOf(job: JobDetailFragment): Phase[] {
  const phases: Phase[] = [];
  let from: string | null = job.submittedAt;
  for (const attempt of job.attempts) {
    const { startedAt, endedAt, releasedAt } = attempt;
    const began = startedAt ?? attempt.createdAt;
    phases.push(...waits(job, from ?? began, began));
    phases.push({ kind: startedAt ? "RUNNING" : "STARTING", from: began, to: endedAt, attempt });
    if (endedAt && attempt.endedBy !== "FINISHED") phases.push({ kind: "STOPPING", from: endedAt, to: releasedAt });
    from = releasedAt;
  }
  if (from) phases.push(...waits(job, from, job.endedAt));
  const isBrief = ({ kind, from: start, to, attempt }: Phase) =>
    !attempt && to !== null && secondsBetween(start, to) < (kind === "PAUSED" ? 0.001 : 1);
  return phases.filter((phase, index) => index === 0 || !isBrief(phase));
}
