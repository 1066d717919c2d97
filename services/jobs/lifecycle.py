"""Puts jobs through their transitions under the lock, and stores the result with its notices and charges."""

import signal
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, update
from sqlalchemy.dialects.postgresql import insert as upsert

from backends.interface import Phase, Report, Share
from policy.model.jobs import FREE_STOPS, STATUS, SYSTEM_PAUSES, EndedBy, Job, JobState
from policy.model.transitions import (
    Began,
    Checkpointed,
    Event,
    Placed,
    Released,
    Resumed,
    Stopped,
    Suspected,
    transition,
)
from policy.model.units import HOUR, MINUTE
from policy.scheduling.plan_state import Start, Stop
from services.core.change import Change, Topic
from services.core.job_records import AttemptRecord, JobRecord, load_jobs, reason_as_json, shares_as_json
from services.core.ledger import add_charges
from services.jobs import notices
from services.jobs.arrays import count_states
from services.jobs.requests import UNSTORABLE
from store import tables

_ENDED_FIRST = "It ended by itself before the pause reached it, and is metered only up to the pause."
_IN_SHARES = "nodes", "sizes", "devices"
_PLACES_IN_A_ROW, _FAULTS_IN_A_ROW = 3, 10
"""So many nodes or GPUs are not likely to fail under one job, each within an hour, unless it is the cause."""
_SIGNALS = frozenset(signal.Signals)
_SAVED = *STATUS, "time_limit_us"
_SHOWN_STATUS = [name for name in _SAVED if name in JobRecord.__dataclass_fields__]
_SAVE_JOBS = update(tables.jobs).where(tables.jobs.c.id == bindparam("job_id"))
_new_attempts = upsert(tables.attempts)
_SAVE_ATTEMPTS = _new_attempts.on_conflict_do_update(
    index_elements=["job_id", "number"],
    set_={name: _new_attempts.excluded[name] for name in (*AttemptRecord._fields, "revision")},
)


@asynccontextmanager
async def lifecycle(change: Change, job_ids: Iterable[int], *, programs: bool = False) -> AsyncIterator["Lifecycle"]:
    """Loads these jobs, and writes those that were changed on leaving."""
    steps = Lifecycle(change, await load_jobs(change.connection, job_ids, programs=programs))
    yield steps
    await steps.save()


