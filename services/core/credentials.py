"""Secrets that stand for a person: API tokens, browser sessions and sign-in links. Only their hashes are stored."""

import hashlib
import secrets
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import delete, insert

from policy.model.units import Instant
from services.core.change import Change, Topic
from store.tables import tokens

SECRET_PREFIX = "allot_"


class Kind(StrEnum):
    TOKEN = "token"
    SESSION = "session"
    LINK = "link"


class Credential(NamedTuple):
    id: int
    username: str
    secret: str
    expires_at: Instant


def hashed(secret: str) -> str:
    """A fast hash is enough, because the secrets are random."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def issue(change: Change, kind: Kind, username: str, name: str, lifetime_us: int) -> Credential:
    secret, expires_at = SECRET_PREFIX + secrets.token_urlsafe(32), change.now + lifetime_us
    row = {"username": username, "kind": kind, "name": name, "created_at": change.now, "expires_at": expires_at}
    id = await change.connection.scalar(insert(tokens).values(hash=hashed(secret), **row).returning(tokens.c.id))
    return Credential(id, username, secret, expires_at)


async def end_sign_ins(change: Change, username: str, *, but: int | None = None) -> None:
    """Their browser sessions and unused links."""
    theirs = delete(tokens).where(tokens.c.username == username, tokens.c.kind != Kind.TOKEN, tokens.c.id != but)
    await change.connection.execute(theirs)
    change.touch(Topic.TOKENS)
