import { BarChart } from "@mantine/charts";
import { IconChartHistogram } from "@tabler/icons-react";
import { useSession } from "@/api/session";
import { chartProps, Figure, useDayName, useScales } from "@/charts/Chart";
import { useFormat } from "@/format";
import { PALETTE } from "@/format/colours";
import { datesOfMonth } from "@/format/zone";
import { useCommon } from "@/i18n/common";
import { Empty } from "@/ui/Empty";
import { Panel } from "@/ui/Page";
import { Lines } from "./Lines";
import { sizeOf, type Line, type Selection, type Statement } from "./selection";
import { useTexts } from "./texts";

const MOST_COLOURS = 8;
const OTHERS_COLOUR = "#b4bcb7";

/** A month's days as a chart, and its lines as a table in the same colours. */
export function Breakdown({ statement, selection }: { statement: Statement; selection: Selection }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const scales = useScales();
  const dayName = useDayName();
  const { teamColour } = useSession();
  const { period, lines, days } = statement;
  const isBill = statement.total !== undefined;

  if (statement.jobCount === 0) {
    return (
      <Panel>
        <Empty icon={IconChartHistogram} title={t("empty", { month: format.month(period) })}>
          {t("emptyBody")}
        </Empty>
      </Panel>
    );
  }

  const ranked = lines.filter(({ jobCount }) => jobCount > 0).toSorted((a, b) => sizeOf(b) - sizeOf(a));
  // A team that has moved has two lines, and one colour.
  const coloured = [...new Map(ranked.map((line) => [line.key, line])).values()].slice(0, MOST_COLOURS);
  const ranks = new Map(coloured.map(({ key }, rank) => [key, rank]));
  const nameOf = ({ key, displayName }: Line) => displayName ?? key ?? common("noTeam");
  const colourOf = ({ key, jobCount }: Line) => {
    const rank = ranks.get(key);
    if (rank === undefined && jobCount > 0) return OTHERS_COLOUR;
    return selection.by === "team" ? teamColour(key) : PALETTE[rank ?? 0]!;
  };
  // Keys are people's own words, which a chart would read as paths, so its series go by rank.
  const series = coloured.map((line, rank) => ({ name: `line${rank}`, label: nameOf(line), color: colourOf(line) }));
  if (ranked.some(({ key }) => !ranks.has(key)))
    series.push({ name: "others", label: t("others"), color: OTHERS_COLOUR });
  const data = datesOfMonth(period).map((date) => {
    const sizes: Record<string, number> = {};
    for (const line of days.find((day) => day.date === date)?.lines ?? []) {
      const name = ranks.has(line.key) ? `line${ranks.get(line.key)}` : "others";
      sizes[name] = (sizes[name] ?? 0) + sizeOf(line);
    }
    return { ...sizes, label: dayName(date) };
  });
  const title = t(isBill ? "costByDay" : "hoursByDay");

  return (
    <>
      <Panel title={title}>
        <Figure label={title} series={series}>
          <BarChart
            {...chartProps(series, isBill ? scales.money : scales.count)}
            type="stacked"
            data={data}
            barChartProps={{ barCategoryGap: "16%" }}
          />
        </Figure>
      </Panel>
      <Lines
        key={JSON.stringify(selection.variables)}
        statement={statement}
        rows={selection.by === "team" ? lines : ranked}
        {...{ selection, nameOf, colourOf }}
      />
    </>
  );
}
