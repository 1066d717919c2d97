import { Button, Text } from "@mantine/core";
import { useState } from "react";
import { useSession } from "@/api/session";
import { secondsBetween, useFormat } from "@/format";
import type { JobDetailFragment } from "@/gql/graphql";
import { useJobTexts } from "@/jobs/texts";
import { Panel } from "@/ui/Page";
import { useNow } from "@/ui/Time";
import classes from "./job.module.css";
import { useTexts } from "./texts";

const LATEST_SHOWN = 8;

interface Phase {
  kind: "QUEUED" | "PAUSED" | "STARTING" | "RUNNING";
  from: string;
  /** Null while it lasts. */
  to: string | null;
  attempt?: JobDetailFragment["attempts"][number];
}

/** The job's life with no gaps. The moments of starting count as the wait before an attempt that did run. */
function phasesOf(job: JobDetailFragment): Phase[] {
  const phases: Phase[] = [];
  let from: string | null = job.submittedAt;
  let gap: Phase["kind"] = "QUEUED";
  for (const attempt of job.attempts) {
    const began = attempt.startedAt ?? attempt.createdAt;
    phases.push({ kind: gap, from: from ?? began, to: began });
    phases.push({ kind: attempt.startedAt ? "RUNNING" : "STARTING", from: began, to: attempt.endedAt, attempt });
    from = attempt.endedAt;
    gap = attempt.endedBy === "PAUSED" ? "PAUSED" : "QUEUED";
  }
  if (job.state === "QUEUED" || job.state === "PAUSED") {
    phases.push({ kind: job.state, from: from ?? job.submittedAt, to: null });
  } else if (from && job.endedAt && (phases.length === 0 || secondsBetween(from, job.endedAt) >= 1)) {
    phases.push({ kind: gap, from, to: job.endedAt });
  }
  return phases;
}

export function Timeline({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const format = useFormat();
  const { teamName } = useSession();
  const now = useNow(1_000);
  const [showsAll, setShowsAll] = useState(false);
  const phases = phasesOf(job);
  const hidden = showsAll ? 0 : Math.max(0, phases.length - LATEST_SHOWN);
  const seconds = ({ from, to }: Phase) => Math.max(0, secondsBetween(from, to ?? now));

  function title({ kind, to, attempt }: Phase) {
    const isWaitingNow = !to && (kind === "QUEUED" || kind === "PAUSED");
    return t(isWaitingNow ? `now.${kind}` : `phase.${kind}`, { attempt: attempt?.number });
  }
  function outcome({ endedBy, reclaimedFor, exitCode }: NonNullable<Phase["attempt"]>) {
    if (reclaimedFor) return t("reclaimedFor", { team: teamName(reclaimedFor) });
    if (endedBy === "FINISHED" && exitCode != null) return jobTexts("exitCode", { code: exitCode });
    return endedBy === "PAUSED" ? t("pausedByPerson") : endedBy && jobTexts(`ended.${endedBy}`);
  }

  return (
    <Panel title={t("timeline")}>
      <div className={classes.bar} aria-hidden>
        {phases.map((phase, index) => (
          <span
            key={index}
            data-phase={phase.kind}
            title={title(phase)}
            style={{ flexGrow: 1 + 100 * seconds(phase) }}
          />
        ))}
      </div>
      {hidden > 0 && (
        <Button size="compact-sm" variant="subtle" mt="sm" onClick={() => setShowsAll(true)}>
          {t("earlier", { count: hidden })}
        </Button>
      )}
      <ol className={classes.phases}>
        {phases.slice(hidden).map((phase, index) => {
          const { attempt } = phase;
          const places = attempt?.shares.map(({ node, cards }) => `${node} × ${cards.length}`).join(", ");
          return (
            <li key={hidden + index} data-phase={phase.kind}>
              <div>
                <Text inherit fw={560}>
                  {[title(phase), attempt && outcome(attempt)].filter(Boolean).join(" · ")}
                </Text>
                <Text size="xs" c="dimmed">
                  {[format.exactTime(phase.from), places].filter(Boolean).join(" · ")}
                </Text>
              </div>
              <Text inherit c="dimmed" className="figures">
                {format.duration(seconds(phase))}
              </Text>
            </li>
          );
        })}
      </ol>
    </Panel>
  );
}
