"""One list of events for all subscribers. Each keeps only its place in it, and reads at its own pace."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Generic, TypeVar

from policy.model.errors import OverLimit
from services.core.access import Caller

MAX_BACKLOG = 25_000
_AT_A_TIME = 200

Item = TypeVar("Item")


class Feed(Generic[Item]):
    """A newer item replaces an unread one with the same key."""

    def __init__(self) -> None:
        self.readers: set[Reader[Item]] = set()
        self._entries: list[tuple[int, Hashable, Item]] = []
        self._latest: dict[Hashable, int] = {}
        self._count = self._dropped_to = 0
        self._trim_at = _AT_A_TIME
        self._woken = asyncio.Event()

    def publish(self, key: Hashable, item: Item) -> None:
        if self.readers:
            self._latest[key] = self._count = self._count + 1
            self._entries.append((self._count, key, item))
            if len(self._entries) >= self._trim_at:
                self._trim()
            self.wake_readers()

    def wake_readers(self) -> None:
        """Also after a change of the configuration, so that a disabled account's reader ends at once."""
        self._woken.set()
        self._woken.clear()

    @contextmanager
    def subscribed(self, caller: Caller) -> Iterator["Reader[Item]"]:
        self.readers.add(reader := Reader(self, caller, self._count))
        try:
            yield reader
        finally:
            self.readers.remove(reader)
            if not self.readers:
                self._trim()

    async def after(self, place: int) -> tuple[int, list[Item]]:
        """The next few, and the place after them. Empty if it was woken with nothing new."""
        if place == self._count:
            await self._woken.wait()
        if place < self._dropped_to:
            raise OverLimit(f"This subscription fell {MAX_BACKLOG:,} events behind. Subscribe again.")
        start = bisect_right(self._entries, place, key=itemgetter(0))
        entries = self._entries[start : start + _AT_A_TIME]
        return entries[-1][0] if entries else place, [item for at, key, item in entries if self._latest[key] == at]

    def _trim(self) -> None:
        read_by_all = min((reader.place for reader in self.readers), default=self._count)
        kept = [entry for entry in self._entries if entry[0] > read_by_all and self._latest[entry[1]] == entry[0]]
        if len(kept) > MAX_BACKLOG:
            self._dropped_to, kept = kept[-MAX_BACKLOG - 1][0], kept[-MAX_BACKLOG:]
        self._entries, self._latest = kept, {key: at for at, key, _ in kept}
        self._trim_at = len(kept) * 5 // 4 + _AT_A_TIME


class Reader(Generic[Item]):
    def __init__(self, feed: Feed[Item], caller: Caller, place: int) -> None:
        self._feed, self._caller, self.place = feed, caller, place

    async def take(self) -> list[Item]:
        items: list[Item] = []
        while True:
            self._caller.require_enabled()
            if items:
                return items
            self.place, items = await self._feed.after(self.place)

    async def __aiter__(self) -> AsyncIterator[Item]:
        while True:
            for item in await self.take():
                self._caller.require_enabled()
                yield item
            await asyncio.sleep(0)
