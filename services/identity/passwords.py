"""Passwords: hashed with Argon2id, and slow to guess."""

import asyncio
import secrets
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Select, select
from sqlalchemy.dialects.postgresql import insert as upsert

from policy.model.errors import Invalid
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.credentials import Credential, Kind, end_sign_ins, hashed
from services.identity.sessions import Method, open_session
from services.identity.sign_in_errors import Refusal, SignInFailed
from services.identity.throttle import Throttle
from store.tables import passwords, tokens

MIN_LENGTH, MAX_LENGTH = 10, 1024
FREE_GUESSES = 10

_hasher = PasswordHasher()
# A hash takes 64 MB, so they are made one at a time.
_hashing = ThreadPoolExecutor(1, "passwords")
# By name, whether or not an account has it, so that the pace tells nothing. A right password is not counted.
_guesses = Throttle(1 / 60, FREE_GUESSES, "Too many wrong passwords for this name.")


async def sign_in_by_password(cluster: Cluster, username: str, password: str) -> Credential:
    await cluster.mirror.sync()
    username = _account_named(username, cluster.config.users)
    stored = await cluster.database.scalar(_hash_of(username)) if username in cluster.config.users else None
    if await _is_right(username, password, stored):
        async with cluster.change(None) as change:
            # It may have been changed while it was being checked.
            if await change.connection.scalar(_hash_of(username)) == stored:
                return await open_session(change, username, Method.PASSWORD)
    raise SignInFailed(Refusal.BAD_PASSWORD, username if stored else "no such account with a password")


def _account_named(typed: str, known: Collection[str]) -> str:
    """A phone's keyboard adds a capital or a space. Where two accounts differ only so, it takes the exact name."""
    plain = typed.strip().casefold()
    alike = [] if typed in known else [name for name in known if name.casefold() == plain]
    return alike[0] if len(alike) == 1 else typed


async def has_password(caller: Caller) -> bool:
    return await caller.cluster.database.scalar(_hash_of(caller.username)) is not None


async def needs_current_password(caller: Caller) -> bool:
    """Whoever came by a link or through the provider has been vouched for, and may have forgotten it."""
    vouched = select(tokens.c.id).where(
        tokens.c.id == caller.credential_id, tokens.c.kind == Kind.SESSION, tokens.c.name != Method.PASSWORD
    )
    return await has_password(caller) and not await caller.cluster.database.rows(vouched)


async def set_password(caller: Caller, password: str, current: str | None) -> None:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise Invalid(f"password: must be {MIN_LENGTH} to {MAX_LENGTH:,} characters long.", field="password")
    if await needs_current_password(caller):
        stored = await caller.cluster.database.scalar(_hash_of(caller.username))
        if current is None or not await _is_right(caller.username, current, stored):
            raise Invalid("currentPassword: is not your present password.", field="currentPassword")
    new = await asyncio.wrap_future(_hashing.submit(_hasher.hash, password.encode(errors="replace")))
    async with caller.cluster.change(caller.username) as change:
        row = upsert(passwords).values(username=caller.username, hash=new)
        await change.connection.execute(row.on_conflict_do_update(index_elements=["username"], set_={"hash": new}))
        await end_sign_ins(change, caller.username, but=caller.credential_id)
        change.audit("password.set", caller.username, f"{caller.username} set their password")


def _hash_of(username: str) -> Select[str]:
    return select(passwords.c.hash).where(passwords.c.username == username)


async def _is_right(username: str, password: str, stored: str | None) -> bool:
    key = hashed(username.strip().casefold())
    _guesses.take(key)
    right = await asyncio.wrap_future(_hashing.submit(_verify, stored, password))
    if right:
        _guesses.give_back(key)
    return right


def _verify(stored: str | None, password: str) -> bool:
    try:
        return _hasher.verify(stored or _decoy(), password.encode(errors="replace"))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    """Checked in place of a missing hash, so that the answer takes as long."""
    return _hasher.hash(secrets.token_bytes())
