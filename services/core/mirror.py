"""The configuration and the unfinished jobs in memory, kept up by reading only what each revision changed."""

import asyncio
import logging
import sys
from collections import Counter, defaultdict, namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, and_, any_, bindparam, extract, func, or_, select, union
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.types import NullType

from policy.model import specs
from policy.model.config import Config
from policy.model.jobs import FINISHED_STATES, NO_WAIVERS, STATUS, EndedBy, Job, JobState, Run, submitted_part
from policy.model.reasons import GateCode
from policy.model.specs import Dependency
from policy.model.units import SECOND, Instant
from policy.scheduling.meter import Meter, meters_alike
from policy.scheduling.snapshot import Snapshot
from services.core.change import Topic
from services.core.config_rows import load_config
from services.core.job_records import ATTEMPT_COLUMNS, AttemptRecord, attempt_in
from services.core.metering import load_meter
from services.core.observed_rows import load_observed
from services.core.turns import urgently
from store import tables
from store.database import Database
from store.rows import AnyRow

log = logging.getLogger(__name__)

_cluster, _jobs, _attempts = tables.cluster, tables.jobs, tables.attempts
_job, _attempt = _jobs.c, _attempts.c
_JOB_COLUMNS = [_job[name] for name in ("id", "waivers", "place", *specs.COLUMNS, *STATUS)]
_COLUMNS = (*_JOB_COLUMNS, *ATTEMPT_COLUMNS)
_ITS_OPEN_ATTEMPT = and_(_attempt.job_id == _job.id, _attempt.released_at.is_(None))
_ITS_CHANGED_ATTEMPTS = and_(
    _attempt.job_id == _job.id, or_(_attempt.released_at.is_(None), _attempt.revision > bindparam("since"))
)
# One statement, so that the revision and the jobs are of one moment.
_CHANGES = (
    select(*_COLUMNS, _cluster.c.revision, _cluster.c.topic_revisions)
    .select_from(
        _cluster.outerjoin(_jobs, _job.revision.between(bindparam("since") + 1, _cluster.c.revision)).outerjoin(
            _attempts, _ITS_CHANGED_ATTEMPTS
        )
    )
    .order_by(_job.id, _attempt.number)
)
_PLACED = select(_attempt.job_id).where(_attempt.released_at.is_(None))
_IS_PLAIN = and_(_job.state == JobState.QUEUED, _job.hold.is_(None), _job.place.is_(None), ~_job.is_deferred)
_OWN = {
    "id": _job.id,
    "submitted_at": (extract("epoch", _job.submitted_at) * SECOND).cast(BigInteger),
    "name": _job.name,
    "array_index": _job.array_index,
}
# Most of a long queue is jobs that are alike, and each kind comes as one row, with lists in place of what differs.
_ALIKE = (
    select(*(func.array_agg(_OWN[each.name], type_=NullType) if each.name in _OWN else each for each in _JOB_COLUMNS))
    .where(_job.ended_at.is_(None), _IS_PLAIN, _job.id.not_in(_PLACED))
    .group_by(*(each for each in _JOB_COLUMNS if each.name not in _OWN))
)
_LIVE_IDS = union(select(_job.id).where(_job.ended_at.is_(None), ~_IS_PLAIN), _PLACED.correlate(None))
_THE_REST = (
    select(*_COLUMNS)
    .outerjoin_from(_jobs, _attempts, _ITS_OPEN_ATTEMPT)
    .where(_job.id == any_(func.array(_LIVE_IDS.scalar_subquery())))  # With IN, the planner may read all history.
    .order_by(_job.id)
)
_FINISHED = select(_job.state, func.count()).where(_job.ended_at.is_not(None)).group_by(_job.state)
_status_in = attrgetter(*STATUS)
_STATE, _PAUSED_BY, _HOLD = map(STATUS.index, ("state", "paused_by", "hold"))
_STATES = {state.value: state for state in JobState}
# A named tuple gives up a column by name many times faster than SQLAlchemy's row does.
_JobRow = namedtuple("_JobRow", [column.name for column in _JOB_COLUMNS])  # type: ignore[misc]

Listener = Callable[[set[Topic], Sequence[int]], None]
"""Hears the topics and the ids of the jobs that have just changed."""


class Listing(NamedTuple):
    """What the queue is filtered by, beyond what the rules need."""

    name: str
    project: str
    labels: tuple[str, ...]
    array_id: int | None
    array_index: int | None
    run_dir_of: int | None


