"""Allotment's schema in one file, through PostgreSQL's own programs."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import text

from policy.model.errors import Invalid
from store.database import Database
from store.postgres_clients import run_client
from store.postgres_programs import find_program_since, major_version, newest_program
from store.restore_script import OWN_TABLE, Target, fit_script

# pg_restore reads no archive of a later format. This is the last version to write what 14, our oldest, reads.
_LAST_PORTABLE_VERSION = 15
_SQL_COPY = "backup.sql"
_PORTABLE_OPTIONS = ("--no-owner", "--no-privileges", "--no-tablespaces", "--no-security-labels", "--no-publications")
# Where the tables are, or else where they would be made: `public`, unless the role's search path says otherwise.
_SCHEMA = text(f"""
    SELECT nspname, quote_ident(nspname) FROM pg_namespace WHERE oid = coalesce(
        (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('{OWN_TABLE}')),
        (SELECT oid FROM pg_namespace WHERE nspname = current_schema()))
""")
# One by one, because the schema itself may be another role's, and may hold a provider's extensions.
_DROPS = text("""
    SELECT format('DROP %s IF EXISTS %s CASCADE;', named.type, named.identity)
    FROM (
        SELECT tableoid, oid, relnamespace, relowner FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
        UNION ALL SELECT tableoid, oid, pronamespace, proowner FROM pg_proc
        UNION ALL SELECT tableoid, oid, typnamespace, typowner FROM pg_type
    ) AS object (catalog, id, schema, owner), pg_identify_object(catalog, id, 0) AS named
    WHERE object.schema = (SELECT oid FROM pg_namespace WHERE nspname = :schema) AND pg_has_role(owner, 'USAGE')
      AND (catalog, id) NOT IN (SELECT classid, objid FROM pg_depend WHERE objsubid = 0 AND deptype IN ('e', 'i'))
""")


async def dump(database: Database, file: Path) -> None:
    """Write one consistent moment of a live database. The file is private, and appears only when it is whole."""
    schema, _ = await _schema(database)
    version = int(await database.scalar(text("SHOW server_version_num"))) // 10_000
    pg_dump = find_program_since("pg_dump", version)
    try:
        with tempfile.TemporaryDirectory(prefix=".allot-backup-", dir=file.parent) as folder:
            draft, script = Path(folder, "dump"), Path(folder, _SQL_COPY)
            draft.touch(0o600)
            only_ours = '--schema="{}"'.format(schema.replace('"', '""'))
            run_client(pg_dump, ["--format=custom", *_PORTABLE_OPTIONS, only_ours, f"--file={draft}"], database.url)
            if major_version(pg_dump) > _LAST_PORTABLE_VERSION:
                # The same as SQL, for a host with older programs. pg_restore ignores what follows its archive.
                _write_script(draft, schema, script)
                with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as tail:
                    tail.write(script, _SQL_COPY)
            draft.replace(file)
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from error


@contextmanager
def unpacked(file: Path) -> Iterator[Path]:
    """A backup's SQL. All of it is read first, so damage is found before any database is touched."""
    if not file.is_file():
        raise Invalid(f"There is no file {file}.")
    with tempfile.TemporaryDirectory(prefix="allot-restore-") as folder:
        script = Path(folder, _SQL_COPY)
        try:
            schema = _schema_in(file)
            if schema:
                _write_script(file, schema, script)
        except Invalid as error:
            if not _extract_sql_copy(file, script):
                hint = " Install the pg_restore of the version that made it." if "version" in str(error) else ""
                raise Invalid(f"{file} is not a backup that can be read ({error}).{hint}") from error
        if not script.exists():
            raise Invalid(f"{file} is a backup of something other than Allotment.")
        yield script


async def load(database: Database, script: Path) -> None:
    """Replace all that this role has in the schema with a backup's contents, in one transaction."""
    schema, quoted = await _schema(database)
    psql = newest_program("psql")
    target = Target(
        schema=quoted,
        drops=[drop for (drop,) in await database.rows(_DROPS, {"schema": schema})],
        settings={name for (name,) in await database.rows(text("SELECT name FROM pg_settings"))},
        can_restrict="\\restrict" in run_client(psql, ["--help=commands"]),
    )
    run_client(psql, ["-qX", "--set=ON_ERROR_STOP=1"], database.url, fit_script(script, target))


async def is_empty(database: Database) -> bool:
    schema, _ = await _schema(database)
    return not await database.rows(_DROPS, {"schema": schema})


async def has_servers(database: Database) -> bool:
    """Each server keeps one connection that listens."""
    listening = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
    return bool(await database.rows(text(listening)))


async def skip_job_ids(database: Database, last_used: int) -> None:
    sequence = "pg_get_serial_sequence('jobs', 'id')"
    skip = f"SELECT setval({sequence}, :last) WHERE :last > coalesce(pg_sequence_last_value({sequence}), 0)"
    await database.rows(text(skip), {"last": last_used})


async def _schema(database: Database) -> tuple[str, str]:
    """Its name, plain and as SQL writes it."""
    if not (found := await database.rows(_SCHEMA)):
        raise Invalid("No schema on this role's search path exists and is open to it. Make one for it.")
    return found[0][0], found[0][1]


def _schema_in(archive: Path) -> str | None:
    contents = run_client(newest_program("pg_restore"), ["--list", "--", str(archive)])
    schemas = re.findall(rf" TABLE DATA (.+) {OWN_TABLE} ", contents)
    return "public" if "public" in schemas else next(iter(schemas), None)


def _write_script(archive: Path, schema: str, script: Path) -> None:
    # An archive of a whole database also has extensions and the schema itself, which only their owners may make.
    options = [*_PORTABLE_OPTIONS, f"--schema={schema}", f"--file={script}"]
    run_client(newest_program("pg_restore"), [*options, "--", str(archive)])


def _extract_sql_copy(file: Path, script: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as tail, tail.open(_SQL_COPY) as packed, script.open("wb") as out:
            shutil.copyfileobj(packed, out)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, OSError):
        return False
    return True
