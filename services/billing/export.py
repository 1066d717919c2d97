"""A bill as an Excel workbook: its lines, then its jobs, then the prices.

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
from services.billing.notes import bill_notes
from services.billing.selection import GroupBy, Selection
from services.billing.statements import Line, Statement, Sums, read_statement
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
from store.tables import charges, jobs

NO_TEAM = "(no team)"

_AT_ONCE = 2
_ROWS_AT_A_TIME = 250
_WIDEST = 60
_JOB_FIELDS = ("id", "name", "imported_id", "team", "project", "username", "series", "gpus", "ended_at")


class Exports:
    """Each export keeps a process and a connection busy, so only a few run at once and the others wait."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def workbook(self, selection: Selection) -> AsyncGenerator[bytes, None]:
        async with in_line(self._turns, "export", 1), aclosing(stream_workbook(_parts(selection))) as chunks:
            async for chunk in chunks:
                yield chunk


async def _parts(selection: Selection) -> AsyncGenerator[Part, None]:
    config, zone = selection.config, selection.config.settings.zone
    async with selection.caller.cluster.database.consistent_read() as connection:
        statement = await read_statement(connection, selection)
        for part in _summary(statement):
            yield part
        yield _jobs_sheet(config)
        finished = (
            select(*(jobs.c[name] for name in _JOB_FIELDS), *(charges.c[name] for name in Charge._fields))
            .join_from(charges, jobs)
            .where(charges.c.month == selection.month, *selection.covers(charges))
            .order_by(charges.c.job_id)
        )
        async for rows in (await connection.stream(finished)).partitions(_ROWS_AT_A_TIME):
            yield Rows([_job_row(row, Charge._make(row[len(_JOB_FIELDS) :]), zone) for row in rows])
    yield Rows([_job_row(job, charge, zone) for job, charge in statement.uncharged])
    for part in _prices(config):
        yield part


def _summary(statement: Statement) -> Iterator[Part]:
    selection, config = statement.selection, statement.selection.config
    lines, by_team = statement.lines(include_parents=True), selection.group_by is GroupBy.TEAM
    labels = [_labels(statement, line) if by_team else (line.key,) for line in lines]
    titles = ("Team", "Name", "Parent", "Cost centre") if by_team else (selection.group_by.capitalize(),)
    columns = [
        *(Column(title, width=_width(row[place] for row in labels)) for place, title in enumerate(titles)),
        Column("Jobs", COUNT, 11),
        Column("Card-hours", TWO_PLACES, 16),
        Column(f"Amount ({config.settings.currency})", TWO_PLACES, 20),
        Column("Of which unfinished", TWO_PLACES),
        Column("Of which carried in", TWO_PLACES),
        *([Column("Amount with sub-teams", TWO_PLACES)] if by_team else []),
    ]
    rows = [
        (*label, *_numbers(line.own), _money((line.subtree or line.own).amount_micros))[: len(columns)]
        for label, line in zip(labels, lines, strict=True)
    ]
    yield Sheet(f"Bill {selection.month}", columns)
    yield Rows(rows)
    yield Total(("Total", *[None] * (len(titles) - 1), *_numbers(statement.total), None)[: len(columns)])
    narrowed = {kind: name for kind, name in selection.narrowed_to.items() if kind not in ("teamPath", "below")}
    if branch := selection.branch:
        narrowed["only"] = ("/".join(branch.path) or NO_TEAM) + " and the teams below" * branch.below
    scope = "".join(f", {kind} {name}" for kind, name in narrowed.items())
    made = local_time(selection.now, config.settings)
    rounding = "Cells hold amounts to the millionth and show them to the cent."
    yield Notes([f"Bill for {selection.month}{scope}, made {made}. {rounding}", *bill_notes(statement)])


def _labels(statement: Statement, line: Line) -> tuple[str | None, ...]:
    team = statement.selection.config.teams.get(line.key or "")
    return (
        (team.key, team.display_name, line.parent, statement.cost_centre(line)) if team else (NO_TEAM, None, None, None)
    )


def _numbers(sums: Sums) -> Row:
    amounts = sums.amount_micros, sums.unfinished_micros, sums.carried_in_micros
    return sums.jobs, sums.gpu_us / HOUR, *map(_money, amounts)


def _jobs_sheet(config: Config) -> Sheet:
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
    ]
    return Sheet("Jobs", columns)


def _job_row(job: Any, charge: Charge, zone: ZoneInfo) -> Row:
    """`job` has the attributes in `_JOB_FIELDS`."""
    flags = ("unfinished", job.ended_at is None), ("no price", charge.amount_micros is None)
    return (
        *(str(job.id), job.name, job.imported_id, job.team or NO_TEAM, job.project, job.username, job.series),
        *(job.gpus, _wall_time(job.ended_at, zone), charge.gpu_us / HOUR),
        *(_money(charge.amount_micros or 0), _money(charge.carried_in_micros or 0)),
        ", ".join(note for note, applies in flags if applies) or None,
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
