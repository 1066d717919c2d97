"""Where a job, a team or a person stands in sharing a full cluster."""

from policy.model.jobs import Job, JobState
from policy.model.units import HOUR, SECOND, Instant
from policy.scheduling.order import Order
from policy.scheduling.preemption.victims import turn_ends_at
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope
from policy.scheduling.turns import due_at, turn_us
from schema.base import Time, about, object_type, time_of
from services.core.cluster import Cluster


@object_type
class Turn:
    """A job's part in taking turns on borrowed GPUs."""

    seconds: float | None = about("If it is resumable: how long its turn is. This doubles each time that it gives way.")
    yields: int = about("How often it has given way.")
    ends_at: Time | None = about("While it is resumable and runs on borrowed GPUs: from when it may have to give way.")
    due_at: Time | None = about("While QUEUED: from when it is due a turn, if it ever is again.")

    @classmethod
    def of(cls, snapshot: Snapshot, job: Job | None, now: Instant) -> "Turn | None":
        settings = snapshot.config.settings
        if job is None or not settings.takes_turns:
            return None
        return cls(
            seconds=turn_us(job, settings) / SECOND if job.demand.resumable else None,
            yields=job.yields,
            ends_at=time_of(turn_ends_at(snapshot, job, now)),
            due_at=time_of(due_at(job, settings)) if job.state is JobState.QUEUED else None,
        )


@object_type
class Standing:
    """What fair share orders the queue by. At one priority the lower ratio goes first: of teams, then of people."""

    name: str = about("The team's key, or the username.")
    gpu_hours: float = about("Its use, in which each hour counts half after every fairShareHalfLife.")
    share: int = about("What a team's use is weighed against: its guarantee, and at least 1. For a person, 1.")
    ratio: float = about("gpuHours over share.")

    @classmethod
    def of(cls, cluster: Cluster, scope: Scope, name: str) -> "Standing | None":
        if cluster.config.settings.half_life_us is None:
            return None
        found = Order(cluster.snapshot, cluster.now()).standing(scope)
        hours = found.gpu_seconds * SECOND / HOUR
        return cls(name=name, gpu_hours=hours, share=found.share, ratio=hours / found.share)


@object_type
class JobStanding:
    """The standings that decide a job's place, in the order in which they are compared."""

    teams: list[Standing] = about("From the root down to its own. Jobs with no team are one team, with an empty name.")
    user: Standing = about("Its submitter's.")
