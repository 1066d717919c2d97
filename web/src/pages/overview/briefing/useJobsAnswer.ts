import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { secondsBetween, useFormat } from "@/format";
import { graphql } from "@/gql";
import type { MyWaitingJobFragment } from "@/gql/graphql";
import type { View } from "@/pages/queue/filters";
import { useReasonWording } from "@/reasons/wording";
import { useNow } from "@/ui/Time";
import { concern, present, unanswered, type Answer, type Concern } from "./answer";
import { useTexts } from "./texts";

const MyJobsHealth = graphql(`
  query MyJobsHealth($me: String!, $first: Int!) {
    running: jobs(filter: { user: $me, states: [STARTING, RUNNING] }, first: $first) {
      totalCount
      nodes {
        id
        name
        gpuUse {
          idleSince
          pausesAt
        }
      }
    }
    queued: jobs(filter: { user: $me, states: [QUEUED] }, first: $first) {
      totalCount
      nodes {
        ...MyWaitingJob
      }
    }
    paused: jobs(filter: { user: $me, states: [PAUSED] }, first: $first) {
      totalCount
      nodes {
        id
        name
        autoResume
      }
    }
    failed: jobs(filter: { user: $me, states: [FAILED], latestTries: true }, first: $first) {
      nodes {
        id
        name
        endedAt
      }
    }
  }

  fragment MyWaitingJob on Job {
    id
    name
    gateReasons {
      ...Reason
    }
    forecast {
      status
    }
  }
`);

/** Of each state. Where there are more, the answer says so. */
const MOST_READ = 100;
const LATELY_SECONDS = 24 * 3600;
/** Loading data or saving a checkpoint leaves GPUs idle for a while too. */
const IDLE_SECONDS = 10 * 60;

const isStuck = ({ gateReasons, forecast }: MyWaitingJobFragment) =>
  gateReasons.some(({ canWait }) => !canWait || forecast?.status === "BLOCKED");

/** It clears by itself, but perhaps only in weeks. */
const lacksMoney = ({ gateReasons }: MyWaitingJobFragment) =>
  gateReasons.some(({ code, inner }) => ["MONTHLY_BUDGET", "GRANT"].includes(inner?.code ?? code));

/** Are my jobs all right? With `isAlwaysAsked` off, only for a person who has jobs to speak of. */
export function useJobsAnswer(isAlwaysAsked: boolean): Answer | null {
  const t = useTexts();
  const format = useFormat();
  const word = useReasonWording();
  const now = useNow(30_000);
  const { username } = useSession().me;
  const { data, problem } = useLiveQuery(
    MyJobsHealth,
    { me: username, first: MOST_READ },
    ["JOBS", "CONFIG", "SCHEDULER"],
    { everyMs: 30_000 },
  );
  if (!data) return unanswered("jobs", problem);

  const { running, queued, paused } = data;
  const queue = (show: View) => `/queue?${new URLSearchParams({ show, user: username })}`;
  const failed = data.failed.nodes.filter(({ endedAt }) => secondsBetween(endedAt!, now) < LATELY_SECONDS);
  const halted = paused.nodes.filter(({ autoResume }) => !autoResume);
  const stuck = queued.nodes.filter(isStuck);
  const unfunded = queued.nodes.filter((job) => !isStuck(job) && lacksMoney(job));
  const idle = running.nodes.filter(
    ({ gpuUse: use }) => use?.pausesAt || (use?.idleSince && secondsBetween(use.idleSince, now) >= IDLE_SECONDS),
  );
  const reasons = stuck[0]?.gateReasons ?? [];
  const obstacle = reasons.find(({ remedy }) => remedy !== "WAIT") ?? reasons[0];
  const pausesAt = present(idle.map(({ gpuUse }) => gpuUse?.pausesAt)).toSorted()[0];

  function about(
    jobs: { id: string; name: string }[],
    tone: Concern["tone"],
    key: Parameters<typeof t>[0],
    show: View,
    values = {},
  ) {
    const [job, count] = [jobs[0], jobs.length];
    const many = format.number(count) + (count === MOST_READ ? "+" : "");
    return (
      job &&
      concern(tone, count > 1 ? queue(show) : `/jobs/${job.id}`, t(key, { ...values, name: job.name, count, many }))
    );
  }

  const concerns = present([
    about(failed, "bad", "failed", "failed"),
    about(stuck, "warn", "stuck", "queued", { why: obstacle && word(obstacle).title }),
    about(halted, "warn", "halted", "paused"),
    about(idle, "warn", pausesAt ? "idleUntil" : "idle", "running", { time: pausesAt && format.dateTime(pausesAt) }),
    about(unfunded, "warn", "unfunded", "queued"),
  ]);
  const counts = { running: running.totalCount, waiting: queued.totalCount + paused.nodes.length - halted.length };
  const hasAny = counts.running + counts.waiting > 0;
  if (!isAlwaysAsked && !hasAny && concerns.length === 0) return null;
  const isCut = [running, queued, paused].some(({ totalCount }) => totalCount > MOST_READ);
  return {
    question: "jobs",
    concerns,
    allWell: t(isCut ? "wellSoFar" : hasAny ? "yes" : "noJobs"),
    facts: present([
      hasAny && { to: queue("unfinished"), text: t("jobCounts", counts) },
      isCut && { to: queue("unfinished"), text: t("onlyFirst", { most: MOST_READ }) },
    ]),
  };
}
