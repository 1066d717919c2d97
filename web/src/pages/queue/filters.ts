import type { JobFilter, JobState } from "@/gql/graphql";
import { UNFINISHED } from "@/ui/Pill";
import { useUrlState } from "@/ui/urlState";

export const VIEWS = {
  unfinished: UNFINISHED,
  running: ["STARTING", "RUNNING"],
  queued: ["QUEUED"],
  paused: ["PAUSED"],
  finished: ["SUCCEEDED", "FAILED", "CANCELLED"],
  failed: ["FAILED"],
  all: null,
} satisfies Record<string, JobState[] | null>;
export type View = keyof typeof VIEWS;

export const NO_FILTERS = { search: "", team: "", series: "", user: "", project: "", label: "", array: "" };

/** In the others, a row for a whole array would hide the very jobs that were asked for. */
const FOLDED_VIEWS: View[] = ["unfinished", "finished", "all"];

export function useQueueFilters() {
  const [{ show, ...values }, set] = useUrlState({ show: "unfinished", ...NO_FILTERS });
  const view = (Object.hasOwn(VIEWS, show) ? show : "unfinished") as View;
  const given = Object.entries(values)
    .map(([name, value]) => [name, value.trim()])
    .filter(([, value]) => value);
  const filter: JobFilter = { states: VIEWS[view], ...Object.fromEntries(given) };
  // As in an array's counts, a retry takes the place of the job that it retries.
  if (filter.array) filter.latestTries = true;
  const isFolded = FOLDED_VIEWS.includes(view) && !filter.search && !filter.label && !filter.array;
  return { view, values, set, filter, isFolded, isFiltered: given.length > 0 };
}
export type QueueFilters = ReturnType<typeof useQueueFilters>;
