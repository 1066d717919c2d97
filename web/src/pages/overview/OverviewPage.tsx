import { Anchor, SimpleGrid } from "@mantine/core";
import { IconListNumbers, IconServer2 } from "@tabler/icons-react";
import { Link } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { OverviewQuery } from "@/gql/graphql";
import { JobTable } from "@/jobs/JobTable";
import { SubmitButton } from "@/jobs/SubmitButton";
import { MyQuota } from "@/quota/MyQuota";
import { Columns } from "@/ui/Columns";
import { Empty } from "@/ui/Empty";
import { Stat } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Briefing } from "./briefing/Briefing";
import { SeriesMap } from "./SeriesMap";
import { SetUp } from "./SetUp";
import { TeamShares } from "./TeamShares";
import { useTexts } from "./texts";

const Overview = graphql(`
  query Overview($me: String!) {
    series {
      ...SeriesMap
    }
    teams {
      myRole
      ...TeamBar
    }
    running: jobs(filter: { states: [STARTING, RUNNING] }, first: 1) {
      totalCount
    }
    queued: jobs(filter: { states: [QUEUED] }, first: 1) {
      totalCount
    }
    mine: jobs(filter: { user: $me, foldArrays: true }, first: 5) {
      nodes {
        ...JobRow
      }
    }
  }
`);

export default function OverviewPage() {
  const t = useTexts();
  const { me, isAdmin, isAuditor } = useSession();
  const query = useLiveQuery(Overview, { me: me.username }, ["JOBS", "CONFIG"], { everyMs: 30_000 });
  const seeAll = (
    <Anchor component={Link} to={`/queue?${new URLSearchParams({ show: "all", user: me.username })}`} size="sm">
      {t("seeAll")}
    </Anchor>
  );

  return (
    <Page title={t("title")} actions={<SubmitButton />}>
      <Loaded query={query}>
        {(data) => (
          <>
            <Briefing isOwner={data.teams.some(({ myRole }) => myRole === "OWNER")} />
            {isAdmin && <SetUp hasGpus={data.series.length > 0} />}
            {data.series.length > 0 && <Headlines {...data} />}
            <Columns
              side={
                <>
                  <TeamShares teams={data.teams} />
                  {!isAuditor && <MyQuota />}
                </>
              }
            >
              {data.series.map((series) => (
                <SeriesMap key={series.id} series={series} />
              ))}
              {data.series.length === 0 && (
                <Panel>
                  <Empty icon={IconServer2} title={t("noGpus")}>
                    {t("noGpusBody")}
                  </Empty>
                </Panel>
              )}
              {(!isAuditor || data.mine.nodes.length > 0) && (
                <Panel title={t("mine")} actions={data.mine.nodes.length > 0 && seeAll} flush>
                  <JobTable
                    narrow
                    isFolded
                    label={t("mine")}
                    jobs={data.mine.nodes}
                    empty={<Empty icon={IconListNumbers} title={t("noJobs")} />}
                  />
                </Panel>
              )}
            </Columns>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function sum<Item>(items: Item[], size: (item: Item) => number): number {
  return items.reduce((total, item) => total + size(item), 0);
}

function Headlines({ series, running, queued }: OverviewQuery) {
  const t = useTexts();
  const format = useFormat();
  const { isLending } = useSession();
  const nodes = series.flatMap((each) => each.nodes);
  const holdings = nodes.flatMap((node) => node.holdings);
  const [inUse, total] = [sum(series, (each) => each.inUse), sum(series, (each) => each.total)];
  const busyNodes = new Set(nodes.filter((node) => node.holdings.length > 0).map((node) => node.name));
  return (
    <SimpleGrid cols={{ base: 2, sm: 4 }}>
      <Stat
        label={t("inUse")}
        value={format.number(inUse)}
        note={t("ofTotal", { percent: format.percent(total && inUse / total), total })}
      />
      <Stat
        label={t("borrowed")}
        value={format.number(sum(holdings, (each) => each.borrowedGpus))}
        note={t(isLending ? "borrowedNote" : "borrowingOff")}
      />
      <Stat
        label={t("running")}
        value={format.number(running.totalCount)}
        note={t("onNodes", { count: busyNodes.size })}
      />
      <Stat
        label={t("queued")}
        value={format.number(queued.totalCount)}
        note={t("askingFor", { count: sum(series, (each) => each.askedFor) })}
      />
    </SimpleGrid>
  );
}
