"""Shells and forwarded connections."""

from strawberry.scalars import Base64

from schema.base import about, input_type, object_type
from services.interactive import channels


@input_type
class TerminalInput:
    """The caller's terminal."""

    rows: int = about("Its height.")
    columns: int = about("Its width.")
    name: str = about("Becomes TERM, when a shell is opened.", default="xterm")


def terminal_of(given: TerminalInput | None) -> channels.Terminal | None:
    return channels.Terminal(given.rows, given.columns, given.name) if given else None


@object_type
class ChannelEvent:
    """Something from a shell or a forwarded connection. The first comes once it is open, or cannot be."""

    channel: str = about("For sendToChannel, on the same socket.")
    data: Base64 = about("Output. A command's standard error is mixed in.")
    notice: str | None = about("For the person: a warning, or why the channel ends.")
    exit_code: int | None = about("In a shell's last event, if its command has exited.")
