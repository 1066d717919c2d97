"""A whole database in one file, through PostgreSQL's own programs."""

import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote, urlencode

from sqlalchemy import URL, text

from policy.model.errors import Invalid
from store.database import Database
from store.postgres_programs import find_program


def dump(url: URL, file: Path) -> None:
    """Write one consistent moment of a live database. The file is private, and appears only when it is whole."""
    try:
        with tempfile.TemporaryDirectory(prefix=".allot-backup-", dir=file.parent) as folder:
            draft = Path(folder, "dump")
            draft.touch(0o600)
            _run("pg_dump", ["--format=custom", "--no-owner", "--no-privileges", f"--file={draft}"], url)
            draft.replace(file)
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from error


def check(file: Path) -> None:
    if not file.is_file():
        raise Invalid(f"There is no file {file}.")
    try:
        contents = _run("pg_restore", ["--list", "--", str(file)])
    except Invalid as error:
        raise Invalid(f"{file} is not a backup that can be read ({error})") from error
    if " TABLE DATA public attempts " not in contents:
        raise Invalid(f"{file} is a backup of something other than Allotment.")


def load(url: URL, file: Path) -> None:
    """Replace all that the database holds with the file's contents, in one transaction."""
    with tempfile.TemporaryDirectory(prefix="allot-restore-") as folder:
        # Unpacked first: through a pipe, psql would take the end of a damaged file for the end of the backup.
        script = Path(folder, "restore.sql")
        _run("pg_restore", ["--no-owner", "--no-privileges", f"--file={script}", "--", str(file)])
        empty = "--command=drop schema public cascade; create schema public"
        _run("psql", ["-qX", "--single-transaction", "--set=ON_ERROR_STOP=1", empty, f"--file={script}"], url)


async def is_empty(database: Database) -> bool:
    return not await database.rows(text("SELECT 1 FROM pg_tables WHERE schemaname = 'public'"))


async def has_servers(database: Database) -> bool:
    """Each server keeps one connection that listens."""
    listening = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
    return bool(await database.rows(text(listening)))


async def skip_job_ids(database: Database, last_used: int) -> None:
    sequence = "pg_get_serial_sequence('jobs', 'id')"
    skip = f"SELECT setval({sequence}, :last) WHERE :last > coalesce(pg_sequence_last_value({sequence}), 0)"
    await database.rows(text(skip), {"last": last_used})


def _run(program: str, arguments: list[str], url: URL | None = None) -> str:
    environment = dict(os.environ)
    if url is not None:
        arguments = ["--no-password", f"--dbname={_without_password(url)}", *arguments]
        # Not among the arguments, which every account on the machine can read.
        environment |= {"PGPASSWORD": url.password} if url.password else {}
    done = subprocess.run([find_program(program), *arguments], env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        lines = done.stderr.splitlines() or [f"{program} failed"]
        raise Invalid(next((line for line in lines if "error" in line.lower()), lines[-1]).strip())
    return done.stdout


def _without_password(url: URL) -> str:
    options = {"sslmode" if name == "ssl" else name: value for name, value in url.query.items()}
    base = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    return f"{base}?{urlencode(options, doseq=True, quote_via=quote)}"
