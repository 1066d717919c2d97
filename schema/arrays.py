"""Arrays and sweeps, and how a set of jobs stands."""

from collections import Counter

import strawberry

from policy.model.arrays import array_name
from policy.model.jobs import FINISHED_STATES, JobState
from policy.model.specs import Dependency
from schema.base import about, object_type, resolver
from schema.context import Info
from services.core.job_records import JobRecord


@object_type
class JobSummary:
    """How many jobs are in each state."""

    total: int = about("In all states.")
    unfinished: int = about("Queued, running or paused.")
    queued: int = about("QUEUED.")
    running: int = about("STARTING or RUNNING.")
    paused: int = about("PAUSED.")
    succeeded: int = about("SUCCEEDED.")
    failed: int = about("FAILED.")
    cancelled: int = about("CANCELLED.")

    @classmethod
    def of(cls, states: Counter[JobState]) -> "JobSummary":
        counts = {state.lower(): states[state] for state in JobState}
        counts["running"] += counts.pop("starting")
        unfinished = sum(count for state, count in states.items() if state not in FINISHED_STATES)
        return cls(total=states.total(), unfinished=unfinished, **counts)


@object_type
class JobArray:
    """The tasks of an array, or the jobs of a sweep."""

    member: strawberry.Private[JobRecord]
    id: strawberry.ID = about("That of its first job.")
    is_sweep: bool = about("Whether its jobs have commands of their own, and no indexes.")
    throttle: int | None = about("How many of its tasks may be in the queue or running at once.")

    @classmethod
    def of(cls, job: JobRecord) -> "JobArray | None":
        id, is_sweep = strawberry.ID(str(job.array_id)), job.array_index is None
        return cls(member=job, id=id, is_sweep=is_sweep, throttle=job.throttle) if job.array_id else None

    @resolver
    def name(self) -> str:
        """Its jobs' name, without their index or line."""
        return array_name(self.member.name, self.is_sweep)

    @resolver
    async def summary(self, info: Info) -> JobSummary:
        """How its jobs stand. One that has been retried is counted as its retry."""
        return JobSummary.of(await info.context.array_states.load(int(self.id)))


@object_type
class JobDependency:
    """Something that a job waits for. A retry stands in for the job that it retries."""

    id: strawberry.ID = about("Of a job's first try, or of an array or sweep.")
    is_array: bool = about("Whether all jobs of that array or sweep are meant.")
    needs_success: bool = about("False if any end will do.")

    @classmethod
    def of(cls, each: Dependency) -> "JobDependency":
        return cls(id=strawberry.ID(str(each.id)), is_array=each.is_array, needs_success=each.needs_success)
