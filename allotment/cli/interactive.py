"""`allot shell` and `allot forward`."""

import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from typing import Annotated

import typer

from allotment.cli import job_flags as flags
from allotment.cli.api import ask, client, connection
from allotment.cli.follow import JOB_NOW, Narrator
from allotment.cli.output import say, working
from allotment.cli.terminal import attach
from allotment.client import AllotmentError, Unreachable
from allotment.client.channel import MAX_BYTES, Channel, open_channel
from allotment.client.waiting import UNFINISHED, pauses
from policy.model.arrays import JobReference
from policy.model.errors import Invalid

commands = typer.Typer()

_HOLDS_THE_GPUS = ["sleep", "999999999"]
_DEFAULTS_FOR_A_SHELL = "project", "profile", "image", "env", "here", "upload"
_TAKEN_AWAY = 255
"""As ssh exits."""


@commands.command()
def shell(
    words: Annotated[list[str] | None, typer.Argument(metavar="[JOB] [-- CMD...]")] = None,
    project: flags.Project = None,
    profile: flags.Profile = None,
    gpus: flags.Gpus = None,
    cpus: flags.Share = None,
    memory_gb: flags.Share = None,
    name: flags.Name = None,
    here: flags.Here = None,
    upload: flags.Upload = None,
    inside: Annotated[
        str | None, typer.Option("--in", metavar="JOB", help="In that ended job's run directory.")
    ] = None,
    env: flags.Env = None,
    image: flags.Image = None,
    time_limit: flags.TimeLimit = None,
    no_borrow: flags.NoBorrow = False,
) -> None:
    """Open a terminal on GPUs: inside a running job of yours, or as a new job that ends when you leave."""
    asked = {"project": project, "profile": profile, "gpus": gpus, "cpus": cpus, "memory_gb": memory_gb, "name": name}
    asked |= {"here": here, "upload": upload, "inside": inside, "image": image, "time_limit": time_limit}
    asked["no_borrow"] = no_borrow or None
    if words and JobReference.read(words[0]):
        if env or any(value is not None for value in asked.values()):
            raise Invalid("A shell inside a job has what that job has. Those flags are for a new one.")
        id = _running(client().job(words[0]).number)
        raise typer.Exit(_exit_code(attach(id, words[1:])))
    options = flags.job_options(env, _DEFAULTS_FOR_A_SHELL, **asked, after_any=inside and [inside], interactive=True)
    options.setdefault("name", "shell")
    # Closing the window must give the GPUs back too.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with working("Uploading") if options.get("upload") else nullcontext():
        id = client().submit(_HOLDS_THE_GPUS, **options).id
    is_done = True
    try:
        say(f"This is job {id}. It ends when you leave.")
        raise typer.Exit(_exit_code(attach(_running(id), words or ())))
    except Unreachable as error:
        is_done = False
        raise Unreachable(
            f"{error}. Job {id} goes on: `allot shell {id}` returns, `allot cancel {id}` ends it."
        ) from None
    finally:
        if is_done:
            ask("mutation($id: ID!) { finishJob(id: $id) { id } }", id=id)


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
        _running(id)
        print(f"Port {port} of job {id} is at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        threading.Thread(target=_accept, args=(listener, id, port), daemon=True).start()
        narrator = Narrator(id, "RUNNING")
        while True:
            time.sleep(2)
            with suppress(Unreachable):
                narrator.tell(now := ask(JOB_NOW, id=id))
                if now["state"] not in UNFINISHED:
                    return


def _running(id: str) -> str:
    """Waits for the job to start, and says why it has not."""
    narrator = Narrator(id, "RUNNING")
    for _ in pauses():
        if (job := ask(JOB_NOW, id=id))["state"] == "RUNNING":
            break
        if job["state"] not in UNFINISHED:
            raise AllotmentError(f"Job {id} has ended: {job['state'].lower()}. {job['message'] or ''}".strip())
        if job["gateReasons"] or job["state"] == "PAUSED":
            narrator.tell(job)
    return id


def _exit_code(code: int | None) -> int:
    return _TAKEN_AWAY if code is None else code


def _accept(listener: socket.socket, id: str, port: int) -> None:
    say_once = cache(say)
    with suppress(OSError):
        while True:
            threading.Thread(target=_carry, args=(listener.accept()[0], id, port, say_once), daemon=True).start()


def _carry(local: socket.socket, id: str, port: int, tell: Callable[[str], None]) -> None:
    def send_up(channel: Channel) -> None:
        with suppress(OSError):
            while (data := local.recv(MAX_BYTES)) and channel.send(data):
                pass
        channel.send(is_last=True)

    with local:
        try:
            with open_channel(connection(), id, port=port) as channel, suppress(BrokenPipeError, ConnectionResetError):
                threading.Thread(target=send_up, args=(channel,), daemon=True).start()
                for event in channel:
                    if event.notice:
                        tell(event.notice)
                    local.sendall(event.data)
        except AllotmentError as error:
            tell(str(error))
        with suppress(OSError):
            local.shutdown(socket.SHUT_RDWR)
