"""Where mail and chat messages go."""

from typing import Annotated

from strawberry import UNSET

from resolvers.users import Username
from schema.base import arg, object_type, resolver
from schema.context import Info
from schema.inputs import stated
from schema.teams import Team
from schema.users import User
from services.core.change import NotificationKind
from services.core.routing import Route
from services.notifications.messages import destinations

TeamKey = Annotated[str, arg("The team's key.")]


@object_type
class DestinationMutations:
    @resolver
    async def set_mail_address(
        self,
        info: Info,
        username: Username,
        address: Annotated[str | None, arg("Null returns to the one that the username gives, if any.")] = UNSET,
    ) -> User:
        """Set where a person's mail goes. For admins."""
        await destinations.set_address(info.context.caller, username, stated(address, "address"))
        return User.named(info.context.config, username)

    @resolver
    async def set_team_chat(
        self,
        info: Info,
        team: TeamKey,
        url: Annotated[str | None, arg("An Apprise URL. Left out, it stays. Null removes the chat.")] = UNSET,
        kinds: Annotated[
            list[NotificationKind] | None,
            arg("What goes there. Left out, it stays; at first JOB_FAILED, BUDGET_WARNING and BUDGET_SPENT."),
        ] = None,
    ) -> Team:
        """Set or remove a team's chat. For admins."""
        if url is None:
            await destinations.remove_chat(info.context.caller, team)
        else:
            await destinations.set_chat(info.context.caller, team, None if url is UNSET else url, kinds)
        return Team(record=info.context.config.teams[team])

    @resolver
    async def send_test_mail(self, info: Info, username: Username) -> bool:
        """Mail a person now. True once the mail server has taken it; otherwise the error says why. For admins."""
        await destinations.send_test(info.context.caller, Route.MAIL, username)
        return True

    @resolver
    async def send_test_chat(self, info: Info, team: TeamKey) -> bool:
        """Post to a team's chat now. True once it is taken; otherwise the error says why. For admins."""
        await destinations.send_test(info.context.caller, Route.CHAT, team)
        return True
