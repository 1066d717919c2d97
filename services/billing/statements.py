"""A month's lines and totals. Bills and usage are both this."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import func, select, text, union
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.charges import Charge, charge_for
from policy.model.calendar import month_name
from policy.model.config import TeamPath
from services.billing.selection import GroupBy, Selection
from services.core.job_records import JobRecord, load_jobs
from services.core.paging import MAX_PAGE
from store.tables import attempts, charge_totals, jobs

_UNCHARGED_IDS = union(
    select(jobs.c.id).where(jobs.c.ended_at.is_(None), jobs.c.used_us > 0),
    select(attempts.c.job_id)
    .join(jobs)
    .where(attempts.c.released_at.is_(None), attempts.c.started_at.is_not(None) | (jobs.c.used_us > 0)),
)


class JobCharge(NamedTuple):
    job: JobRecord
    charge: Charge


@dataclass(slots=True)
class Sums:
    """What is unfinished, and what is carried in, are parts of the whole."""

    jobs: int = 0
    gpu_us: int = 0
    amount_micros: int = 0
    carried_in_gpu_us: int = 0
    carried_in_micros: int = 0
    unfinished_jobs: int = 0
    unfinished_gpu_us: int = 0
    unfinished_micros: int = 0

    def add(self, count: int, charge: Charge, *, is_finished: bool) -> None:
        self.jobs += count
        self.gpu_us += charge.gpu_us
        self.amount_micros += charge.amount_micros or 0
        self.carried_in_gpu_us += charge.carried_in_gpu_us
        self.carried_in_micros += charge.carried_in_micros or 0
        if not is_finished:
            self.unfinished_jobs += count
            self.unfinished_gpu_us += charge.gpu_us
            self.unfinished_micros += charge.amount_micros or 0


@dataclass(slots=True)
class Line:
    key: str | None
    """None for the jobs of no team."""
    own: Sums = field(default_factory=Sums)
    subtree: Sums | None = None
    """For a team: its own jobs and those of the teams that were below it when they were submitted."""
    parent: str | None = None
    is_partial: bool = False
    """Some of its jobs, or of its subtree's, were left out because the caller may not see their cost."""
    path: TeamPath | None = None
    """For a line that is one place in the tree of teams."""


class Statement:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.total = Sums()
        self.gpu_us_by_series: Counter[str] = Counter()
        self.unpriced_gpu_us: Counter[str] = Counter()
        self.uncharged: list[JobCharge] = []
        """Jobs that have run and have no frozen charge yet: the unfinished, and any that is still stopping."""
        self.is_partial = False
        self._lines: dict[str | None, Line] = {}
        self._places: dict[TeamPath, Line] = {}

    def lines(self, *, include_parents: bool, by_place: bool = False) -> list[Line]:
        """By key, no team last. A parent here is a team whose subtree has jobs although it has none itself.

        `by_place` gives a team that has moved a line under each parent, so that every parent is the sum of its rows.
        """
        by_place = by_place and self.selection.group_by is GroupBy.TEAM
        lines = self._places.values() if by_place else self._lines.values()
        shown = (line for line in lines if line.own.jobs or (include_parents and line.subtree is not None))
        return sorted(shown, key=self._position)

    def moved_teams(self) -> list[str]:
        """Those with jobs under more than one parent."""
        parents = Counter(key for key, _ in {(line.key, line.parent) for line in self._places.values() if line.subtree})
        return sorted(key for key, count in parents.items() if key and count > 1)

    def display_name(self, line: Line) -> str | None:
        config, group_by = self.selection.config, self.selection.group_by
        named = (config.teams if group_by is GroupBy.TEAM else config.users).get(line.key or "")
        return (named.display_name if named and group_by is not GroupBy.PROJECT else None) or line.key

    def cost_centre(self, line: Line) -> str | None:
        config = self.selection.config
        team = config.teams.get(line.key or "") if self.selection.group_by is GroupBy.TEAM else None
        return team.cost_centre if team and self.selection.caller.may_see_money(config.path(team.key)) else None

    def _position(self, line: Line) -> tuple[bool, TeamPath]:
        """A team follows its parent."""
        if line.path is not None:
            return line.key is None, line.path
        path = [line.key or ""]
        while line.parent is not None and line.parent not in path:
            line = self._lines[line.parent]
            path.append(line.key or "")
        return line.key is None, tuple(reversed(path))

    def add(
        self, key: str | None, path: TeamPath, series: str, count: int, charge: Charge, *, is_finished: bool
    ) -> None:
        self.gpu_us_by_series[series] += charge.gpu_us
        if charge.amount_micros is None and charge.gpu_us:
            self.unpriced_gpu_us[series] += charge.gpu_us
        sums, parent = [self.total, self._line(key).own], None
        if self.selection.group_by is GroupBy.TEAM:
            sums.append(self._place(path).own)
        for place in self._places_on(path):
            for line in self._line(place[-1]), self._place(place):
                line.subtree, line.parent = line.subtree or Sums(), line.parent or parent
                sums.append(line.subtree)
            parent = place[-1]
        for each in sums:
            each.add(count, charge, is_finished=is_finished)

    def leave_out(self, key: str | None, path: TeamPath) -> None:
        self.is_partial = self._line(key).is_partial = True
        for place in self._places_on(path) or [()]:
            self._line(place[-1] if place else key).is_partial = self._place(place).is_partial = True

    def _places_on(self, path: TeamPath) -> list[TeamPath]:
        """From the highest team that the selection covers, down to the path's own."""
        selection = self.selection
        if selection.group_by is not GroupBy.TEAM:
            return []
        top = max(
            path.index(selection.team) + 1 if selection.team else 1,
            len(selection.branch.path) if selection.branch else 1,
        )
        return [path[:depth] for depth in range(top, len(path) + 1)]

    def _place(self, path: TeamPath) -> Line:
        return self._places.get(path) or self._places.setdefault(path, Line(path[-1] if path else None, path=path))

    def _line(self, key: str | None) -> Line:
        return self._lines.get(key) or self._lines.setdefault(key, Line(key))


