"""A period's lines and totals. Bills and usage are both this."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import func, select, text, union
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.charges import Charge, charge_for
from policy.model.calendar import month_name
from policy.model.config import Config, TeamPath
from services.billing.selection import GroupBy, Selection
from services.billing.sums import Line, Sums
from services.billing.terms import ClosedMonth, Terms, load_closed
from services.core.job_records import JobRecord, load_jobs
from services.core.ledger import Books, read_books
from services.core.paging import MAX_PAGE
from services.core.turns import breathe
from store.tables import adjustments, attempts, charge_totals, closed_months, jobs

_UNCHARGED_IDS = union(
    select(jobs.c.id).where(jobs.c.ended_at.is_(None), jobs.c.used_us > 0),
    select(attempts.c.job_id)
    .join(jobs)
    .where(attempts.c.released_at.is_(None), attempts.c.started_at.is_not(None) | (jobs.c.used_us > 0)),
)


class JobCharge(NamedTuple):
    job: JobRecord
    charge: Charge
    origin: str | None = None


class Place(NamedTuple):
    """Where on a statement some charges or adjustments go."""

    month: str
    name: str | None
    """What they have in the grouping's column."""
    path: TeamPath


class Statement:
    def __init__(self, selection: Selection, books: Books, closed: dict[str, ClosedMonth]) -> None:
        self.selection, self.books = selection, books
        self.closed = closed
        """Those of its months that are."""
        self.total = Sums()
        self.late: defaultdict[tuple[str, str | None], Sums] = defaultdict(Sums)
        """What came for a closed month, by that month and the line that includes it."""
        self.gpu_us_by_series: Counter[str] = Counter()
        self.unpriced_gpu_us: Counter[str] = Counter()
        self.uncharged: list[JobCharge] = []
        """Jobs that have run and have no frozen charge yet: the unfinished, and any that is still stopping."""
        self.is_partial = False
        self._lines: dict[str | None, Line] = {}
        self._places: dict[TeamPath, Line] = {}
        self._cost_centres: dict[str, dict[str, str]] = {}

    @property
    def is_closed(self) -> bool:
        return len(self.closed) == len(self.selection.months)

    @property
    def last_close(self) -> ClosedMonth | None:
        """From which on nothing in it has changed. None while one of its months is open."""
        return max(self.closed.values(), key=lambda closed: closed.number) if self.is_closed else None

    @cached_property
    def config(self) -> Config:
        """For its prices, currency and time zone."""
        present = self.selection.config
        return self.last_close.terms.applied_to(present) if self.last_close else present

    def terms(self, month: str) -> Terms:
        return self.closed[month].terms if month in self.closed else self._present_terms

    @cached_property
    def _present_terms(self) -> Terms:
        return Terms.of(self.selection.config)

    def cost_centres(self, month: str) -> dict[str, str]:
        """By team, of those whose money the caller may see."""
        if month not in self._cost_centres:
            config, may_see = self.selection.config, self.selection.caller.may_see_money
            known = self.terms(month).cost_centres.items()
            self._cost_centres[month] = {t: c for t, c in known if t in config.teams and may_see(config.path(t))}
        return self._cost_centres[month]

    def key_of(self, month: str, name: str | None) -> str | None:
        """The line of what has this name in the grouping's column."""
        return self.cost_centres(month).get(name or "") if self.selection.group_by is GroupBy.COST_CENTRE else name

    def lines(self, *, include_parents: bool, by_place: bool = False) -> list[Line]:
        """By key, no team last. A parent here is a team whose subtree has jobs although it has none itself.

        `by_place` gives a team that has moved a line under each parent, so that every parent is the sum of its rows.
        """
        by_place = by_place and self.selection.group_by is GroupBy.TEAM
        lines = self._places.values() if by_place else self._lines.values()
        shown = (line for line in lines if not line.own.is_empty or (include_parents and line.subtree is not None))
        return sorted(shown, key=self._position)

    def moved_teams(self) -> list[str]:
        """Those with jobs under more than one parent."""
        parents = Counter(key for key, _ in {(line.key, line.parent) for line in self._places.values() if line.subtree})
        return sorted(key for key, count in parents.items() if key and count > 1)

    def display_name(self, line: Line) -> str | None:
        terms = self.terms(line.month)
        names = {GroupBy.TEAM: terms.team_names, GroupBy.USER: terms.user_names}.get(self.selection.group_by, {})
        return names.get(line.key or "", line.key)

    def cost_centre(self, line: Line) -> str | None:
        if self.selection.group_by is GroupBy.TEAM:
            return self.cost_centres(line.month).get(line.key or "")
        return line.key if self.selection.group_by is GroupBy.COST_CENTRE else None

    def late_lines(self) -> list[tuple[str, str | None, Sums]]:
        """Each with its origin and its line's key."""
        found = [(origin, key, sums) for (origin, key), sums in self.late.items()]
        return sorted(found, key=lambda late: (late[0], late[1] is None, late[1] or ""))

    def _position(self, line: Line) -> tuple[bool, TeamPath]:
        """A team follows its parent."""
        if line.path is not None:
            return line.key is None, line.path
        path = [line.key or ""]
        while line.parent is not None and line.parent not in path:
            line = self._lines[line.parent]
            path.append(line.key or "")
        return line.key is None, tuple(reversed(path))

    def add_charges(self, where: Place, series: str, origin: str | None, charge: Charge, sums: Sums) -> None:
        if sums.jobs:
            self.gpu_us_by_series[series] += charge.gpu_us
        if charge.amount_micros is None and charge.gpu_us:
            self.unpriced_gpu_us[series] += charge.gpu_us
        if origin:
            self.late[origin, self.key_of(where.month, where.name)].add(sums)
        self.add(where, sums)

    def add(self, where: Place, sums: Sums) -> None:
        self.total.add(sums)
        own, parent = [self._line(self.key_of(where.month, where.name))], None
        if self.selection.group_by is GroupBy.TEAM:
            own.append(self._place(where.path))
        for line in own:
            line.own.add(sums)
            line.month = max(line.month, where.month)
        for place in self._places_on(where.path):
            for line in self._line(place[-1]), self._place(place):
                line.subtree, line.parent = line.subtree or Sums(), line.parent or parent
                line.subtree.add(sums)
                line.month = max(line.month, where.month)
            parent = place[-1]

    def leave_out(self, where: Place) -> None:
        key = self.key_of(where.month, where.name)
        self.is_partial = self._line(key).is_partial = True
        for place in self._places_on(where.path) or [()]:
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
    books = await read_books(connection, selection.now, selection.config.settings.zone)
    statement = Statement(selection, books, await load_closed(connection, books.closed & {*selection.months}))
    await _add_finished(connection, statement)
    if selection.is_bill:
        await _add_adjustments(connection, statement)
    if books.open_month in selection.months:
        await _add_uncharged(connection, statement)
    return statement


