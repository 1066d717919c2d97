"""What each person wants in the console and by mail. `services.core.routing` applies it."""

from collections.abc import Iterable, Mapping

from sqlalchemy import delete, insert

from services.core.access import Caller
from services.core.change import NotificationKind, Topic
from services.core.routing import Choice, load_choices
from store.tables import notification_choices


async def read_choices(caller: Caller) -> dict[NotificationKind, Choice]:
    async with caller.cluster.database.consistent_read() as connection:
        choices = await load_choices(connection, [caller.username])
    return {kind: choices[caller.username, kind] for kind in NotificationKind}


async def choose(caller: Caller, changes: Iterable[tuple[NotificationKind, Mapping[str, bool]]]) -> None:
    """Each change gives some of a `Choice`'s fields, and the others stay."""
    username = caller.username
    async with caller.cluster.change(username) as change:
        choices = await load_choices(change.connection, [username])
        for kind, fields in changes:
            choices[username, kind] = choices[username, kind]._replace(**fields)
        if rows := [{"username": username, "kind": kind, **each._asdict()} for (_, kind), each in choices.items()]:
            await change.connection.execute(delete(notification_choices).filter_by(username=username))
            await change.connection.execute(insert(notification_choices), rows)
            change.touch(Topic.NOTIFICATIONS)
