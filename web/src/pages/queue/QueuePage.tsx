import { Button, Checkbox, Group } from "@mantine/core";
import { IconListNumbers, IconSearchOff } from "@tabler/icons-react";
import { useState } from "react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { JobRowFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { JobTable } from "@/jobs/JobTable";
import { SubmitButton } from "@/jobs/SubmitButton";
import type { Column } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { BulkBar, type Selection } from "./BulkBar";
import { FilterBar } from "./FilterBar";
import { NO_FILTERS, useQueueFilters, type QueueFilters } from "./filters";
import { useTexts } from "./texts";

const Queue = graphql(`
  query Queue($filter: JobFilter!, $first: Int!, $after: String) {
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

/** Only one page is ever fetched or drawn, so the length of the queue costs the browser nothing. */
export default function QueuePage() {
  const t = useTexts();
  const common = useCommon();
  const isFair = useSession().settings.queuePolicy === "FAIR_SHARE";
  const filters = useQueueFilters();
  const { filter } = filters;
  const paging = usePaging("jobs", filter);
  // Reasons also change with time alone: at midnight, say, or when a window opens.
  const query = useLiveQuery(Queue, { filter, ...paging.variables }, ["JOBS", "CONFIG", "HISTORY"], {
    everyMs: 15_000,
  });
  const jobs = query.data?.jobs.nodes ?? [];
  const total = query.data?.jobs.totalCount;

  // A selection belongs to one filter. Jobs in it that are on the screen count as they are now.
  const scope = JSON.stringify(filter);
  const [chosen, setChosen] = useState({ scope, jobs: new Map() as Selection });
  const select = (next: Selection) => setChosen({ scope, jobs: next });
  if (chosen.scope !== scope) select(new Map());
  const selection = new Map(chosen.jobs);
  for (const job of jobs) if (selection.has(job.id)) selection.set(job.id, job);

  function toggle(these: JobRowFragment[], isOn: boolean) {
    const next = new Map(selection);
    for (const job of these) {
      if (isOn) next.set(job.id, job);
      else next.delete(job.id);
    }
    select(next);
  }

  const selectable = jobs.filter((job) => job.actions.length > 0);
  const ticked = selectable.filter((job) => selection.has(job.id)).length;
  const checkboxes: Column<JobRowFragment> | false = selectable.length > 0 && {
    width: 28,
    header: (
      <Checkbox
        size="xs"
        aria-label={t("selectPage")}
        checked={ticked === selectable.length}
        indeterminate={ticked > 0 && ticked < selectable.length}
        onChange={() => toggle(selectable, ticked < selectable.length)}
      />
    ),
    cell: (job) =>
      job.actions.length > 0 && (
        <Checkbox
          size="xs"
          aria-label={t("select", job)}
          checked={selection.has(job.id)}
          onChange={(event) => toggle([job], event.currentTarget.checked)}
        />
      ),
  };

  return (
    <Page
      title={t("title")}
      badge={total !== undefined && <Pill>{common("jobCount", { count: total })}</Pill>}
      description={t(isFair ? "descriptionFair" : "description")}
      actions={<SubmitButton />}
    >
      <FilterBar {...filters} />
      <Panel flush>
        <Loaded query={query}>
          {({ jobs: { pageInfo } }) => (
            <div>
              <JobTable label={t("title")} jobs={jobs} lead={checkboxes} empty={<NoJobs {...filters} />} />
              <Pager paging={paging} pageInfo={pageInfo} totalCount={total} />
            </div>
          )}
        </Loaded>
      </Panel>
      {selection.size > 0 && (
        <BulkBar
          selection={selection}
          onSelect={select}
          filter={filter}
          total={total === jobs.length ? undefined : total}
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
