import { Button, SimpleGrid } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { Link } from "react-router";
import { download } from "@/api/files";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { MonthBillQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Stat } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Page } from "@/ui/Page";
import { useAction } from "@/ui/toast";
import { Breakdown } from "./Breakdown";
import { Filters } from "./Filters";
import { useSelection } from "./selection";
import { useTexts } from "./texts";

const MonthBill = graphql(`
  query MonthBill(
    $groupBy: GroupBy!
    $period: String
    $team: String
    $project: String
    $user: String
    $series: String
    $branch: BranchInput
  ) {
    bill(
      groupBy: $groupBy
      period: $period
      team: $team
      project: $project
      user: $user
      series: $series
      branch: $branch
    ) {
      period
      periods
      partial
      workbookPath
      jobCount
      gpuSeconds
      total
      unfinishedAmount
      unfinishedGpuSeconds
      unfinishedJobCount
      carriedInAmount
      unpricedSeries {
        series
        gpuSeconds
      }
      lines(includeParents: true, byPlace: true) {
        key
        path
        displayName
        parent
        costCentre
        partial
        jobCount
        gpuSeconds
        amount
        subtreeAmount
        unfinishedAmount
        unfinishedGpuSeconds
      }
      days {
        date
        lines {
          key
          gpuSeconds
          amount
        }
      }
    }
  }
`);

export default function BillingPage() {
  const t = useTexts();
  const selection = useSelection();
  const { act, isBusy } = useAction();
  const query = useLiveQuery(MonthBill, selection.variables, ["JOBS", "HISTORY", "CONFIG"], { everyMs: 60_000 });
  const path = !query.isStale && query.data?.bill.workbookPath;
  const exportButton = (
    <Button
      leftSection={<IconDownload size={16} />}
      disabled={!path}
      loading={isBusy}
      onClick={() => path && act(() => download(path))}
    >
      {t("export")}
    </Button>
  );
  return (
    <Page title={t("billing")} description={t("billingDescription")} actions={exportButton}>
      <Filters selection={selection} months={query.data?.bill} />
      <Loaded query={query}>
        {({ bill }) => (
          <>
            <Summary bill={bill} />
            <Breakdown statement={bill} selection={selection} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Summary({ bill }: MonthBillQuery) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { isAdmin } = useSession();
  const list = bill.unpricedSeries
    .map(({ series, gpuSeconds }) => t("unpricedSeries", { series, hours: format.hours(gpuSeconds) }))
    .join(", ");
  const setPrice = isAdmin && (
    <Button component={Link} to="/admin/prices" size="compact-sm" variant="default">
      {t("setPrice")}
    </Button>
  );
  return (
    <>
      {list && (
        <Callout tone="warn" title={t("unpriced")} action={setPrice}>
          {t("unpricedBody", { list })}
        </Callout>
      )}
      {bill.partial && <Callout>{t("partial")}</Callout>}
      <SimpleGrid cols={{ base: 2, md: 4 }}>
        <Stat label={t("total")} value={format.money(bill.total)} note={format.month(bill.period)} />
        <Stat
          label={common("gpuHours")}
          value={format.hours(bill.gpuSeconds)}
          note={common("jobCount", { count: bill.jobCount })}
        />
        <Stat
          label={t("unfinished")}
          value={format.money(bill.unfinishedAmount)}
          note={bill.unfinishedJobCount ? t("unfinishedNote", { count: bill.unfinishedJobCount }) : t("allFinished")}
        />
        <Stat label={t("carriedIn")} value={format.money(bill.carriedInAmount)} note={t("carriedInMoney")} />
      </SimpleGrid>
    </>
  );
}
