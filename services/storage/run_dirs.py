"""How much each person's run directories and logs hold, and cleaning those of finished jobs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from policy.model.errors import OverLimit
from policy.model.text import check_text, count
from policy.model.units import Instant, format_bytes
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.cluster import Cluster
from services.core.errors import Conflict, Forbidden, NotFound
from services.core.job_records import JobRecord, load_jobs
from services.core.lookup import find
from services.core.paging import Page, check_page_size, parse_id
from services.core.turns import at_most
from services.jobs.admission import MAX_BATCH
from services.storage import disk
from store.tables import jobs, storage

_job = jobs.c
_IDS_AT_ONCE = 10_000
KEPT_LOG_BYTES = 100_000
"""Cleaning keeps the end of each attempt's log, which says how it went."""
_new = insert(storage)
# A slow measurement must not overwrite one that began after it, such as that of a cleaning.
_SAVE = _new.on_conflict_do_update(
    index_elements=["username"],
    set_={"bytes": _new.excluded.bytes, "measured_at": _new.excluded.measured_at},
    where=storage.c.measured_at <= _new.excluded.measured_at,
)


class RunDirectory(NamedTuple):
    job: JobRecord
    bytes: int
    log_bytes: int
    shared_with: int


class RunDirectoryFilter(NamedTuple):
    user: str | None = None
    """By default the caller, unless jobs are named."""
    job_ids: Sequence[int] | None = None
    label: str | None = None
    ended_before: Instant | None = None
    logs: bool = False
    """For a cleaning that removes whole logs."""


class Cleaning(NamedTuple):
    removed: list[int]
    remaining: list[int]
    freed_bytes: int


async def measure_everyone(cluster: Cluster, term: int) -> str:
    began, folder = cluster.now(), cluster.site.run_dirs
    logs = await cluster.site.logs.sizes()
    ids = list({*await disk.all_present(folder), *logs})
    owned: dict[str, list[int]] = defaultdict(
        list, {username: [] for username in cluster.snapshot.observed.storage_bytes}
    )
    for start in range(0, len(ids), _IDS_AT_ONCE):
        owners = select(_job.id, _job.username).where(_among(ids[start : start + _IDS_AT_ONCE]))
        for id, username in await cluster.database.rows(owners):
            owned[username].append(id)
    totals = {username: await _total(folder, own, logs) for username, own in owned.items()}
    async with cluster.change(None, term=term) as change:
        await _save(change, totals, began)
    return f"{format_bytes(sum(totals.values()))} in the run directories and logs of {count(len(ids), 'job')}"


async def list_run_directories(
    caller: Caller, filter: RunDirectoryFilter, first: int, after: str | None
) -> Page[RunDirectory]:
    """Those of finished jobs, newest first, measured now."""
    caller.refuse_auditor()
    check_page_size(first)
    cluster = caller.cluster
    where = [_job.ended_at.is_not(None), *await _conditions(caller, filter)]
    if after is not None:
        where.append(_job.id < parse_id(after, "after"))
    in_use = {*cluster.mirror.open_attempts, *_sharers(cluster)}
    released = [id for id in await _job_ids(cluster, *where) if id not in in_use]
    async with at_most("storage", 1):
        logs = await cluster.site.logs.sizes(released, beyond=0 if filter.logs else KEPT_LOG_BYTES)
        found = sorted({*await disk.present(cluster.site.run_dirs, released, first + 1), *logs}, reverse=True)
        shown = found[:first]
        sizes = await disk.sizes(cluster.site.run_dirs, shown)
    records = await load_jobs(cluster.database, shown)
    sharing = select(_job.run_dir_of, func.count()).where(_job.run_dir_of.in_(shown)).group_by(_job.run_dir_of)
    shared = {row[0]: row[1] for row in await cluster.database.rows(sharing)}
    page = [RunDirectory(records[id], sizes[id], logs[id], shared.get(id, 0)) for id in shown]
    return Page(page, len(found) > first, str(shown[-1]) if shown else None)


