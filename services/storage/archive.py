"""An uploaded directory as a zip file. As a program, it checks or unpacks one, and prints any fault."""

import json
import os
import shutil
import stat
import sys
import zlib
from collections import deque
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from backends.run_dir import opened
from policy.model.text import quoted
from policy.model.units import format_bytes

MAX_FILES = 20_000
_LONGEST_NAME, _LONGEST_PATH, _DEEPEST = 255, 2000, 100


def find_fault(path: str, limit_bytes: int) -> str | None:
    """What would make it unsafe, or impossible, to unpack."""
    try:
        with ZipFile(path) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > limit_bytes:
                return f"An upload may hold {MAX_FILES:,} files, of {format_bytes(limit_bytes)} together."
            if (misfit := _misplaced(entries)) is not None:
                return f"The upload's {quoted(misfit)} has no place of its own inside a directory."
            for entry in entries:
                if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                    return "An upload's files must be stored or deflated."
                with archive.open(entry) as file:
                    if _is_link(entry) and not (0 < entry.file_size < _LONGEST_PATH and 0 not in file.read()):
                        return f"The upload's {quoted(entry.filename)} is a link to no path."
                    deque(iter(partial(file.read, 1 << 20), b""), maxlen=0)
    except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        return "The upload is not a whole, unencrypted zip file."
    return None


def unpack(path: str, folder: str, uid: int, gid: int, shared: int) -> str | None:
    """Into an empty folder, and as the owner that it is to have, so that a job which meddles gains nothing.

    The file has been checked. `shared` is the rights of others.
    """
    try:
        with ZipFile(path) as archive, opened(folder) as top:
            os.fchdir(top)
            if os.geteuid() == 0:
                os.fchown(top, uid, gid)
                become(uid, gid)
            for entry in archive.infolist():
                _extract(archive, entry, shared & 0o022)
            for below, _, _ in os.walk(".", topdown=False):
                os.chmod(below, (0o700 if below == "." else 0o755) | shared)
    except OSError as error:
        return f"Its upload cannot be unpacked: {error.strerror}."
    return None


def become(uid: int, gid: int) -> None:
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)


def _extract(archive: ZipFile, entry: ZipInfo, more_rights: int) -> None:
    target = Path(entry.filename)
    (target if entry.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
    if _is_link(entry):
        os.symlink(archive.read(entry), bytes(target))
    elif not entry.is_dir():
        with archive.open(entry) as source, target.open("xb") as copy:
            shutil.copyfileobj(source, copy)
        target.chmod((0o755 if entry.external_attr >> 16 & 0o100 else 0o644) | more_rights)


def _is_link(entry: ZipInfo) -> bool:
    return stat.S_ISLNK(entry.external_attr >> 16) and not entry.is_dir()


def _misplaced(entries: list[ZipInfo]) -> str | None:
    """Letter case aside, so that no file system can make one entry lie below another that is a link."""
    files: set[str] = set()
    folders: set[str] = set()
    for entry in entries:
        if not (path := PurePosixPath(entry.filename)).parts and entry.filename != "./":
            return entry.filename
        too_long = len(entry.filename.encode()) > _LONGEST_PATH or len(path.parts) > _DEEPEST
        if (
            too_long
            or path.is_absolute()
            or any(part == ".." or len(part.encode()) > _LONGEST_NAME for part in path.parts)
        ):
            return entry.filename
        if not entry.is_dir() and str(path) in files:
            return entry.filename
        (folders if entry.is_dir() else files).add(str(path))
        folders.update(map(str, path.parents))
        if len(folders) > 2 * MAX_FILES:
            return entry.filename
    folded = set(map(str.casefold, folders))
    links = {str(PurePosixPath(entry.filename)) for entry in entries if _is_link(entry)}
    return min(files & folders | {link for link in links if link.casefold() in folded}, default=None)


if __name__ == "__main__":
    work, *arguments = json.loads(sys.stdin.readline())
    print(json.dumps(unpack(*arguments) if work == "unpack" else find_fault(*arguments)))
