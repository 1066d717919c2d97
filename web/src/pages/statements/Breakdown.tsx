import { BarChart } from "@mantine/charts";
import { IconChartHistogram } from "@tabler/icons-react";
import { useSession } from "@/api/session";
import { chartProps, Figure, useDayName, useScales } from "@/charts/Chart";
import { useFormat } from "@/format";
import { PALETTE } from "@/format/colours";
import { datesOfMonth } from "@/format/zone";
import { Empty } from "@/ui/Empty";
import { Panel } from "@/ui/Page";
import { Lines } from "./Lines";
import { usePeriodName } from "./periods";
import { hasOwn, sizeOf, type Line, type Selection, type Statement } from "./selection";
import { useTexts } from "./texts";

const MOST_COLOURS = 8;
const OTHERS_COLOUR = "#b4bcb7";

/** A month's days, or a period's months, as a chart, and its lines as a table in the same colours. */
export function Breakdown({ statement, selection }: { statement: Statement; selection: Selection }) {
  const t = useTexts();
  const periodName = usePeriodName();
  const format = useFormat();
  const scales = useScales();
  const dayName = useDayName();
  const { teamColour } = useSession();
  const { period, months, lines, days } = statement;
  const isBill = statement.total !== undefined;

  if (lines.length === 0) {
    return (
      <Panel>
        <Empty icon={IconChartHistogram} title={t("empty", { month: periodName(period) })}>
          {t("emptyBody")}
        </Empty>
      </Panel>
    );
  }

  const ranked = lines.filter(hasOwn).toSorted((a, b) => sizeOf(b) - sizeOf(a));
  // A team that has moved has two lines, and one colour.
  const ran = ranked.filter(({ jobCount }) => jobCount > 0);
  const coloured = [...new Map(ran.map((line) => [line.key, line])).values()].slice(0, MOST_COLOURS);
  const ranks = new Map(coloured.map(({ key }, rank) => [key, rank]));
  const nameOf = ({ key, displayName }: Line) => displayName ?? key ?? t(`none.${selection.by}`);
  const colourOf = ({ key, jobCount }: Line) => {
    const rank = ranks.get(key);
    if (rank === undefined && (jobCount > 0 || selection.by !== "team")) return OTHERS_COLOUR;
    return selection.by === "team" ? teamColour(key) : PALETTE[rank ?? 0]!;
  };
  // Keys are people's own words, which a chart would read as paths, so its series go by rank.
  const series = coloured.map((line, rank) => ({ name: `line${rank}`, label: nameOf(line), color: colourOf(line) }));
  if (ran.some(({ key }) => !ranks.has(key))) series.push({ name: "others", label: t("others"), color: OTHERS_COLOUR });
  const byMonth = months.length > 1;
  const data = (byMonth ? months : datesOfMonth(months[0]!)).map((date) => {
    const sizes: Record<string, number> = {};
    for (const line of days.flatMap((day) => (day.date.startsWith(date) ? day.lines : []))) {
      const name = ranks.has(line.key) ? `line${ranks.get(line.key)}` : "others";
      sizes[name] = (sizes[name] ?? 0) + sizeOf(line);
    }
    return { ...sizes, label: (byMonth ? format.month : dayName)(date) };
  });
  const title = t(`${isBill ? "cost" : "hours"}By${byMonth ? "Month" : "Day"}`);

  return (
    <>
      {days.some((day) => day.lines.length > 0) && (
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
      )}
      <Lines
        key={JSON.stringify(selection.variables)}
        statement={statement}
        rows={selection.by === "team" ? lines : ranked}
        {...{ selection, nameOf, colourOf }}
      />
    </>
  );
}
