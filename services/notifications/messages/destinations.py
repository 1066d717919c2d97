"""People's addresses and teams' chats, which only admins set. A chat's URL leaves here only to be sent to."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from policy.model.errors import Invalid
from policy.model.text import check_name, quoted
from services.core.access import Caller
from services.core.change import Change, NotificationKind, Topic
from services.core.cluster import Cluster
from services.core.errors import Conflict
from services.core.lookup import find
from services.core.routing import Route
from services.notifications.messages.transport import Destination, chat_service, send
from store.tables import mail_addresses, message_pacing, team_chats

DOMAIN = r"[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63}){0,8}"

_ADDRESS = re.compile(rf"[A-Za-z0-9._+'-]{{1,64}}@{DOMAIN}")
_MAX_URL_LENGTH = 2000
_CHAT_KINDS = NotificationKind.JOB_FAILED, NotificationKind.BUDGET_WARNING, NotificationKind.BUDGET_SPENT


class Chat(NamedTuple):
    service: str
    kinds: list[NotificationKind]


async def load_addresses(cluster: Cluster, usernames: Sequence[str]) -> list[str | None]:
    """The one that an admin set, or else the username if it is one, or else the username at the mail's domain."""
    rows = await cluster.database.rows(select(mail_addresses).where(mail_addresses.c.username.in_(usernames)))
    given, domain = {row.username: row.address for row in rows}, cluster.site.mail and cluster.site.mail.domain
    return [
        given.get(name) or next(filter(_ADDRESS.fullmatch, (name, f"{name}@{domain or ''}")), None)
        for name in usernames
    ]


async def load_chats(cluster: Cluster, teams: Sequence[str]) -> list[Chat | None]:
    rows = await cluster.database.rows(select(team_chats).where(team_chats.c.team.in_(teams)))
    chats = {row.team: Chat(row.service, [NotificationKind(kind) for kind in row.kinds]) for row in rows}
    return [chats.get(team) for team in teams]


async def destination_of(cluster: Cluster, route: Route, recipient: str) -> Destination | None:
    """Where the recipient's messages go at present, if anywhere."""
    if route is Route.CHAT:
        url = await cluster.database.scalar(select(team_chats.c.url).filter_by(team=recipient))
        return Destination(url) if url else None
    mail, user = cluster.site.mail, cluster.config.users.get(recipient)
    (address,) = await load_addresses(cluster, [recipient])
    return Destination(mail.url, address) if mail and address and user and user.enabled else None


async def set_address(caller: Caller, username: str, address: str | None) -> None:
    caller.require_admin()
    if address is not None and not _ADDRESS.fullmatch(address):
        raise Invalid(f"address: {quoted(address)} is not one mail address, such as ada@example.com.", field="address")
    async with caller.cluster.change(caller.username) as change:
        find(change.config.users, username, "user", "username")
        removing = delete(mail_addresses).filter_by(username=username).returning(mail_addresses.c.address)
        before = await change.connection.scalar(removing)
        if address:
            await change.connection.execute(insert(mail_addresses).values(username=username, address=address))
        if address != before:
            summary = f"Set the mail address of {username}" if address else f"Removed the mail address of {username}"
            change.audit("user.mail_set", username, summary, before={"address": before}, after={"address": address})
            await _end_back_off(change, Route.MAIL, username)


async def set_chat(caller: Caller, team: str, url: str | None, kinds: Collection[NotificationKind] | None) -> None:
    """What is None stays as it is."""
    caller.require_admin()
    if kinds is not None and not kinds:
        raise Invalid("kinds: choose at least one, or remove the chat.", field="kinds")
    given: dict[str, object] = {"kinds": [kind for kind in NotificationKind if kind in kinds]} if kinds else {}
    if url is not None:
        check_name(url, "url", _MAX_URL_LENGTH)
        given |= {"url": url, "service": await chat_service(url)}
    async with caller.cluster.change(caller.username) as change:
        before = await _delete_chat(change, team)
        if before is None and url is None:
            raise Invalid(f"url: team {team} has no chat yet, so give its URL.", field="url")
        after = (before or {"team": team, "kinds": _CHAT_KINDS}) | given
        await change.connection.execute(insert(team_chats).values(after))
        summary = f"Set the chat of team {team}" if url else f"Changed what goes to the chat of team {team}"
        change.audit("team.chat_set", team, summary, before=before and _public(before), after=_public(after))
        await _end_back_off(change, Route.CHAT, team)


async def remove_chat(caller: Caller, team: str) -> None:
    caller.require_admin()
    async with caller.cluster.change(caller.username) as change:
        if before := await _delete_chat(change, team):
            change.audit("team.chat_removed", team, f"Removed the chat of team {team}", before=_public(before))
            await _end_back_off(change, Route.CHAT, team)


async def _delete_chat(change: Change, team: str) -> dict[str, object] | None:
    find(change.config.teams, team, "team")
    row = (await change.connection.execute(delete(team_chats).filter_by(team=team).returning(team_chats))).first()
    return row._asdict() if row else None


def _public(chat: dict[str, object]) -> dict[str, object]:
    return {"service": chat["service"], "kinds": chat["kinds"]}


async def _end_back_off(change: Change, route: Route, recipient: str) -> None:
    await change.connection.execute(delete(message_pacing).filter_by(route=route, recipient=recipient))
    change.touch(Topic.NOTIFICATIONS)


async def send_test(caller: Caller, route: Route, recipient: str) -> None:
    """At once and not through the outbox, so that the caller hears how it went."""
    caller.require_admin()
    cluster = caller.cluster
    if route is Route.CHAT:
        find(cluster.config.teams, recipient, "team")
        lacking = f"Team {recipient} has no chat."
    elif not find(cluster.config.users, recipient, "user", "username").enabled:
        lacking = "A disabled account gets no mail."
    else:
        lacking = f"{recipient} has no mail address." if cluster.site.mail else "The server has no ALLOT_MAIL_URL."
    if (destination := await destination_of(cluster, route, recipient)) is None:
        raise Conflict(lacking)
    if error := await send(
        destination, "Allotment: a test", f"Notifications will arrive here from {cluster.site.public_url}"
    ):
        raise Conflict(f"The test was not delivered, as {error}.")
    async with cluster.change(caller.username) as change:
        await _end_back_off(change, route, recipient)