async def _add_finished(connection: AsyncConnection, statement: Statement) -> None:
    selection, row = statement.selection, charge_totals.c
    visible = selection.cost_is_visible(charge_totals).label("visible")
    group = row.month, row[selection.group_by.column], row.team_path, row.series, row.origin, row.priced_late
    sums = (func.sum(row[name]) for name in ("jobs", *Charge._fields[1:]))
    finished = select(*group, visible, *sums).where(
        row.month.in_(selection.months), *selection.asked_for(charge_totals)
    )
    # In order, since a team that has moved is shown under the first parent that is met.
    for month, name, path, series, origin, priced_late, is_visible, count, *numbers in await connection.execute(
        finished.group_by(*group, text("visible")).order_by(row.month, row.team_path)
    ):
        await breathe()
        if is_visible or not selection.is_bill:
            charge = Charge._make((month, *(number if number is None else int(number) for number in numbers)))
            its_sums = Sums.of(int(count), charge, priced_late=priced_late)
            statement.add_charges(Place(month, name, path), series, origin, charge, its_sums)
        else:
            statement.leave_out(Place(month, name, path))


async def _add_adjustments(connection: AsyncConnection, statement: Statement) -> None:
    selection, row = statement.selection, adjustments.c
    visible = selection.cost_is_visible(adjustments).label("visible")
    group = row.month, row[selection.group_by.column], row.team_path
    made = select(*group, visible, func.count(), func.sum(row.amount_micros))
    made = made.where(row.month.in_(selection.months), *selection.asked_for(adjustments))
    for month, name, path, is_visible, count, amount in await connection.execute(
        made.group_by(*group, text("visible")).order_by(row.month, row.team_path)
    ):
        if is_visible:
            sums = Sums(amount_micros=int(amount), adjustments=count, adjusted_micros=int(amount))
            statement.add(Place(month, name, path), sums)
        else:
            statement.leave_out(Place(month, name, path))


async def _add_uncharged(connection: AsyncConnection, statement: Statement) -> None:
    selection, now = statement.selection, statement.selection.now
    wanted = select(jobs.c.id).where(jobs.c.id.in_(_UNCHARGED_IDS), *selection.asked_for(jobs))
    ids = sorted(await connection.scalars(wanted))
    for start in range(0, len(ids), MAX_PAGE):
        for job in (await load_jobs(connection, ids[start : start + MAX_PAGE])).values():
            charge, origin = statement.books.book(
                charge_for(selection.config, job.series, job.gpus, job.spans(now), now)
            )
            where = Place(charge.month, getattr(job, selection.group_by.column), job.team_path)
            if not selection.is_bill or selection.caller.may_see_cost(job):
                statement.add_charges(
                    where, job.series, origin, charge, Sums.of(1, charge, is_finished=job.is_finished)
                )
                statement.uncharged.append(JobCharge(job, charge, origin))
            else:
                statement.leave_out(where)


async def billed_months(selection: Selection) -> list[str]:
    """The selection's own month, the current one, and every other that is closed or has anything, latest first."""
    tables = (charge_totals, adjustments) if selection.is_bill else (charge_totals,)
    months = union(select(closed_months.c.month), *(select(t.c.month).where(*selection.covers(t)) for t in tables))
    found = {month for (month,) in await selection.caller.cluster.database.rows(months)}
    own = selection.months if len(selection.months) == 1 else ()
    return sorted({*found, *own, month_name(selection.now, selection.config.settings.zone)}, reverse=True)
