"""API tokens."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, select, update

from policy.model.errors import Invalid
from policy.model.text import check_text, quoted
from policy.model.units import DAY, Instant
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.credentials import Credential, Kind, issue
from services.core.errors import NotFound
from services.core.paging import Page, check_page_size, page_by_id, parse_id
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


def require_user(change: Change, username: str) -> None:
    if username not in change.config.users:
        raise NotFound(f"There is no user {quoted(username)}.", field="username")


async def issue_token(change: Change, username: str, name: str, days: int = DEFAULT_TOKEN_DAYS) -> Credential:
    check_text(name, "name", 100)
    if not 1 <= days <= MAX_TOKEN_DAYS:
        raise Invalid(f"days must be between 1 and {MAX_TOKEN_DAYS}.", field="days")
    require_user(change, username)
    change.audit("token.created", username, f"Made the token {name} for {username}")
    change.touch(Topic.TOKENS)
    return await issue(change, Kind.TOKEN, username, name, days * DAY)


async def create_token(caller: Caller, username: str | None, name: str, days: int) -> Credential:
    async with caller.cluster.change(caller.username) as change:
        return await issue_token(change, _self_or_by_admin(caller, username), name, days)


async def list_tokens(caller: Caller, username: str | None, first: int, after: str | None) -> Page[ApiToken]:
    """Newest first."""
    check_page_size(first)
    owner = _self_or_by_admin(caller, username)
    if owner not in caller.cluster.config.users:
        raise NotFound(f"There is no user {quoted(owner)}.", field="username")
    where: list[ColumnElement[bool]] = [_token.username == owner]
    if after is not None:
        where.append(_token.id < parse_id(after, "after"))
    rows = await caller.cluster.database.rows(_API_TOKENS.where(*where).order_by(_token.id.desc()).limit(first + 1))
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