class Lifecycle:
    def __init__(self, change: Change, jobs: dict[int, JobRecord]) -> None:
        self._change, self.jobs = change, jobs
        self._changed: dict[int, Job] = {}
        self._causes: dict[int, EndedBy] = {}
        self._attempts: set[tuple[int, int]] = set()

    def apply(self, id: int, event: Event, **details: Any) -> JobRecord:
        """`details` are for the attempt's row: what it holds beyond what the rules need."""
        job, run = transition(self._changed.get(id) or self._change.snapshot.jobs[id], event, self._change.now)
        self._changed[id] = job
        if isinstance(event, Stopped):
            self._causes[id] = event.cause
        self.jobs[id] = replace(self.jobs[id], **{name: getattr(job, name) for name in _SHOWN_STATUS})
        if run and not isinstance(event, Checkpointed):
            self._update_attempt(
                id, **{name: value for name, value in run._asdict().items() if name not in _IN_SHARES} | details
            )
        return self.jobs[id]

    def start(self, start: Start, shares: tuple[Share, ...]) -> JobRecord:
        job = self.jobs[id := start.job.id]
        stored = job.overlooked or []
        known = [(each["code"], each.get("series")) for each in stored]
        new = [] if job.attempts else [reason_as_json(r) for r in start.overlooked if (r.code, r.series) not in known]
        attempt = AttemptRecord(len(job.attempts) + 1, shares, self._change.now)
        self.jobs[id] = replace(job, attempts=(*job.attempts, attempt), overlooked=stored + new or None)
        return self.apply(id, start.placed)

    def stop(self, stop: Stop) -> None:
        is_pause = stop.ended_by in SYSTEM_PAUSES
        message = notices.interrupted(self._change, stop) if is_pause and stop.job.interactive else None
        job = self.apply(stop.job.id, Stopped(stop.ended_by, message), reclaimed_for=stop.reclaimed_for)
        if is_pause:
            notices.paused(self._change, job, stop)

    def observe(self, report: Report, *, node_fault: bool = False) -> None:
        """Take in what the backend saw of the job's open attempt."""
        id = report.attempt.job_id
        # Text that the database refused would fail this round, and every later one.
        message, before = report.message and UNSTORABLE.sub("\ufffd", report.message), self.jobs[id]
        self._changed.setdefault(id, self._change.snapshot.jobs[id])
        self._update_attempt(id, message=message)
        if (began := report.started_at) is not None:
            # By a clock that is ahead of ours it may not have ended yet, and none of its length may be lost for that.
            began -= max(0, (report.ended_at or 0) - self._change.now)
            if began > self._change.now + MINUTE:
                began = before.attempts[-1].created_at  # The clock has been set back since, so it did not begin now.
            if self.apply(id, Began(began)).state is not before.state:
                notices.resumed_if_paused(self._change, before)
        if not report.phase.is_over:
            return
        event = Released(
            report.ended_at,
            report.exit_code,
            report.stopped,
            report.timed_out,
            " ".join(filter(None, [message, _signal_in(report.exit_code)])) or None,
            lost=report.phase is Phase.LOST,
            earlier_losses=sum(each.ended_by is EndedBy.LOST for each in before.attempts),
            started_at=report.started_at,
            free_grace_us=self._change.config.settings.grace_period_us,
            node_fault=node_fault,
        )
        job = self.apply(id, event, released_at=self._change.now, exit_code=report.exit_code)
        if job.attempts[-1].ended_by is EndedBy.LOST:
            notices.lost(self._change, job)
        elif job.attempts[-1].ended_by is EndedBy.NODE_FAULT and job.state is JobState.QUEUED:
            if faults := _repeated_node_faults(job):
                notices.suspected(self._change, self.apply(id, Suspected()), faults)
            elif before.attempts[-1].ended_by is None:
                notices.node_failed(self._change, job)
        elif job.attempts[-1].ended_by is EndedBy.FINISHED and before.attempts[-1].ended_by in FREE_STOPS:
            self._update_attempt(id, reclaimed_for=None, message=" ".join(filter(None, [message, _ENDED_FIRST])))

    def recover(self, report: Report) -> None:
        """Take in the end of an attempt that began after the backup from which the database was restored."""
        id, number = report.attempt
        while (known := len(self.jobs[id].attempts)) < number and not self.jobs[id].is_finished:
            if not self.jobs[id].open_attempt:
                self.jobs[id] = replace(
                    self.jobs[id], attempts=(*self.jobs[id].attempts, AttemptRecord(known + 1, (), 0))
                )
                self.apply(id, Placed((), report.started_at))
            if len(self.jobs[id].attempts) < number:
                self.apply(id, Released(lost=True), released_at=self._change.now, ended_by=EndedBy.RESTORED)
            else:
                if report.stopped:
                    self.apply(id, Stopped(EndedBy.RESTORED))
                    self.apply(id, Resumed())
                self.observe(report)

    def _update_attempt(self, id: int, **values: Any) -> None:
        *earlier, last = self.jobs[id].attempts
        self.jobs[id] = replace(self.jobs[id], attempts=(*earlier, last._replace(**values)))
        self._attempts.add((id, last.number))

    async def save(self) -> None:
        change = self._change
        job_rows, attempt_rows, ended = [], [], []
        for id, job in self._changed.items():
            record, stamp = self.jobs[id], {"job_id": id, "revision": change.revision}
            job_rows.append(stamp | {name: getattr(job, name) for name in _SAVED} | {"overlooked": record.overlooked})
            for attempt in record.attempts:
                if (id, attempt.number) in self._attempts:
                    attempt_rows.append(stamp | attempt._asdict() | {"shares": shares_as_json(attempt.shares)})
            if job.ended_at is not None and job.used_us and not job.run:
                ended.append((record, job.ended_at))
        for statement, rows in (_SAVE_JOBS, job_rows), (_SAVE_ATTEMPTS, attempt_rows):
            if rows:
                await change.connection.execute(statement, rows)
                change.touch(Topic.JOBS)
        if ended:
            await add_charges(change.connection, ended, change.config, change.now)
        await self._notify_ended()

    async def _notify_ended(self) -> None:
        """Once their processes are gone, so that what they wrote is whole. An array has one notice."""
        change = self._change
        over = [self.jobs[id] for id, job in self._changed.items() if job.ended_at is not None and not job.run]
        for job in over:
            if job.array_id is None:
                notices.ended(change, job, self._causes.get(job.id) or job.attempts[-1].ended_by)
        ending = Counter(job.array_id for job in over if job.array_id)
        if arrays := [id for id, count in ending.items() if change.snapshot.deferrals.in_array[id] == count]:
            states = await count_states(change.connection, arrays)
            for id, first in (await load_jobs(change.connection, arrays)).items():
                is_unmet = any(self._causes.get(job.id) is EndedBy.UNMET for job in over if job.array_id == id)
                notices.array_ended(change, first, states[id], is_unmet=is_unmet)


def _repeated_node_faults(job: JobRecord) -> int:
    """How many attempts in a row met one, or 0 unless that is too many. The count restarts when a person resumes it."""
    places: list[tuple[Share, ...]] = []
    is_too_many = False
    for attempt in job.attempts:
        met_one = attempt.ended_by is EndedBy.NODE_FAULT and (attempt.ended_at or 0) - attempt.created_at < HOUR
        places = [*([] if is_too_many else places), attempt.shares] if met_one else []
        is_too_many = len(set(places)) >= _PLACES_IN_A_ROW or len(places) >= _FAULTS_IN_A_ROW
    return len(places) if is_too_many else 0


def _signal_in(exit_code: int | None) -> str | None:
    """No shell stands above a job to say so."""
    if exit_code is None or exit_code - 128 not in _SIGNALS:
        return None
    number = signal.Signals(exit_code - 128)
    return f"Exit code {exit_code} stands for the signal {number.name}: {signal.strsignal(number)}."
