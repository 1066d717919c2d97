import { useRef } from "react";
import { request } from "@/api/client";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import { useJobTexts } from "./texts";

const LatestTry = graphql(`
  query LatestTry($id: ID!) {
    jobs(filter: { id: $id, latestTries: true }, first: 1) {
      nodes {
        id
      }
    }
  }
`);

/**
 * Await it before a retry. Another person, or a press whose answer was lost, may have made one already, and the server
 * would make a second. It then throws, and lets the next press through.
 */
export function useRetryGuard() {
  const t = useJobTexts();
  const hasWarned = useRef(false);
  return async (id: string) => {
    const { jobs } = await request(LatestTry, { id });
    hasWarned.current = jobs.nodes.length === 0 && !hasWarned.current;
    if (hasWarned.current) throw new Problem(t("retriedAlready", { id }));
  };
}
