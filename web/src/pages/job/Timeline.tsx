import { Button, Text } from "@mantine/core";
import { useState } from "react";
import { useSession } from "@/api/session";
import { secondsBetween, useFormat } from "@/format";
import type { JobDetailFragment } from "@/gql/graphql";
import { useJobTexts } from "@/jobs/texts";
import { Panel } from "@/ui/Page";
import { useNow } from "@/ui/Time";
import classes from "./job.module.css";
import { phasesOf, type Phase } from "./phases";
import { useTexts } from "./texts";

const LATEST_SHOWN = 8;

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
    return t(!to && kind === "QUEUED" ? "now.QUEUED" : `phase.${kind}`, { attempt: attempt?.number });
  }
  function outcome({ number, endedBy, reclaimedFor, exitCode }: NonNullable<Phase["attempt"]>) {
    if (reclaimedFor) return t("reclaimedFor", { team: teamName(reclaimedFor) });
    if (endedBy === "FINISHED" && exitCode != null) return jobTexts("exitCode", { code: exitCode });
    const isLast = job.state === "FAILED" && number === job.attempts.length;
    if (endedBy === "TIME_LIMIT" && !isLast && job.state !== "CANCELLED") return t("earlierLimit");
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
          const places = attempt?.shares
            .map(({ node, cards }) => (cards.length ? `${node} × ${cards.length}` : node))
            .join(", ");
          return (
            <li key={hidden + index} data-phase={phase.kind}>
              <div>
                <Text inherit fw={560}>
                  {[title(phase), attempt && outcome(attempt), phase.by && t("by", { name: phase.by })]
                    .filter(Boolean)
                    .join(" · ")}
                </Text>
                <Text size="xs" c="dimmed">
                  {[format.exactTime(phase.from), places, attempt?.isGuest && t("asGuest")].filter(Boolean).join(" · ")}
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
