import { secondsBetween, type Moment } from "@/format";
import { graphql } from "@/gql";
import type { JobRowFragment } from "@/gql/graphql";

graphql(`
  fragment JobRow on Job {
    id
    name
    state
    gpus
    series
    project
    submittedAt
    actions
    pausedBy
    reclaimableFrom
    exitCode
    queuePlace
    user {
      username
    }
    team {
      key
    }
    attempts {
      startedAt
      endedAt
      endedBy
    }
    gateReasons {
      ...Reason
    }
    forecast {
      expectedStart
    }
  }
`);

/** Over all attempts. */
export function secondsRun({ attempts }: JobRowFragment, now: Moment): number {
  return attempts.reduce(
    (sum, each) => sum + (each.startedAt ? secondsBetween(each.startedAt, each.endedAt ?? now) : 0),
    0,
  );
}
