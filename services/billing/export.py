"""A bill as an Excel workbook: its lines, then its jobs, the prices, and any adjustments.

Scripts find columns by their titles, so those stay as released.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from datetime import datetime
from decimal import Decimal
from itertools import zip_longest
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import select

from policy.billing.charges import Charge
from policy.model.config import Config
from policy.model.units import HOUR, Instant, to_datetime
from policy.model.wording import local_time
from services.billing.csv_export import csv_chunks
from services.billing.notes import bill_notes
from services.billing.selection import GroupBy, Selection
from services.billing.statements import Statement, read_statement
from services.billing.sums import Line, Sums
from services.billing.workbook.parts import (
    COUNT,
    TIME,
    TWO_PLACES,
    UP_TO_SIX_PLACES,
    Column,
    Notes,
    Part,
    Row,
    Rows,
    Sheet,
    Total,
)
from services.billing.workbook.stream import stream_workbook
from services.core.turns import in_line
from store.tables import adjustments, charges, jobs

NO_TEAM = "(no team)"

_AT_ONCE = 2
_ROWS_AT_A_TIME = 250
_WIDEST = 60
_JOB_FIELDS = ("id", "name", "imported_id", "team", "project", "username", "series", "gpus", "ended_at")


class Exports:
    """Each export keeps a process and a connection busy, so only a few run at once and the others wait."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def workbook(self, selection: Selection) -> AsyncGenerator[bytes, None]:
        return self._in_turn(stream_workbook(_parts(selection)))

    def csv(self, selection: Selection) -> AsyncGenerator[bytes, None]:
        return self._in_turn(csv_chunks(selection))

    async def _in_turn(self, chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
        async with in_line(self._turns, "export", 1), aclosing(chunks):
            async for chunk in chunks:
                yield chunk


async def _parts(selection: Selection) -> AsyncGenerator[Part, None]:
    async with selection.caller.cluster.database.consistent_read() as connection:
        statement = await read_statement(connection, selection)
        config, zone = statement.config, statement.config.settings.zone
        for part in _summary(statement):
            yield part
        sheet = _jobs_sheet(config, with_month=len(selection.months) > 1)
        yield sheet
        row, width = charges.c, len(sheet.columns)
        finished = (
            select(*(jobs.c[name] for name in _JOB_FIELDS), row.origin, *(row[name] for name in Charge._fields))
            .join_from(charges, jobs)
            .where(row.month.in_(selection.months), *selection.covers(charges))
            .order_by(row.job_id, row.priced_late)
        )
        async for rows in (await connection.stream(finished)).partitions(_ROWS_AT_A_TIME):
            yield Rows([_job_row(r, Charge._make(r[len(_JOB_FIELDS) + 1 :]), r.origin, zone)[:width] for r in rows])
        yield Rows([_job_row(*each, zone)[:width] for each in statement.uncharged])
        for part in _prices(config):
            yield part
        if statement.total.adjustments:
            yield _adjustments_sheet(config)
            made = select(adjustments).where(adjustments.c.month.in_(selection.months), *selection.covers(adjustments))
            async for rows in (await connection.stream(made.order_by(adjustments.c.id))).partitions(_ROWS_AT_A_TIME):
                yield Rows([_adjustment_row(each, zone) for each in rows])


def _summary(statement: Statement) -> Iterator[Part]:
    selection, config = statement.selection, statement.config
    lines, by_team = statement.lines(include_parents=True), selection.group_by is GroupBy.TEAM
    noun = selection.group_by.replace("-", " ")
    labels = [_labels(statement, line) if by_team else (line.key or f"(no {noun})",) for line in lines]
    titles = ("Team", "Name", "Parent", "Cost centre") if by_team else (noun.capitalize(),)
    columns = [
        *(Column(title, width=_width(row[place] for row in labels)) for place, title in enumerate(titles)),
        Column("Jobs", COUNT, 11),
        Column("Card-hours", TWO_PLACES, 16),
        Column(f"Amount ({config.settings.currency})", TWO_PLACES, 20),
        Column("Of which unfinished", TWO_PLACES),
        Column("Of which carried in", TWO_PLACES),
        *([Column("Amount with sub-teams", TWO_PLACES)] if by_team else []),
        *([Column("Of which adjustments", TWO_PLACES)] if statement.total.adjustments else []),
    ]

    def row(label: Row, own: Sums, subtree: Sums | None) -> Row:
        with_subtree = [_money(subtree.amount_micros) if subtree else None] * by_team
        return (*label, *_numbers(own), *with_subtree, _money(own.adjusted_micros))[: len(columns)]

    yield Sheet(f"Bill {selection.name}", columns)
    yield Rows([row(label, line.own, line.subtree or line.own) for label, line in zip(labels, lines, strict=True)])
    yield Total(row(("Total", *[None] * (len(titles) - 1)), statement.total, None))
    narrowed = {kind: name for kind, name in selection.narrowed_to.items() if kind not in ("teamPath", "below")}
    if branch := selection.branch:
        narrowed["only"] = ("/".join(branch.path) or NO_TEAM) + " and the teams below" * branch.below
    scope = "".join(f", {kind} {name}" for kind, name in narrowed.items())
    made = local_time(statement.last_close.closed_at if statement.last_close else selection.now, config.settings)
    rounding = "Cells hold amounts to the millionth and show them to the cent."
    yield Notes([f"Bill for {selection.name}{scope}, made {made}. {rounding}", *bill_notes(statement)])


def _labels(statement: Statement, line: Line) -> tuple[str | None, ...]:
    return line.key or NO_TEAM, statement.display_name(line), line.parent, statement.cost_centre(line)


def _numbers(sums: Sums) -> Row:
    amounts = sums.amount_micros, sums.unfinished_micros, sums.carried_in_micros
    return sums.jobs, sums.gpu_us / HOUR, *map(_money, amounts)


def _jobs_sheet(config: Config, *, with_month: bool) -> Sheet:
    columns = [
        Column("Job", width=10),
        Column("Name", width=26),
        Column("Imported id"),
        Column("Team", width=_width(config.teams)),
        Column("Project", width=_width(config.projects)),
        Column("User", width=_width(config.users)),
        Column("Series", width=_width(config.series)),
        Column("Cards", COUNT, 8),
        Column(f"Ended ({config.settings.timezone})", TIME, 21),
        Column("Card-hours", TWO_PLACES),
        Column(f"Amount ({config.settings.currency})", TWO_PLACES, 16),
        Column("Of which carried in", TWO_PLACES),
        Column("Note", width=22),
        *([Column("Month")] if with_month else []),
    ]
    return Sheet("Jobs", columns)


def _job_row(job: Any, charge: Charge, origin: str | None, zone: ZoneInfo) -> Row:
    """`job` has the attributes in `_JOB_FIELDS`."""
    flags = ("unfinished", job.ended_at is None), ("no price", charge.amount_micros is None), (f"for {origin}", origin)
    return (
        *(str(job.id), job.name, job.imported_id, job.team or NO_TEAM, job.project, job.username, job.series),
        *(job.gpus, _wall_time(job.ended_at, zone), charge.gpu_us / HOUR),
        *(_money(charge.amount_micros or 0), _money(charge.carried_in_micros or 0)),
        ", ".join(note for note, applies in flags if applies) or None,
        charge.month,
    )


def _adjustments_sheet(config: Config) -> Sheet:
    columns = [
        *(Column(title) for title in ("Adjustment", "Month", "Kind", "Origin")),
        Column("Team", width=_width(config.teams)),
        Column("Project", width=_width(config.projects)),
        Column("User", width=_width(config.users)),
        Column("Job", width=10),
        Column(f"Made ({config.settings.timezone})", TIME, 21),
        Column(f"Amount ({config.settings.currency})", TWO_PLACES, 16),
        Column("Author", width=_width(config.users)),
        Column("Reason", width=_WIDEST),
    ]
    return Sheet("Adjustments", columns)


def _adjustment_row(made: Any, zone: ZoneInfo) -> Row:
    return (
        *(str(made.id), made.month, made.kind, made.origin, made.team or NO_TEAM, made.project, made.username),
        *(made.job_id and str(made.job_id), _wall_time(made.at, zone), _money(made.amount_micros)),
        *(made.author, made.reason),
    )


def _prices(config: Config) -> Iterator[Part]:
    settings = config.settings
    columns = [
        Column("Series", width=_width(config.series)),
        Column(f"{settings.currency} per card-hour", UP_TO_SIX_PLACES),
        Column(f"From ({settings.timezone})", TIME, 21),
        Column(f"Until ({settings.timezone})", TIME, 21),
    ]
    yield Sheet("Prices", columns)
    for series, rates in sorted(config.rates.items()):
        changes = [_wall_time(rate.effective_at, settings.zone) for rate in rates[1:]]
        periods = zip_longest(rates, [None, *changes], changes)
        yield Rows([(series, _money(rate.price_micros), since, until) for rate, since, until in periods if rate])
    yield Notes(["A series' first price covers all history. Each second has the price then in force."])


def _money(micros: int) -> Decimal:
    return Decimal(micros).scaleb(-6)


def _wall_time(instant: Instant | None, zone: ZoneInfo) -> datetime | None:
    return None if instant is None else to_datetime(instant).astimezone(zone).replace(tzinfo=None)


def _width(names: Iterable[str | None]) -> int:
    """A character outside ASCII may be twice as wide."""
    widths = (sum(2 - character.isascii() for character in name) for name in names if name)
    return min(_WIDEST, max(len(NO_TEAM), *widths, 0) + 4)
