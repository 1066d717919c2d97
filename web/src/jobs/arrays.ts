import { graphql } from "@/gql";
import type { JobArrayFragment, JobState } from "@/gql/graphql";

graphql(`
  fragment JobArray on JobArray {
    id
    name
    isSweep
    throttle
    summary {
      total
      unfinished
      running
      queued
      paused
      failed
      cancelled
      succeeded
    }
  }
`);

/** Where an array or a sweep opens. */
export const arrayPath = (id: string, show = "all") => `/queue?${new URLSearchParams({ show, array: id })}`;

const STATES = ["running", "queued", "paused", "failed", "cancelled", "succeeded"] as const;

/** The states that its jobs are in. The first stands for the whole: it has succeeded only if all of them have. */
export function countsOf({ summary }: JobArrayFragment) {
  return STATES.filter((name) => summary[name] > 0).map((name) => ({
    name,
    state: name.toUpperCase() as JobState,
    count: summary[name],
  }));
}
