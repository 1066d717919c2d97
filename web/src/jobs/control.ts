import { IconPlayerPause, IconPlayerPlay, IconRefresh, IconX, type Icon } from "@tabler/icons-react";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { JobAction } from "@/gql/graphql";

const ControlJobs = graphql(`
  mutation ControlJobs($action: JobAction!, $ids: [ID!]!) {
    controlJobs(action: $action, ids: $ids) {
      id
    }
  }
`);

const BATCH = 1_000;

/** In the order in which they are offered. */
export const ACTIONS: [JobAction, Icon][] = [
  ["RESUME", IconPlayerPlay],
  ["PAUSE", IconPlayerPause],
  ["RETRY", IconRefresh],
  ["CANCEL", IconX],
];

/** The ids of the jobs that changed or, for a retry, of the new ones. */
export async function controlJobs(action: JobAction, ids: string[]): Promise<string[]> {
  const changed: string[] = [];
  const starts = Array.from({ length: Math.ceil(ids.length / BATCH) }, (_, index) => index * BATCH);
  // From the back, or the jobs of later batches would start on the GPUs that the first batch frees.
  for (const start of action === "CANCEL" || action === "PAUSE" ? starts.toReversed() : starts) {
    const answer = await request(ControlJobs, { action, ids: ids.slice(start, start + BATCH) });
    changed.push(...answer.controlJobs.map(({ id }) => id));
  }
  return changed;
}
