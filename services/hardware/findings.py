"""What the watchdog has found: keeping it, telling people, and stopping a job that takes more than it declared."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, insert, or_, select, update

from backends.interface import AttemptId
from policy.model.approvals import enabled_admins
from policy.model.config import Role, WatchdogMode
from policy.model.jobs import EndedBy, JobState
from policy.model.text import count
from policy.model.transitions import Stopped
from policy.model.units import HOUR, Instant
from services.core.access import Caller
from services.core.change import Change, NotificationKind, Topic
from services.core.cluster import Cluster
from services.core.job_records import JobRecord
from services.core.paging import Page, newest_first, page_by_id
from services.jobs.lifecycle import Lifecycle, lifecycle
from store.rows import read_row
from store.tables import findings, jobs

_finding = findings.c
_SAME_FINDING_US = HOUR
"""What comes back this soon after it cleared is the same finding, and nobody is told again."""


class FindingKind(StrEnum):
    OVERUSE = "OVERUSE"
    UNACCOUNTED = "UNACCOUNTED"
    IDLE = "IDLE"


Key = tuple[FindingKind, str]
"""With the subject: an attempt's id, or the name of work that has no job."""


class Sighting(NamedTuple):
    attempt: AttemptId | None
    gpus: float
    """The GPUs in use or, for IDLE, the idle ones."""
    detail: str
    certain: bool


class Finding(NamedTuple):
    id: int
    kind: FindingKind
    subject: str
    job_id: int | None
    gpus: float
    detail: str
    certain: bool
    stopped: bool
    found_at: Instant
    cleared_at: Instant | None


def describe(kind: FindingKind, gpus: float, detail: str, job: JobRecord | None, *, stopped: bool) -> str:
    if job is None:
        return f"Work with no job behind it holds {count(gpus, 'GPU')}: {detail}."
    named = f"Job {job.id} ({job.name})"
    if kind is FindingKind.IDLE:
        return f"{named} leaves {gpus:g} of its {count(job.gpus, 'GPU')} idle."
    return f"{named} declared {count(job.gpus, 'GPU')} and uses {gpus:g}: {detail}.{' It was stopped.' * stopped}"


async def list_findings(
    caller: Caller, job_id: int | None, first: int, after: str | None, *, open_only: bool
) -> Page[Finding]:
    """Admins see all. Others see those about jobs whose logs they may read."""
    where: list[ColumnElement[bool]] = []
    if caller.is_auditor:
        return Page([], False, None)
    if not caller.is_admin:
        readable = or_(jobs.c.username == caller.username, jobs.c.team.in_(caller.teams))
        where.append(select(jobs).where(jobs.c.id == _finding.job_id, readable).exists())
    if job_id is not None:
        where.append(_finding.job_id == job_id)
    if open_only:
        where.append(_finding.cleared_at.is_(None))
    rows = await caller.cluster.database.rows(newest_first(select(findings).where(*where), _finding.id, first, after))
    return page_by_id([read_row(Finding, row) for row in rows], first)


async def recent_findings(cluster: Cluster) -> dict[Key, Finding]:
    recent = or_(_finding.cleared_at.is_(None), _finding.cleared_at > cluster.now() - _SAME_FINDING_US)
    rows = await cluster.database.rows(select(findings).where(recent).order_by(_finding.id))
    return {(each.kind, each.subject): each for each in (read_row(Finding, row) for row in rows)}


async def record_findings(
    cluster: Cluster, term: int, known: Mapping[Key, Finding], seen: Mapping[Key, Sighting], to_stop: Collection[Key]
) -> None:
    """Make the open findings those in `seen`. Takes the lock only where something has changed."""
    cleared = [each.id for key, each in known.items() if each.cleared_at is None and key not in seen]
    changed = {key: each for key, each in seen.items() if key in to_stop or _differs(known.get(key), each)}
    if not cleared and not changed:
        return
    job_ids = {each.attempt.job_id for each in changed.values() if each.attempt}
    async with cluster.change(None, term=term) as change, lifecycle(change, job_ids) as steps:
        change.touch(Topic.FINDINGS)
        await change.connection.execute(update(findings).where(_finding.id.in_(cleared)).values(cleared_at=change.now))
        for key, sighting in changed.items():
            job = steps.jobs[sighting.attempt.job_id] if sighting.attempt else None
            stopped = key in to_stop and job is not None and _stop(change, steps, job, sighting)
            await _save(change, key, known.get(key), sighting, stopped=stopped)
            if stopped or key not in known:
                _tell(change, key[0], sighting, job, stopped=stopped)


def _differs(known: Finding | None, sighting: Sighting) -> bool:
    return known is None or (known.gpus, known.certain, known.cleared_at) != (sighting.gpus, sighting.certain, None)


def _stop(change: Change, steps: Lifecycle, job: JobRecord, sighting: Sighting) -> bool:
    """The check took a while, in which the job may have ended or the setting changed."""
    same_attempt = sighting.attempt == (job.id, len(job.attempts))
    if (
        change.config.settings.watchdog is not WatchdogMode.STOP
        or job.state is not JobState.RUNNING
        or not same_attempt
    ):
        return False
    why = f"it declared {count(job.gpus, 'GPU')} and used {sighting.gpus:g}"
    job = steps.apply(job.id, Stopped(EndedBy.WATCHDOG, f"Stopped by the watchdog: {why}."))
    before, after = {"state": JobState.RUNNING}, {"state": job.state, "declared": job.gpus, "used": sighting.gpus}
    change.audit("watchdog.stopped", str(job.id), f"Stopped job {job.id}: {why}", before=before, after=after)
    return True


async def _save(change: Change, key: Key, known: Finding | None, sighting: Sighting, *, stopped: bool) -> None:
    values = {"gpus": sighting.gpus, "detail": sighting.detail, "certain": sighting.certain, "stopped": stopped}
    if known:
        await change.connection.execute(
            update(findings).where(_finding.id == known.id).values(cleared_at=None, **values)
        )
    else:
        job_id = sighting.attempt.job_id if sighting.attempt else None
        new = insert(findings).values(kind=key[0], subject=key[1], job_id=job_id, found_at=change.now, **values)
        await change.connection.execute(new)


def _tell(change: Change, kind: FindingKind, sighting: Sighting, job: JobRecord | None, *, stopped: bool) -> None:
    """Idle GPUs are the submitter's to mend, and one sweep of idle jobs would bury the admins."""
    people = set() if kind is FindingKind.IDLE else set(enabled_admins(change.config))
    data: dict[str, object] = {"kind": kind, "gpus": sighting.gpus, "detail": sighting.detail, "stopped": stopped}
    if job:
        if change.config.users[job.username].role is not Role.AUDITOR:
            people.add(job.username)
        data |= {"jobName": job.name, "declaredGpus": job.gpus}
    message = describe(kind, sighting.gpus, sighting.detail, job, stopped=stopped)
    change.notify(sorted(people), NotificationKind.WATCHDOG_FINDING, message, data, job.id if job else None)
