import { Text } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { JobFilter, JobRowFragment } from "@/gql/graphql";
import { JobTable } from "@/jobs/JobTable";
import { BulkBar } from "@/pages/queue/BulkBar";
import { useCheckboxColumn, useOrderColumn } from "@/pages/queue/columns";
import { useSelection } from "@/pages/queue/selection";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { useTexts } from "./texts";

const TeamQueue = graphql(`
  query TeamQueue($filter: JobFilter!, $first: Int!, $after: String) {
    jobs(filter: $filter, first: $first, after: $after) {
      totalCount
      nodes {
        ...JobRow
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

const ROWS = 10;

const placeOf = ({ queuePlace }: JobRowFragment) => queuePlace ?? Number.MAX_SAFE_INTEGER;

/** For those who may order them. */
export function WaitingJobs({ team }: { team: string }) {
  const t = useTexts();
  const isFair = useSession().settings.queuePolicy === "FAIR_SHARE";
  const filter: JobFilter = { team, states: ["QUEUED"] };
  const paging = usePaging("waiting", team, ROWS);
  const asked = { filter: { ...filter, foldArrays: true }, ...paging.variables };
  const query = useLiveQuery(TeamQueue, asked, ["JOBS", "CONFIG", "HISTORY"], { everyMs: 15_000 });
  const listed = query.data?.jobs.nodes ?? [];
  // Under fair share the server lists by priority and submission, which may not show a move.
  const jobs = isFair ? listed.toSorted((a, b) => placeOf(a) - placeOf(b)) : listed;
  const chosen = useSelection(filter, jobs, true);
  const checkboxes = useCheckboxColumn(jobs, true, chosen);
  const menus = useOrderColumn(jobs, true);
  const empty = (
    <Text size="sm" c="dimmed" px="md" pb="md">
      {t(paging.page === 1 ? "noneWaiting" : "noMoreWaiting")}
    </Text>
  );
  return (
    <>
      <Panel title={t("waiting")} description={t(isFair ? "waitingHelpFair" : "waitingHelp")} flush>
        <Loaded query={query}>
          {({ jobs: page }) => (
            <div>
              <JobTable label={t("waiting")} jobs={jobs} isFolded lead={checkboxes} trail={menus} empty={empty} />
              <Pager paging={paging} {...page} />
            </div>
          )}
        </Loaded>
      </Panel>
      {chosen.selection.size > 0 && <BulkBar selection={chosen.selection} onSelect={chosen.select} filter={filter} />}
    </>
  );
}
