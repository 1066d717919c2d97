"""A directory from a person's own computer: receiving it, unpacking it, and removing it once no job needs it."""

import asyncio
import hashlib
import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Container
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp

from sqlalchemy import ColumnElement, select

from policy.model.errors import Invalid, OverLimit
from policy.model.text import count
from policy.model.units import format_bytes
from services.core.access import Caller
from services.core.cluster import Cluster, Site
from services.core.errors import Forbidden, Unavailable
from services.core.job_records import JobRecord
from services.core.side_process import side_process
from services.core.turns import at_most
from services.storage import archive
from store.tables import jobs

_KEPT_SECONDS = 7 * 24 * 3600
_AWAITING_JOB_SECONDS = 60
"""Between an upload and its job."""
_LIMITS_EACH = 10
"""A person's uploads together may take this many times the limit of one."""
_UNPACKED_AT_ONCE = 4
_UNPACKING_PREFIX = ".unpacking-"
_INDEX_BYTES = 500 * archive.MAX_FILES
_NEEDED = select(jobs.c.username, jobs.c.upload).where(jobs.c.ended_at.is_(None), jobs.c.upload.is_not(None)).distinct()


async def receive_upload(caller: Caller, chunks: AsyncIterator[bytes], declared_bytes: int) -> str:
    """Its id, which is the same for the same bytes."""
    cluster, store = caller.cluster, caller.cluster.site.uploads
    if not any(map(caller.may_submit_to, cluster.config.projects.values())):
        raise Forbidden("Only someone who may submit to a project may upload.")
    too_large = OverLimit(f"An upload may hold {format_bytes(store.limit_bytes)}.")
    if declared_bytes > store.limit_bytes + _INDEX_BYTES:
        raise too_large
    folder, digest = store.folder(caller.username), hashlib.sha256()
    async with at_most("upload", 1):
        try:
            await asyncio.to_thread(folder.mkdir, 0o700, parents=True, exist_ok=True)
            await _make_room(cluster, caller.username)
            with NamedTemporaryFile(dir=folder) as file:
                async for chunk in chunks:
                    digest.update(chunk)
                    if file.tell() + len(chunk) > store.limit_bytes + _INDEX_BYTES:
                        raise too_large
                    await asyncio.to_thread(file.write, chunk)
                await asyncio.to_thread(file.flush)
                await asyncio.to_thread(os.fsync, file.fileno())
                if fault := await _run_archiver("check", file.name, store.limit_bytes):
                    raise Invalid(fault)
                with suppress(FileExistsError):
                    await asyncio.to_thread(os.link, file.name, store.path(caller.username, digest.hexdigest()))
        except OSError as error:
            raise Unavailable(f"The server cannot store the upload: {error.strerror}.") from error
        await store.touch(caller.username, digest.hexdigest())
    return digest.hexdigest()


class Unpacker:
    """One person's uploads are unpacked one at a time, so that their array holds up nobody else."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._places = asyncio.Semaphore(_UNPACKED_AT_ONCE)

    async def unpack(self, job: JobRecord, owner: tuple[int, int] | None, is_wanted: Callable[[], bool]) -> str | None:
        """Makes the run directory, whole or not at all, unless it exists. Returns why it could not."""
        run_dir = self._site.run_dir(job.run_dir_id)
        if job.upload is None or await asyncio.to_thread(os.path.lexists, run_dir):
            return None
        async with self._turns[job.username], self._places:
            if not is_wanted() or await asyncio.to_thread(os.path.lexists, run_dir):
                return None
            try:
                return await _unpack(self._site.uploads.path(job.username, job.upload), run_dir, owner)
            except OSError as error:
                return f"Its upload cannot be unpacked: {error.strerror}."


async def _unpack(path: Path, run_dir: Path, owner: tuple[int, int] | None) -> str | None:
    """With no owner, it is as writable as its parent, since the jobs' account can write there."""
    parent = await asyncio.to_thread(run_dir.parent.stat)
    owner, shared = owner or (parent.st_uid, parent.st_gid), 0 if owner else parent.st_mode & 0o077
    draft = await asyncio.to_thread(mkdtemp, prefix=_UNPACKING_PREFIX, dir=run_dir.parent)
    try:
        if not (fault := await _run_archiver("unpack", str(path), draft, *owner, shared)):
            await asyncio.to_thread(os.rename, draft, run_dir)
        return fault
    finally:
        await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)


async def remove_old_uploads(cluster: Cluster) -> str:
    needed = await _needed(cluster)

    def remove() -> int:
        old = [path for path in cluster.site.uploads.root.glob("*/*") if _is_unused(path, needed, _KEPT_SECONDS)]
        for path in old:
            path.unlink(missing_ok=True)
        # What a server that died was unpacking.
        for draft in cluster.site.run_dirs.glob(f"{_UNPACKING_PREFIX}*"):
            if _is_unused(draft, (), 24 * 3600):
                shutil.rmtree(draft, ignore_errors=True)
        return len(old)

    return f"Removed {count(await asyncio.to_thread(remove), 'upload')}."


async def _run_archiver(*arguments: object) -> str | None:
    """Returns what was wrong, if anything."""
    async with side_process(archive.__name__) as worker:
        worker.input.write(f"{json.dumps(arguments)}\n".encode())
        fault: str | None = json.loads(await worker.output.readline())
    return fault


async def _make_room(cluster: Cluster, username: str) -> None:
    store, needed = cluster.site.uploads, await _needed(cluster, jobs.c.username == username)
    room_bytes = (_LIMITS_EACH - 1) * store.limit_bytes

    def shrink() -> int:
        kept = sorted((path.stat().st_mtime, path.stat().st_size, path) for path in store.folder(username).iterdir())
        total = sum(size for _, size, _ in kept)
        for _, size, path in kept:
            if total > room_bytes and _is_unused(path, needed, _AWAITING_JOB_SECONDS):
                path.unlink(missing_ok=True)
                total -= size
        return total

    if (total := await asyncio.to_thread(shrink)) > room_bytes:
        raise OverLimit(
            f"The uploads of your latest and unfinished jobs take {format_bytes(total)}. Let some end first."
        )


async def _needed(cluster: Cluster, *where: ColumnElement[bool]) -> set[Path]:
    return {cluster.site.uploads.path(*row) for row in await cluster.database.rows(_NEEDED.where(*where))}


def _is_unused(path: Path, needed: Container[Path], unused_seconds: int) -> bool:
    with suppress(FileNotFoundError):
        return path not in needed and path.stat().st_mtime < time.time() - unused_seconds
    return False
