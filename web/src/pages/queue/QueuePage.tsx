import { Button, Group } from "@mantine/core";
import { IconListNumbers, IconSearchOff } from "@tabler/icons-react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { JobTable } from "@/jobs/JobTable";
import { SubmitButton } from "@/jobs/SubmitButton";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { ArrayPanel } from "./ArrayPanel";
import { BulkBar } from "./BulkBar";
import { useCheckboxColumn, useOrderColumn } from "./columns";
import { FilterBar } from "./FilterBar";
import { NO_FILTERS, useQueueFilters, type QueueFilters } from "./filters";
import { useSelection } from "./selection";
import { useTexts } from "./texts";

const Queue = graphql(`
  query Queue($filter: JobFilter!, $rows: JobFilter!, $isFolded: Boolean!, $first: Int!, $after: String) {
    unfolded: jobs(filter: $filter, first: 1) @include(if: $isFolded) {
      totalCount
    }
    jobs(filter: $rows, first: $first, after: $after) {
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

const OpenedArray = graphql(`
  query OpenedArray($id: ID!) {
    jobs(filter: { array: $id }, first: 1) {
      nodes {
        actions
        user {
          username
        }
        array {
          ...JobArray
        }
      }
    }
  }
`);

/** Only one page is ever fetched or drawn, so the length of the queue costs the browser nothing. */
export default function QueuePage() {
  const t = useTexts();
  const common = useCommon();
  const isFair = useSession().settings.queuePolicy === "FAIR_SHARE";
  const filters = useQueueFilters();
  const { filter } = filters;
  const asked = { filter, rows: { ...filter, foldArrays: filters.isFolded }, isFolded: filters.isFolded };
  const paging = usePaging("jobs", filter);
  // Reasons also change with time alone: at midnight, say, or when a window opens.
  const query = useLiveQuery(Queue, { ...asked, ...paging.variables }, ["JOBS", "CONFIG", "HISTORY"], {
    everyMs: 15_000,
  });
  const jobs = query.data?.jobs.nodes ?? [];
  const rowCount = query.data?.jobs.totalCount;
  const total = query.data?.unfolded?.totalCount ?? rowCount;
  // By the answer, since the rows of the last filter stay on the screen until the next have come.
  const isFolded = query.data?.unfolded !== undefined;
  const opened = useLiveQuery(OpenedArray, { id: filter.array ?? "" }, ["JOBS"], { skip: !filter.array });
  const member = opened.data?.jobs.nodes[0];

  const chosen = useSelection(filter, jobs, isFolded);
  const { selection, select } = chosen;
  const checkboxes = useCheckboxColumn(jobs, isFolded, chosen);
  const menus = useOrderColumn(jobs, isFolded);

  return (
    <Page
      title={t("title")}
      badge={total !== undefined && <Pill>{common("jobCount", { count: total })}</Pill>}
      description={t(isFair ? "descriptionFair" : "description")}
      actions={<SubmitButton />}
    >
      {member?.array && <ArrayPanel key={member.array.id} array={member.array} member={member} />}
      <FilterBar {...filters} />
      <Panel flush>
        <Loaded query={query}>
          {({ jobs: { pageInfo } }) => (
            <div>
              <JobTable
                label={t("title")}
                jobs={jobs}
                isFolded={isFolded}
                lead={checkboxes}
                trail={menus}
                empty={<NoJobs {...filters} />}
              />
              <Pager paging={paging} pageInfo={pageInfo} totalCount={rowCount} />
            </div>
          )}
        </Loaded>
      </Panel>
      {selection.size > 0 && (
        <BulkBar
          selection={selection}
          onSelect={select}
          filter={filter}
          total={rowCount === jobs.length ? undefined : total}
        />
      )}
    </Page>
  );
}

function NoJobs({ view, isFiltered, set }: QueueFilters) {
  const t = useTexts();
  if (view === "unfinished" && !isFiltered) {
    return (
      <Empty icon={IconListNumbers} title={t("empty")}>
        {t("emptyBody")}
      </Empty>
    );
  }
  const ways = isFiltered && (
    <Group gap="xs" justify="center">
      {view === "unfinished" && (
        <Button variant="default" onClick={() => set({ show: "all" })}>
          {t("searchAll")}
        </Button>
      )}
      <Button variant="default" onClick={() => set(NO_FILTERS)}>
        {t("clear")}
      </Button>
    </Group>
  );
  return <Empty icon={IconSearchOff} title={t("noMatch")} action={ways} />;
}
