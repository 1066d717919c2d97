import { AreaChart } from "@mantine/charts";
import { Button, Text } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { chartProps, Figure, useDayName, useScales } from "@/charts/Chart";
import { useFormat } from "@/format";
import { datesOfMonth, wallTime } from "@/format/zone";
import { graphql } from "@/gql";
import type { TeamBurnQuery, TeamDetailFragment } from "@/gql/graphql";
import { RaiseNote } from "@/quota/RaiseNote";
import { useRaiseWording } from "@/quota/raises";
import { Callout } from "@/ui/Callout";
import { Dim } from "@/ui/Cells";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { useDialog } from "@/ui/useDialog";
import { AskBudgetDialog, SetBudgetDialog } from "./LimitDialogs";
import { EndRaisesButton } from "./Quota";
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

export function Budget({ team }: { team: TeamDetailFragment }) {
  const t = useTexts();
  const format = useFormat();
  const { ofBudget } = useRaiseWording();
  const { isAdmin } = useSession();
  const { dialog, open } = useDialog();
  const { key, monthlyBudget: budget, budgetRaise: raise } = team;
  const query = useLiveQuery(TeamBurn, { team: key }, ["CONFIG", "JOBS", "HISTORY"], { everyMs: 30_000 });
  const spend = query.data?.teamSpend;
  const Change = isAdmin ? SetBudgetDialog : AskBudgetDialog;
  const actions = (isAdmin || team.myRole === "OWNER") && (
    <>
      {isAdmin && raise && <EndRaisesButton team={team} open={open} />}
      <Button
        size="xs"
        variant="default"
        onClick={() => open((close) => <Change team={key} budget={budget} raise={raise} onClose={close} />)}
      >
        {t(isAdmin ? "editBudget" : "askBudget")}
      </Button>
    </>
  );
  const description = spend && (
    <>
      {budget == null ? t("noBudget") : t("resets", { time: format.dateTime(spend.resetsAt) })}
      {raise && <RaiseNote>{ofBudget(budget, raise)}</RaiseNote>}
    </>
  );
  return (
    <Panel title={t("budget")} description={description} actions={actions}>
      <Loaded query={query}>
        {({ teamSpend }) => (
          <>
            <RunRate team={team} resetsAt={teamSpend.resetsAt} />
            <Burn team={key} raise={raise} {...teamSpend} />
          </>
        )}
      </Loaded>
      {dialog}
    </Panel>
  );
}

function RunRate({ team, resetsAt }: { team: TeamDetailFragment; resetsAt: string }) {
  const t = useTexts();
  const format = useFormat();
  const { runRate, monthlyBudget: budget, spentThisMonth: spent } = team;
  if (!runRate || runRate.perHour === "0") return null;
  const { perHour, runsOutAt } = runRate;

  function outlook() {
    if (budget == null || spent == null || BigInt(spent) >= BigInt(budget)) return "rate";
    return runsOutAt ? "rateRunsOut" : "rateLasts";
  }

  return (
    <Text size="sm">
      {t(outlook(), { amount: format.money(perHour), time: format.dateTime(runsOutAt ?? resetsAt) })}
    </Text>
  );
}

type BurnProps = { team: string; raise: TeamDetailFragment["budgetRaise"] } & TeamBurnQuery["teamSpend"];

function Burn({ team, raise, period, budget, partial, days }: BurnProps) {
  const t = useTexts();
  const format = useFormat();
  const dayName = useDayName();
  const { money } = useScales();
  const { teamColour, settings } = useSession();
  const fallsOn = raise && wallTime(Date.parse(raise.until), settings.timezone).slice(0, 10);
  const series = [
    { name: "spent", label: t("spent"), color: teamColour(team) },
    ...(budget == null
      ? []
      : [{ name: "budget", label: t("budget"), color: "var(--neutral)", strokeDasharray: "5 5" }]),
  ];
  const data = datesOfMonth(period).map((date, index) => ({
    label: dayName(date),
    spent: days[index] && Number(days[index].spent),
    budget: Number(fallsOn && date > fallsOn ? raise.usual : budget),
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
          areaProps={({ name }) =>
            name === "budget" ? { type: "step", fillOpacity: 0, strokeWidth: 1.5, dot: false, activeDot: false } : {}
          }
        />
      </Figure>
    </>
  );
}
