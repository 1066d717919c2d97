import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { JobFilter, JobRowFragment, QueuedJobsQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useTexts } from "./texts";

const MoveJobs = graphql(`
  mutation MoveJobs($ids: [ID!]!, $last: Boolean!) {
    moveJobs(ids: $ids, last: $last) {
      id
    }
  }
`);

const QueuedJobs = graphql(`
  query QueuedJobs($filter: JobFilter!, $after: String) {
    jobs(filter: $filter, first: 500, after: $after) {
      nodes {
        id
        queuePlace
        team {
          key
          canOrderJobs
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

const BATCH = 500;

export const ENDS = ["first", "last"] as const;
export type End = (typeof ENDS)[number];
type Placed = Pick<JobRowFragment, "id" | "queuePlace" | "team">;

/** A job that waits for a time or for other jobs has no place yet. */
export const canMove = ({ queuePlace, team }: Placed) => queuePlace != null && Boolean(team?.canOrderJobs);

/** As they stand now, since one job that has started would have the server refuse them all. */
export async function movableJobs(filter: JobFilter, among?: Placed[]): Promise<Placed[]> {
  const wanted = among && new Set(among.map(({ id }) => id));
  const found = new Map<string, Placed>();
  let page: QueuedJobsQuery["jobs"] | undefined;
  do {
    const after = page?.pageInfo.endCursor;
    page = (await request(QueuedJobs, { filter: { ...filter, states: ["QUEUED"] }, after })).jobs;
    for (const job of page.nodes) if (!wanted || wanted.has(job.id)) found.set(job.id, job);
  } while (page.pageInfo.hasNextPage && found.size !== wanted?.size);
  return [...found.values()].filter(canMove);
}

/** Moves each team's jobs within that team, keeping their order, and says what was done. */
export function useMover() {
  const t = useTexts();
  const common = useCommon();
  const { teamName } = useSession();
  return async (jobs: Placed[], end: End): Promise<string> => {
    const inOrder = jobs.toSorted((a, b) => a.queuePlace! - b.queuePlace!);
    const teams = Map.groupBy(inOrder, ({ team }) => team!.key);
    for (const own of teams.values()) {
      const starts = Array.from({ length: Math.ceil(own.length / BATCH) }, (_, index) => index * BATCH);
      // Each batch passes those that were sent before it.
      for (const start of end === "first" ? starts.toReversed() : starts) {
        await request(MoveJobs, { ids: own.slice(start, start + BATCH).map(({ id }) => id), last: end === "last" });
      }
    }
    if (jobs.length === 0) return t("noneWaiting");
    const team = teams.size === 1 ? teamName(jobs[0]!.team!.key) : t("theirTeams");
    return t(`moved.${end}`, { jobs: common("jobCount", { count: jobs.length }), team });
  };
}
