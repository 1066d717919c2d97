import { LineChart } from "@mantine/charts";
import { Group, NativeSelect, SimpleGrid, Text } from "@mantine/core";
import { useState } from "react";
import { useSession } from "@/api/session";
import { chartProps, Figure, useScales, X_AXIS } from "@/charts/Chart";
import { secondsBetween, useFormat } from "@/format";
import { PALETTE } from "@/format/colours";
import { graphql } from "@/gql";
import type { ReplaysFragment, ReplaySummaryFragment as Summary } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Dim } from "@/ui/Cells";
import { DataTable, type Column } from "@/ui/DataTable";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { useTexts } from "./texts";
import { VerdictPill, Verdicts } from "./Verdicts";

graphql(`
  fragment ReplaySummary on SimulationSummary {
    meanWaitSeconds
    p99WaitSeconds
    maxWaitSeconds
    reclaims
    refused
    waiting
    finished
    gpuSeconds
    amount
    repeatedGpuSeconds
    pauses {
      cause
      count
    }
  }

  fragment Replays on WhatIfResult {
    replayed
    sameJobs {
      compared
      gained
      lost
    }
    times
    currentGpus
    proposedGpus
    currentUse
    proposedUse
    current {
      ...ReplaySummary
    }
    proposed {
      ...ReplaySummary
    }
    teams {
      teamKey
      worseIn
      betterIn
      sameJobs {
        compared
        gained
        lost
      }
      currentUse
      proposedUse
      current {
        ...ReplaySummary
      }
      proposed {
        ...ReplaySummary
      }
    }
  }
`);

/** The causes of pauses other than reclaims, which every result has as a measure of their own. */
const PAUSES = ["YIELDED", "MOVED", "WINDOW", "DRAINED", "BOOKED"] as const;

type Measure = Exclude<keyof Summary, "pauses"> | `pauses.${(typeof PAUSES)[number]}`;
type Pair = Pick<ReplaysFragment, "current" | "proposed" | "sameJobs">;

const WAITS: Measure[] = ["meanWaitSeconds", "p99WaitSeconds", "maxWaitSeconds", "refused", "waiting"];
const LESS_IS_BETTER: Measure[] = [...WAITS, "repeatedGpuSeconds"];

function valueOf({ pauses, ...figures }: Summary, measure: Measure) {
  const counted = pauses?.find(({ cause }) => measure === `pauses.${cause}`)?.count;
  return counted ?? figures[measure as keyof typeof figures] ?? 0;
}

/** Without the causes that paused no job, and what an older result did not store. */
function measuresOf({ current, proposed }: Pair): Measure[] {
  const pauses = PAUSES.map((cause) => `pauses.${cause}` as const).filter(
    (each) => valueOf(current, each) || valueOf(proposed, each),
  );
  const repeated: Measure[] = current.repeatedGpuSeconds == null ? [] : ["repeatedGpuSeconds"];
  return [...WAITS, "reclaims", ...pauses, "finished", "gpuSeconds", ...repeated, "amount"];
}

/** One measure of two replays, in words. */
function useComparison() {
  const format = useFormat();
  return (measure: Measure, { current, proposed, sameJobs }: Pair) => {
    if (measure.endsWith("WaitSeconds") && sameJobs?.compared === 0) {
      return { before: "–", after: "–", difference: "–", tone: "neutral" } as const;
    }
    const show = (value: bigint) => {
      if (measure === "amount") return format.money(value);
      if (measure.endsWith("WaitSeconds")) return format.duration(Number(value));
      return (measure.endsWith("Seconds") ? format.hours : format.number)(Number(value));
    };
    const whole = (value: number | string) => BigInt(typeof value === "number" ? Math.round(value) : value);
    const [before, after] = [whole(valueOf(current, measure)), whole(valueOf(proposed, measure))];
    const rises = after > before;
    // A job that was stuck and is now refused has gained nothing.
    const isJudged = LESS_IS_BETTER.includes(measure) && (measure !== "waiting" || proposed.refused <= current.refused);
    return {
      before: show(before),
      after: show(after),
      difference: after === before ? undefined : rises ? `+${show(after - before)}` : `−${show(before - after)}`,
      tone: isJudged ? (rises ? "bad" : "good") : "neutral",
    } as const;
  };
}

