import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import type { AnyVariables } from "urql";
import { graphql } from "@/gql";
import type { Topic } from "@/gql/graphql";
import { follow, request, type Operation } from "./client";
import { expectProblem, type Problem } from "./problem";
import { noteShownAnswer } from "./seen";

const Changes = graphql(`
  subscription Changes {
    changes
  }
`);

const SHORTEST_GAP_MS = 500;
const LONGEST_GAP_MS = 10_000;
const RETRY_MS = 5_000;

type Watcher = (changed: readonly Topic[] | "everything") => void;
const watchers = new Set<Watcher>();

/** Queries that show an old answer because the server has stopped giving new ones: its database may be down. */
const behind = new Set<Watcher>();
let onBehindChange = () => {};

function setBehind(watcher: Watcher, isBehind: boolean) {
  if (isBehind) behind.add(watcher);
  else behind.delete(watcher);
  onBehindChange();
}

function watchBehind(listener: () => void) {
  onBehindChange = listener;
  return () => (onBehindChange = () => {});
}

/** Has every query on the screen ask again. */
export function refreshAll() {
  for (const watcher of watchers) watcher("everything");
}

/** Feeds `useLiveQuery`, and tells whether the connection is lost. On each reconnection all topics count as changed. */
export function useChanges(): { isLost: boolean } {
  const [isLost, setLost] = useState(false);
  useEffect(() => {
    let wasLive = true;
    return follow(Changes, {
      variables: () => ({}),
      onData: ({ changes }) => {
        wasLive = true;
        setLost(false);
        for (const watcher of watchers) watcher(changes);
      },
      onLost: () => {
        // The server also closes the socket when a session ends, which a query will find out.
        if (wasLive) refreshAll();
        wasLive = false;
        setLost(true);
      },
    });
  }, []);
  const isBehind = useSyncExternalStore(watchBehind, () => behind.size > 0);
  return { isLost: isLost || isBehind };
}

export interface LiveQuery<Data> {
  data?: Data;
  problem?: Problem;
  /** The variables have changed, and `data` is still the answer for the old ones. */
  isStale: boolean;
  refresh: () => void;
}

interface LiveOptions {
  /** Ask nothing for now. */
  skip?: boolean;
  /** Also ask this often, for figures that grow with time alone, such as a running job's cost. */
  everyMs?: number;
}

/**
 * A query that is asked again whenever one of `topics` changes, keeping its last answer meanwhile. It has one request
 * in flight at most, rests longer after a slow one, and asks nothing while the tab is hidden.
 */
export function useLiveQuery<Data, Variables extends AnyVariables>(
  query: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
  topics: readonly Topic[],
  { skip = false, everyMs }: LiveOptions = {},
): LiveQuery<Data> {
  const asked = JSON.stringify(variables);
  const watched = topics.join();
  const [answer, setAnswer] = useState<{ asked: string; data?: Data; problem?: Problem }>();
  const refresh = useRef(() => {});

  useEffect(() => {
    if (skip) return;
    let [isActive, isDue, isBusy, hasAnswer] = [true, true, false, false];
    let timer: number | undefined;

    async function ask() {
      if (isBusy || !isDue || !isActive) return;
      [isDue, isBusy] = [false, true];
      clearTimeout(timer);
      const began = performance.now();
      const outcome: { data?: Data; problem?: Problem } = await request(query, JSON.parse(asked) as Variables).then(
        (data) => ({ data }),
        (error) => ({ problem: expectProblem(error) }),
      );
      if (!isActive) return;
      const isPassing = outcome.problem?.isPassing ?? false;
      const keepsOld = isPassing && hasAnswer;
      setBehind(watcher, keepsOld);
      if (!keepsOld) {
        hasAnswer = !outcome.problem;
        noteShownAnswer(watcher, outcome.data);
        setAnswer({ asked, ...outcome });
      }
      if (isPassing || everyMs) timer = setTimeout(markDue, isPassing ? RETRY_MS : everyMs);
      const rest = Math.min(LONGEST_GAP_MS, Math.max(SHORTEST_GAP_MS, 2 * (performance.now() - began)));
      setTimeout(() => {
        isBusy = false;
        askIfVisible();
      }, rest);
    }
    function askIfVisible() {
      if (!document.hidden) void ask();
    }
    function markDue() {
      isDue = true;
      askIfVisible();
    }
    const watcher: Watcher = (changed) => {
      if (changed === "everything" || changed.some((topic) => watched.split(",").includes(topic))) markDue();
    };

    refresh.current = markDue;
    watchers.add(watcher);
    document.addEventListener("visibilitychange", askIfVisible);
    void ask();
    return () => {
      isActive = false;
      clearTimeout(timer);
      watchers.delete(watcher);
      noteShownAnswer(watcher);
      setBehind(watcher, false);
      document.removeEventListener("visibilitychange", askIfVisible);
    };
  }, [query, asked, watched, skip, everyMs]);

  const shown = skip ? undefined : answer;
  return {
    data: shown?.data,
    problem: shown?.problem,
    isStale: shown !== undefined && shown.asked !== asked,
    refresh: () => refresh.current(),
  };
}
