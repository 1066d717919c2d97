"""Starting a job's command, or saying in plain words why it cannot start."""

import os
import signal
from typing import NoReturn

from backends.local import units
from backends.local.record import Order
from backends.run_dir import opened

# As a shell has them.
NOT_FOUND = 127
NOT_RUNNABLE = 126
KILLED = 128 + signal.SIGKILL

_CATCHABLE = tuple(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})


class CannotStart(Exception):
    def __init__(self, message: str, exit_code: int = NOT_RUNNABLE) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def reset_signals() -> None:
    """Undo what `nohup` or a shell's `&` did to the server, which jobs would inherit."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in _CATCHABLE:
        signal.signal(number, signal.SIG_DFL)
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, lambda *_: None)  # unlike an ignored signal, a handled one is reset by exec


def make_run_dir(order: Order) -> None:
    try:
        os.makedirs(order["run_dir"], 0o700 if "limits" in order else 0o777, exist_ok=True)
        if "limits" in order:
            # One from before jobs ran as their submitters is open to all, and may have been swapped for a link.
            with opened(order["run_dir"]) as folder:
                os.fchmod(folder, 0o700)
        if account := order["account"]:
            os.chown(order["run_dir"], account["uid"], account["gid"], follow_symlinks=False)
    except OSError as error:
        raise CannotStart(f"The run directory {order['run_dir']} cannot be made: {error.strerror}.") from error


def spawn(order: Order, rank: int, output: int) -> int:
    """The id of a new process that leads its own session and has become the command."""
    reader, writer = os.pipe()
    try:
        pid = os.fork()
        if pid == 0:
            _become_command(order, rank, output, writer)
    finally:
        os.close(writer)
    failure = os.read(reader, 4096)  # nothing, once exec has closed the other end
    os.close(reader)
    if failure:
        os.waitpid(pid, 0)
        raise CannotStart(failure[1:].decode(errors="replace"), failure[0])
    return pid


def take_account(order: Order) -> None:
    if account := order["account"]:
        os.setgroups(account["groups"])
        os.setgid(account["gid"])
        os.setuid(account["uid"])


def _become_command(order: Order, rank: int, output: int, error_pipe: int) -> NoReturn:
    program, step, code = order["command"][0], "The job cannot be held to its share", NOT_RUNNABLE
    env = order["env"] | order["rank_envs"][rank]
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        if "limits" in order and units.can_limit():
            env |= units.enter_scope(order["limits"][rank], env["CUDA_VISIBLE_DEVICES"])
        step = "The job cannot take its account"
        take_account(order)
        step = f"The working directory {order['workdir']!r} cannot be entered"
        os.chdir(order["workdir"])
        if copy := order.get("output"):
            step = f"The output file {copy!r} cannot be written"
            _copy_output_to(copy)
        step = f"The command {program!r} cannot be run"
        path = program if "/" in program else _find(program, env.get("PATH", os.defpath))
        if path is None or not os.path.exists(path):
            step, code = f"The command {program!r} was not found", NOT_FOUND
            raise ValueError("no such file" if path else "it is in no folder of the job's PATH")
        os.execve(path, order["command"], env)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        os.write(error_pipe, bytes([code]) + f"{step}: {reason}.".encode(errors="replace")[:2000])
    finally:
        os._exit(code)


def _copy_output_to(path: str) -> None:
    """Through a `tee` that ignores SIGTERM, so that it copies all that the job writes as it stops."""
    if (tee := _find("tee", os.defpath)) is None:
        raise ValueError("this node has no tee")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o666))
    reader, writer = os.pipe()
    if child := os.fork():
        os.waitpid(child, 0)
        os.dup2(writer, 1)
        os.dup2(writer, 2)
        return
    try:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if not os.fork():  # so that the command has no child that it did not start
            os.dup2(reader, 0)
            os.execve(tee, ["tee", "-a", "--", path], {})
    finally:
        os._exit(0)


def _find(program: str, search_path: str) -> str | None:
    for folder in search_path.split(os.pathsep):
        path = os.path.join(folder, program)
        if os.access(path, os.X_OK) and not os.path.isdir(path):
            return path
    return None
