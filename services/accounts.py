"""API tokens, and finding out who is calling."""

import hashlib
import secrets

from sqlalchemy import bindparam, insert, select

from policy.errors import Invalid
from policy.units import DAY
from policy.validation import check_text
from services.access import Caller
from services.change import Change, Topic
from services.cluster import Cluster
from services.errors import NotFound, Unauthenticated
from store import tables

DEFAULT_TOKEN_DAYS = 90
MAX_TOKEN_DAYS = 3650

_token = tables.tokens.c
# The revision comes along, so that every request sees all that any server has committed before it.
_FIND_TOKEN = select(_token.username, select(tables.cluster.c.revision).scalar_subquery()).where(
    _token.hash == bindparam("hash"), _token.expires_at > bindparam("now"), _token.revoked_at.is_(None)
)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def authenticate(cluster: Cluster, authorization: str | None) -> Caller:
    scheme, _, secret = (authorization or "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Sign in, or send an API token as `Authorization: Bearer …`.")
    found = await cluster.database.rows(_FIND_TOKEN, {"hash": _hash(secret.strip()), "now": cluster.now()})
    if not found:
        raise Unauthenticated("This token is unknown, expired or revoked.")
    username, revision = found[0]
    await cluster.mirror.catch_up(revision)
    return Caller(cluster, Caller(cluster, username).user.username)


async def issue_token(change: Change, username: str, name: str, days: int = DEFAULT_TOKEN_DAYS) -> str:
    check_text(name, "name", 100)
    if not 1 <= days <= MAX_TOKEN_DAYS:
        raise Invalid(f"days must be between 1 and {MAX_TOKEN_DAYS}.", field="days")
    if username not in change.config.users:
        raise NotFound(f"There is no user {username!r}.", field="username")
    secret = f"allot_{secrets.token_urlsafe(32)}"
    row = {"username": username, "name": name, "created_at": change.now, "expires_at": change.now + days * DAY}
    await change.connection.execute(insert(tables.tokens).values(hash=_hash(secret), **row))
    change.audit("token.created", username, f"Made the token {name} for {username}")
    change.touch(Topic.TOKENS)
    return secret


async def create_token(caller: Caller, username: str | None, name: str, days: int) -> str:
    async with caller.cluster.change(caller.username) as change:
        if username not in (None, caller.username):
            caller.require_admin()
        return await issue_token(change, username or caller.username, name, days)
