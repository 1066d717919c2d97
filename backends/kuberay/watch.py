"""A copy of one kind of Kubernetes object, kept current through expired watches and outages."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import Generic, TypeVar

from backends.interface import BackendUnavailable
from backends.kuberay.api import Json, KubernetesApi, Rejected

T = TypeVar("T")

_RETRY_S = 1.0


class Watched(Generic[T]):
    """`read` keeps what matters of an object, or returns None to leave it out: a cluster has many pods."""

    def __init__(self, api: KubernetesApi, path: str, read: Callable[[Json], T | None], **query: str) -> None:
        self._api, self._path, self._read, self._query = api, path, read, query
        self._version = ""
        self._items: dict[str, T] = {}
        self.problem: str | None = None
        """Why the copy may be out of date."""

    @property
    def items(self) -> list[T]:
        return list(self._items.values())

    async def load(self) -> list[T]:
        items = {}
        try:
            async for page in self._api.pages(self._path, **self._query):
                for body in page["items"]:
                    if (item := self._read(body)) is not None:
                        items[body["metadata"]["uid"]] = item
        except Rejected as error:
            raise BackendUnavailable(f"Kubernetes refused to list {self._path}: {error}") from error
        self._items, self._version, self.problem = items, page["metadata"]["resourceVersion"], None
        return self.items

    async def follow(self, changed: Callable[[], None]) -> None:
        """Run after `load`, until cancelled."""
        while True:
            try:
                if not self._version:
                    await self.load()
                    changed()
                async for kind, body in self._api.watch(self._path, self._version, **self._query):
                    self._version = body["metadata"]["resourceVersion"]
                    if kind != "BOOKMARK" and self._update(kind, body):
                        changed()
            except (BackendUnavailable, Rejected) as error:
                self._version = ""
                if not (isinstance(error, Rejected) and error.status == HTTPStatus.GONE):
                    self.problem = str(error)
                    changed()
                    await asyncio.sleep(_RETRY_S)

    def _update(self, kind: str, body: Json) -> bool:
        uid = body["metadata"]["uid"]
        before = self._items.pop(uid, None)
        after = None if kind == "DELETED" else self._read(body)
        if after is not None:
            self._items[uid] = after
        return after != before
