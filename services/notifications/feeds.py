"""Fan changes out to this server's subscribers: one query for all of them, and a bounded buffer for each."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar

from policy.model.errors import OverLimit
from policy.model.jobs import Job, JobState
from policy.model.units import SECOND
from policy.scheduling.job_classes import class_of
from policy.scheduling.plan import Plan
from services.core.access import Caller
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.job_records import JobRecord, load_jobs
from services.core.paging import MAX_PAGE
from services.jobs.queue import JobFilter
from services.notifications.inbox import Notice, latest_notice_id, notices_after
from store.database import DatabaseUnavailable

MAX_BACKLOG = 25_000
_CHANGES_EVERY_SECONDS = 0.2
_REASONS_EVERY_SECONDS = 0.25
_REASONS_UNPROMPTED_SECONDS = 5

Item = TypeVar("Item")


class _Mailbox(Generic[Item]):
    """A newer item replaces an unread one with the same key."""

    def __init__(self, caller: Caller, wants: Callable[[Item], bool]) -> None:
        self._caller, self._wants = caller, wants
        self._items: dict[Hashable, Item] = {}
        self._overflowed = False
        self.stirred = asyncio.Event()

    def offer(self, key: Hashable, item: Item) -> None:
        if self._overflowed or not self._wants(item):
            return
        self._items[key] = item
        if len(self._items) > MAX_BACKLOG:
            self._overflowed, self._items = True, {}
        self.stirred.set()

    async def take_all(self) -> list[Item]:
        while self._caller.user and not self._items:
            if self._overflowed:
                raise OverLimit(f"This subscription fell {MAX_BACKLOG:,} events behind. Subscribe again.")
            self.stirred.clear()
            await self.stirred.wait()
        items, self._items = self._items, {}
        return list(items.values())

    async def __aiter__(self) -> AsyncIterator[Item]:
        while True:
            for item in await self.take_all():
                if self._caller.user:
                    yield item


class Feeds:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._job_boxes: set[_Mailbox[JobRecord]] = set()
        self._notice_boxes: set[_Mailbox[Notice]] = set()
        self._topic_boxes: set[_Mailbox[Topic]] = set()
        self._changed_jobs: set[int] = set()
        self._verdicts: dict[Hashable, Hashable] = {}
        self._jobs_due, self._notices_due, self._reasons_due = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def job_updates(self, caller: Caller, wanted: JobFilter) -> AsyncGenerator[JobRecord, None]:
        if not self._job_boxes:
            self._verdicts = {key: verdict for key, verdict, _ in self._class_verdicts()}
        with _subscribed(self._job_boxes, _Mailbox(caller, wanted.matches)) as mailbox:
            async for job in mailbox:
                yield job

    async def notices(self, caller: Caller, after: int | None) -> AsyncGenerator[Notice, None]:
        def is_theirs(notice: Notice) -> bool:
            return notice.username == caller.username

        # Listening begins before the missed ones are read, and the cursor drops whatever then comes twice.
        with _subscribed(self._notice_boxes, _Mailbox(caller, is_theirs)) as mailbox:
            while after is not None and (missed := await notices_after(self._cluster.database, after, caller.username)):
                for notice in missed:
                    yield notice
                after = missed[-1].id
            async for notice in mailbox:
                if after is None or notice.id > after:
                    yield notice

    async def topics(self, caller: Caller) -> AsyncGenerator[list[Topic], None]:
        """All topics at first, since anything may have changed before the subscription began."""
        with _subscribed(self._topic_boxes, _Mailbox[Topic](caller, bool)) as mailbox:
            yield list(Topic)
            while True:
                yield await mailbox.take_all()
                await asyncio.sleep(_CHANGES_EVERY_SECONDS)

    async def run(self) -> None:
        self._cluster.mirror.listeners.append(self._on_change)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._send_jobs())
            group.create_task(self._send_notices())
            group.create_task(self._watch_reasons())

    def _on_change(self, topics: set[Topic], job_ids: Sequence[int]) -> None:
        for mailbox in self._topic_boxes:
            for topic in topics:
                mailbox.offer(topic, topic)
        if Topic.CONFIG in topics:
            everyone: list[_Mailbox[Any]] = [*self._job_boxes, *self._notice_boxes]
            for each in everyone:
                each.stirred.set()
        if Topic.NOTIFICATIONS in topics:
            self._notices_due.set()
        if self._job_boxes:
            self._changed_jobs.update(job_ids)
            self._jobs_due.set()
            self._reasons_due.set()

    async def _send_jobs(self) -> None:
        while await self._jobs_due.wait():
            self._jobs_due.clear()
            ids, self._changed_jobs = sorted(self._changed_jobs), set()
            while ids:
                with suppress(DatabaseUnavailable):
                    for id, job in (await load_jobs(self._cluster.database, ids[:MAX_PAGE])).items():
                        self._note_first_verdict(id)
                        for mailbox in self._job_boxes:
                            mailbox.offer(id, job)
                    del ids[:MAX_PAGE]
                    continue
                await asyncio.sleep(1)

    async def _send_notices(self) -> None:
        database, cursor = self._cluster.database, None
        while True:
            try:
                cursor = await latest_notice_id(database) if cursor is None else cursor
                while notices := await notices_after(database, cursor):
                    for notice in notices:
                        for mailbox in self._notice_boxes:
                            mailbox.offer(notice.id, notice)
                    cursor = notices[-1].id
            except DatabaseUnavailable:
                await asyncio.sleep(1)
                continue
            await self._notices_due.wait()
            self._notices_due.clear()

    async def _watch_reasons(self) -> None:
        """Reasons are not stored, so a change in them is found by comparing each job class's verdict with its last."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REASONS_UNPROMPTED_SECONDS):
                    await self._reasons_due.wait()
            self._reasons_due.clear()
            began = self._cluster.now()
            if self._job_boxes:
                old, self._verdicts = self._verdicts, {}
                for key, verdict, jobs in self._class_verdicts():
                    self._verdicts[key] = verdict
                    if old.get(key, verdict) != verdict:
                        self._changed_jobs.update(job.id for job in jobs)
                        self._jobs_due.set()
            # However many job classes there are, this takes at most a tenth of the server's time.
            await asyncio.sleep(max(_REASONS_EVERY_SECONDS, min(5, 9 * (self._cluster.now() - began) / SECOND)))

    def _note_first_verdict(self, job_id: int) -> None:
        """A new job class's reasons may change again before the next comparison."""
        job = self._cluster.snapshot.jobs.get(job_id)
        if job and job.state is JobState.QUEUED and class_of(job) not in self._verdicts:
            self._verdicts[class_of(job)] = _verdict(self._cluster.current_plan(), job)

    def _class_verdicts(self) -> Iterator[tuple[Hashable, Hashable, Iterable[Job]]]:
        plan = self._cluster.current_plan()
        for classes in self._cluster.snapshot.classes.values():
            for key, job_class in classes.items():
                yield key, _verdict(plan, job_class.jobs[-1]), job_class.jobs


def _verdict(plan: Plan, job: Job) -> Hashable:
    return tuple(reason.kind for reason in plan.reasons(job))


@contextmanager
def _subscribed(boxes: set[_Mailbox[Item]], mailbox: _Mailbox[Item]) -> Iterator[_Mailbox[Item]]:
    boxes.add(mailbox)
    try:
        yield mailbox
    finally:
        boxes.discard(mailbox)
