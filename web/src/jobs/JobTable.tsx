import { Anchor, Box, Group, Text } from "@mantine/core";
import { IconStack2 } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useFormat } from "@/format";
import type { JobArrayFragment, JobRowFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useReasonWording } from "@/reasons/wording";
import { DataTable, type Column } from "@/ui/DataTable";
import { Pill, StatePill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { RelativeTime, useNow } from "@/ui/Time";
import { ArrayCounts } from "./ArrayCounts";
import { arrayPath, countsOf } from "./arrays";
import { hasRun, pauseOf, secondsRun } from "./row";
import { useSizeWording } from "./size";
import { useJobTexts } from "./texts";

interface JobTableProps {
  label: string;
  jobs: JobRowFragment[];
  empty: ReactNode;
  /** A first column, for checkboxes. */
  lead?: Column<JobRowFragment> | false;
  /** A last column, for menus. */
  trail?: Column<JobRowFragment> | false;
  /** Without the team and the time of submission. */
  narrow?: boolean;
  /** The jobs were asked for with `foldArrays`, so one of an array stands for all of it. */
  isFolded?: boolean;
}

export function JobTable({
  label,
  jobs,
  empty,
  lead = false,
  trail = false,
  narrow = false,
  isFolded = false,
}: JobTableProps) {
  const t = useJobTexts();
  const common = useCommon();
  const size = useSizeWording();
  const arrayOf = (job: JobRowFragment) => (isFolded ? job.array : null);
  const status = (job: JobRowFragment) => (arrayOf(job) ? <ArrayStatus job={job} /> : <JobStatus job={job} />);
  // A sweep's jobs may differ in size.
  const sizeOf = (job: JobRowFragment) => (arrayOf(job)?.isSweep ? "" : size(job.gpus, job.series));
  const stateOf = (job: JobRowFragment) => (arrayOf(job) && countsOf(job.array!)[0]?.state) ?? job.state;
  const idOf = (job: JobRowFragment) => (arrayOf(job) ?? job).id;
  const columns: (Column<JobRowFragment> | false)[] = [
    lead,
    {
      header: common("job"),
      cell: (job) => (
        <Box miw="8rem" style={{ overflowWrap: "anywhere" }}>
          {arrayOf(job) ? (
            <ArrayName array={job.array!} />
          ) : (
            <Anchor component={Link} to={`/jobs/${job.id}`} inherit c="inherit" fw={560}>
              {job.name}
            </Anchor>
          )}
          <Text size="xs" c="dimmed">
            #{idOf(job)} · {!narrow && `${job.user.username} · `}
            {job.project}
            <Box component="span" hiddenFrom="sm">
              {sizeOf(job) && ` · ${sizeOf(job).replaceAll(" ", "\u00a0")}`}
            </Box>
          </Text>
          <Group gap="0 8px">
            {job.labels.map((label) => (
              <Anchor
                key={label}
                component={Link}
                to={`/queue?${new URLSearchParams({ label })}`}
                size="xs"
                underline="always"
              >
                {label}
              </Anchor>
            ))}
          </Group>
          <Box hiddenFrom="sm" mt={2}>
            {status(job)}
          </Box>
        </Box>
      ),
    },
    !narrow && {
      header: common("team"),
      from: "lg",
      width: "14%",
      cell: (job) => (
        <Box maw="12vw">
          <TeamLabel team={job.team?.key} />
        </Box>
      ),
    },
    {
      header: common("gpus"),
      from: "sm",
      width: 100,
      cell: (job) => (
        <Text inherit className="figures" style={{ whiteSpace: "nowrap" }}>
          {sizeOf(job)}
        </Text>
      ),
    },
    { header: common("state"), width: 104, cell: (job) => <StatePill state={stateOf(job)} /> },
    { header: t("status"), from: "sm", width: narrow ? "42%" : "34%", cell: status },
    !narrow && {
      header: t("submitted"),
      from: "lg",
      align: "right",
      width: 116,
      cell: (job) => (
        <Text inherit c="dimmed">
          <RelativeTime at={job.submittedAt} />
        </Text>
      ),
    },
    trail,
  ];
  return <DataTable label={label} columns={columns} rows={jobs} rowKey={idOf} empty={empty} />;
}

function ArrayName({ array }: { array: JobArrayFragment }) {
  const t = useJobTexts();
  return (
    <Group gap="0 8px">
      <Anchor component={Link} to={arrayPath(array.id)} inherit c="inherit" fw={560}>
        {array.name}
      </Anchor>
      <Pill>
        <IconStack2 size={13} aria-hidden />
        {t(array.isSweep ? "size.sweep" : "size.array", { count: array.summary.total })}
      </Pill>
    </Group>
  );
}

/** Its counts and, while none of it runs, why its first job waits. */
function ArrayStatus({ job }: { job: JobRowFragment }) {
  const t = useJobTexts();
  return (
    <>
      <ArrayCounts array={job.array!} />
      {job.gateReasons.length > 0 && job.array!.summary.running === 0 && (
        <Box mt={2}>
          {job.array!.isSweep && t("ofJob", { id: job.id })}
          <JobStatus job={job} />
        </Box>
      )}
    </>
  );
}

/** Besides a person's cancelling, what ends an interactive job for good. */
const ENDS_INTERACTIVE = ["IDLE", "RECLAIMED", "WINDOW", "DRAINED", "BOOKED"];

/** Why it waits, how long it has run, or how it ended. */
function JobStatus({ job }: { job: JobRowFragment }) {
  const t = useJobTexts();
  const format = useFormat();
  const word = useReasonWording();
  const now = useNow(job.state === "RUNNING" ? 1_000 : 30_000);
  const time = format.duration(secondsRun(job, now));
  const [gate, ...otherGates] = job.gateReasons;

  if (gate) {
    const start = job.forecast?.expectedStart;
    const progress = [
      job.queuePlace && t("place", { place: job.queuePlace }),
      start && t("expected", { when: format.relative(start, now) }),
    ];
    return (
      <>
        {word(gate).sentence} {otherGates.length > 0 && t("moreGates", { count: otherGates.length })}
        <Text size="xs" c="dimmed">
          {progress.filter(Boolean).join(" · ")}
        </Text>
      </>
    );
  }

  function summary() {
    const endedBy = job.attempts.at(-1)?.endedBy;
    if (job.state === "QUEUED") return t("aboutToStart");
    if (job.state === "STARTING") return t("starting");
    if (job.state === "RUNNING") return t("runningFor", { time });
    if (job.state === "PAUSED") return t(pauseOf(job));
    if (job.state === "FAILED" && endedBy && endedBy !== "FINISHED") return t(`ended.${endedBy}`);
    if (job.state === "FAILED" && job.exitCode != null) return t("exitCode", { code: job.exitCode });
    if (job.interactive && endedBy && ENDS_INTERACTIVE.includes(endedBy)) return t(`ended.${endedBy}`);
    return hasRun(job) ? t("ranFor", { time }) : t("neverRan");
  }

  return (
    <Group gap="0 8px" c="dimmed" className="figures">
      {summary()}
      {job.reclaimableFrom && <Pill tone="special">{t("reclaimable")}</Pill>}
    </Group>
  );
}
