import { Box, Group, Skeleton, Stack } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { ChangeInput, PreviewedJobFragment, PreviewedStopFragment, PreviewChangeQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useReasonWording } from "@/reasons/wording";
import { Dim, Noted } from "@/ui/Cells";
import { useProblemText } from "@/ui/Loaded";
import { Pill, type Tone } from "@/ui/Pill";
import { PreviewBox } from "./PreviewBox";
import classes from "./previews.module.css";
import { useTexts } from "./texts";

graphql(`
  fragment PreviewedJob on Job {
    id
    name
    gpus
    series
    user {
      username
    }
  }

  fragment PreviewedStop on PreviewedPause {
    at
    pausedBy
    reclaimedFor
    job {
      ...PreviewedJob
    }
  }
`);

const PreviewChange = graphql(`
  query PreviewChange($input: ChangeInput!) {
    previewChange(input: $input) {
      startCount
      pauseCount
      laterPauseCount
      lookedAheadTo
      overLimitCount
      waitCount
      newlyHeldCount
      starts {
        afterReclaim
        job {
          ...PreviewedJob
        }
      }
      pauses {
        ...PreviewedStop
      }
      laterPauses {
        ...PreviewedStop
      }
      overLimit {
        reclaimable
        job {
          ...PreviewedJob
        }
      }
      waits {
        newlyHeld
        reasons {
          ...Reason
        }
        job {
          ...PreviewedJob
        }
      }
    }
  }
`);

const CAUSES = ["YIELDED", "MOVED", "WINDOW", "DRAINED", "BOOKED"] as const;

/** Which jobs would start, be paused now or later, or wait if an admin saved `change`. It follows both the form and the queue. */
export function QueuePreview({ change, title }: { change: ChangeInput; title?: string }) {
  const t = useTexts();
  const explain = useProblemText();
  const typed = JSON.stringify(change);
  const [rested] = useDebouncedValue(typed, 300);
  const input = JSON.parse(rested) as ChangeInput;
  const { data, problem, isStale } = useLiveQuery(PreviewChange, { input }, ["JOBS", "CONFIG"]);
  const isBusy = isStale || rested !== typed || !(data || problem);
  return (
    <PreviewBox title={title ?? t("title")} isBusy={isBusy}>
      {problem ? (
        <Dim>{t("unknown", { problem: explain(problem) })}</Dim>
      ) : data ? (
        <Outcomes {...data.previewChange} />
      ) : (
        <Skeleton height={20} width="60%" />
      )}
    </PreviewBox>
  );
}

function Outcomes({
  starts,
  pauses,
  laterPauses,
  overLimit,
  waits,
  lookedAheadTo,
  ...counts
}: PreviewChangeQuery["previewChange"]) {
  const t = useTexts();
  const { teamName } = useSession();
  const format = useFormat();
  const word = useReasonWording();
  const waiting = (isNew: boolean) =>
    waits
      .filter(({ newlyHeld }) => newlyHeld === isNew)
      .map(({ job, reasons }) => ({ job, why: reasons.map((reason) => word(reason).title).join(" · ") }));
  const paused = ({ job, at, pausedBy, reclaimedFor }: PreviewedStopFragment) => {
    const cause = CAUSES.find((each) => each === pausedBy) ?? "RECLAIMED";
    const why = t(cause, { team: teamName(reclaimedFor ?? "") });
    return { job, why: at ? `${why} · ${format.dateTime(at)}` : why };
  };
  const over = overLimit.map(({ job, reclaimable }) => ({ job, why: t(reclaimable ? "borrows" : "mayFinish") }));
  const affected = counts.startCount + counts.pauseCount + counts.laterPauseCount + counts.overLimitCount;
  const started = starts.map(({ job, afterReclaim }) => ({ job, why: t(afterReclaim ? "afterReclaim" : "atOnce") }));
  return (
    <>
      {affected + counts.newlyHeldCount === 0 && <Dim>{t("nothing")}</Dim>}
      <Outcome kind="pause" tone="special" count={counts.pauseCount} jobs={pauses.map(paused)} />
      <Outcome kind="later" tone="special" count={counts.laterPauseCount} jobs={laterPauses.map(paused)} />
      <Outcome kind="over" tone="warn" count={counts.overLimitCount} jobs={over} />
      <Outcome kind="start" tone="good" count={counts.startCount} jobs={started} />
      <Outcome kind="hold" tone="warn" count={counts.newlyHeldCount} jobs={waiting(true)} />
      <Outcome kind="wait" tone="neutral" count={counts.waitCount - counts.newlyHeldCount} jobs={waiting(false)} />
      {lookedAheadTo && <Dim>{t("lookedAheadTo", { time: format.dateTime(lookedAheadTo) })}</Dim>}
    </>
  );
}

interface OutcomeProps {
  kind: "start" | "pause" | "later" | "over" | "hold" | "wait";
  tone: Tone;
  count: number;
  jobs: { job: PreviewedJobFragment; why: string }[];
}

function Outcome({ kind, tone, count, jobs }: OutcomeProps) {
  const t = useTexts();
  const common = useCommon();
  if (count === 0) return null;
  return (
    <details open={kind !== "wait"}>
      <summary>
        <Pill tone={tone}>{t(kind, { count })}</Pill>
      </summary>
      <Stack className={classes.jobs} gap={6} tabIndex={0} role="group" aria-label={t(kind, { count })}>
        {jobs.map(({ job, why }) => (
          <Group key={job.id} justify="space-between" align="flex-start" wrap="nowrap" gap="xs">
            <Noted note={`${job.user.username} · ${common("gpuCount", { count: job.gpus })} · ${job.series}`}>
              {job.name} <Dim>#{job.id}</Dim>
            </Noted>
            <Box ta="right" maw="45%" fz="xs">
              {why}
            </Box>
          </Group>
        ))}
        {count > jobs.length && <Dim>{t("more", { count: count - jobs.length })}</Dim>}
      </Stack>
    </details>
  );
}
