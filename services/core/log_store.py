"""All that the services ask of jobs' logs. The backends write them, through `backends.log_file`."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from backends import log_file
from backends.interface import AttemptId
from services.core.turns import at_most

T = TypeVar("T")

_NAME = re.compile(r"([1-9][0-9]{0,17})-([0-9]+)\.log")


@dataclass(frozen=True)
class LogStore:
    folder: Path
    limit_bytes: int = log_file.DEFAULT_LIMIT_BYTES
    """For each attempt."""

    def path(self, attempt: AttemptId) -> Path:
        return self.folder / f"{attempt}.log"

    async def read(self, attempt: AttemptId, offset: int) -> tuple[int, bytes]:
        """The first bytes that are kept from `offset` on, and where they begin."""
        return await _on_disk(log_file.read, str(self.path(attempt)), offset)

    async def read_before(self, attempt: AttemptId, offset: int) -> tuple[int, bytes]:
        """The last bytes that are kept before `offset`, and where they begin."""
        return await _on_disk(log_file.read_before, str(self.path(attempt)), offset)

    async def lengths(self, attempts: Collection[AttemptId]) -> dict[AttemptId, int]:
        """How much each has written, kept or not."""
        return await _on_disk(lambda: {each: log_file.length_of(str(self.path(each))) for each in attempts})

    async def sizes(self, job_ids: Iterable[int] | None = None, *, beyond: int = 0) -> Counter[int]:
        """By job, the bytes that are kept `beyond` so many for each attempt. By default of all jobs."""

        def measure() -> Counter[int]:
            found: Counter[int] = Counter()
            for id, path in self._logs_of(job_ids):
                found[id] += max(0, sum(piece.end - piece.start for piece in log_file.pieces_of(path)) - beyond)
            return +found

        return await _on_disk(measure)

    async def shorten(self, job_ids: Iterable[int], keep_bytes: int) -> None:
        """Keep only the end of each attempt's log. The jobs must have ended."""
        for _, path in await _on_disk(lambda: list(self._logs_of(job_ids))):
            await _on_disk(log_file.shorten, path, keep_bytes)

    def _logs_of(self, job_ids: Iterable[int] | None) -> Iterator[tuple[int, str]]:
        wanted = None if job_ids is None else set(job_ids)
        names = os.listdir(self.folder) if self.folder.exists() else []
        for name, id in {found[0]: int(found[1]) for found in map(_NAME.match, names) if found}.items():
            if wanted is None or id in wanted:
                yield id, os.path.join(self.folder, name)


async def _on_disk(work: Callable[..., T], *arguments: Any) -> T:
    """The threads are shared by all, so one person has only a few."""
    async with at_most("disk", 2):
        return await asyncio.to_thread(work, *arguments)
