"""A program that packs part of a run directory, as its owner, and follows no link.

Its input is the directory and the path. Its output is a line with any fault, and then a tar file, in which a FIFO
stands for whatever could not be read.
"""

import json
import os
import stat
import sys
import tarfile
from contextlib import ExitStack
from pathlib import PurePosixPath

from backends.environment import CHECKPOINT_FILE
from backends.run_dir import OWN_PREFIX, opened
from services.storage.archive import become


def _add(tar: tarfile.TarFile, folder: int, name: str, packed_as: str) -> None:
    entry = tarfile.TarInfo(packed_as)
    with ExitStack() as stack:
        try:
            found = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode):
                inner = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                stack.callback(os.close, inner)
                found = os.fstat(inner)
            elif stat.S_ISLNK(found.st_mode):
                entry.linkname = os.readlink(name, dir_fd=folder)
            entry.mode, entry.mtime, kind = found.st_mode & 0o777, int(found.st_mtime), stat.S_IFMT(found.st_mode)
        except FileNotFoundError:
            return  # The job has just removed it.
        except OSError:
            kind = stat.S_IFIFO
        if kind == stat.S_IFREG:
            entry.size = found.st_size
            tar.addfile(entry, stack.enter_context(open(inner, "rb", closefd=False)))
            return
        entry.type = {stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}.get(kind, tarfile.FIFOTYPE)
        tar.addfile(entry)
        for below in sorted(os.listdir(inner)) if kind == stat.S_IFDIR else ():
            if packed_as != "." or not below.startswith((OWN_PREFIX, CHECKPOINT_FILE)):
                _add(tar, inner, below, f"{packed_as}/{below}")


def _main(run_dir: str, path: str) -> None:
    *above, name = PurePosixPath(path).parts or (".",)
    with ExitStack() as stack:
        try:
            owner = os.fstat(folder := stack.enter_context(opened(run_dir)))
            if os.geteuid() == 0:
                become(owner.st_uid, owner.st_gid)
            for part in above:
                folder = stack.enter_context(opened(part, folder))
            if stat.S_ISLNK(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
                raise OSError(0, f"it is a link, to {os.readlink(name, dir_fd=folder)!r}")
        except OSError as error:
            print(json.dumps(error.strerror))
            return
        print("null", flush=True)
        with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", bufsize=1 << 16) as tar:
            _add(tar, folder, name, name)


if __name__ == "__main__":
    _main(*json.loads(sys.stdin.readline()))
