"""The folder in which a server keeps its database, its first token and its jobs' records."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policy.model.errors import Invalid

# Other accounts may pass through, to reach the database's folder or their run directories, but not look around.
_PASS_THROUGH = 0o711


@contextmanager
def lock_data_dir(data_dir: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other servers out of it. The lock ends with the process."""
    try:
        _make(data_dir)
        descriptor = os.open(data_dir / "server.lock", os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise Invalid(f"Cannot use {data_dir} as the data directory: {error.strerror}.") from error
    with os.fdopen(descriptor, "r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Invalid(
                f"Another server (process {lock.read().strip() or 'unknown'}) is using the data directory {data_dir}. "
                "Stop it, or choose another --data-dir."
            ) from None
        lock.truncate()
        print(os.getpid(), file=lock, flush=True)
        yield


def _make(data_dir: Path) -> None:
    for folder in (*reversed(data_dir.parents), data_dir):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(_PASS_THROUGH)
    # Change the mode only of an empty folder, which was presumably made for the server.
    if not any(data_dir.iterdir()) and data_dir.stat().st_uid == os.geteuid():
        data_dir.chmod(_PASS_THROUGH)
