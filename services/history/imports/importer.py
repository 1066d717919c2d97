"""One transaction does it all. It takes the cluster's lock only at its end, so scheduling goes on meanwhile."""

import asyncio
import pickle
from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.config.validation import check_config
from policy.model.config import Config, Project, User
from policy.model.errors import Expected, Invalid, OverLimit
from policy.model.text import check_name, check_text, count, quoted
from policy.model.units import format_cents
from services.config.reconfigure import save_config
from services.core.access import Caller
from services.core.change import AuditSource, Topic
from services.core.errors import Conflict
from services.core.ledger import MonthSums, read_books
from services.core.lookup import find
from services.core.side_process import side_process
from services.history.imports.known import drop_known
from services.history.imports.staging import STAGED_COLUMNS, STAGED_FILE, ImportOptions, StagingRequest
from services.history.jobs_file import JobsFile, LeftOut, check_size
from services.history.jobs_file.names import near_matches

MAX_NEW_NAMES = 20_000
MAX_PREFIX_LENGTH = 32

_ANALYZE_FROM_JOBS = 10_000

_BY_MONTH = text("""
    SELECT month, count(*), sum(gpu_us), coalesce(sum(amount_micros), 0), origin FROM staged
    GROUP BY month, origin ORDER BY month, origin NULLS FIRST
""")
_BOOK_LATE = text("""
    UPDATE staged SET origin = month, month = :open, carried_in_gpu_us = gpu_us, carried_in_micros = amount_micros
    WHERE month = ANY(:closed)
""")
_UNPRICED = text("SELECT DISTINCT series FROM staged WHERE amount_micros IS NULL AND gpu_us > 0 ORDER BY series")
_NEW_USERS = text("SELECT username FROM staged EXCEPT SELECT username FROM users ORDER BY 1 LIMIT :most")
_NEW_PROJECTS = text("SELECT project FROM staged EXCEPT SELECT name FROM projects ORDER BY 1 LIMIT :most")
_AT = "timestamptz 'epoch' + {} * interval '1 microsecond'".format
_INSERT = text(f"""
    WITH numbered AS MATERIALIZED (
        SELECT nextval((SELECT pg_get_serial_sequence('jobs', 'id')::regclass)) AS id, *
        FROM (SELECT * FROM staged ORDER BY line) AS in_order
    ), new_jobs AS (
        INSERT INTO jobs (
            id, imported_id, name, username, project, team, team_path, series, profile, gpus, nodes, state,
            submitted_at, ended_at, used_us
        )
        SELECT id, imported_id, name, username, project, team, team_path, series, series, gpus, nodes, state,
            {_AT("submitted_us")}, {_AT("ended_us")}, gpu_us / gpus
        FROM numbered
    ), new_attempts AS (
        INSERT INTO attempts (job_id, number, created_at, started_at, ended_at, released_at, ended_by)
        SELECT id, 1, {_AT("started_us")}, {_AT("started_us")}, {_AT("ended_us")}, {_AT("ended_us")},
            CASE WHEN state = 'CANCELLED' THEN 'CANCELLED' ELSE 'FINISHED' END
        FROM numbered
    )
    INSERT INTO charges (
        job_id, month, username, project, team, team_path, series, imported,
        gpu_us, amount_micros, carried_in_gpu_us, carried_in_micros, origin
    )
    SELECT id, month, username, project, team, team_path, series, true,
        gpu_us, amount_micros, carried_in_gpu_us, carried_in_micros, origin
    FROM numbered
""")


class SimilarName(NamedTuple):
    kind: str
    name: str
    known: str


@dataclass(frozen=True)
class ImportReport:
    dry_run: bool
    months: list[MonthSums]
    skipped: int
    differing: int
    first_differing_line: int | None
    left_out: Mapping[LeftOut, int]
    new_users: list[str]
    new_projects: list[str]
    unpriced_series: list[str]
    similar_names: list[SimilarName]

    @property
    def jobs(self) -> int:
        return sum(month.jobs for month in self.months)


async def import_jobs(caller: Caller, content: AsyncIterable[bytes], options: ImportOptions) -> ImportReport:
    caller.require_admin()
    _check_options(options, caller.cluster.config)
    with NamedTemporaryFile(prefix="allot-import-") as upload:
        async for chunk in content:
            check_size(upload.tell() + len(chunk))
            await asyncio.to_thread(upload.write, chunk)
        upload.flush()
        async with caller.cluster.history_transaction() as connection:
            # One import runs at a time, and with the usual 4 MB its sorts and sums would go through the disk.
            await connection.execute(text("SET LOCAL work_mem = '256MB'"))
            await caller.cluster.mirror.sync()
            request = StagingRequest(Path(upload.name), caller.cluster.config, caller.cluster.now(), options)
            report = await _report_on_staged(connection, await _stage(connection, request), request)
            check_config(_with_new_names(request.config, report))
            if report.jobs and not options.dry_run:
                if report.similar_names and not options.accept_similar_names:
                    raise _similar_names_error(report.similar_names)
                await _commit(caller, connection, request, report)
    return report


