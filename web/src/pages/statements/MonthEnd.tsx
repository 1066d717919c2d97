import { Button, Text } from "@mantine/core";
import { IconLock } from "@tabler/icons-react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { MonthBillQuery, PreviewCloseQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Facts } from "@/ui/Figures";
import { FormDialog, useForm } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { useCurrentMonth } from "@/ui/Time";
import { useDialog } from "@/ui/useDialog";
import { useBooksTexts } from "./booksTexts";
import { useTexts } from "./texts";

const PreviewClose = graphql(`
  query PreviewClose($period: String!) {
    previewMonthClose(period: $period) {
      number
      fingerprint
      earlierOpenMonths
      bill {
        total
        jobCount
        adjustedAmount
        unpricedSeries {
          series
          gpuSeconds
        }
      }
    }
  }
`);

const CloseMonth = graphql(`
  mutation CloseMonth($period: String!, $total: SignedMicros!, $fingerprint: String) {
    closeMonth(period: $period, expectedTotal: $total, fingerprint: $fingerprint) {
      number
    }
  }
`);

/** Whether the bill can still change, and the way to close it. */
export function MonthEnd({ bill }: MonthBillQuery) {
  const t = useBooksTexts();
  const format = useFormat();
  const { me } = useSession();
  const currentMonth = useCurrentMonth();
  const { months, closedMonths } = bill;
  const month = months[0]!;
  if (months.length > 1) {
    const list = closedMonths.map(({ period, number }) => t("numbered", { month: format.month(period), number }));
    return (
      <Callout tone="neutral" icon={bill.closed ? IconLock : undefined}>
        {t("sumOf", { first: format.month(month), last: format.month(months.at(-1)!) })}{" "}
        {list.length ? t("closedOfThem", { list: list.join(", ") }) : t("noneClosed")}
      </Callout>
    );
  }
  if (closedMonths[0]) {
    const { number, closedBy, closedAt } = closedMonths[0];
    return (
      <Callout tone="good" icon={IconLock} title={t("statement", { number })}>
        {t("closedBy", { name: closedBy, time: format.dateTime(closedAt) })}
      </Callout>
    );
  }
  if (me.role === "OPERATOR" || month >= currentMonth) return null;
  return <StillOpen key={month} month={month} />;
}

/** Its dialog goes with it once the month is closed, whoever has closed it. */
function StillOpen({ month }: { month: string }) {
  const t = useBooksTexts();
  const format = useFormat();
  const { isAdmin } = useSession();
  const { dialog, open } = useDialog();
  const close = (
    <Button
      size="compact-sm"
      variant="default"
      onClick={() => open((done) => <CloseDialog period={month} onClose={done} />)}
    >
      {t(isAdmin ? "close" : "previewClose")}
    </Button>
  );
  return (
    <Callout title={t("stillOpen", { month: format.month(month) })} action={close}>
      {t("stillOpenBody")}
      {dialog}
    </Callout>
  );
}

function CloseDialog({ period, onClose }: { period: string; onClose: () => void }) {
  const t = useBooksTexts();
  const format = useFormat();
  const { isAdmin } = useSession();
  // It does not follow changes, so that the total that is sent is the one that was read.
  const preview = useLiveQuery(PreviewClose, { period }, []);
  const total = preview.data?.previewMonthClose.bill.total;
  const form = useForm({}, () =>
    request(CloseMonth, { period, total: total!, fingerprint: preview.data?.previewMonthClose.fingerprint }).then(
      onClose,
      (problem) => {
        preview.refresh();
        throw problem;
      },
    ),
  );
  return (
    <FormDialog
      title={t("closeTitle", { month: format.month(period) })}
      form={form}
      submitLabel={isAdmin && total ? t("closeForGood") : undefined}
      onClose={onClose}
    >
      <Loaded query={preview}>{({ previewMonthClose }) => <Preview {...previewMonthClose} />}</Loaded>
    </FormDialog>
  );
}

function Preview({ number, earlierOpenMonths, bill }: PreviewCloseQuery["previewMonthClose"]) {
  const t = useBooksTexts();
  const words = useTexts();
  const common = useCommon();
  const format = useFormat();
  const unpriced = bill.unpricedSeries
    .map(({ series, gpuSeconds }) => words("unpricedSeries", { series, hours: format.hours(gpuSeconds) }))
    .join(", ");
  return (
    <>
      <Facts
        facts={[
          [t("number"), number],
          [words("total"), `${format.money(bill.total)} · ${common("jobCount", { count: bill.jobCount })}`],
          [t("adjustments"), bill.adjustedAmount !== "0" && format.money(bill.adjustedAmount)],
          [t("earlierOpen"), earlierOpenMonths.length > 0 && earlierOpenMonths.map(format.month).join(", ")],
        ]}
      />
      {unpriced && (
        <Callout tone="warn" title={words("unpriced")}>
          {t("staysUnpriced", { list: unpriced })}
        </Callout>
      )}
      <Text size="sm">{t("closeBody")}</Text>
    </>
  );
}
