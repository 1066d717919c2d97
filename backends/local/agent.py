"""Opens shells and ports inside a running job: as its account, with its variables, and within its share.

It is started only once the server has asked for one, and ends with the job. This runs on Ray's nodes too.
"""

import os
import signal
import time
from contextlib import suppress

from backends.local import process_tree, units
from backends.local.channel import serve
from backends.local.record import Order
from backends.local.spawn import reset_signals, take_account
from backends.run_dir import attempt_of, opened, relays_of

POLL_SECONDS = 1.0
_BUSY_SECONDS, _QUIET_SECONDS = 0.02, 0.25


class AgentStarter:
    """Forks the agent once the server has made the relays' folder. The first node's supervisor or keeper polls this."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self._agent: set[int] = set()
        self.due_at = time.monotonic() + POLL_SECONDS

    def poll(self) -> None:
        if (now := time.monotonic()) < self.due_at:
            return
        self.due_at, order = now + POLL_SECONDS, self._order
        if process_tree.signal_groups(self._agent, 0):
            return
        with suppress(OSError):
            with opened(order["run_dir"]) as run_dir:
                os.stat(relays_of(attempt_of(order["env"])), dir_fd=run_dir, follow_symlinks=False)
            if pid := os.fork():
                self._agent = {pid}
                return
            try:
                _become_agent(order)
            finally:
                os._exit(0)


def _become_agent(order: Order) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    reset_signals()
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in range(3):
        os.dup2(nothing, number)
    os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)  # There is no exec here to close them.
    env, refusal = order["env"] | order["rank_envs"][0], None
    if "limits" in order and units.can_limit():
        try:
            env |= units.join_scope(order["limits"][0], env["CUDA_VISIBLE_DEVICES"])
        except OSError as error:
            refusal = f"It cannot be held to the job's share: {error.strerror}."
    take_account(order)
    with opened(order["run_dir"]) as run_dir, opened(relays_of(attempt_of(env)), run_dir) as relays:
        # Its submitter may have opened the run directory to colleagues, who must not get a shell by that.
        found = os.fstat(relays)
        if os.geteuid() in (0, found.st_uid) and not found.st_mode & 0o022:
            _serve_each(relays, order["workdir"], env, refusal)


def _serve_each(relays: int, workdir: str, env: dict[str, str], refusal: str | None) -> None:
    known: set[str] = set()
    while os.fstat(relays).st_nlink:
        with opened(".", relays) as afresh:
            names = {name for name in os.listdir(afresh) if not name.startswith(".")}
        for name in names - known:
            if not os.fork():
                try:
                    serve(relays, name, workdir, env, refusal)
                finally:
                    os._exit(0)
        known = names
        time.sleep(_BUSY_SECONDS if process_tree.reap()[1] else _QUIET_SECONDS)
