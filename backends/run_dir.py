"""What the server leaves for a running attempt in its run directory, which is all that every backend shares with it.

This runs on Ray's nodes too. The directory is the job's own, so no link in it is followed.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

OWN_PREFIX = ".allot-"


def attempt_of(env: Mapping[str, str]) -> str:
    return f"{env['ALLOT_JOB_ID']}-{env['ALLOT_ATTEMPT']}"


def relays_of(attempt: str) -> str:
    return f"{OWN_PREFIX}relays-{attempt}"


@contextmanager
def opened(path: str, inside: int | None = None) -> Iterator[int]:
    """A folder's descriptor. Opening it also makes an NFS client look at it afresh."""
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=inside)
    try:
        yield folder
    finally:
        os.close(folder)


def extend(run_dir: str, attempt: str, time_us: int) -> None:
    """The attempt may run for this long in all. A link's target is written and read in one step."""
    name = f"{OWN_PREFIX}time-{attempt}"
    with opened(run_dir) as folder:
        with suppress(FileNotFoundError):
            os.unlink(f"{name}.new", dir_fd=folder)
        os.symlink(str(time_us), f"{name}.new", dir_fd=folder)
        os.replace(f"{name}.new", name, src_dir_fd=folder, dst_dir_fd=folder)


def extended_time_us(run_dir: str, attempt: str) -> int:
    """0 unless it has been extended. A job could forge this, but the server too stops a job at its limit."""
    try:
        with opened(run_dir) as folder:
            return int(os.readlink(f"{OWN_PREFIX}time-{attempt}", dir_fd=folder)[:18])
    except (OSError, ValueError):
        return 0
