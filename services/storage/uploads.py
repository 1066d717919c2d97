"""Taking in a directory from a person's own computer, and letting it go once no job needs it."""

import asyncio
import hashlib
import json
import os
import time
from collections.abc import AsyncIterator, Container
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from sqlalchemy import select

from policy.model.errors import Invalid, OverLimit
from policy.model.units import format_bytes
from policy.model.wording import count
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import Forbidden, Unavailable
from services.core.side_process import side_process
from services.core.turns import at_most
from services.storage import archive
from store.tables import jobs

_KEPT_SECONDS = 7 * 24 * 3600
_ON_ITS_WAY_SECONDS = 60
"""Between an upload and its job."""
_LIMITS_EACH = 10
"""A person's uploads together may take this many times the limit of one."""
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
                await _check(file.name, store.limit_bytes)
                with suppress(FileExistsError):
                    await asyncio.to_thread(os.link, file.name, store.path(caller.username, digest.hexdigest()))
        except OSError as error:
            raise Unavailable(f"The server cannot store the upload: {error.strerror}.") from error
        await store.keep(caller.username, digest.hexdigest())
    return digest.hexdigest()


async def remove_old_uploads(cluster: Cluster) -> str:
    needed = await _needed(cluster)

    def remove() -> int:
        old = [path for path in cluster.site.uploads.root.glob("*/*") if _is_spare(path, needed, _KEPT_SECONDS)]
        for path in old:
            path.unlink(missing_ok=True)
        return len(old)

    return f"Removed {count(await asyncio.to_thread(remove), 'upload')}."


async def _check(path: str, limit_bytes: int) -> None:
    async with side_process(archive.__name__) as checker:
        checker.input.write(f"{json.dumps([path, limit_bytes])}\n".encode())
        fault = json.loads(await checker.output.readline())
    if fault:
        raise Invalid(fault)


async def _make_room(cluster: Cluster, username: str) -> None:
    store, needed = cluster.site.uploads, await _needed(cluster)
    room_bytes = (_LIMITS_EACH - 1) * store.limit_bytes

    def shrink() -> int:
        kept = sorted((path.stat().st_mtime, path.stat().st_size, path) for path in store.folder(username).iterdir())
        total = sum(size for _, size, _ in kept)
        for _, size, path in kept:
            if total > room_bytes and _is_spare(path, needed, _ON_ITS_WAY_SECONDS):
                path.unlink(missing_ok=True)
                total -= size
        return total

    if (total := await asyncio.to_thread(shrink)) > room_bytes:
        raise OverLimit(
            f"The uploads of your latest and unfinished jobs take {format_bytes(total)}. Let some end first."
        )


async def _needed(cluster: Cluster) -> set[Path]:
    return {cluster.site.uploads.path(*row) for row in await cluster.database.rows(_NEEDED)}


def _is_spare(path: Path, needed: Container[Path], unused_seconds: int) -> bool:
    with suppress(FileNotFoundError):
        return path not in needed and path.stat().st_mtime < time.time() - unused_seconds
    return False
