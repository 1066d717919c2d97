"""Lists of jobs: the unfinished from memory, in queue order, then the finished from the database, newest first."""

import re
from collections import Counter
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, FromClause, Text, all_, and_, func, literal, or_, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY

from policy.model.arrays import JobReference
from policy.model.errors import Invalid
from policy.model.jobs import FINISHED_STATES, Demand, Job, JobState
from policy.model.reasons import GateCode, Reason, Remedy
from policy.model.text import check_text
from services.core.cluster import Cluster
from services.core.job_records import JobRecord, is_latest_try, load_jobs
from services.core.mirror import Listing
from services.core.paging import Page, check_page_size
from services.core.turns import breathe
from services.jobs.references import named_by
from services.jobs.requests import MAX_NAME_LENGTH
from store.tables import jobs
from store.tables.base import Timestamp

_CURSOR = re.compile(r"([qf]):(-[0-9]{1,10}|[0-9]{1,17}):([0-9]{1,18})")
_JOBS_AT_A_TIME = 500
_ALL_STATES = frozenset(JobState)


@dataclass(frozen=True)
class JobFilter:
    states: frozenset[JobState] = _ALL_STATES
    id: int | None = None
    team: str | None = None
    project: str | None = None
    user: str | None = None
    series: str | None = None
    label: str | None = None
    search: str | None = None
    named: JobReference | None = None
    array: int | None = None
    fold_arrays: bool = False
    latest_tries: bool = False

    def __post_init__(self) -> None:
        for name in "team", "project", "user", "series", "label", "search":
            if value := getattr(self, name):
                check_text(value, name, MAX_NAME_LENGTH)

    @property
    def is_by_state_only(self) -> bool:
        return self == JobFilter(self.states)

    @cached_property
    def searched_id(self) -> int:
        """Written as 10 or #10. No job has the id 0."""
        found = re.fullmatch("#?([0-9]{1,18})", self.search or "")
        return int(found[1]) if found else 0

    def matches(self, job: JobRecord) -> bool:
        demand = Demand(job.username, job.team_path, job.series, job.gpus)
        return job.state in self.states and self.matches_fields(job.id, demand, job)

    def matches_fields(self, id: int, demand: Demand, job: Listing | JobRecord) -> bool:
        user, name, project = demand.user, job.name, job.project
        return (
            self.user in (None, user)
            and self.id in (None, id)
            and self.series in (None, demand.series)
            and self.project in (None, project)
            and (self.team is None or self.team in demand.path)
            and (self.label is None or self.label in job.labels)
            and self.array in (None, job.array_id)
            and (self.named is None or self.named.covers(id, job.array_id, job.array_index))
            and (
                not self.search
                or self.searched_id == id
                or self.search.lower() in "\n".join((name, user, project, *job.labels)).lower()
            )
        )

    def of_finished(self, unfinished_arrays: Collection[int]) -> list[ColumnElement[bool]]:
        def matching(table: FromClause) -> list[ColumnElement[bool]]:
            in_state = [] if self.states >= FINISHED_STATES else [table.c.state.in_(self.states & FINISHED_STATES)]
            return [*in_state, *self.of_any_state(table)]

        job, member = jobs.c, jobs.alias()
        if not self.fold_arrays:
            return [job.ended_at.is_not(None), *matching(jobs)]
        stands_for_all = and_(
            job.array_id == job.id,
            job.id != all_(literal(list(unfinished_arrays), ARRAY(BigInteger))),
            select(member.c.id).where(member.c.array_id == job.id, *matching(member)).exists(),
        )
        return [job.ended_at.is_not(None), or_(and_(job.array_id.is_(None), *matching(jobs)), stands_for_all)]

    def of_any_state(self, table: FromClause = jobs) -> list[ColumnElement[bool]]:
        job = table.c
        equal: list[tuple[Any, object]] = [
            (job.id, self.id),
            (job.username, self.user),
            (job.series, self.series),
            (job.project, self.project),
            (job.array_id, self.array),
        ]
        found = [column == value for column, value in equal if value is not None]
        if self.named:
            found.append(named_by(self.named, table))
        if self.latest_tries:
            found.append(is_latest_try(table))
        if self.team is not None:
            found.append(job.team_path.contains([self.team]))
        if self.label is not None:
            found.append(job.labels.contains([self.label]))
        if self.search:
            texts = job.name, job.username, job.project, func.array_to_string(job.labels, "\n", type_=Text)
            found.append(
                or_(*(text.icontains(self.search, autoescape=True) for text in texts), job.id == self.searched_id)
            )
        return found


