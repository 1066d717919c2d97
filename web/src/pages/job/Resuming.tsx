import { secondsBetween, useFormat } from "@/format";
import type { JobDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { hasRun } from "@/jobs/row";
import { Noted } from "@/ui/Cells";
import { Facts } from "@/ui/Figures";
import { Panel } from "@/ui/Page";
import { Time, useNow } from "@/ui/Time";
import { useTexts } from "./texts";

/** What a pause would cost the job, and its part in taking turns. */
export function Resuming({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const now = useNow(5_000);
  const { turn, checkpointAt, atRiskSeconds } = job;
  if (job.interactive || (job.endedAt && !job.resumable && !checkpointAt)) return null;

  const from = (at?: string | null) =>
    at && (secondsBetween(now, at) > 0 ? t("fromTime", { time: format.dateTime(at) }) : t("now"));
  const atRisk = (seconds: number) =>
    job.savesOnSignal ? (
      <Noted note={t("savesOnSignal")}>{common("none")}</Noted>
    ) : job.gpus === 0 ? (
      format.duration(seconds)
    ) : (
      t("timeOnGpus", { time: format.duration(seconds), gpus: common("gpuCount", { count: job.gpus }) })
    );
  const yieldsAsGuest = job.state === "RUNNING" && job.resumable && !job.noBorrow && job.attempts.at(-1)?.isGuest;

  return (
    <Panel title={t(turn?.seconds ? "checkpointsAndTurns" : "checkpoints")}>
      <Facts
        facts={[
          [common("resumable"), common(job.resumable ? "yes" : "no")],
          [t("checkpoint"), checkpointAt ? <Time at={checkpointAt} /> : t("noCheckpoint")],
          [t("atRisk"), atRiskSeconds != null && atRisk(atRiskSeconds)],
          [t("turn"), turn?.seconds && <Noted note={t("turnDoubles")}>{format.duration(turn.seconds)}</Noted>],
          [t("yields"), !!turn?.yields && t("times", { count: turn.yields })],
          [t("turnEnds"), yieldsAsGuest ? t("anyTime") : from(turn?.endsAt)],
          [t("turnDue"), hasRun(job) && !!turn?.seconds && from(turn.dueAt)],
        ]}
      />
    </Panel>
  );
}
