"""Finding out who is calling."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Text, any_, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY

from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.credentials import Kind, hashed
from services.core.errors import Unauthenticated
from services.core.turns import urgently
from services.identity.tokens import IN_FORCE
from store import tables
from store.database import DatabaseUnavailable

_token = tables.tokens.c
# The revision comes along, so that every request sees all that any server has committed before it.
_FIND = select(
    _token.hash, _token.kind, _token.id, _token.username, select(tables.cluster.c.revision).scalar_subquery()
).where(_token.hash == any_(bindparam("hashes", type_=ARRAY(Text))), IN_FORCE)


@dataclass
class _Lookup:
    hashes: set[str] = field(default_factory=set)
    found: dict[tuple[str, str], list[Any]] | None = None
    failure: DatabaseUnavailable | None = None


class Authenticator:
    """Requests that arrive while one lookup is under way share the next. Nothing is remembered between lookups."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._turn = asyncio.Lock()
        self._next = _Lookup()

    async def caller(self, authorization: str | None, session: str | None) -> Caller:
        """By the `Authorization` header or, with none, by the browser's session."""
        scheme, _, secret = (authorization or "").partition(" ")
        if scheme.lower() == "bearer":
            kind, secret, refusal = Kind.TOKEN, secret.strip(), "This token is unknown, expired or revoked."
        elif session:
            kind, secret, refusal = Kind.SESSION, session, "Your session has ended. Sign in again."
        else:
            raise Unauthenticated("Sign in, or send an API token as `Authorization: Bearer …`.")
        with urgently():
            found = await self._find(hashed(secret), kind)
        if found is None:
            raise Unauthenticated(refusal)
        id, username, revision = found
        await self._cluster.mirror.catch_up(revision)
        caller = Caller(self._cluster, username, id)
        caller.require_enabled()
        return caller

    async def _find(self, hash: str, kind: Kind) -> list[Any] | None:
        lookup = self._next
        lookup.hashes.add(hash)
        async with self._turn:
            if lookup.found is None and lookup.failure is None:
                if lookup is self._next:
                    self._next = _Lookup()
                values = {"hashes": list(lookup.hashes), "now": self._cluster.now()}
                try:
                    rows = await self._cluster.database.rows(_FIND, values)
                    lookup.found = {(each_hash, each_kind): rest for each_hash, each_kind, *rest in rows}
                except DatabaseUnavailable as error:
                    lookup.failure = error
        if lookup.found is None:
            raise DatabaseUnavailable(str(lookup.failure))
        return lookup.found.get((hash, kind))
