"""A job's own output, across its attempts. Wherever some is missing, a line in its place says so."""

import asyncio
import codecs
from collections import Counter
from collections.abc import AsyncGenerator, Hashable
from typing import NamedTuple

from backends.interface import AttemptId
from policy.model.errors import Invalid, OverLimit
from policy.model.units import format_bytes
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import Forbidden
from services.core.job_records import JobRecord, find_job
from services.core.log_store import LogStore
from services.core.turns import as_the_system, take_large_turn

MAX_TAIL_LINES = 100_000
MAX_TAIL_BYTES = 2_000_000
_POLL_SECONDS = 0.2


class _Reader:
    """A place in a job's output, which moves on as it is read."""

    def __init__(self, store: LogStore, job_id: int) -> None:
        self._store, self.attempt, self.offset = store, AttemptId(job_id, 1), 0
        self._notice, self._ends_a_line = b"", True

    async def next(self, attempts: int) -> bytes:
        """Empty at the present end."""
        chunk = b""
        while not self._notice:
            start, chunk = await self._store.read(self.attempt, self.offset)
            if start > self.offset:
                why = "the log reached its limit, the disk was nearly full, or the log was cleaned"
                self._note(f"{format_bytes(start - self.offset)} of output are not kept here: {why}.")
            self.offset = start + len(chunk)
            if chunk or self._notice or self.attempt.number >= attempts:
                break
            self.attempt, self.offset = self.attempt._replace(number=self.attempt.number + 1), 0
        text, self._notice = self._notice + chunk, b""
        self._ends_a_line = text.endswith(b"\n") if text else self._ends_a_line
        return text

    async def go_to_last(self, lines: int, attempts: int, most_bytes: int | None) -> None:
        """To the start of the last lines or, if they are longer than `most_bytes`, of as many as fit."""
        lengths = await self._store.lengths([self.attempt._replace(number=n) for n in range(attempts, 0, -1)])
        seen, latest_line = 0, None
        for self.attempt, self.offset in lengths.items():
            while lines and self.offset:
                if most_bytes is not None and seen >= most_bytes:
                    self.attempt, self.offset = latest_line or (self.attempt, self.offset)
                    self.note_cut(format_bytes(most_bytes))
                    return
                start, chunk = await self._store.read_before(self.attempt, self.offset)
                # The newline that ends the output begins no line.
                end = len(chunk) - (seen == 0)
                while (end := chunk.rfind(b"\n", 0, end)) >= 0:
                    latest_line, lines = (self.attempt, start + end + 1), lines - 1
                    if not lines:
                        self.offset = start + end + 1
                        return
                seen, self.offset = seen + len(chunk), start
            if not lines:
                return

    def note_cut(self, shown: str) -> None:
        if not self._notice and (self.offset or self.attempt.number > 1):
            self._note(f"Only the last {shown} are shown. `allot logs {self.attempt.job_id} --all` has the rest.")

    def _note(self, sentence: str) -> None:
        self._notice = b"\n" * (not self._ends_a_line) + f"[allotment] {sentence}\n".encode()


async def readable_job(caller: Caller, job_id: int) -> JobRecord:
    caller.refuse_auditor()
    job = await find_job(caller.cluster.database, job_id)
    if not caller.may_read(job):
        raise Forbidden("A job's logs are for its submitter, its team and admins.")
    return job


async def read_logs(
    cluster: Cluster, job: JobRecord, lines: int | None, most_bytes: int | None = None
) -> AsyncGenerator[bytes, None]:
    """The last lines or, with None, all of them. It ends even if the job writes faster than this is read."""
    last = AttemptId(job.id, len(job.attempts))
    end = last, (await cluster.site.logs.lengths([last]))[last]
    reader = await _reader_at(cluster, job, lines, most_bytes)
    while (reader.attempt, reader.offset) < end and (chunk := await reader.next(last.number)):
        yield chunk


async def tail_of_logs(caller: Caller, job: JobRecord, lines: int) -> str | None:
    if not caller.may_read(job):
        return None
    await take_large_turn()
    chunks = [chunk async for chunk in read_logs(caller.cluster, job, lines, MAX_TAIL_BYTES)]
    return b"".join(chunks).decode(errors="replace")


async def _reader_at(cluster: Cluster, job: JobRecord, lines: int | None, most_bytes: int | None) -> _Reader:
    reader = _Reader(cluster.site.logs, job.id)
    if lines is not None:
        if lines < 0:
            raise Invalid("tail may not be negative.", field="tail")
        if most_bytes is not None and lines > MAX_TAIL_LINES:
            raise OverLimit(f"tail may be at most {MAX_TAIL_LINES:,}.", field="tail")
        await reader.go_to_last(lines, len(job.attempts), most_bytes)
        if lines == MAX_TAIL_LINES:  # Whoever asks for the most expects it all.
            reader.note_cut(f"{lines:,} lines")
    return reader


class _Watch(NamedTuple):
    seen: Hashable
    changed: asyncio.Event


class LogFollowers:
    """One task looks at each followed log, however many follow it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._followers: Counter[int] = Counter()
        self._watches: dict[int, _Watch] = {}
        self._poller: asyncio.Task[None] | None = None

    async def follow(self, caller: Caller, job_id: int, lines: int | None) -> AsyncGenerator[str, None]:
        """The last lines, then whatever is added, through pauses and until the job has ended."""
        cluster, decode = self._cluster, codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        job = await readable_job(caller, job_id)
        reader = await _reader_at(cluster, job, lines, MAX_TAIL_BYTES)
        self._followers[job_id] += 1
        try:
            while True:
                changed = self._watch(job_id)
                live, running = cluster.snapshot.jobs.get(job_id), cluster.mirror.open_attempts.get(job_id)
                is_stale = bool(job.open_attempt) != bool(running) or (running and running.number > len(job.attempts))
                if not caller.may_read(job) or is_stale or (live is None and not job.is_finished):
                    job = await readable_job(caller, job_id)
                # Read after learning that the attempt is over, so that the end of its output is not missed.
                if chunk := await reader.next(len(job.attempts)):
                    yield decode(chunk)
                elif job.is_finished and not job.open_attempt:
                    return
                else:
                    await changed.wait()
        finally:
            self._followers[job_id] -= 1
            if not self._followers[job_id]:
                del self._followers[job_id]
                self._watches.pop(job_id, None)

    def _watch(self, job_id: int) -> asyncio.Event:
        if self._poller is None or self._poller.done():
            with as_the_system():
                self._poller = asyncio.create_task(self._poll())
        return self._watches.setdefault(job_id, _Watch(None, asyncio.Event())).changed

    async def _poll(self) -> None:
        cluster = self._cluster
        while self._followers:
            await asyncio.sleep(_POLL_SECONDS)
            running = {
                id: AttemptId(id, at.number) for id in self._watches if (at := cluster.mirror.open_attempts.get(id))
            }
            try:
                lengths = await cluster.site.logs.lengths(running.values())
            except OSError:
                lengths, self._watches = {}, {id: watch._replace(seen=None) for id, watch in self._watches.items()}
            for id, watch in list(self._watches.items()):
                job, attempt = cluster.snapshot.jobs.get(id), running.get(id)
                # The configuration is among them, since it says who may read on.
                seen = job and job.used_us, attempt, attempt and lengths.get(attempt), cluster.mirror.config_revision
                if seen != watch.seen:
                    self._watches[id] = _Watch(seen, asyncio.Event())
                    watch.changed.set()
