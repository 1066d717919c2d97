"""The watchdog's findings."""

import strawberry

from schema.base import PageInfo, Time, about, filled_from, object_type, publish_enum, resolver
from schema.context import Info
from schema.jobs import Job, load_job
from services.hardware import findings
from services.hardware.findings import FindingKind

publish_enum(
    FindingKind,
    "OVERUSE: a job uses more GPUs than it declared. UNACCOUNTED: work holds GPUs with no job behind it."
    " IDLE: a running job has left GPUs idle for ten minutes.",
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
        return filled_from(record, cls, record=record)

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
