"""Reach into one's own running job."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from strawberry.scalars import Base64

from resolvers.jobs import JobId
from schema.base import arg, filled_from, object_type, resolver, subscription
from schema.channels import ChannelEvent, TerminalInput, terminal_of
from schema.context import Info
from services.core.paging import parse_id
from services.interactive import channels


async def _shown(events: AsyncGenerator[channels.ChannelEvent, None]) -> AsyncGenerator[ChannelEvent, None]:
    async with aclosing(events):
        async for event in events:
            yield filled_from(event, ChannelEvent)


@object_type
class ChannelMutations:
    @resolver
    async def send_to_channel(
        self,
        info: Info,
        channel: Annotated[str, arg("From the channel's first event.")],
        data: Annotated[Base64 | None, arg("Input, up to 262,144 bytes.")] = None,
        terminal: Annotated[TerminalInput | None, arg("The terminal's new size.")] = None,
        is_last: Annotated[bool, arg("No more input follows.")] = False,
    ) -> bool:
        """Send it on the subscription's own socket, and wait for the answer before sending more."""
        caller = info.context.caller
        await info.context.services.channels.send(caller, channel, data or b"", terminal_of(terminal), is_last)
        return True


@object_type
class ChannelSubscriptions:
    @subscription
    async def job_shell(
        self,
        info: Info,
        id: JobId,
        command: Annotated[list[str] | None, arg("By default the account's shell.")] = None,
        terminal: Annotated[TerminalInput | None, arg("Without one, it has pipes.")] = None,
    ) -> AsyncGenerator[ChannelEvent, None]:
        """For its submitter: run a command on a running job's first node. Unsubscribing hangs up."""
        opener, caller = info.context.services.channels, info.context.caller
        return _shown(opener.shell(caller, parse_id(id), command or (), terminal_of(terminal)))

    @subscription
    async def job_port(
        self, info: Info, id: JobId, port: Annotated[int, arg("On the loopback address of the job's first node.")]
    ) -> AsyncGenerator[ChannelEvent, None]:
        """For its submitter: one TCP connection from inside a running job."""
        return _shown(info.context.services.channels.port(info.context.caller, parse_id(id), port))