async def list_jobs(cluster: Cluster, wanted: JobFilter, first: int, after: str | None) -> Page[JobRecord]:
    check_page_size(first)
    part, position = _read_cursor(after)
    cursors: dict[int, str] = {}
    if part == "q":
        for rank, number, id in await _first_in_queue_order(cluster, wanted, position, first + 1):
            cursors[id] = f"q:{rank}:{number}"
    if len(cursors) <= first and wanted.states & FINISHED_STATES:
        finished = select(jobs.c.ended_at, jobs.c.id).where(*_finished(cluster, wanted))
        if part == "f" and position:
            finished = finished.where(
                tuple_(jobs.c.ended_at, jobs.c.id) < tuple_(literal(position[0], Timestamp), literal(position[1]))
            )
        newest = finished.order_by(jobs.c.ended_at.desc(), jobs.c.id.desc()).limit(first + 1)
        for ended_at, id in await cluster.database.rows(newest):
            cursors.setdefault(id, f"f:{ended_at}:{id}")
    ids = list(cursors)[:first]
    records = await load_jobs(cluster.database, ids)
    return Page([records[id] for id in ids], len(cursors) > first, cursors[ids[-1]] if ids else None)


async def count_jobs(cluster: Cluster, wanted: JobFilter) -> int:
    if wanted.is_by_state_only:
        return sum(cluster.snapshot.states[state] + cluster.mirror.finished[state] for state in wanted.states)
    total = sum([len(part) async for part in _unfinished(cluster, wanted)])
    if wanted.states & FINISHED_STATES:
        total += await cluster.database.scalar(
            select(func.count()).select_from(jobs).where(*_finished(cluster, wanted))
        )
    return total


async def count_by_state(cluster: Cluster, wanted: JobFilter) -> Counter[JobState]:
    """At one moment, so from the database alone."""
    by_state = select(jobs.c.state, func.count()).where(jobs.c.state.in_(wanted.states), *wanted.of_any_state())
    rows = await cluster.database.rows(by_state.group_by(jobs.c.state))
    return Counter({JobState(state): count for state, count in rows})


def _finished(cluster: Cluster, wanted: JobFilter) -> list[ColumnElement[bool]]:
    return wanted.of_finished(cluster.snapshot.deferrals.in_array)


def reasons_for(cluster: Cluster, job_id: int) -> list[Reason]:
    job = cluster.snapshot.jobs.get(job_id)
    return with_stall(cluster, cluster.current_plan().reasons(job)) if job and job.state is JobState.QUEUED else []


def with_stall(cluster: Cluster, reasons: list[Reason]) -> list[Reason]:
    return (
        [*reasons, Reason(GateCode.NOT_SCHEDULING, Remedy.ASK_ADMIN, note=cluster.stall)] if cluster.stall else reasons
    )


def _read_cursor(cursor: str | None) -> tuple[str, tuple[int, int] | None]:
    if cursor is None:
        return "q", None
    if not (found := _CURSOR.fullmatch(cursor)):
        raise Invalid("after is not a cursor from this list.", field="after")
    return found[1], (int(found[2]), int(found[3]))


async def _unfinished(cluster: Cluster, wanted: JobFilter) -> AsyncGenerator[list[Job], None]:
    """In the order of submission, a part at a time."""
    snapshot, listings = cluster.snapshot, cluster.mirror.listings
    states = {state for state in wanted.states if snapshot.states[state]}
    everyone = list(snapshot.jobs.values()) if states else []
    firsts: dict[int, int] = {}
    for start in range(0, len(everyone), _JOBS_AT_A_TIME):
        await breathe()
        found = [job for job in everyone[start : start + _JOBS_AT_A_TIME] if job.state in states]
        if not wanted.is_by_state_only:
            found = [
                job
                for job in found
                if job.id in listings and wanted.matches_fields(job.id, job.demand, listings[job.id])
            ]
        if wanted.fold_arrays:
            found = [
                job
                for job in found
                if not (array := job.ties and job.ties.array_id) or firsts.setdefault(array, job.id) == job.id
            ]
        yield found


async def _first_in_queue_order(
    cluster: Cluster, wanted: JobFilter, after: tuple[int, int] | None, most: int
) -> list[tuple[int, int, int]]:
    """One walk, which ends once it has enough jobs of the highest priority that there is."""
    snapshot, found = cluster.snapshot, list[tuple[int, int, int]]()
    ranks = {user: -snapshot.priority(user) for user, unfinished in snapshot.unfinished.items() if unfinished}
    best = min((rank for rank in ranks.values() if after is None or rank >= after[0]), default=0)
    async with aclosing(_unfinished(cluster, wanted)) as parts:
        async for part in parts:
            orders = (
                snapshot.priority_order(job) if job.place else (ranks.get(job.demand.user, 0), job.id, job.id)
                for job in part
            )
            found = sorted([*found, *(order for order in orders if after is None or order[:2] > after)])[:most]
            if len(found) == most and found[-1][0] <= best and part and part[-1].id >= snapshot.last_moved:
                break
    return found
