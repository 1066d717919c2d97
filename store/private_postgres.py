"""A PostgreSQL of the server's own, inside its data directory and reachable only through a private socket."""

import hashlib
import os
import pwd
import re
import shutil
import signal
import socket
import stat
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from policy.model.errors import Invalid
from store.postgres_programs import find_program

_SOCKET = ".s.PGSQL.5432"
# A socket's whole path must fit in 104 bytes, and must survive both a URL and PostgreSQL's list syntax.
_FIT_FOR_A_SOCKET = re.compile(r"[A-Za-z0-9_./-]{1,88}")
# Never `nobody`, which is a likely account for jobs.
_ACCOUNTS_FOR_ROOT = ("postgres", "_postgres", "daemon")
_START_TIMEOUT_SECONDS = 120
_TUNING = """
max_connections = 200
shared_buffers = 128MB
jit = off
timezone = 'UTC'
log_timezone = 'UTC'
log_checkpoints = off
log_min_error_statement = panic
log_error_verbosity = terse
"""


class PrivatePostgres:
    """Every method blocks. Only the holder of the data directory's lock may start or stop it."""

    def __init__(self, data_dir: Path) -> None:
        self._files = data_dir.resolve() / "postgres"
        self._log = self._files.with_name("postgres.log")
        self._socket_dir = self._files
        if not _FIT_FOR_A_SOCKET.fullmatch(str(self._files)):
            self._socket_dir = Path("/tmp", f"allot-pg-{hashlib.sha256(bytes(self._files)).hexdigest()[:16]}")
        self._url = f"postgresql+asyncpg://allot@/postgres?host={self._socket_dir}"
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._lock = threading.Lock()

    def start(self) -> str:
        """Create the database if it is new, start it or adopt one that outlived its server, and return its URL."""
        with self._lock:
            self._stopped = False
            try:
                if not (self._files / "PG_VERSION").exists():
                    self._create()
                self._bring_up()
            except BaseException as error:
                self._shut_down()
                if isinstance(error, OSError):
                    raise Invalid(f"Cannot start PostgreSQL in {self._files}: {error}.") from error
                raise
        return self._url

    def running_url(self) -> str | None:
        return self._url if self._listening() else None

    def ensure_running(self) -> None:
        """Start it again if it has died. After `stop`, this does nothing."""
        with self._lock:
            if not self._stopped and not self._listening():
                self._bring_up()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._shut_down()

    def _create(self) -> None:
        # Built aside and renamed, so that an interrupted first start leaves nothing half made.
        draft = self._files.with_name("postgres.new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.parent.mkdir(0o711, parents=True, exist_ok=True)
        self._make_private(draft)
        options = ["--username=allot", "--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject"]
        with self._as_its_account_sees(draft) as (path, descriptors):
            initdb = self._spawn([find_program("initdb"), "--pgdata", path, *options], descriptors)
        try:
            if initdb.wait() != 0:
                raise self._failure()
        finally:
            if initdb.poll() is None:
                os.killpg(initdb.pid, signal.SIGKILL)
                initdb.wait()
        with (draft / "postgresql.conf").open("a") as settings:
            settings.write(_TUNING)
        draft.rename(self._files)

    def _bring_up(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        launched = False
        while not (self._pid_file()[7:8] == ["ready"] and self._listening()):
            if time.monotonic() > deadline:
                raise Invalid(f"PostgreSQL did not start within {_START_TIMEOUT_SECONDS} seconds. See {self._log}.")
            if not self._listening() and (self._child is None or self._child.poll() is not None):
                if launched:
                    # The workers of a killed PostgreSQL take a moment to notice, and hold its memory until then.
                    if "still in use" not in str(failure := self._failure()):
                        raise failure
                    time.sleep(0.2)
                self._launch()
                launched = True
            time.sleep(0.01)

    def _launch(self) -> None:
        program = find_program("postgres", (self._files / "PG_VERSION").read_text().strip())
        if self._socket_dir != self._files:
            self._make_private(self._socket_dir)
        # Nothing listens, so these are stale, but PostgreSQL would take a zombie or a reused id for a live server.
        (self._files / "postmaster.pid").unlink(missing_ok=True)
        (self._socket_dir / f"{_SOCKET}.lock").unlink(missing_ok=True)
        with self._as_its_account_sees(self._files) as (path, descriptors):
            settings = {
                "listen_addresses": "",
                "port": 5432,
                "unix_socket_directories": path if self._socket_dir == self._files else self._socket_dir,
                "unix_socket_permissions": "0700",
                "fsync": "on",
            }
            options = [f"--{name}={value}" for name, value in settings.items()]
            self._child = self._spawn([program, "-D", path, *options], descriptors)

    def _shut_down(self) -> None:
        pid = None
        if self._child is not None and self._child.poll() is None:
            pid = self._child.pid
        elif self._listening() and (lines := self._pid_file()):
            pid = int(lines[0])
        if pid is not None:
            with suppress(psutil.NoSuchProcess):
                _stop_process(psutil.Process(pid))
        if self._child is not None:
            self._child.poll()
        if self._socket_dir != self._files:
            shutil.rmtree(self._socket_dir, ignore_errors=True)

    def _listening(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                if not self._is_private(self._socket_dir):
                    return False
                probe.connect(str(self._socket_dir / _SOCKET))
            except (BlockingIOError, TimeoutError):
                return True  # Its backlog is full.
            except OSError:
                return False
            return True

    def _pid_file(self) -> list[str]:
        try:
            return [line.strip() for line in os.fsdecode((self._files / "postmaster.pid").read_bytes()).split("\n")]
        except FileNotFoundError:
            return []

    def _account(self) -> pwd.struct_passwd | None:
        """Whom to run it as, when we are root: PostgreSQL refuses to be."""
        if os.geteuid() != 0:
            return None
        with suppress(FileNotFoundError, KeyError):
            if (owner := self._files.stat().st_uid) != 0:
                return pwd.getpwuid(owner)
        for name in _ACCOUNTS_FOR_ROOT:
            with suppress(KeyError):
                return pwd.getpwnam(name)
        raise Invalid("PostgreSQL will not run as root. Add an account for it: useradd --system postgres")

    def _make_private(self, folder: Path) -> None:
        with suppress(FileExistsError):
            folder.mkdir(0o700)
            if account := self._account():
                os.chown(folder, account.pw_uid, account.pw_gid)
        if not self._is_private(folder):
            raise Invalid(f"{folder} is needed for PostgreSQL, but is open to another account. Remove it.")

    def _is_private(self, folder: Path) -> bool:
        account, found = self._account(), folder.lstat()
        mine = found.st_uid == (account.pw_uid if account else os.geteuid())
        return mine and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o027

    @contextmanager
    def _as_its_account_sees(self, folder: Path) -> Iterator[tuple[str, Sequence[int]]]:
        """A path to the folder that works for PostgreSQL's account, and the descriptors that the path needs."""
        if self._account() is None or self._spawn(["test", "-x", folder]).wait() == 0:
            yield str(folder), ()
        elif Path("/proc/self/fd").is_dir():
            # A folder above is closed, as /root is. An open descriptor leads past it to this folder alone.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                yield f"/proc/self/fd/{descriptor}", (descriptor,)
            finally:
                os.close(descriptor)
        else:
            raise Invalid(f"PostgreSQL's account cannot reach {folder}. Choose a --data-dir under /var/lib.")

    def _spawn(self, command: Sequence[str | Path], descriptors: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        identity: dict[str, Any] = {}
        if account := self._account():
            identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        with open(os.open(self._log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as log:
            try:
                # Its own session: Ctrl-C reaches only the server, which stops PostgreSQL when it has finished with it.
                return subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    pass_fds=descriptors,
                    start_new_session=True,
                    umask=0o077,
                    **identity,
                )
            except PermissionError as error:
                who = f"The account {account.pw_name}" if account else "This account"
                raise Invalid(f"{who} may not run {command[0]}. Install PostgreSQL where it can.") from error

    def _failure(self) -> Invalid:
        lines = self._log.read_text(errors="replace").splitlines()
        causes = [line for line in lines if re.search("FATAL|PANIC|error", line)] or lines or ["no message"]
        return Invalid(f"PostgreSQL did not start: {causes[-1].strip()} (see {self._log})")


def _stop_process(postmaster: psutil.Process) -> None:
    """A fast shutdown, and an immediate one if that hangs. Neither loses a commit."""
    for how in (signal.SIGINT, signal.SIGQUIT):
        postmaster.send_signal(how)
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            if postmaster.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.01)