async def load_statement(selection: Selection) -> Statement:
    async with selection.caller.cluster.database.consistent_read() as connection:
        return await read_statement(connection, selection)


async def read_statement(connection: AsyncConnection, selection: Selection) -> Statement:
    """The reads must see one moment, or a job that ends between them would count twice or not at all."""
    statement, row = Statement(selection), charge_totals.c
    visible = selection.cost_is_visible(charge_totals).label("visible")
    group = row[selection.group_by.column], row.team_path, row.series
    sums = (func.sum(row[name]) for name in ("jobs", *Charge._fields[1:]))
    finished = select(*group, visible, *sums).where(row.month == selection.month, *selection.asked_for(charge_totals))
    for key, path, series, is_visible, count, *numbers in await connection.execute(
        finished.group_by(*group, text("visible"))
    ):
        if is_visible or not selection.is_bill:
            parts = (number if number is None else int(number) for number in numbers)
            statement.add(key, path, series, int(count), Charge._make((selection.month, *parts)), is_finished=True)
        else:
            statement.leave_out(key, path)
    for job, charge in await _uncharged(connection, selection):
        key = getattr(job, selection.group_by.column)
        if not selection.is_bill or selection.caller.may_see_cost(job):
            statement.add(key, job.team_path, job.series, 1, charge, is_finished=job.is_finished)
            statement.uncharged.append(JobCharge(job, charge))
        else:
            statement.leave_out(key, job.team_path)
    return statement


async def _uncharged(connection: AsyncConnection, selection: Selection) -> list[JobCharge]:
    wanted = select(jobs.c.id).where(jobs.c.id.in_(_UNCHARGED_IDS), *selection.asked_for(jobs))
    ids, found, now = list(await connection.scalars(wanted)) if selection.is_current else [], [], selection.now
    for start in range(0, len(ids), MAX_PAGE):
        for job in (await load_jobs(connection, ids[start : start + MAX_PAGE])).values():
            found.append(JobCharge(job, charge_for(selection.config, job.series, job.gpus, job.spans(now), now)))
    return sorted(found, key=lambda each: each.job.id)


async def billed_months(selection: Selection) -> list[str]:
    """The selection's own month, the current one, and every other in which it has jobs, latest first."""
    months = select(charge_totals.c.month).where(*selection.covers(charge_totals)).distinct()
    found = {month for (month,) in await selection.caller.cluster.database.rows(months)}
    return sorted(found | {selection.month, month_name(selection.now, selection.config.settings.zone)}, reverse=True)
