"""One attempt's output on the disk, within a limit: all of its beginning, and the latest of the rest.

The beginning is the file itself. Later pieces lie in a folder beside it, each named after the place in the whole output
at which it begins, so a reader can tell how much is missing. Supervisors import this: keep to the standard library.
"""

import os
from contextlib import suppress
from typing import NamedTuple

DEFAULT_LIMIT_BYTES = 256_000_000
CHUNK_BYTES = 1 << 16
_MOST_RESERVED_BYTES = 2_000_000_000


class Piece(NamedTuple):
    start: int
    end: int
    path: str


def pieces_of(path: str) -> list[Piece]:
    starts, found = {0: path}, []
    with suppress(FileNotFoundError):
        starts |= {int(name): os.path.join(_folder(path), name) for name in os.listdir(_folder(path)) if name.isdigit()}
    for start, each in sorted(starts.items()):
        with suppress(FileNotFoundError):
            found.append(Piece(start, start + os.lstat(each).st_size, each))
    return found


def length_of(path: str) -> int:
    """How much the job has written, kept or not."""
    return max((piece.end for piece in pieces_of(path)), default=0)


def read(path: str, offset: int, most: int = CHUNK_BYTES) -> tuple[int, bytes]:
    """The first bytes that are kept from `offset` on, and where they begin."""
    for piece in pieces_of(path):
        if piece.end > offset:
            start = max(offset, piece.start)
            with (
                suppress(FileNotFoundError),
                open(os.open(piece.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file,
            ):
                return start, os.pread(file.fileno(), most, start - piece.start)
    return max(offset, length_of(path)), b""


def read_before(path: str, offset: int) -> tuple[int, bytes]:
    """The last bytes that are kept before `offset`, and where they begin."""
    for piece in reversed(pieces_of(path)):
        if piece.start < (end := min(offset, piece.end)):
            start = max(piece.start, end - CHUNK_BYTES)
            found_at, found = read(path, start, end - start)
            return start, found if found_at == start else b""
    return 0, b""


def shorten(path: str, keep_bytes: int) -> None:
    """Keep only the end of a log that is no longer written."""
    pieces = pieces_of(path)
    if sum(piece.end - piece.start for piece in pieces) <= keep_bytes:
        return
    start, kept = pieces[-1].end, b""
    for piece in reversed(pieces):
        if piece.end == start and len(kept) < keep_bytes:
            start = max(piece.start, start - keep_bytes + len(kept))
            kept = read(path, start, piece.end - start)[1] + kept
    # Removed first, since the disk may be full.
    for piece in pieces:
        os.unlink(piece.path)
    _write(_new_piece(path, start), kept)


class LogWriter:
    """Half of the limit is for the beginning. On a disk that is nearly full, only a few chunks more are kept."""

    def __init__(self, path: str, limit_bytes: int) -> None:
        self._path, self._limit_bytes = path, limit_bytes
        self._last = (pieces_of(path) or [Piece(0, 0, path)])[-1]
        _write(self._last.path, b"")

    @property
    def length(self) -> int:
        return self._last.end

    def append(self, output: bytes) -> None:
        for at in range(0, len(output), CHUNK_BYTES):
            if self.length - self._last.start >= CHUNK_BYTES:
                self._make_room()
            try:
                _write(self._last.path, output[at : at + CHUNK_BYTES])
            finally:
                self._last = self._last._replace(end=self._last.start + os.lstat(self._last.path).st_size)

    def _make_room(self) -> None:
        last = self._last
        if last.end - last.start >= self._limit_bytes // (4 if last.start else 2) or _is_nearly_full(last.path):
            for old in pieces_of(self._path):
                if 0 < old.start < last.start:
                    os.unlink(old.path)
            self._last = Piece(last.end, last.end, _new_piece(self._path, last.end))


def _is_nearly_full(path: str) -> bool:
    """The database may share this disk, and must keep room."""
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize < min(_MOST_RESERVED_BYTES, disk.f_blocks * disk.f_frsize // 3)


def _folder(path: str) -> str:
    return f"{path}.later"


def _new_piece(path: str, start: int) -> str:
    os.makedirs(_folder(path), 0o700, exist_ok=True)
    return os.path.join(_folder(path), str(start))


def _write(path: str, output: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
        file.write(output)
