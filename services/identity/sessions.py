"""Browser sessions, and the one-time links that open them."""

import logging
from enum import StrEnum

from sqlalchemy import delete

from policy.model.text import quoted
from policy.model.units import DAY
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.cluster import Cluster
from services.core.credentials import Credential, Kind, hashed, issue
from services.core.errors import Conflict
from services.core.lookup import find
from services.identity.sign_in_errors import Refusal, SignInFailed
from store.tables import tokens

log = logging.getLogger(__name__)

LINK_LIFETIME_US = DAY


class Method(StrEnum):
    """How a session was opened, kept as its name."""

    LINK = "link"
    PASSWORD = "password"
    SSO = "sso"


async def open_session(change: Change, username: str, method: Method) -> Credential:
    if not change.config.users[username].enabled:
        raise SignInFailed(Refusal.ACCOUNT_DISABLED, username)
    await change.connection.execute(delete(tokens).where(tokens.c.kind != Kind.TOKEN, tokens.c.expires_at < change.now))
    log.info("%s signed in by %s", username, method)
    # Groups are read only at sign-in, so those sessions are short.
    return await issue(change, Kind.SESSION, username, method, DAY if method is Method.SSO else 14 * DAY)


async def sign_out(cluster: Cluster, session: str) -> None:
    async with cluster.change(None) as change:
        ending = delete(tokens).where(tokens.c.hash == hashed(session), tokens.c.kind == Kind.SESSION)
        if (await change.connection.execute(ending)).rowcount:
            change.touch(Topic.TOKENS)


async def issue_link(change: Change, public_url: str, username: str) -> str:
    if not find(change.config.users, username, "user", "username").enabled:
        raise Conflict(f"The account {quoted(username)} is disabled. Enable it first.", field="username")
    change.audit("sign_in_link.created", username, f"Made a sign-in link for {username}")
    link = await issue(change, Kind.LINK, username, "link", LINK_LIFETIME_US)
    # In the fragment, which browsers send to nobody: no log holds it, and no preview spends it.
    return f"{public_url}/sign-in#link={link.secret}"


async def create_link(caller: Caller, username: str) -> str:
    async with caller.cluster.change(caller.username) as change:
        caller.require_admin()
        return await issue_link(change, caller.cluster.site.public_url, username)


async def sign_in_by_link(cluster: Cluster, link: str) -> Credential:
    async with cluster.change(None) as change:
        live = (tokens.c.hash == hashed(link)) & (tokens.c.kind == Kind.LINK) & (tokens.c.expires_at > change.now)
        username = await change.connection.scalar(delete(tokens).where(live).returning(tokens.c.username))
        if username is None:
            raise SignInFailed(Refusal.LINK_INVALID)
        return await open_session(change, username, Method.LINK)
