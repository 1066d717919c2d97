"""Measuring and removing run directories with du and rm, which follow no link and take a tree of any depth."""

import asyncio
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

_BATCH = 500


async def present(folder: Path, job_ids: Iterable[int], most: int | None = None) -> list[int]:
    """Those that have a run directory in `folder`, in the order given."""
    found = (id for id in job_ids if os.path.lexists(folder / str(id)))
    return await asyncio.to_thread(lambda: list(islice(found, most)))


async def all_present(folder: Path) -> list[int]:
    names = await asyncio.to_thread(os.listdir, folder)
    return [int(name) for name in names if re.fullmatch("[1-9][0-9]{0,17}", name)]


async def sizes(folder: Path, job_ids: Sequence[int]) -> dict[int, int]:
    """Bytes taken on the disk, as far as the server's account can read them."""
    found = dict.fromkeys(job_ids, 0)
    for start in range(0, len(job_ids), _BATCH):
        for line in (await _run(folder, "du", "-skxP", *job_ids[start : start + _BATCH])).splitlines():
            kibibytes, id = line.split()
            found[int(id)] = int(kibibytes) * 1024
    return found


async def remove(folder: Path, job_ids: Sequence[int]) -> list[int]:
    """Returns those of which something is left."""
    if job_ids:
        await _run(folder, "rm", "-rf", *job_ids)
    left = await present(folder, job_ids)
    # Package caches leave folders that even their owner may not write. Root needs no such help.
    if os.geteuid() != 0 and (locked := [id for id in left if not (folder / str(id)).is_symlink()]):
        await _run(folder, "chmod", "-R", "u+rwX", *locked)
        await _run(folder, "rm", "-rf", *locked)
    return await present(folder, left)


async def _run(folder: Path, *command: str | int) -> str:
    """Its complaints are left out: files come and go under a running job, and what matters is checked afterwards."""
    nothing, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, command), cwd=folder, stdin=nothing, stdout=pipe, stderr=nothing
    )
    try:
        return (await process.communicate())[0].decode()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
