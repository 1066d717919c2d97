"""Background tasks, the watchdog's findings, and run directories."""

import strawberry

from policy.model.units import Instant
from schema.base import PageInfo, Time, about, input_type, object_type, publish_enum, resolver, time_of
from schema.context import Info
from schema.jobs import Job, load_job
from services.hardware import findings
from services.hardware.findings import FindingKind
from services.operations import background_tasks

publish_enum(
    FindingKind,
    "OVERUSE: a job uses more GPUs than it declared. UNACCOUNTED: work holds GPUs with no job behind it."
    " IDLE: a running job has left GPUs idle for ten minutes.",
)


@object_type
class BackgroundTask:
    """Something that the leading server does again and again."""

    name: str = about("Such as watchdog or storage.")
    every_seconds: float = about("The longest pause between two runs. Some tasks also run when something changes.")
    last_started_at: Time | None = about("When the last complete run began.")
    last_ended_at: Time | None = about("When it ended.")
    succeeded: bool | None = about("Whether it went well. Null before the first run.")
    outcome: str | None = about("What it did, or why it failed, in a few words.")
    next_run_at: Time = about("When the next run is due. In the past while it runs, or while no server leads.")
    requested: bool = about("Whether a run that an admin asked for has yet to end.")

    @classmethod
    def of(cls, task: background_tasks.BackgroundTask, now: Instant) -> "BackgroundTask":
        return cls(
            name=task.name,
            every_seconds=task.every_seconds,
            last_started_at=time_of(task.started_at),
            last_ended_at=time_of(task.ended_at),
            succeeded=task.succeeded,
            outcome=task.outcome,
            next_run_at=Time(task.next_run_at(now)),
            requested=task.requested_revision is not None,
        )


@object_type
class Finding:
    """A difference between the GPUs that are really in use and the ledger."""

    record: strawberry.Private[findings.Finding]
    id: strawberry.ID = about("Ids rise with time.")
    kind: FindingKind = about("What was found.")
    gpus: float = about("The GPUs in use or, for IDLE, the idle ones. Ray can give out parts of a GPU.")
    detail: str = about("What holds the GPUs, in the backend's words.")
    certain: bool = about("Whether the backend is sure whose GPUs these are. Only then is a job ever stopped.")
    stopped: bool = about("Whether the watchdog stopped the job.")
    found_at: Time = about("When it was first reported.")
    cleared_at: Time | None = about("When it was no longer seen. Null while it lasts.")

    @classmethod
    def of(cls, record: findings.Finding) -> "Finding":
        return cls(
            record=record,
            id=strawberry.ID(str(record.id)),
            kind=record.kind,
            gpus=record.gpus,
            detail=record.detail,
            certain=record.certain,
            stopped=record.stopped,
            found_at=Time(record.found_at),
            cleared_at=time_of(record.cleared_at),
        )

    @resolver
    async def job(self, info: Info) -> Job | None:
        """Null for UNACCOUNTED."""
        return await load_job(info.context, self.record.job_id)

    @resolver
    async def message(self, info: Info) -> str:
        """In plain English."""
        job = None if self.record.job_id is None else await info.context.jobs.load(self.record.job_id)
        return findings.describe(self.kind, self.gpus, self.detail, job, stopped=self.stopped)


@object_type
class FindingConnection:
    """A page of findings."""

    nodes: list[Finding] = about("Newest first.")
    page_info: PageInfo = about("Where the page lies.")


@object_type
class RunDirectory:
    """What a finished job has left on the disk."""

    job: Job = about("The job.")
    path: str = about("Where it is, on the server and on the nodes.")
    bytes: float = about("The space that it takes, measured now. A Float, since Int ends at 2 GB.")


@object_type
class RunDirectoryConnection:
    """A page of run directories."""

    nodes: list[RunDirectory] = about("The newest job's first.")
    page_info: PageInfo = about("Where the page lies.")


@input_type
class RunDirectoryFilter:
    """A job must match everything given."""

    user: str | None = about("Its submitter: by default the caller. Only admins may name another.", default=None)
    job_ids: list[strawberry.ID] | None = about("Up to 1,000 jobs, all of them finished.", default=None)
    label: str | None = about("One of its labels.", default=None)
    ended_before: Time | None = about("It ended before this time.", default=None)


@object_type
class Cleaning:
    """What came of removing run directories. Jobs that had none are in neither list."""

    removed_job_ids: list[strawberry.ID] = about("The jobs whose run directories are gone.")
    remaining_job_ids: list[strawberry.ID] = about("Those with files that the server's account may not remove.")
    freed_bytes: float = about("The space that was freed.")
