import { Button, Text } from "@mantine/core";
import { IconTag } from "@tabler/icons-react";
import { Link } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { PriceListQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { Time } from "@/ui/Time";
import { useDialog, type OpenDialog } from "@/ui/useDialog";
import { PriceDialog } from "./PriceDialog";
import { useTexts } from "./texts";
import { WithdrawDialog } from "./WithdrawDialog";

const PriceList = graphql(`
  query PriceList {
    revision
    series {
      id
      displayName
    }
    rates(includeWithdrawn: true) {
      series
      pricePerHour
      effectiveFrom
      effectiveUntil
      inForce
      addedAt
      addedBy
      statedFrom
      withdrawnAt
      withdrawnBy
    }
  }
`);

export default function PricesPage() {
  const t = useTexts();
  const { dialog, open } = useDialog();
  const query = useLiveQuery(PriceList, {}, ["CONFIG"], { everyMs: 60_000 });
  const { isAdmin } = useSession();
  const toHardware = isAdmin && (
    <Button component={Link} to="/admin/hardware" variant="default">
      {t("hardware")}
    </Button>
  );
  return (
    <Page title={t("title")} description={t("description")}>
      <Loaded query={query}>
        {({ series, rates }) => (
          <>
            {series.length === 0 && (
              <Panel>
                <Empty icon={IconTag} title={t("noSeries")} action={toHardware}>
                  {t("noSeriesBody")}
                </Empty>
              </Panel>
            )}
            {series.map(({ id, displayName }) => {
              const own = rates.filter((rate) => rate.series === id);
              const isFirst = own.length === 0;
              const add = isAdmin && (
                <Button
                  size="xs"
                  variant={isFirst ? "filled" : "default"}
                  onClick={() => open((close) => <PriceDialog series={id} isFirst={isFirst} onClose={close} />)}
                >
                  {t("add")}
                </Button>
              );
              return (
                <Panel
                  key={id}
                  title={displayName ?? id}
                  description={displayName && id}
                  actions={add}
                  flush={!isFirst}
                >
                  {isFirst ? (
                    <Callout tone="warn" title={`${t("unpriced")}.`}>
                      {t("unpricedBody")}
                    </Callout>
                  ) : (
                    <Rates series={id} rates={own} open={open} />
                  )}
                </Panel>
              );
            })}
          </>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}

function Rates({ series, rates, open }: { series: string; rates: PriceListQuery["rates"]; open: OpenDialog }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { isAdmin } = useSession();
  const present = rates.findIndex(({ inForce }) => inForce);
  return (
    <DataTable
      label={`${t("title")}: ${series}`}
      rows={rates
        .map((rate, index) => ({ ...rate, index, isUpcoming: index > present && !rate.withdrawnAt }))
        .toReversed()}
      rowKey={({ index }) => String(index)}
      columns={[
        {
          header: t("price"),
          width: "20%",
          cell: ({ pricePerHour }) => (
            <Text span inherit fw={620} className="figures">
              {format.price(pricePerHour)}
            </Text>
          ),
        },
        {
          header: common("state"),
          width: "16%",
          cell: ({ inForce, isUpcoming, withdrawnBy }) => (
            <Noted note={withdrawnBy && t("by", { name: withdrawnBy })}>
              <Pill tone={inForce ? "good" : isUpcoming ? "info" : "neutral"}>
                {t(inForce ? "inForce" : isUpcoming ? "upcoming" : withdrawnBy ? "withdrawn" : "past")}
              </Pill>
            </Noted>
          ),
        },
        {
          header: t("from"),
          width: "22%",
          cell: ({ effectiveFrom }) => (effectiveFrom ? <Time at={effectiveFrom} /> : t("allHistory")),
        },
        {
          header: t("until"),
          width: "22%",
          from: "sm",
          cell: ({ effectiveUntil }) => (effectiveUntil ? <Time at={effectiveUntil} /> : <Dim>–</Dim>),
        },
        {
          header: t("addedBy"),
          from: "md",
          cell: ({ addedBy, addedAt }) => <Noted note={<Time at={addedAt} />}>{addedBy}</Noted>,
        },
        isAdmin && {
          align: "right",
          cell: (rate) =>
            (rate.isUpcoming || Date.parse(rate.statedFrom ?? "") > Date.now()) && (
              <Button
                size="xs"
                variant="default"
                onClick={() => open((close) => <WithdrawDialog rate={rate} onClose={close} />)}
              >
                {t(rate.statedFrom ? "withdrawDate" : "withdraw")}
              </Button>
            ),
        },
      ]}
    />
  );
}
