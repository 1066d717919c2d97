"""Joins this terminal, or these pipes, to a shell in a job."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from allotment.cli.api import connection
from allotment.cli.output import plain
from allotment.client.channel import Channel, open_channel


def attach(job_id: str, command: Sequence[str]) -> int | None:
    """The command's exit code, or None if the channel closed first."""
    is_terminal, exit_code = os.isatty(0) and os.isatty(1), None
    with (
        open_channel(connection(), job_id, command=command, terminal=_size() if is_terminal else None) as channel,
        _raw(channel, is_terminal),
    ):
        channel.send_from(partial(os.read, 0))
        for event in channel:
            sys.stdout.buffer.write(event.data)
            sys.stdout.buffer.flush()
            if event.notice:
                line = f"[allotment] {plain(event.notice)}"
                print(f"\r\n{line}\r" if is_terminal else line, file=sys.stderr, flush=True)
            exit_code = event.exit_code if exit_code is None else exit_code
    return exit_code


def _size() -> dict[str, object]:
    columns, rows = os.get_terminal_size(1)
    return {"rows": rows, "columns": columns, "name": os.environ.get("TERM") or "xterm"}


@contextmanager
def _raw(channel: Channel, is_terminal: bool) -> Iterator[None]:
    """Every key, Ctrl-C too, goes to the job, and so does each new size."""
    if not is_terminal:
        yield
        return
    import termios
    import tty

    resized = threading.Event()

    def send_sizes() -> None:
        with suppress(OSError):
            while resized.wait():
                resized.clear()
                channel.send(terminal=_size())

    before = termios.tcgetattr(0)
    threading.Thread(target=send_sizes, daemon=True).start()
    signal.signal(signal.SIGWINCH, lambda *_: resized.set())
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)
