"""A month day by day: GPU time, and its cost, on the day on which it ran."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Grouping, Interval, func, literal, or_, select, true
from sqlalchemy.dialects.postgresql import ARRAY

from policy.billing.pricing import price_at, round_cost
from policy.model.calendar import day_of, local_date
from policy.model.units import Instant
from services.billing.selection import Selection
from store.tables import attempts, jobs
from store.tables.base import Timestamp

_MICROSECOND = timedelta(microseconds=1)


@dataclass(slots=True)
class Metered:
    gpu_us: int = 0
    exact_cost: int = 0

    @property
    def amount_micros(self) -> int:
        return round_cost(self.exact_cost)


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    total: Metered
    lines: dict[str | None, Metered]


async def statement_days(selection: Selection) -> list[Day]:
    """Of the selection's own jobs, so that with what is carried in the days add up to its total."""
    end = selection.period[1]
    ours = [] if selection.is_current else [jobs.c.ended_at < end, attempts.c.ended_at < end]
    return await metered_days(selection, [*ours, *selection.covers(jobs)])


async def metered_days(selection: Selection, which: Sequence[ColumnElement[bool]]) -> list[Day]:
    """Every day of the month up to today, with the time of these jobs that fell inside it."""
    config, zone = selection.config, selection.config.settings.zone
    start, end = selection.period[0], min(selection.period[1], selection.now + 1)
    if end <= start:
        return []
    midnights = [start]
    while midnights[-1] < end:
        midnights.append(day_of(midnights[-1], zone)[1])
    days = [Day(local_date(midnight, zone), Metered(), defaultdict(Metered)) for midnight in midnights[:-1]]
    price_changes = (rate.effective_at or 0 for rates in config.rates.values() for rate in rates[1:])
    cuts = sorted({*midnights, *(at for at in price_changes if start < at < end)})
    statement = _time_between(cuts, jobs.c[selection.group_by.column], selection.now).where(*which)
    for key, series, gpus, piece, total in await selection.caller.cluster.database.rows(statement):
        since, gpu_us = cuts[piece - 1], gpus * (total // _MICROSECOND)
        if gpu_us:
            day = days[bisect_right(midnights, since) - 1]
            for metered in day.total, day.lines[key]:
                metered.gpu_us += gpu_us
                metered.exact_cost += gpu_us * (price_at(config.rates.get(series, ()), since) or 0)
    return days


def _time_between(cuts: list[Instant], key: ColumnElement[Any], now: Instant) -> Any:
    """Attempts are cut at each of these instants. Piece 1 is the time between the first two."""
    edges = Grouping(literal(cuts, ARRAY(Timestamp)))
    began = attempts.c.started_at
    ended = func.coalesce(attempts.c.ended_at, func.greatest(began, literal(now, Timestamp)))
    first = func.greatest(func.width_bucket(began, edges), 1)
    last = func.least(func.width_bucket(ended, edges), len(cuts) - 1)
    pieces = func.generate_series(first, last).table_valued("piece").render_derived().lateral()
    piece = pieces.c.piece
    inside = func.least(ended, edges[piece + 1]).op("-")(func.greatest(began, edges[piece]))
    group = key, jobs.c.series, jobs.c.gpus, piece
    return (
        select(*group, func.sum(inside).cast(Interval))
        .select_from(attempts.join(jobs).join(pieces, true()))
        .where(began < cuts[-1], or_(attempts.c.ended_at > cuts[0], attempts.c.ended_at.is_(None)))
        .group_by(*group)
    )
