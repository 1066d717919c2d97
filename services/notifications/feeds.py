"""Fan changes out to this server's subscribers, with one query for all of them."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Sequence
from contextlib import suppress

from policy.model.jobs import Job, JobState
from policy.scheduling.job_classes import class_of
from services.core.access import Caller
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.job_records import JobRecord, load_jobs
from services.core.pacing import Pace
from services.jobs.queue import JobFilter, reasons_for
from services.notifications.feed import Feed
from services.notifications.inbox import Notice, hidden_kinds, latest_notice_id, notices_after
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_CHANGES_EVERY_SECONDS = 0.2
_REASONS_EVERY_SECONDS = 0.25
_REASONS_UNPROMPTED_SECONDS = 5
_JOBS_AT_A_TIME = 100


class Feeds:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._jobs, self._notices, self._topics = Feed[JobRecord](), Feed[Notice](), Feed[Topic]()
        self._changed_jobs: set[int] = set()
        self._last_notice: int | None = None
        self._verdicts: dict[Hashable, Hashable] = {}
        self._jobs_due, self._notices_due, self._reasons_due = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def job_updates(self, caller: Caller, wanted: JobFilter) -> AsyncGenerator[JobRecord, None]:
        is_first = not self._jobs.readers
        with self._jobs.subscribed(caller) as reader:
            if is_first:
                self._verdicts = {}
                await self._compare_verdicts()
            async for job in reader:
                if wanted.matches(job):
                    yield job

    async def notices(self, caller: Caller, after: int | None) -> AsyncGenerator[Notice, None]:
        # Listening begins before the missed ones are read, and the cursor drops whatever then comes twice.
        with self._notices.subscribed(caller) as reader:
            while after is not None and (missed := await notices_after(self._cluster.database, after, caller.username)):
                for notice in missed:
                    if notice.kind not in hidden_kinds(caller):
                        yield notice
                after = missed[-1].id
            async for notice in reader:
                if notice.username == caller.username and (after is None or notice.id > after):
                    yield notice

    async def topics(self, caller: Caller) -> AsyncGenerator[list[Topic], None]:
        """All topics at first, since anything may have changed before the subscription began."""
        with self._topics.subscribed(caller) as reader:
            yield list(Topic)
            while True:
                yield await reader.take()
                await asyncio.sleep(_CHANGES_EVERY_SECONDS)

    async def run(self) -> None:
        self._cluster.mirror.listeners.append(self._on_change)
        async with asyncio.TaskGroup() as group:
            for step in self._send_jobs, self._send_notices, self._watch_reasons:
                group.create_task(_repeat(step))

    def _on_change(self, topics: set[Topic], job_ids: Sequence[int]) -> None:
        for topic in topics:
            self._topics.publish(topic, topic)
        if Topic.CONFIG in topics:
            self._jobs.wake_readers()
            self._notices.wake_readers()
        if Topic.NOTIFICATIONS in topics:
            self._notices_due.set()
        if self._jobs.readers:
            self._changed_jobs.update(job_ids)
            self._jobs_due.set()
            self._reasons_due.set()

    async def _send_jobs(self) -> None:
        await self._jobs_due.wait()
        self._jobs_due.clear()
        ids, self._changed_jobs = sorted(self._changed_jobs), set()
        for start in range(0, len(ids), _JOBS_AT_A_TIME):
            try:
                await self._publish_jobs(ids[start : start + _JOBS_AT_A_TIME])
            except DatabaseUnavailable:
                self._changed_jobs.update(ids[start:])
                self._jobs_due.set()
                raise

    async def _publish_jobs(self, ids: list[int]) -> None:
        """One that cannot be read is left out, and the others still go."""
        try:
            for id, job in (await load_jobs(self._cluster.database, ids)).items():
                self._note_first_verdict(id)
                self._jobs.publish(id, job)
        except DatabaseUnavailable:
            raise
        except Exception:
            if len(ids) == 1:
                log.exception("Job %d cannot be sent to subscribers", ids[0])
            for id in ids if len(ids) > 1 else ():
                await self._publish_jobs([id])

    async def _send_notices(self) -> None:
        database = self._cluster.database
        self._notices_due.clear()
        if self._last_notice is None:
            self._last_notice = await latest_notice_id(database)
        while notices := await notices_after(database, self._last_notice):
            for notice in notices:
                self._notices.publish(notice.id, notice)
            self._last_notice = notices[-1].id
        await self._notices_due.wait()

    async def _watch_reasons(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_REASONS_UNPROMPTED_SECONDS):
                await self._reasons_due.wait()
        self._reasons_due.clear()
        began = time.monotonic()
        if self._jobs.readers:
            await self._compare_verdicts()
        # However many job classes there are, this takes only a small part of the server's time.
        await asyncio.sleep(max(_REASONS_EVERY_SECONDS, min(5, 5 * (time.monotonic() - began))))

    async def _compare_verdicts(self) -> None:
        """Reasons are not stored, so a change in them is found by comparing each job class's verdict with its last."""
        pace, by_series = Pace(), self._cluster.snapshot.classes
        classes = {key: job_class for classes in by_series.values() for key, job_class in classes.items()}
        self._verdicts = {key: verdict for key, verdict in self._verdicts.items() if key in classes}
        for key, job_class in classes.items():
            if job_class.jobs:
                verdict = self._verdict(job_class.jobs[-1])
                if self._verdicts.get(key, verdict) != verdict:
                    self._changed_jobs.update(job.id for job in job_class.jobs)
                    self._jobs_due.set()
                self._verdicts[key] = verdict
            await pace.breathe()

    def _note_first_verdict(self, job_id: int) -> None:
        """A new job class's reasons may change again before the next comparison."""
        job = self._cluster.snapshot.jobs.get(job_id)
        if job and job.state is JobState.QUEUED and not job.is_deferred and class_of(job) not in self._verdicts:
            self._verdicts[class_of(job)] = self._verdict(job)

    def _verdict(self, job: Job) -> Hashable:
        return tuple(reason.kind for reason in reasons_for(self._cluster, job.id))


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
        except Exception as error:
            if not isinstance(error, DatabaseUnavailable):
                log.exception("Subscribers could not be served")
            await asyncio.sleep(1)
