"""Tells those who hold a connection open when its token or session is revoked, expires or is disabled."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlalchemy import BigInteger, any_, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY

from services.core.access import Caller
from services.core.change import Topic
from services.core.cluster import Cluster
from services.identity.tokens import IN_FORCE
from store.database import DatabaseUnavailable
from store.tables import tokens, users

_EXPIRY_SECONDS = 5
_STILL_GOOD = (
    select(tokens.c.id)
    .join(users)
    .where(tokens.c.id == any_(bindparam("ids", type_=ARRAY(BigInteger))), IN_FORCE, users.c.enabled)
)


class CredentialWatch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._credentials: dict[Callable[[], None], int | None] = {}
        self._due = asyncio.Event()

    def add(self, caller: Caller, on_ended: Callable[[], None]) -> None:
        self._credentials[on_ended] = caller.credential_id

    def discard(self, on_ended: Callable[[], None]) -> None:
        self._credentials.pop(on_ended, None)

    async def run(self) -> None:
        self._cluster.mirror.listeners.append(self._on_change)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_EXPIRY_SECONDS):
                    await self._due.wait()
            self._due.clear()
            if self._credentials:
                with suppress(DatabaseUnavailable):
                    await self._check()

    def _on_change(self, topics: set[Topic], _: Sequence[int]) -> None:
        if Topic.TOKENS in topics or Topic.CONFIG in topics:
            self._due.set()

    async def _check(self) -> None:
        asked = set(self._credentials.values())
        good = await self._cluster.database.rows(_STILL_GOOD, {"ids": list(asked), "now": self._cluster.now()})
        ended = asked - {id for (id,) in good}
        for on_ended, id in list(self._credentials.items()):
            if id in ended:
                on_ended()
