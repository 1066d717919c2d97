"""A job's own output, read from the files in which the backend keeps it."""

import asyncio
import codecs
import os
from collections.abc import AsyncIterator
from pathlib import Path

from policy.model.errors import Invalid, OverLimit
from services.core.access import Caller
from services.core.errors import Forbidden, NotFound
from services.core.job_records import JobRecord, load_jobs

MAX_TAIL_LINES = 100_000
MAX_TAIL_BYTES = 2_000_000
_CHUNK_BYTES = 65_536
_POLL_SECONDS = 0.2


async def tail_of_logs(caller: Caller, job: JobRecord, lines: int) -> str | None:
    if not caller.may_read(job):
        return None
    tail, _ = await _read_tail(caller, job, lines)
    return tail.decode(errors="replace")


async def follow_logs(caller: Caller, job_id: int, lines: int) -> AsyncIterator[str]:
    """The last lines, then whatever is added, through pauses and until the job has ended."""
    cluster = caller.cluster
    job = await _readable_job(caller, job_id)
    decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
    tail, offset = await _read_tail(caller, job, lines)
    attempt = max(1, len(job.attempts))
    if tail:
        yield decode(tail)
    while True:
        live, running = cluster.snapshot.jobs.get(job_id), cluster.mirror.open_attempts.get(job_id)
        if not caller.may_read(job) or live is None or (running and running.number > attempt):
            job = await _readable_job(caller, job_id)
        # Read after learning that the attempt is over, so that its last words are not missed.
        chunk = await asyncio.to_thread(_read, cluster.site.log_path(job_id, attempt), offset, _CHUNK_BYTES)
        if chunk:
            offset += len(chunk)
            yield decode(chunk)
        elif attempt < len(job.attempts):
            attempt, offset = attempt + 1, 0
        elif job.is_finished and not job.open_attempt:
            return
        else:
            await asyncio.sleep(_POLL_SECONDS)


async def _readable_job(caller: Caller, job_id: int) -> JobRecord:
    if (job := (await load_jobs(caller.cluster.database, [job_id])).get(job_id)) is None:
        raise NotFound(f"There is no job {job_id}.")
    if not caller.may_read(job):
        raise Forbidden("A job's logs are for its submitter, its team and admins.")
    return job


async def _read_tail(caller: Caller, job: JobRecord, lines: int) -> tuple[bytes, int]:
    if lines < 0:
        raise Invalid("tail may not be negative.", field="tail")
    if lines > MAX_TAIL_LINES:
        raise OverLimit(f"tail may be at most {MAX_TAIL_LINES:,}.", field="tail")
    paths = [caller.cluster.site.log_path(job.id, attempt.number) for attempt in job.attempts]
    return await asyncio.to_thread(_tail, paths, lines) if paths else (b"", 0)


def _tail(paths: list[Path], lines: int) -> tuple[bytes, int]:
    """The last lines of these files together, and how far the last file was read."""
    sizes = [path.stat().st_size if path.exists() else 0 for path in paths]
    tail = b""
    for path, end in zip(reversed(paths), reversed(sizes), strict=True):
        while end and len(tail) < MAX_TAIL_BYTES and tail.count(b"\n") <= lines:
            start = max(0, end - _CHUNK_BYTES)
            tail, end = _read(path, start, end - start) + tail, start
    kept = tail.removesuffix(b"\n").split(b"\n")[-lines:] if lines and tail else []
    return b"\n".join(kept) + b"\n" * (bool(kept) and tail.endswith(b"\n")), sizes[-1]


def _read(path: Path, offset: int, length: int) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            file.seek(offset)
            return file.read(length)
    except FileNotFoundError:
        return b""
