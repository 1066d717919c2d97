"""From what a provider says of someone to an account, its teams and a session."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import delete, exists, insert, select

from policy.config.validation import MAX_USERNAME_LENGTH
from policy.model.config import Config, User
from policy.model.errors import Invalid
from policy.model.text import check_name, quoted
from services.config.edits.users import admitted_user, update_user
from services.config.reconfigure import save_config
from services.core.access import Caller
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.credentials import Credential, end_sign_ins
from services.core.lookup import find
from services.identity.sessions import Method, open_session
from services.identity.sign_in_errors import Refusal, SignInFailed
from services.identity.sso.groups import groups_in, with_teams_of_groups
from services.identity.sso.settings import SsoSettings
from store.tables import identities

_identity = identities.c


async def sign_in_by_sso(cluster: Cluster, settings: SsoSettings, claims: Mapping[str, Any]) -> Credential:
    """`claims` have been checked. A refusal changes nothing."""
    async with cluster.change(None) as change:
        issuer, subject = claims["iss"], claims["sub"]
        known = select(_identity.username).where(_identity.issuer == issuer, _identity.subject == subject)
        username: str | None = await change.connection.scalar(known)
        if username is None:
            user = await _account_for_first_sign_in(change, settings, claims)
            username = user.username
            await save_config(
                change, cluster.site, replace(change.config, users={**change.config.users, username: user})
            )
            await change.connection.execute(
                insert(identities).values(issuer=issuer, subject=subject, username=username)
            )
            summary = f"{username} signed in through the provider for the first time"
            change.audit("identity.linked", username, summary, after={"issuer": issuer, "subject": subject})
        session = await open_session(change, username, Method.SSO)
        if settings.group_claim:
            await _sync_teams(cluster, change, username, groups_in(claims, settings.group_claim), settings.group_prefix)
        if settings.unix_user_claim and (claim := claims.get(settings.unix_user_claim)) is not None:
            await _sync_unix_user(cluster, change, username, str(claim))
        return session


async def unlink_identity(caller: Caller, username: str) -> bool:
    """Whether the account had one."""
    async with caller.cluster.change(caller.username) as change:
        caller.require_admin()
        find(change.config.users, username, "user", "username")
        theirs = delete(identities).where(_identity.username == username).returning(_identity.issuer, _identity.subject)
        if gone := (await change.connection.execute(theirs)).first():
            change.audit("identity.unlinked", username, f"Freed {username} for another identity", before=gone._asdict())
            await end_sign_ins(change, username, but=caller.credential_id)
        return gone is not None


async def _account_for_first_sign_in(change: Change, settings: SsoSettings, claims: Mapping[str, Any]) -> User:
    name = _as_name(claims.get(settings.username_claim))
    if name is None:
        raise SignInFailed(Refusal.SSO_BAD_NAME, f"the claim {settings.username_claim} is missing or unfit for a name")
    # Anyone can type another's address into their profile.
    if settings.username_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise SignInFailed(Refusal.SSO_BAD_NAME, f"the address {quoted(name)} is not verified")
    user = _user_named(change.config, name)
    if user is None:
        fresh = admitted_user(change.config, name)
        return replace(fresh, role=settings.default_role, display_name=_as_name(claims.get("name")), sso=True)
    if not user.sso or await change.connection.scalar(select(exists().where(_identity.username == user.username))):
        raise SignInFailed(Refusal.SSO_NAME_TAKEN, quoted(name))
    return user


def _as_name(claim: object) -> str | None:
    if not isinstance(claim, str):
        return None
    try:
        check_name(claim.strip(), "name", MAX_USERNAME_LENGTH)
    except Invalid:
        return None
    return claim.strip()


def _user_named(config: Config, name: str) -> User | None:
    """`Admin` must not stand beside `admin`. Only ASCII case is ignored, so that no look-alike gets an account."""
    alike = (user for user in config.users.values() if user.username.encode().lower() == name.encode().lower())
    return config.users.get(name) or next(alike, None)


async def _sync_teams(cluster: Cluster, change: Change, username: str, groups: list[str] | None, prefix: str) -> None:
    if groups is None:
        summary = f"Left the teams of {username} alone: the provider's list of groups was too long to include"
        change.audit("membership.sync_skipped", username, summary)
        return
    before = sorted(change.config.memberships.get(username, ()))
    if await save_config(change, cluster.site, with_teams_of_groups(change.config, username, groups, prefix)):
        after = sorted(change.config.memberships.get(username, ()))
        summary = f"Set the teams of {username} from their groups: {', '.join(after) or 'none'}"
        change.audit("membership.synced", username, summary, before={"teams": before}, after={"teams": after})


async def _sync_unix_user(cluster: Cluster, change: Change, username: str, unix_user: str) -> None:
    """One that is refused does not keep them from signing in."""
    try:
        await save_config(change, cluster.site, update_user(change.config, username, unix_user=unix_user))
    except Invalid as error:
        change.audit("user.unix_user_refused", username, f"Left the Unix account of {username} alone. {error}")