export function Result(result: ReplaysFragment) {
  const t = useTexts();
  const common = useCommon();
  const compare = useComparison();
  const column = (measure: Measure, from?: Column<Pair>["from"]): Column<Pair> => ({
    header: t(measure),
    align: "right",
    from,
    cell: (team) => {
      const { before, after, tone } = compare(measure, team);
      if (before === after) return <Dim>{after}</Dim>;
      return (
        <>
          <Dim>{before} → </Dim>
          <Text span inherit fw={600} c={tone === "neutral" ? undefined : `var(--${tone})`}>
            {after}
          </Text>
        </>
      );
    },
  });

  return (
    <>
      <Verdicts teams={result.teams} />
      <SimpleGrid cols={{ base: 1, lg: 2 }}>
        <Panel
          title={t("sideBySide")}
          description={`${t("replayed", { jobs: common("jobCount", { count: result.replayed }) })} ${result.sameJobs ? t("sameJobs", result.sameJobs) : ""}`}
          flush
        >
          <DataTable
            label={t("sideBySide")}
            rows={measuresOf(result).map((measure) => ({ measure, ...compare(measure, result) }))}
            rowKey={({ measure }) => measure}
            columns={[
              { header: t("measure"), cell: ({ measure }) => t(measure) },
              { header: t("current"), align: "right", cell: ({ before }) => before },
              { header: t("proposed"), align: "right", cell: ({ after }) => after },
              {
                header: t("difference"),
                align: "right",
                from: "xs",
                cell: ({ difference, tone }) =>
                  difference ? <Pill tone={tone}>{difference}</Pill> : <Dim>{t("same")}</Dim>,
              },
            ]}
          />
        </Panel>
        <Use {...result} />
      </SimpleGrid>
      <Panel title={t("byTeam")} description={t("byTeamBody")} flush>
        <DataTable
          label={t("byTeam")}
          rows={result.teams}
          rowKey={({ teamKey }) => teamKey ?? ""}
          columns={[
            {
              header: common("team"),
              cell: (team) => (
                <Group gap="2px 8px">
                  <TeamLabel team={team.teamKey} />
                  <VerdictPill team={team} />
                </Group>
              ),
            },
            column("meanWaitSeconds"),
            column("p99WaitSeconds", "xs"),
            column("finished", "sm"),
            column("reclaims", "md"),
            result.current.repeatedGpuSeconds != null && column("repeatedGpuSeconds", "lg"),
            column("refused", "md"),
            column("waiting", "lg"),
            column("amount", "sm"),
          ]}
        />
      </Panel>
    </>
  );
}

function Use({ times, teams, currentGpus, proposedGpus, ...cluster }: ReplaysFragment) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { count } = useScales();
  const { teamName } = useSession();
  const [chosen, setChosen] = useState(-1);
  const { currentUse, proposedUse } = teams[chosen] ?? cluster;
  const dashed = { strokeDasharray: "5 5" };
  const series = [
    { name: "current", label: t("current"), color: PALETTE[0] },
    { name: "proposed", label: t("proposed"), color: PALETTE[1] },
    chosen < 0 && { name: "currentGpus", label: t("capacity"), color: "var(--neutral)", ...dashed },
    chosen < 0 &&
      proposedGpus !== currentGpus && {
        name: "proposedGpus",
        label: t("proposedCapacity"),
        color: PALETTE[3],
        ...dashed,
      },
  ].filter((each) => each !== false);
  const data = times.map((time, index) => ({
    label: format.dateTime(time),
    current: currentUse[index],
    proposed: proposedUse[index],
    currentGpus,
    proposedGpus,
  }));
  const tick = secondsBetween(times[0]!, times.at(-1)!) > 5 * 86_400 ? format.day : format.dateTime;
  const ticks = new Map(times.map((time) => [format.dateTime(time), tick(time)]));
  const choices = teams.map(({ teamKey }, index) => ({
    value: String(index),
    label: teamKey ? teamName(teamKey) : common("noTeam"),
  }));
  const choice = (
    <NativeSelect
      size="xs"
      aria-label={common("team")}
      data={[{ value: "-1", label: t("wholeCluster") }, ...choices]}
      value={chosen}
      onChange={(event) => setChosen(Number(event.currentTarget.value))}
    />
  );
  return (
    <Panel title={t("use")} actions={choice}>
      <Figure label={t("use")} series={series}>
        <LineChart
          {...chartProps(series, count)}
          h={330}
          data={data}
          withDots={false}
          curveType="linear"
          strokeWidth={1.6}
          xAxisProps={{ ...X_AXIS, tickFormatter: (label: string) => ticks.get(label)! }}
        />
      </Figure>
    </Panel>
  );
}
