import { IconArrowBackUp } from "@tabler/icons-react";
import { secondsBetween, useFormat } from "@/format";
import type { JobDetailFragment } from "@/gql/graphql";
import { pauseOf } from "@/jobs/row";
import { useJobTexts } from "@/jobs/texts";
import { useSentence } from "@/sentences";
import { Callout } from "@/ui/Callout";
import { useNow } from "@/ui/Time";
import { useTexts } from "./texts";

/** The one thing to know about a job that is a guest, is borrowing, is paused, was cancelled or has failed. */
export function Situation({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const format = useFormat();
  const say = useSentence();
  const now = useNow(5_000);
  const last = job.controls.at(-1);
  const reclaimable = (from: string) =>
    t(`${job.interactive ? "ends" : "reclaimable"}${secondsBetween(now, from) > 0 ? "From" : "Now"}`, {
      time: format.dateTime(from),
    });

  if (job.state === "RUNNING" && job.attempts.at(-1)?.isGuest) {
    return (
      <Callout tone="special" icon={IconArrowBackUp} title={t("guest")}>
        {t(job.resumable && !job.noBorrow ? "guestYields" : "guestEnds")}{" "}
        {job.reclaimableFrom && reclaimable(job.reclaimableFrom)}
      </Callout>
    );
  }
  if (job.reclaimableFrom) {
    return (
      <Callout tone="special" icon={IconArrowBackUp} title={t("reclaimable")}>
        {reclaimable(job.reclaimableFrom)}
      </Callout>
    );
  }
  if (job.state === "PAUSED") {
    const resumes = job.checkpointAt
      ? t("resumesSaved", { time: format.dateTime(job.checkpointAt) })
      : t("resumesItself");
    // The last person to act on it did not cause these.
    const cause = job.pausedBy === "NODE_FAULT" || job.pausedBy === "GPUS_IDLE" ? job.pausedBy : undefined;
    const stays = cause ? t(`stays.${cause}`) : last?.by && t("pausedBy", { name: last.by });
    return (
      <Callout tone="special" title={jobTexts(pauseOf(job))}>
        <div>{job.autoResume ? resumes : stays}</div>
      </Callout>
    );
  }
  if (job.state === "CANCELLED" && last?.action === "CANCEL" && last.by)
    return <Callout tone="neutral" title={t("cancelledBy", { name: last.by })} />;
  if (job.state === "CANCELLED" && job.message) return <Callout tone="warn">{say(job.message)}</Callout>;
  if (job.state !== "FAILED") return null;
  const endedBy = job.attempts.at(-1)?.endedBy ?? "FINISHED";
  const hasExited = endedBy === "FINISHED" && job.exitCode != null;
  return (
    <Callout tone="bad" title={hasExited ? jobTexts("exitCode", { code: job.exitCode }) : jobTexts(`ended.${endedBy}`)}>
      <div>{job.message && say(job.message)}</div>
    </Callout>
  );
}
