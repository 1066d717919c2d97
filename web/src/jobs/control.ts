import { IconPlayerPause, IconPlayerPlay, IconRefresh, IconX, type Icon } from "@tabler/icons-react";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { JobAction, RetryJobMutationVariables } from "@/gql/graphql";

const ControlJobs = graphql(`
  mutation ControlJobs($action: JobAction!, $ids: [ID!]!, $once: Boolean!) {
    controlJobs(action: $action, ids: $ids, once: $once) {
      id
    }
  }
`);

const RetryJob = graphql(`
  mutation RetryJob($id: ID!, $keepRunDir: Boolean! = false, $timeLimit: String) {
    retryJob(id: $id, once: true, keepRunDir: $keepRunDir, timeLimit: $timeLimit) {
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

/** The new job's id. */
export async function retryJob(options: RetryJobMutationVariables): Promise<string> {
  return (await request(RetryJob, options)).retryJob.id;
}

/** How many jobs it changed or retried. Doing it again, after a lost answer or a failure halfway, does only the rest. */
export async function controlJobs(action: JobAction, ids: string[]): Promise<number> {
  let changed = 0;
  const starts = Array.from({ length: Math.ceil(ids.length / BATCH) }, (_, index) => index * BATCH);
  // From the back, or the jobs of later batches would start on the GPUs that the first batch frees.
  for (const start of action === "CANCEL" || action === "PAUSE" ? starts.toReversed() : starts) {
    const answer = await request(ControlJobs, {
      action,
      ids: ids.slice(start, start + BATCH),
      once: action === "RETRY",
    });
    changed += answer.controlJobs.length;
  }
  return changed;
}
