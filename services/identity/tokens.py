"""API tokens."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select, update

from policy.model.errors import Invalid
from policy.model.text import check_text
from policy.model.units import DAY, Instant
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.credentials import Credential, Kind, issue
from services.core.errors import NotFound
from services.core.lookup import find
from services.core.paging import Page, newest_first, page_by_id
from store import tables
from store.rows import read_row

DEFAULT_TOKEN_DAYS = 90
MAX_TOKEN_DAYS = 3650

_token = tables.tokens.c
IN_FORCE = (_token.expires_at > bindparam("now")) & _token.revoked_at.is_(None)


@dataclass(frozen=True, slots=True)
class ApiToken:
    id: int
    username: str
    name: str
    created_at: Instant
    expires_at: Instant
    revoked_at: Instant | None


_API_TOKENS = select(*(_token[name] for name in ApiToken.__slots__)).where(_token.kind == Kind.TOKEN)


async def issue_token(change: Change, username: str, name: str, days: int = DEFAULT_TOKEN_DAYS) -> Credential:
    check_text(name, "name", 100)
    if not 1 <= days <= MAX_TOKEN_DAYS:
        raise Invalid(f"days must be between 1 and {MAX_TOKEN_DAYS}.", field="days")
    find(change.config.users, username, "user", "username")
    change.audit("token.created", username, f"Made the token {name} for {username}")
    change.touch(Topic.TOKENS)
    return await issue(change, Kind.TOKEN, username, name, days * DAY)


async def create_token(caller: Caller, username: str | None, name: str, days: int) -> Credential:
    async with caller.cluster.change(caller.username) as change:
        return await issue_token(change, _self_or_by_admin(caller, username), name, days)


async def list_tokens(caller: Caller, username: str | None, first: int, after: str | None) -> Page[ApiToken]:
    """Newest first."""
    owner = find(caller.cluster.config.users, _self_or_by_admin(caller, username), "user", "username")
    theirs = _API_TOKENS.where(_token.username == owner.username)
    rows = await caller.cluster.database.rows(newest_first(theirs, _token.id, first, after))
    return page_by_id([read_row(ApiToken, row) for row in rows], first)


async def revoke_token(caller: Caller, id: int) -> ApiToken:
    async with caller.cluster.change(caller.username) as change:
        wanted = _API_TOKENS.where(_token.id == id)
        row = (await change.connection.execute(wanted)).first()
        if row is None:
            raise NotFound(f"There is no token {id}.", field="id")
        _self_or_by_admin(caller, row.username)
        if row.revoked_at is None:
            await change.connection.execute(update(tables.tokens).where(_token.id == id).values(revoked_at=change.now))
            change.audit("token.revoked", row.username, f"Revoked the token {row.name} of {row.username}")
            change.touch(Topic.TOKENS)
        return ApiToken(*(await change.connection.execute(wanted)).one())


def _self_or_by_admin(caller: Caller, username: str | None) -> str:
    if username is None or username == caller.username:
        return caller.username
    caller.require_admin()
    return username
