"""One file per attempt: what to run, whether to stop it, and how it went.

The file has its full size from the start and is only ever overwritten, so a full disk cannot lose an attempt's end.
The supervisor holds a lock on it for as long as it lives, which no reboot or reused process id can imitate.
"""

import fcntl
import json
import os
import time
from typing import Any, TypedDict

_STOP_SIZE = 32
_STATUS_SIZE = 8160
_MESSAGE_LENGTH = 400
_RANKS_KEPT = 500


class Account(TypedDict):
    uid: int
    gid: int
    groups: list[int]


class Limits(TypedDict):
    """One rank's share. 0 is no limit."""

    unit: str
    millicpus: int
    memory_mb: int


class _Extras(TypedDict, total=False):
    output: str | None
    """A file, from the working directory, that gets a copy of the log."""
    limits: list[Limits]
    """For each rank, where jobs run as their submitters. The run directory is then private."""
    devices: list[int]
    """The GPUs' registered numbers. The ranks' variables have NVML's indexes."""


class Order(_Extras):
    command: list[str]
    env: dict[str, str]
    rank_envs: list[dict[str, str]]
    run_dir: str
    workdir: str
    log_path: str
    log_limit_bytes: int
    account: Account | None
    grace_us: int
    time_left_us: int | None


class Status(TypedDict, total=False):
    """Empty until a supervisor claims the attempt, after which nobody else may run it."""

    supervisor: int
    ranks: list[int]
    started_at: int
    clock_offset_us: int
    """From the monotonic clock to the wall's, at its start."""
    ended_at: int
    exit_code: int
    stopped: bool
    timed_out: bool
    lost: bool
    message: str


def now_us() -> int:
    return time.time_ns() // 1000


def records_dir(state_dir: str) -> str:
    return os.path.join(state_dir, "attempts")


def hints_path(state_dir: str) -> str:
    return os.path.join(state_dir, "hints")


def hint(state_dir: str, name: str) -> None:
    """Tell the server to read a record again. One that is down or behind reads them all in any case."""
    try:
        pipe = os.open(hints_path(state_dir), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"{name}\n".encode())
        finally:
            os.close(pipe)
    except OSError:
        pass


def _status_bytes(status: Status) -> bytes:
    kept = status.copy()
    if "message" in kept:
        kept["message"] = kept["message"][:_MESSAGE_LENGTH].encode(errors="replace").decode()
    if "ranks" in kept:
        kept["ranks"] = kept["ranks"][:_RANKS_KEPT]
    return json.dumps(kept, ensure_ascii=False).encode().ljust(_STATUS_SIZE)


def create(state_dir: str, name: str, order: Order | None, status: Status) -> None:
    """Raises FileExistsError for an attempt that has a record."""
    path = os.path.join(records_dir(state_dir), name)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(b"null".ljust(_STOP_SIZE) + _status_bytes(status) + json.dumps(order).encode())
    except OSError:
        os.unlink(path)
        raise


def now_since_start_us(status: Status) -> int:
    """By the clock as it stood at the attempt's start, so that setting it changes no length."""
    offset_us = status.get("clock_offset_us")
    return now_us() if offset_us is None else offset_us + time.monotonic_ns() // 1000


class Record:
    def __init__(self, state_dir: str, name: str) -> None:
        self._path = os.path.join(records_dir(state_dir), name)
        self._descriptor = os.open(self._path, os.O_RDWR)

    def __enter__(self) -> "Record":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def try_lock(self) -> bool:
        """True if no supervisor holds the record. The lock lasts until this record is closed."""
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def order(self) -> Order:
        size = os.fstat(self._descriptor).st_size
        order: Order = json.loads(os.pread(self._descriptor, size, _STOP_SIZE + _STATUS_SIZE))
        return order

    def devices(self) -> list[int]:
        order = self.order()
        if "devices" in order:
            return order["devices"]
        return [int(gpu) for env in order["rank_envs"] for gpu in env["CUDA_VISIBLE_DEVICES"].split(",") if gpu]

    def status(self) -> Status:
        status: Status = self._read(_STOP_SIZE, _STATUS_SIZE) or Status()
        return status

    def set_status(self, status: Status) -> None:
        os.pwrite(self._descriptor, _status_bytes(status), _STOP_SIZE)

    def stop_grace_us(self) -> int | None:
        """None until the attempt is to stop."""
        grace_us: int | None = self._read(0, _STOP_SIZE)
        return grace_us

    def ask_to_stop(self, grace_us: int) -> None:
        os.pwrite(self._descriptor, str(grace_us).encode().ljust(_STOP_SIZE), 0)

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def mark_seen(self, status: Status) -> None:
        at_ns = 1000 * now_since_start_us(status)
        os.utime(self._descriptor, ns=(at_ns, at_ns))

    def last_seen(self) -> int:
        return os.fstat(self._descriptor).st_mtime_ns // 1000

    def remove(self) -> None:
        os.unlink(self._path)

    def removed(self) -> bool:
        return os.fstat(self._descriptor).st_nlink == 0

    def _read(self, offset: int, size: int) -> Any:
        while True:
            text = os.pread(self._descriptor, size, offset)
            if text == os.pread(self._descriptor, size, offset):  # or it was being overwritten
                break
        try:
            return json.loads(text.rstrip())
        except ValueError:
            return None  # cut short by a power failure before the claim was synced, so it never ran
