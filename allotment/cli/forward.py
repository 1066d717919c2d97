"""`allot forward`."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Annotated

import typer

from allotment.cli.api import ask, client, connection
from allotment.cli.follow import JOB_STATE, StateReporter, wait_until_running
from allotment.cli.output import say
from allotment.client import AllotmentError, Unreachable
from allotment.client.channel import open_channel
from allotment.client.waiting import UNFINISHED
from policy.model.errors import Invalid

commands = typer.Typer()


@commands.command()
def forward(
    job: str,
    port: Annotated[int, typer.Argument(min=1, max=65535, help="On which it listens, on its first node.")],
    local_port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default the same; 0 picks one.")] = None,
) -> None:
    """Reach Jupyter, TensorBoard or any port of a running job of yours at 127.0.0.1, until Ctrl-C."""
    id = client().job(job).number
    if ask("query($id: ID!) { job(id: $id) { filesPath } }", id=id)["filesPath"] is None:
        raise AllotmentError("A job's shells and ports are for its submitter alone.", "FORBIDDEN")
    try:
        listener = socket.create_server(("127.0.0.1", wanted := port if local_port is None else local_port))
    except OSError:
        raise Invalid(f"Port {wanted} of this computer is not free. Choose another with --local-port.") from None
    with listener, suppress(KeyboardInterrupt):
        wait_until_running(id)
        print(f"Port {port} of job {id} is at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        threading.Thread(target=_accept, args=(listener, id, port), daemon=True).start()
        reporter = StateReporter(id, "RUNNING")
        while True:
            time.sleep(2)
            with suppress(Unreachable):
                reporter.tell(now := ask(JOB_STATE, id=id))
                if now["state"] not in UNFINISHED:
                    return


def _accept(listener: socket.socket, id: str, port: int) -> None:
    say_once = cache(say)
    with suppress(OSError):
        while True:
            threading.Thread(target=_relay, args=(listener.accept()[0], id, port, say_once), daemon=True).start()


def _relay(local: socket.socket, id: str, port: int, tell: Callable[[str], None]) -> None:
    with local:
        try:
            with open_channel(connection(), id, port=port) as channel, suppress(BrokenPipeError, ConnectionResetError):
                channel.send_from(local.recv)
                for event in channel:
                    if event.notice:
                        tell(event.notice)
                    local.sendall(event.data)
        except AllotmentError as error:
            tell(str(error))
        with suppress(OSError):
            local.shutdown(socket.SHUT_RDWR)