class Mirror:
    """Each update is applied with no await in between, so a reader always sees one revision."""

    def __init__(self, database: Database, pinned_settings: Mapping[str, str], clock: Callable[[], Instant]) -> None:
        self._database, self._pinned_settings, self._clock = database, pinned_settings, clock
        self._reading = asyncio.Lock()
        self.revision = self.config_revision = -1
        self.snapshot = Snapshot(Config())
        self.listings: dict[int, Listing] = {}
        self.open_attempts: dict[int, AttemptRecord] = {}
        self.taken_devices: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        """By series and node."""
        self.finished: Counter[JobState] = Counter()
        """Counted here, since counting a million rows takes far longer than reading a page of them."""
        self._newest_id = 0
        self.listeners: list[Listener] = []

    async def load(self) -> None:
        async with self._reading, self._database.consistent_read() as connection:
            revision = (await connection.execute(select(_cluster.c.revision))).scalar_one()
            config = await load_config(connection, self._pinned_settings)
            self.snapshot = Snapshot(config, observed=await load_observed(connection))
            self._apply((await connection.execute(_THE_REST)).all(), meter=False)
            parts = list((await connection.execute(_ALIKE)).partitions(50))

            async def sum_ledger() -> tuple[Meter, Counter[JobState]]:
                return await load_meter(connection, config, self._clock()), await _count_finished(connection)

            # The database sums the ledger while this process indexes the jobs.
            sums = asyncio.create_task(sum_ledger())
            while parts:
                await asyncio.sleep(0)
                for kind in parts.pop():
                    self._add_alike(_JobRow._make(kind))
            self.snapshot.sort()
            self.snapshot.meter, self.finished = await sums
            self._newest_id = await connection.scalar(select(func.max(_job.id))) or 0
            self.revision = revision

    def _add_alike(self, kind: Any) -> None:
        shared = _job_in(kind, None)
        demand, rest = shared.demand, shared[Job._fields.index("submitted_at") + 1 :]
        times = zip(kind.id, kind.submitted_at, strict=True)
        self.snapshot.put_alike([Job._make((id, demand, at, *rest)) for id, at in times])
        for id, name, index in zip(kind.id, kind.name, kind.array_index, strict=True):
            self.listings[id] = Listing(
                sys.intern(name), kind.project, kind.labels, kind.array_id, index, kind.run_dir_of
            )

    async def catch_up(self, revision: int) -> None:
        if self.revision < revision:
            await self.sync(revision)

    async def sync(self, revision: int | None = None) -> None:
        with urgently():
            async with self._reading:
                if revision is None or self.revision < revision:
                    await self._read_changes()

    async def _read_changes(self) -> None:
        rows = await self._database.rows(_CHANGES, {"since": self.revision})
        if self._topics(rows[0]) & {Topic.CONFIG, Topic.HISTORY}:
            await self._read_changes_and_config()
        elif rows[0].revision > self.revision:
            self._advance(rows, meter=True)

    async def _read_changes_and_config(self) -> None:
        old = self.snapshot.config
        async with self._database.consistent_read() as connection:
            rows = (await connection.execute(_CHANGES, {"since": self.revision})).all()
            config, observed = await load_config(connection, self._pinned_settings), await load_observed(connection)
            stale = not meters_alike(config, old) or Topic.HISTORY in self._topics(rows[0])
            meter = await load_meter(connection, config, self._clock()) if stale else None
            finished = await _count_finished(connection) if Topic.HISTORY in self._topics(rows[0]) else None
        self.config_revision = rows[0].revision
        self.snapshot.reconfigure(old if config == old else config, observed)
        self.snapshot.meter = meter or self.snapshot.meter
        self._advance(rows, meter=not stale)
        self.finished = finished or self.finished

    def _topics(self, row: AnyRow) -> set[Topic]:
        return {Topic(topic) for topic, revision in row.topic_revisions.items() if revision > self.revision}

    def _advance(self, rows: Sequence[AnyRow], *, meter: bool) -> None:
        topics, job_rows = self._topics(rows[0]), rows if rows[0].id is not None else ()
        self._apply(job_rows, meter=meter)
        self.revision = rows[0].revision
        changed = list(dict.fromkeys(row.id for row in job_rows))
        for listener in list(self.listeners):
            try:
                listener(topics, changed)
            except Exception:
                log.exception("A listener to changes failed")

    def _apply(self, rows: Iterable[AnyRow], *, meter: bool) -> None:
        """A job has a row for each attempt that changed, in order, so its last row leaves it right."""
        snapshot, opened = self.snapshot, []
        for stored in rows:
            row: Any = _JobRow._make(stored[: len(_JOB_COLUMNS)])
            id, series, attempt = row.id, row.series, attempt_in(stored)
            if previous := self.open_attempts.pop(id, None):
                for share in previous.shares:
                    self.taken_devices[series, share.node].difference_update(share.devices)
            job = _job_in(row, attempt.run if attempt and attempt.released_at is None else None)
            if attempt and job.run:
                self.open_attempts[id] = attempt
                opened.append((series, attempt))
            elif meter and attempt and attempt.started_at is not None and attempt.ended_at is not None:
                snapshot.meter.add(snapshot.config, job.demand, attempt.started_at, attempt.ended_at)
            known = snapshot.jobs.get(id)
            if job.state in FINISHED_STATES and (known.state not in FINISHED_STATES if known else id > self._newest_id):
                self.finished[job.state] += 1
            self._newest_id = max(id, self._newest_id)
            snapshot.put(job)
            if job.state in FINISHED_STATES and job.run is None:
                self.listings.pop(id, None)
            else:
                names = sys.intern(row.name), sys.intern(row.project), row.labels
                self.listings[id] = Listing(*names, row.array_id, row.array_index, row.run_dir_of)
        # Last, since a GPU may have passed from a later job to an earlier one between two reads.
        for series, attempt in opened:
            for share in attempt.shares:
                self.taken_devices[series, share.node].update(share.devices)


def _job_in(row: Any, run: Run | None) -> Job:
    """Converts by hand, unlike `read_row`: a restart reads every unfinished job before it can schedule."""
    status = list(_status_in(row))
    status[_STATE] = _STATES[row.state]
    if row.paused_by or row.hold:
        status[_PAUSED_BY], status[_HOLD] = row.paused_by and EndedBy(row.paused_by), row.hold and tuple(row.hold)
    if row.after:
        row = row._replace(after=tuple(Dependency(*each) for each in row.after))
    waivers = frozenset((team, GateCode(code)) for team, code in row.waivers) if row.waivers else NO_WAIVERS
    return Job(row.id, *submitted_part(row, waivers), row.place and tuple(row.place), run, *status)


async def _count_finished(connection: AsyncConnection) -> Counter[JobState]:
    return Counter({JobState(state): count for state, count in await connection.execute(_FINISHED)})
