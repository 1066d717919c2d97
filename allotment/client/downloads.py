"""Copies files out of a job's run directory, as `cp -r` would."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from allotment.client.connection import Connection
from allotment.client.errors import AllotmentError


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        taken, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)


def download(connection: Connection, job_id: str, path: str, destination: Path, *, into: bool) -> list[str]:
    """With `into`, the destination is a folder even if it does not exist yet. Returns what was not copied."""
    left_out, top = [], None
    try:
        with (
            connection.transfer("GET", f"/files/jobs/{job_id}/files", params={"path": path}) as reply,
            tarfile.open(fileobj=(stream := _Stream(reply.stream())), mode="r|", bufsize=1 << 16) as tar,
        ):
            for entry in tar:
                name, *below = entry.name.split("/")
                top = top or (destination / name if (into or destination.is_dir()) and name != ".." else destination)
                if not _copy(tar, entry, top, PurePosixPath(*below)):
                    left_out.append(entry.name.removeprefix("./"))
            stream.readall()  # A transfer that was cut short says so here.
    except tarfile.TarError:
        raise AllotmentError("The copy was cut short. A file may have shrunk while it was read.", "CONFLICT") from None
    except OSError as error:
        raise AllotmentError(
            f"Cannot write {error.filename2 or error.filename or destination}: {error.strerror}."
        ) from error
    return left_out


def _copy(tar: tarfile.TarFile, entry: tarfile.TarInfo, top: Path, below: PurePosixPath) -> bool:
    """Nothing is written outside `top`, whatever links the job has made."""
    target = top / below
    places = [target.parent, *([target.parent / entry.linkname] if entry.issym() else [])]
    if below.parts and (".." in below.parts or not all(p.resolve().is_relative_to(top.resolve()) for p in places)):
        return False
    if entry.isdir():
        target.mkdir(parents=True, exist_ok=True)
    elif entry.isreg() or entry.issym():
        target.parent.mkdir(parents=True, exist_ok=True)
        # An older copy stays whole until the new one is.
        with TemporaryDirectory(prefix=".allot-", dir=target.parent) as scratch:
            _write(tar, entry, draft := Path(scratch, "draft"))
            draft.replace(target)
    return entry.isdir() or entry.isreg() or entry.issym()


def _write(tar: tarfile.TarFile, entry: tarfile.TarInfo, path: Path) -> None:
    if entry.issym():
        path.symlink_to(entry.linkname)
    elif source := tar.extractfile(entry):
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, entry.mode & 0o777 | 0o600), "wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
