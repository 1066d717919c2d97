import { AreaChart } from "@mantine/charts";
import { Button } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { chartProps, Figure, useDayName, useScales } from "@/charts/Chart";
import { useFormat } from "@/format";
import { datesOfMonth } from "@/format/zone";
import { graphql } from "@/gql";
import type { TeamBurnQuery } from "@/gql/graphql";
import { Callout } from "@/ui/Callout";
import { Dim } from "@/ui/Cells";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { useDialog } from "@/ui/useDialog";
import { AskBudgetDialog, SetBudgetDialog } from "./LimitDialogs";
import { useTexts } from "./texts";

const TeamBurn = graphql(`
  query TeamBurn($team: String!) {
    teamSpend(team: $team) {
      period
      budget
      partial
      resetsAt
      days {
        date
        spent
      }
    }
  }
`);

export function Budget({ team, budget, isOwner }: { team: string; budget?: string | null; isOwner: boolean }) {
  const t = useTexts();
  const format = useFormat();
  const { isAdmin } = useSession();
  const { dialog, open } = useDialog();
  const query = useLiveQuery(TeamBurn, { team }, ["CONFIG", "JOBS", "HISTORY"], { everyMs: 30_000 });
  const spend = query.data?.teamSpend;
  const Change = isAdmin ? SetBudgetDialog : AskBudgetDialog;
  const change = (isAdmin || isOwner) && (
    <Button
      size="xs"
      variant="default"
      onClick={() => open((close) => <Change team={team} budget={budget} onClose={close} />)}
    >
      {t(isAdmin ? "editBudget" : "askBudget")}
    </Button>
  );
  const description =
    spend && (budget == null ? t("noBudget") : t("resets", { time: format.dateTime(spend.resetsAt) }));
  return (
    <Panel title={t("budget")} description={description} actions={change}>
      <Loaded query={query}>{({ teamSpend }) => <Burn team={team} {...teamSpend} />}</Loaded>
      {dialog}
    </Panel>
  );
}

function Burn({ team, period, budget, partial, days }: { team: string } & TeamBurnQuery["teamSpend"]) {
  const t = useTexts();
  const format = useFormat();
  const dayName = useDayName();
  const { money } = useScales();
  const { teamColour } = useSession();
  const series = [
    { name: "spent", label: t("spent"), color: teamColour(team) },
    ...(budget == null
      ? []
      : [{ name: "budget", label: t("budget"), color: "var(--neutral)", strokeDasharray: "5 5" }]),
  ];
  const data = datesOfMonth(period).map((date, index) => ({
    label: dayName(date),
    spent: days[index] && Number(days[index].spent),
    budget: Number(budget),
  }));
  if (!Number(budget) && days.every(({ spent }) => spent === "0")) return <Dim>{t("nothingSpent")}</Dim>;
  return (
    <>
      {partial && <Callout tone="neutral">{t("partialSpend")}</Callout>}
      <Figure label={t("burn", { month: format.month(period) })} series={series}>
        <AreaChart
          {...chartProps(series, money)}
          h={210}
          data={data}
          curveType="linear"
          connectNulls={false}
          withDots={days.length === 1}
          areaProps={({ name }) => (name === "budget" ? { fillOpacity: 0, strokeWidth: 1.5, activeDot: false } : {})}
        />
      </Figure>
    </>
  );
}