async def remove_run_directories(caller: Caller, job_ids: Sequence[int], *, logs: bool = False) -> Cleaning:
    """A finished job never runs again, so the slow part needs no lock."""
    cluster, folder = caller.cluster, caller.cluster.site.run_dirs
    chosen = await _cleanable(caller, job_ids)
    keep_bytes, store = 0 if logs else KEPT_LOG_BYTES, cluster.site.logs
    async with at_most("storage", 1):
        log_bytes = await store.sizes(chosen, beyond=keep_bytes)
        ids = sorted({*await disk.present(folder, chosen), *log_bytes})
        before = await _total(folder, ids, log_bytes)
        await store.shorten(log_bytes, keep_bytes)
        remaining = await disk.remove(folder, ids)
        freed, removed = before - await _total(folder, remaining, {}), [id for id in ids if id not in remaining]
        began, totals = cluster.now(), {}
        for username in {job.username for job in chosen.values()}:
            own = await _job_ids(cluster, _job.username == username)
            totals[username] = await _total(folder, own, await store.sizes(own))
    async with cluster.change(caller.username) as change:
        await _save(change, totals, began)
        if ids:
            summary = f"Removed {format_bytes(freed)} from the run directories and logs of {count(len(ids), 'job')}"
            change.audit("storage.cleaned", ", ".join(sorted(totals)), summary, after={"jobs": ids, "bytes": freed})
    return Cleaning(removed, remaining, freed)


async def _total(folder: Path, job_ids: Sequence[int], log_bytes: Mapping[int, int]) -> int:
    directories = await disk.sizes(folder, await disk.present(folder, job_ids))
    return sum(directories.values()) + sum(log_bytes.get(id, 0) for id in job_ids)


async def _conditions(caller: Caller, filter: RunDirectoryFilter) -> list[ColumnElement[bool]]:
    where = []
    if filter.job_ids is not None:
        where.append(_among(await _cleanable(caller, filter.job_ids)))
    if filter.user is not None or filter.job_ids is None:
        username = filter.user or caller.username
        if username != caller.username:
            caller.require_admin()
        find(caller.cluster.config.users, username, "user")
        where.append(_job.username == username)
    if filter.label is not None:
        check_text(filter.label, "label", 300)
        where.append(_job.labels.contains([filter.label]))
    if filter.ended_before is not None:
        later = jobs.alias().c
        used_since = select(later.id).where(later.run_dir_of == _job.id, later.ended_at >= filter.ended_before)
        where += _job.ended_at < filter.ended_before, ~used_since.exists()
    return where


async def _cleanable(caller: Caller, job_ids: Sequence[int]) -> dict[int, JobRecord]:
    if len(job_ids) > MAX_BATCH:
        raise OverLimit(f"At most {MAX_BATCH:,} jobs can be named at once.", field="jobIds")
    found, sharers = await load_jobs(caller.cluster.database, job_ids), _sharers(caller.cluster)
    for id in job_ids:
        if (job := found.get(id)) is None:
            raise NotFound(f"There is no job {id}.")
        if job.username != caller.username and not caller.is_admin:
            raise Forbidden(f"Only its submitter and admins may remove the run directory of job {id}.")
        if not job.is_finished or job.open_attempt:
            state = "still stopping" if job.is_finished else job.state.lower()
            raise Conflict(f"Job {id} still needs its run directory: it is {state}.")
        if id in sharers:
            raise Conflict(f"Job {sharers[id]} still needs the run directory of job {id}.")
    return found


def _sharers(cluster: Cluster) -> dict[int, int]:
    """By run directory, an unfinished job that was submitted into it."""
    return {job.run_dir_of: id for id, job in cluster.mirror.listings.items() if job.run_dir_of}


def _among(ids: Collection[int]) -> ColumnElement[bool]:
    return _job.id == any_(literal(list(ids), ARRAY(BigInteger)))


async def _job_ids(cluster: Cluster, *where: ColumnElement[bool]) -> list[int]:
    wanted = select(_job.id).where(_job.imported_id.is_(None), *where).order_by(_job.id.desc())
    return [row.id for row in await cluster.database.rows(wanted)]


async def _save(change: Change, totals: Mapping[str, int], began: Instant) -> None:
    if totals:
        rows = [{"username": username, "bytes": total, "measured_at": began} for username, total in totals.items()]
        await change.connection.execute(_SAVE, rows)
    if any(change.snapshot.observed.storage_bytes.get(username) != total for username, total in totals.items()):
        change.touch(Topic.CONFIG)
