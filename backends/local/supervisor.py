"""Sees one attempt through from start to end, whether or not a server is running."""

import math
import os
import select
import signal
import time

from backends.local import process_tree
from backends.local.agent import AgentStarter
from backends.local.mixer import Mixer
from backends.local.record import Record, Status, hint, now_since_start_us, now_us
from backends.local.spawn import KILLED, CannotStart, make_run_dir, spawn
from backends.local.units import close_scopes
from backends.log_file import CHUNK_BYTES, LogWriter
from backends.run_dir import extended_time_us

READ_RECORD = signal.SIGUSR1
"""Sent by the server once it has written a request to stop."""

_HEARTBEAT_SECONDS = 10
_RECHECK_SECONDS = 0.05


def supervise(state_dir: str, name: str) -> None:
    os.setsid()
    process_tree.adopt_orphans()
    signals = process_tree.signal_pipe(signal.SIGCHLD, signal.SIGTERM, READ_RECORD)
    try:
        record = Record(state_dir, name)
    except FileNotFoundError:
        return  # withdrawn by a later server
    while not record.try_lock():
        if record.status():
            return
        time.sleep(0.001)  # the server is looking at it
    if not record.status() and not record.removed():
        _Supervisor(state_dir, name, record, signals).run()


class _Supervisor:
    _log: LogWriter

    def __init__(self, state_dir: str, name: str, record: Record, signals: int) -> None:
        self._state_dir, self._name, self._record, self._signals = state_dir, name, record, signals
        self._order = record.order()
        self._status: Status = {"supervisor": os.getpid()}
        self._ranks: dict[int, int] = {}
        """The rank of each of the command's processes that has not exited."""
        self._groups: set[int] = set()
        self._outputs: dict[int, int] = {}
        """The rank that writes to each pipe that is still open."""
        self._mixer = Mixer(len(self._order["rank_envs"]))
        self._exit_code = 0
        self._ending = False
        self._began = time.monotonic()
        self._limit_at = self._kill_at = math.inf

    def run(self) -> None:
        self._record.set_status(self._status)
        if self._record.stop_grace_us() is not None:
            self._status["stopped"] = True
        else:
            self._start()
            self._watch()
            self._status["exit_code"] = self._exit_code
            if message := close_scopes(self._order):
                # systemd ends the rest with SIGTERM, at which a job may well exit with 0.
                self._status["message"], self._status["exit_code"] = message, self._exit_code or KILLED
        self._status["ended_at"] = now_since_start_us(self._status)
        self._publish()
        if not self._record.removed():
            self._record.sync()

    def _publish(self) -> None:
        self._record.set_status(self._status)
        self._record.mark_seen(self._status)
        hint(self._state_dir, self._name)

    def _start(self) -> None:
        order = self._order
        try:
            self._record.sync()  # so that not even a power failure lets the attempt run again
            make_run_dir(order)
            self._log = LogWriter(order["log_path"], order["log_limit_bytes"])
            started_at, self._began = now_us(), time.monotonic()
            for rank in range(len(order["rank_envs"])):
                self._start_rank(rank)
        except (CannotStart, OSError) as error:
            refusal = error if isinstance(error, CannotStart) else CannotStart(f"The job could not start: {error}.")
            self._status["message"], self._exit_code = str(refusal), refusal.exit_code
            self._end(0)
            return
        if order["time_left_us"] is not None:
            self._limit_at = time.monotonic() + order["time_left_us"] / 1e6
        self._status["started_at"], self._status["ranks"] = started_at, list(self._ranks)
        self._status["clock_offset_us"] = started_at - int(self._began * 1e6)
        self._publish()

    def _start_rank(self, rank: int) -> None:
        # Through a pipe, `> /dev/stderr` cannot truncate the log, and a full disk does not fail the job's writes.
        output, writer = os.pipe()
        self._outputs[output] = rank
        if account := self._order["account"]:
            os.fchown(writer, account["uid"], account["gid"])
        pid = spawn(self._order, rank, writer)
        os.close(writer)
        self._ranks[pid] = rank
        self._groups.add(pid)

    def _watch(self) -> None:
        heartbeat_at = time.monotonic() + _HEARTBEAT_SECONDS
        received, agent = b"", AgentStarter(self._order)
        # Exits are collected before anything is sent, so a job that had already finished never counts as stopped.
        while self._collect_exits():
            now = time.monotonic()
            if READ_RECORD in received and (grace_us := self._record.stop_grace_us()) is not None:
                self._status.setdefault("stopped", not self._ending)
                self._end(grace_us)
            if now >= heartbeat_at or READ_RECORD in received:
                heartbeat_at = now + _HEARTBEAT_SECONDS
                self._record.mark_seen(self._status)
                if self._record.removed():  # nobody could ever stop this job
                    self._end(self._order["grace_us"])
            if not self._ending and now >= self._limit_at and not self._is_extended(now):
                self._status["timed_out"] = True
                self._end(self._order["grace_us"])
            if not self._ending:
                agent.poll()
            if now >= self._kill_at:
                process_tree.signal_tree(self._groups, signal.SIGKILL)
            due = heartbeat_at, self._limit_at, self._mixer.due_at, agent.due_at
            wake_at = now + _RECHECK_SECONDS if self._ending else min(due)
            received = self._wait(wake_at - now)
            if signal.SIGTERM in received and not self._ending:
                self._status["lost"] = True
                self._status["message"] = "Its supervisor was told to end, as happens when the host shuts down."
                self._end(self._order["grace_us"])
        while ready := select.select(self._outputs, [], [], 0)[0]:
            self._copy_output(ready)
        self._append(self._mixer.due())

    def _is_extended(self, now: float) -> bool:
        self._limit_at = self._began + extended_time_us(self._order["run_dir"], self._name) / 1e6
        return now < self._limit_at

    def _wait(self, seconds: float) -> bytes:
        """The signals that arrived."""
        ready = select.select([self._signals, *self._outputs], [], [], max(0, seconds))[0]
        self._copy_output(ready)
        return os.read(self._signals, 256) if self._signals in ready else b""

    def _collect_exits(self) -> bool:
        """Whether any of the job's processes is left."""
        exited, children_left = process_tree.reap()
        for pid, code in exited:
            rank = self._ranks.pop(pid, None)
            if rank is not None and code and not self._exit_code:
                self._exit_code = code
                if len(self._order["rank_envs"]) > 1 and not self._ending:
                    self._status["message"] = f"Node {rank} exited with code {code}, which ended the others."
        if exited or self._ending:
            self._groups = process_tree.signal_groups(self._groups, 0)
        left = children_left or bool(self._groups)
        if left and not self._ending and (self._exit_code or not self._ranks):
            self._end(self._order["grace_us"])
        return left

    def _end(self, grace_us: int) -> None:
        self._kill_at = min(self._kill_at, time.monotonic() + grace_us / 1e6)
        if not self._ending:
            self._ending = True
            process_tree.signal_tree(self._groups, signal.SIGTERM, signal.SIGCONT)

    def _copy_output(self, ready: list[int]) -> None:
        now = time.monotonic()
        for output in self._outputs.keys() & ready:
            chunk = os.read(output, CHUNK_BYTES)
            self._append(self._mixer.add(self._outputs[output], chunk, now))
            if not chunk:
                del self._outputs[output]
        self._append(self._mixer.due(now))

    def _append(self, output: bytes) -> None:
        try:
            if output:
                self._log.append(output)
        except OSError as error:
            self._status.setdefault("message", f"Some of its output could not be logged: {error.strerror}.")
