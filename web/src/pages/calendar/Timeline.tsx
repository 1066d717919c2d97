import { Group } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useWeekdayName, WEEK } from "@/format/windows";
import { graphql } from "@/gql";
import type { CalendarItemFragment, CalendarSeriesFragment } from "@/gql/graphql";
import classes from "./calendar.module.css";
import { SeriesTrack } from "./SeriesTrack";
import { weekdayOf, type Span } from "./span";
import { useTexts } from "./texts";

graphql(`
  fragment CalendarSeries on Series {
    id
    displayName
    total
    windows {
      days
      from
      to
    }
  }

  fragment CalendarItem on CalendarEntry {
    kind
    series
    gpus
    startsAt
    endsAt
    node
    note
    booking {
      id
      teamKey
      cancelledAt
    }
  }
`);

interface TimelineProps {
  span: Span;
  now: number;
  series: CalendarSeriesFragment[];
  entries: CalendarItemFragment[];
  onOpen: (entry: CalendarItemFragment) => void;
}

const KINDS = ["BOOKING", "MAINTENANCE", "CLOSED"] as const;
/** With less room than this for a day, only Mondays are named. */
const LEAST_DAY_WIDTH = 24;

/** Days from left to right, and a track for each series. It always fits the screen's width. */
export function Timeline({ span, now, series, entries, onOpen }: TimelineProps) {
  const t = useTexts();
  const weekday = useWeekdayName();
  const { ref, width } = useElementSize();
  const at = (moment: number) => `${100 * span.share(moment)}%`;
  const isCrowded = width / span.days.length < LEAST_DAY_WIDTH;
  // While another span loads, the entries are still those of the last.
  const shown = entries.filter(
    ({ startsAt, endsAt }) => Date.parse(startsAt) < span.end && (!endsAt || Date.parse(endsAt) > span.start),
  );

  return (
    <>
      <div ref={ref} className={classes.timeline}>
        <div className={classes.days} aria-hidden>
          {span.days.map(({ date, start, end }) => (
            <div
              key={date}
              style={{ flexGrow: end - start }}
              data-weekend={weekdayOf(date) > 4 || undefined}
              data-today={(start <= now && now < end) || undefined}
            >
              {(!isCrowded || weekdayOf(date) === 0) && (
                <span>
                  {span.view === "week" && <small>{weekday(WEEK[weekdayOf(date)]!)}</small>}
                  {Number(date.slice(8))}
                </span>
              )}
            </div>
          ))}
        </div>
        {span.start <= now && now < span.end && (
          <div className={classes.now} style={{ left: at(now) }} role="img" aria-label={t("now")} />
        )}
        {series.map((each) => (
          <SeriesTrack
            key={each.id}
            series={each}
            entries={shown.filter((entry) => entry.series === each.id)}
            {...{ span, width, onOpen }}
          />
        ))}
      </div>
      <Group gap="4px 18px" className={classes.legend} aria-hidden>
        {KINDS.map((kind) => (
          <span key={kind}>
            <span className={classes.bar} data-kind={kind} /> {t(kind)}
          </span>
        ))}
        <span>
          <span className={classes.now} /> {t("now")}
        </span>
      </Group>
    </>
  );
}
