import { useState } from "react";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { JobFilter, JobRowFragment, MatchingJobsQuery } from "@/gql/graphql";
import { useAction } from "@/ui/toast";

const MatchingJobs = graphql(`
  query MatchingJobs($filter: JobFilter!, $after: String) {
    jobs(filter: $filter, first: 500, after: $after) {
      nodes {
        id
        actions
        queuePlace
        team {
          key
          canOrderJobs
        }
        user {
          username
        }
        array {
          id
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

export type Selected = MatchingJobsQuery["jobs"]["nodes"][number];
/** By id. */
export type Selection = Map<string, Selected>;

export async function controllableJobs(filter: JobFilter): Promise<Selection> {
  const found: Selection = new Map();
  let page: MatchingJobsQuery["jobs"] | undefined;
  do {
    page = (await request(MatchingJobs, { filter, after: page?.pageInfo.endCursor })).jobs;
    for (const job of page.nodes) if (job.actions.length > 0) found.set(job.id, job);
  } while (page.pageInfo.hasNextPage);
  return found;
}

/** A selection belongs to one filter. A folded row is selected as all of its jobs in the filter's states. */
export function useSelection(filter: JobFilter, rows: JobRowFragment[], isFolded: boolean) {
  const { act } = useAction();
  const scope = JSON.stringify(filter);
  const [chosen, setChosen] = useState({ scope, jobs: new Map() as Selection });
  if (chosen.scope !== scope) setChosen({ scope, jobs: new Map() });
  // The filter may have changed while an array's jobs were being fetched.
  const change = (how: (jobs: Selected[]) => Selected[]) =>
    setChosen((old) =>
      old.scope === scope ? { scope, jobs: new Map(how([...old.jobs.values()]).map((job) => [job.id, job])) } : old,
    );

  // Jobs that are on the screen count as they are now.
  const selection = new Map(chosen.jobs);
  for (const job of rows) if (selection.has(job.id)) selection.set(job.id, job);

  const rowOf = (job: Selected) => (isFolded && job.array ? `array ${job.array.id}` : job.id);
  const ticked = new Set([...selection.values()].map(rowOf));

  async function jobsOf(row: Selected) {
    if (!isFolded || !row.array) return [row];
    return [...(await controllableJobs({ states: filter.states, array: row.array.id, latestTries: true })).values()];
  }
  function toggle(these: Selected[], isOn: boolean) {
    const keys = new Set(these.map(rowOf));
    if (!isOn) return change((jobs) => jobs.filter((job) => !keys.has(rowOf(job))));
    if (!isFolded || these.every((row) => !row.array)) return change((jobs) => [...jobs, ...these]);
    void act(async () => {
      const found: Selected[][] = [];
      for (const row of these) found.push(await jobsOf(row));
      change((jobs) => [...jobs, ...found.flat()]);
    });
  }

  return {
    selection,
    select: (next: Selection) => change(() => [...next.values()]),
    isTicked: (row: Selected) => ticked.has(rowOf(row)),
    toggle,
  };
}
