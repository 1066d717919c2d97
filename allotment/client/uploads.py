"""Sends a directory to the server, without what git ignores."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from allotment.client.connection import Connection
from allotment.client.errors import AllotmentError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Ignores = list[tuple[Path, "GitIgnoreSpec"]]
"""Each with the folder that it is about, outermost first."""


def files_to_send(connection: Connection, top: Path) -> list[Path]:
    """Folders and links too. Raises as soon as they pass the server's limit."""
    limits = connection.ask("{ client { uploadBytes uploadFiles } }")
    found, sizes, counts, total = [], Counter[str](), Counter[str](), 0
    try:
        for path, size in _walk(top := top.resolve(), _ignores_above(top)):
            found.append(name := path.relative_to(top))
            sizes[name.parts[0]] += size
            counts[name.parts[0]] += 1
            if (total := total + size) > limits["uploadBytes"] or len(found) > limits["uploadFiles"]:
                most = (sizes if total > limits["uploadBytes"] else counts).most_common(1)[0][0]
                raise AllotmentError(
                    f"An upload may hold {limits['uploadFiles']:,} files of {limits['uploadBytes'] / 1e6:,g} MB"
                    f" together, and {top} has more, above all in {most!r}. List what the job does not need in"
                    " .gitignore.",
                    "LIMIT",
                )
    except OSError as error:
        raise _unreadable(error) from error
    if not found:
        raise AllotmentError(f"There is nothing to upload in {top}, beside what .gitignore leaves out.")
    return found


def upload(connection: Connection, top: Path, files: list[Path]) -> str:
    """The upload's id."""
    with TemporaryFile() as packed:
        try:
            with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as archive:
                for name in files:
                    _add(archive, top / name, name.as_posix())
        except OSError as error:
            raise _unreadable(error) from error
        packed.seek(0)
        with connection.transfer(
            "POST", "/files/uploads", content=packed, size=os.fstat(packed.fileno()).st_size
        ) as reply:
            return str(connection.data_of(reply)["upload"])


def _add(archive: ZipFile, path: Path, name: str) -> None:
    if not name.isprintable():
        raise AllotmentError(f"Cannot upload {name!r}: its name is not plain text. Rename it, or ignore it.")
    if path.is_symlink():
        (link := ZipInfo(name)).external_attr = stat.S_IFLNK << 16
        archive.writestr(link, os.readlink(bytes(path)))
    else:
        archive.write(path, name)


def _walk(folder: Path, ignores: Ignores) -> Iterator[tuple[Path, int]]:
    """Like git, it passes over sockets and pipes."""
    ignores = ignores + _read_ignores(folder, folder / ".gitignore")
    for path in sorted(folder.iterdir()):
        found = path.lstat()
        is_folder = stat.S_ISDIR(found.st_mode)
        if path.name == ".git" or _is_ignored(path, is_folder, ignores):
            continue
        if is_folder:
            yield path, 0
            yield from _walk(path, ignores)
        elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            yield path, found.st_size


def _is_ignored(path: Path, is_folder: bool, ignores: Ignores) -> bool:
    for folder, patterns in reversed(ignores):
        if (verdict := patterns.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include) is not None:
            return verdict
    return False


def _ignores_above(top: Path) -> Ignores:
    if (root := next((folder for folder in (top, *top.parents) if (folder / ".git").exists()), None)) is None:
        return []
    between = [folder for folder in reversed(top.parents) if folder.is_relative_to(root)]
    files = [(root, root / ".git/info/exclude"), *((folder, folder / ".gitignore") for folder in between)]
    return [each for folder, file in files for each in _read_ignores(folder, file)]


def _read_ignores(folder: Path, file: Path) -> Ignores:
    from pathspec import GitIgnoreSpec

    if not file.is_file():
        return []
    try:
        if "\0" in (text := file.read_text("utf-8-sig")):
            raise UnicodeError
        return [(folder, GitIgnoreSpec.from_lines(text.splitlines()))]
    except UnicodeError:
        raise AllotmentError(f"{file} is not UTF-8. Save it as UTF-8 and try again.") from None
    except ValueError as error:
        raise AllotmentError(f"{file}: {error}") from None


def _unreadable(error: OSError) -> AllotmentError:
    return AllotmentError(f"Cannot upload {error.filename or 'it'}: {error.strerror}.")
