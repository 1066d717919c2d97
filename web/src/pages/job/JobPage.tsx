import { Button, Group } from "@mantine/core";
import { IconLock, IconSearchOff } from "@tabler/icons-react";
import { Link, useParams } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useSizeWording } from "@/jobs/size";
import { StandingPanel } from "@/standing/StandingPanel";
import { Columns } from "@/ui/Columns";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill, StatePill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { ArrayPanel } from "../queue/ArrayPanel";
import { Access } from "./Access";
import { Actions } from "./Actions";
import { GpuUse, IdleCallout } from "./GpuUse";
import { JobFacts } from "./JobFacts";
import { Logs } from "./Logs";
import { Situation } from "./Situation";
import { useTexts } from "./texts";
import { Timeline } from "./Timeline";
import { Waiting } from "./Waiting";

const JobById = graphql(`
  query JobById($id: ID!) {
    job(id: $id) {
      ...JobDetail
    }
  }

  fragment JobDetail on Job {
    ...JobRow
    profile
    nodes
    cpus
    memoryGb
    noBorrow
    resumable
    checkpointAt
    atRiskSeconds
    savesOnSignal
    turn {
      seconds
      yields
      endsAt
      dueAt
    }
    standing {
      teams {
        ...RecentUse
      }
      user {
        ...RecentUse
      }
    }
    timeLimitSeconds
    graceSeconds
    endedAt
    message
    retryOf
    beginAt
    arrayIndex
    runDirOf
    filesPath
    after {
      ...Dependency
    }
    importedId
    gpuSeconds
    amount
    gpuUse {
      measuredGpuSeconds
      idleGpuSeconds
      idleAmount
      utilisation
      peakMemoryGb
      idleSince
      pausesAt
      latest {
        utilisation
      }
    }
    pricePerHour
    pricedTime {
      pricePerHour
      seconds
    }
    controls {
      action
      at
      by
    }
    launch {
      command
      envNames
      image
      runDir
      output
      hasUpload
      workdir
      notApplied {
        option
      }
    }
    logPath
    attempts {
      number
      createdAt
      releasedAt
      exitCode
      reclaimedFor
      isGuest
      shares {
        cpus
        memoryGb
        node
        cards
      }
    }
    overlookedReasons {
      ...Reason
    }
    forecast {
      ...Forecast
    }
  }
`);

export default function JobPage() {
  const t = useTexts();
  const size = useSizeWording();
  const { id = "" } = useParams();
  const query = useLiveQuery(JobById, { id }, ["JOBS", "CONFIG"], { everyMs: 5_000 });
  const { isAuditor } = useSession();
  const job = query.data?.job;

  if (!job) {
    const back = (
      <Button component={Link} to="/queue" variant="default">
        {t("toQueue")}
      </Button>
    );
    return (
      <Page title={t("number", { id })}>
        <Panel>
          <Loaded query={query}>{() => <Empty icon={IconSearchOff} title={t("notFound")} action={back} />}</Loaded>
        </Panel>
      </Page>
    );
  }

  const description = (
    <Group gap="0 16px">
      <span>{t("number", job)}</span>
      <TeamLabel team={job.team?.key} />
      <span>{size(job.gpus, job.series)}</span>
      {job.interactive && <Pill>{t("interactive")}</Pill>}
    </Group>
  );
  const standing = job.standing && <StandingPanel {...job.standing} />;
  return (
    <Page
      title={job.name}
      badge={<StatePill state={job.state} />}
      description={description}
      actions={<Actions key={job.id} job={job} />}
    >
      <Situation job={job} />
      <IdleCallout job={job} />
      <Columns side={<JobFacts job={job} />}>
        {job.array && <ArrayPanel key={job.array.id} array={job.array} member={job} withLink />}
        {job.state === "QUEUED" && <Waiting job={job} />}
        {job.state === "QUEUED" && standing}
        <Timeline job={job} />
        {job.launch && job.logPath && <Logs id={job.id} path={job.logPath} isFinished={job.endedAt != null} />}
        <GpuUse job={job} />
        <Access job={job} />
        {!job.launch && !job.importedId && (
          <Panel>
            <Empty icon={IconLock} title={t("private")}>
              {t(isAuditor ? "privateToAuditors" : "privateBody")}
            </Empty>
          </Panel>
        )}
        {job.state !== "QUEUED" && standing}
      </Columns>
    </Page>
  );
}
