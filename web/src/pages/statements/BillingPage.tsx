import { Button, SimpleGrid } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { Link } from "react-router";
import { download, downloadLarge } from "@/api/files";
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
import { useDialog } from "@/ui/useDialog";
import { Breakdown } from "./Breakdown";
import { Adjustments } from "./Adjustments";
import { LateLines } from "./LateLines";
import { Filters } from "./Filters";
import { MonthEnd } from "./MonthEnd";
import { usePeriodName } from "./periods";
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
      months
      periods
      closed
      closedMonths {
        period
        number
        closedAt
        closedBy
      }
      lateLines {
        origin
        key
        jobCount
        gpuSeconds
        amount
      }
      adjustedAmount
      csvPath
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
        adjustedAmount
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
  const { dialog, open } = useDialog();
  const query = useLiveQuery(MonthBill, selection.variables, ["JOBS", "HISTORY", "CONFIG"], { everyMs: 60_000 });
  const paths = query.isStale ? undefined : query.data?.bill;
  const exports = (
    <>
      <ExportButton label={t("exportCsv")} variant="default" path={paths?.csvPath} save={downloadLarge} />
      <ExportButton label={t("export")} variant="filled" path={paths?.workbookPath} save={download} />
    </>
  );
  return (
    <Page title={t("billing")} description={t("billingDescription")} actions={exports}>
      <Filters selection={selection} months={query.data?.bill} />
      <Loaded query={query}>
        {({ bill }) => (
          <>
            <MonthEnd bill={bill} />
            <Summary bill={bill} />
            <Breakdown statement={bill} selection={selection} />
            <LateLines bill={bill} selection={selection} />
            <Adjustments bill={bill} selection={selection} open={open} />
          </>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}

interface ExportProps {
  label: string;
  variant: string;
  path?: string;
  save: (path: string) => Promise<void>;
}

function ExportButton({ label, variant, path, save }: ExportProps) {
  const { act, isBusy } = useAction();
  return (
    <Button
      variant={variant}
      leftSection={<IconDownload size={16} />}
      disabled={!path}
      loading={isBusy}
      onClick={() => path && act(() => save(path))}
    >
      {label}
    </Button>
  );
}

function Summary({ bill }: MonthBillQuery) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const periodName = usePeriodName();
  const { isAdmin } = useSession();
  const list = bill.unpricedSeries
    .map(({ series, gpuSeconds }) => t("unpricedSeries", { series, hours: format.hours(gpuSeconds) }))
    .join(", ");
  const setPrice = isAdmin && !bill.closed && (
    <Button component={Link} to="/admin/prices" size="compact-sm" variant="default">
      {t("setPrice")}
    </Button>
  );
  return (
    <>
      {list && (
        <Callout tone="warn" title={t("unpriced")} action={setPrice}>
          {t(bill.closed ? "unpricedClosed" : bill.closedMonths.length ? "unpricedPartly" : "unpricedBody", { list })}
        </Callout>
      )}
      {bill.partial && <Callout>{t("partial")}</Callout>}
      <SimpleGrid cols={{ base: 2, md: 4 }}>
        <Stat label={t("total")} value={format.money(bill.total)} note={periodName(bill.period)} />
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