def _check_options(options: ImportOptions, config: Config) -> None:
    if options.id_prefix is not None:
        check_name(options.id_prefix, "id_prefix", MAX_PREFIX_LENGTH)
    if options.file_name is not None:
        check_text(options.file_name, "fileName", 255)
    if options.series.untyped is not None:
        find(config.series, options.series.untyped, "series", "untyped_series")
    for series in options.series.by_type.values():
        find(config.series, series, "series", "series_for")


def _similar_names_error(names: list[SimilarName]) -> Invalid:
    pairs = "; ".join(f"the {kind} {quoted(name)} is like {quoted(known)}" for kind, name, known in names[:10])
    more = f"; and {len(names) - 10:,} more" * (len(names) > 10)
    remedy = "Correct the file or, if they really are others, add --accept-similar-names."
    return Invalid(f"Nothing was imported, because {pairs}{more}. {remedy}", field="acceptSimilarNames")


async def _stage(connection: AsyncConnection, request: StagingRequest) -> JobsFile:
    """Fills the temporary table `staged`."""
    async with side_process("services.history.imports") as reader:
        reader.input.write(pickle.dumps(request))
        outcome: JobsFile | Expected = pickle.loads(await reader.output.read())
        if isinstance(outcome, Expected):
            raise outcome
        await connection.execute(text(f"CREATE TEMPORARY TABLE staged ({STAGED_COLUMNS}) ON COMMIT DROP"))
        driver: Any = (await connection.get_raw_connection()).driver_connection
        await driver.copy_to_table("staged", source=reader.scratch / STAGED_FILE, format="csv")
    await connection.execute(text("ALTER TABLE staged ADD COLUMN origin text"))
    await connection.execute(text("ANALYZE staged (imported_id, username, project, series, month)"))
    return outcome


async def _report_on_staged(connection: AsyncConnection, found: JobsFile, request: StagingRequest) -> ImportReport:
    known, config = await drop_known(connection, ids_repeat=found.ids_repeat), request.config
    if (books := await read_books(connection, request.now, config.settings.zone)).closed:
        await connection.execute(_BOOK_LATE, {"open": books.open_month, "closed": list(books.closed)})
    months = [
        MonthSums(month, jobs, int(gpu_us), int(amount), origin)
        for month, jobs, gpu_us, amount, origin in await connection.execute(_BY_MONTH)
    ]
    users = list(await connection.scalars(_NEW_USERS, {"most": MAX_NEW_NAMES + 1}))
    projects = list(await connection.scalars(_NEW_PROJECTS, {"most": MAX_NEW_NAMES + 1}))
    for noun, names in ("user", users), ("project", projects):
        if len(names) > MAX_NEW_NAMES:
            raise OverLimit(f"The file names more than {MAX_NEW_NAMES:,} new {noun}s. Check that column.", field="file")
    unpriced = list(await connection.scalars(_UNPRICED))
    # Names that only an import made are left out, so that the order of imports makes no difference.
    people = [name for name, user in config.users.items() if not user.imported]
    in_use = [name for name, project in config.projects.items() if project.team or not project.archived]
    similar = [
        SimilarName(kind, *pair)
        for kind, new, old in (("user", users, people), ("project", projects, in_use))
        for pair in (await asyncio.to_thread(near_matches, new, old)).items()
    ]
    return ImportReport(request.options.dry_run, months, *known, found.left_out, users, projects, unpriced, similar)


async def _commit(caller: Caller, connection: AsyncConnection, request: StagingRequest, report: ImportReport) -> None:
    await connection.execute(_INSERT)
    if report.jobs >= _ANALYZE_FROM_JOBS:
        await connection.execute(text("ANALYZE jobs, attempts, charges"))
    async with caller.cluster.change(caller.username, joining=connection) as change:
        caller.require_admin()
        if not _bills_alike(request.config, change.config):
            raise Conflict(
                "Prices, teams, projects or the time zone changed meanwhile. Nothing was imported: try again."
            )
        await save_config(
            change, caller.cluster.site, _with_new_names(change.config, report), source=AuditSource.IMPORT
        )
        months = sorted({month.month for month in report.months})
        amount_micros, name = sum(month.amount_micros for month in report.months), request.options.file_name
        amount = f"{format_cents(amount_micros)} {change.config.settings.currency}"
        summary = f"Imported {count(report.jobs, 'job')}, adding {amount} to the bills of {', '.join(months)}"
        after = {"file": name, "jobs": report.jobs, "amount_micros": amount_micros, "months": months}
        change.audit("jobs.imported", name, f"{summary}, from {quoted(name)}" if name else summary, after=after)
        change.touch(Topic.HISTORY)


def _bills_alike(old: Config, new: Config) -> bool:
    """Whether jobs that were staged under `old` would have been staged the same under `new`."""
    return (
        (old.rates, old.settings.timezone) == (new.rates, new.settings.timezone)
        and old.series.keys() <= new.series.keys()
        and old.users.keys() <= new.users.keys()
        and all(key in new.teams and new.teams[key].parent == team.parent for key, team in old.teams.items())
        and all(name in new.projects and new.projects[name].team == old.projects[name].team for name in old.projects)
    )


def _with_new_names(config: Config, report: ImportReport) -> Config:
    users = {name: User(name, enabled=False, imported=True) for name in report.new_users}
    projects = {name: Project(name, archived=True) for name in report.new_projects}
    return replace(config, users={**users, **config.users}, projects={**projects, **config.projects})
