"""A job, as much of it as the rules need."""

from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from policy.model.config import Settings, TeamPath
from policy.model.reasons import GateCode
from policy.model.specs import Dependency, Submission
from policy.model.units import Instant


class JobState(StrEnum):
    QUEUED = "QUEUED"
    STARTING = "STARTING"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


FINISHED_STATES = frozenset({JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED})


class EndedBy(StrEnum):
    """What ended an attempt."""

    FINISHED = "FINISHED"
    RECLAIMED = "RECLAIMED"
    WINDOW = "WINDOW"
    DRAINED = "DRAINED"
    PAUSED = "PAUSED"
    CANCELLED = "CANCELLED"
    TIME_LIMIT = "TIME_LIMIT"
    WATCHDOG = "WATCHDOG"
    LOST = "LOST"
    FAULT = "FAULT"
    RESTORED = "RESTORED"
    YIELDED = "YIELDED"
    MOVED = "MOVED"
    CLOSED = "CLOSED"
    IDLE = "IDLE"
    UNMET = "UNMET"
    BOOKED = "BOOKED"
    NODE_FAULT = "NODE_FAULT"
    GPUS_IDLE = "GPUS_IDLE"


SYSTEM_PAUSES = frozenset(
    {
        EndedBy.RECLAIMED,
        EndedBy.WINDOW,
        EndedBy.DRAINED,
        EndedBy.YIELDED,
        EndedBy.MOVED,
        EndedBy.BOOKED,
        EndedBy.NODE_FAULT,
    }
)
"""After these a job returns to the queue by itself."""
FREE_STOPS = SYSTEM_PAUSES | {EndedBy.FAULT, EndedBy.GPUS_IDLE}
"""These stop the meter and free the quota at once. After any other, both run on until the processes are gone."""

Placement = tuple[str, ...]
"""Names of the nodes that share a job's GPUs equally."""

Waiver = tuple[str, GateCode]
"""A team, and the limit of its that an approved exception lets one job pass."""
NO_WAIVERS: frozenset[Waiver] = frozenset()

Place = tuple[str, int]
"""A place in the queue, named by the submitter and the id of the job that it was made for."""


class Size(NamedTuple):
    """CPUs and memory on one node. 0 stands for what is not counted."""

    millicpus: int = 0
    memory_mb: int = 0

    @classmethod
    def of(cls, cpus: float | None, memory_gb: float | None) -> "Size":
        return cls(*(max(1, round(amount * 1000)) if amount else 0 for amount in (cpus, memory_gb)))

    @property
    def cpus(self) -> float | None:
        return self.millicpus / 1000 or None

    @property
    def memory_gb(self) -> float | None:
        return self.memory_mb / 1000 or None


class Demand(NamedTuple):
    """Who wants what. Jobs with equal demands meet the same gates."""

    user: str
    path: TeamPath
    series: str
    gpus: int
    nodes: int | None = None
    no_borrow: bool = False
    resumable: bool = False
    asked: Size = Size()
    """On each node. What is left out follows from its GPUs."""
    project: str = ""

    @property
    def team(self) -> str | None:
        return self.path[-1] if self.path else None

    @property
    def gives_way(self) -> bool:
        """Whether it can be asked to yield or to move."""
        return self.resumable and not self.no_borrow


class Ties(NamedTuple):
    """What a job waits for before it joins the queue, and what it is part of."""

    after: tuple[Dependency, ...] = ()
    begin_at: Instant | None = None
    array_id: int | None = None
    throttle: int | None = None
    first_try: int | None = None


# Equal ones share one object, as a sweep has thousands.
_shared_demand = lru_cache(50_000)(Demand)
_shared_size = lru_cache(100)(Size.of)
_shared_ties = lru_cache(100)(Ties)


class Run(NamedTuple):
    """An attempt that has GPUs."""

    nodes: Placement
    started_at: Instant | None = None
    """None while it is starting."""
    stopped_at: Instant | None = None
    """Set once it has been told to stop. Its GPUs are taken until its processes are gone."""
    ended_by: EndedBy | None = None
    created_at: Instant = 0
    ended_at: Instant | None = None
    """The end of its metered time. Until then it counts against quota."""
    is_guest: bool = False
    """It started on GPUs that were reserved for another job."""
    sizes: tuple[Size, ...] = ()
    """What it was given on each node. Empty where nothing was counted."""
    devices: tuple[tuple[int, ...], ...] = ()
    """Its GPUs' indexes on each node. Empty in a plan or a simulation, which only count them."""

    def is_on(self, node: str, device: int | None = None) -> bool:
        if device is None:
            return node in self.nodes
        return any(name == node and device in held for name, held in zip(self.nodes, self.devices, strict=False))


class Job(NamedTuple):
    id: int
    """Ids rise in the order of submission."""
    demand: Demand
    submitted_at: Instant
    time_limit_us: int | None = None
    grace_us: int | None = None
    waivers: frozenset[Waiver] = NO_WAIVERS
    ties: Ties | None = None
    interactive: bool = False
    """Nobody would be there if it ran again by itself."""
    place: Place | None = None
    """Where its team's owners have moved it."""
    run: Run | None = None
    state: JobState = JobState.QUEUED
    requeued_at: Instant | None = None
    ended_at: Instant | None = None
    paused_by: EndedBy | None = None
    auto_resume: bool = False
    message: str | None = None
    used_us: int = 0
    """The metered time of the attempts before `run`."""
    may_finish: bool = False
    """It has run, and no person has paused it since: spent hours and money do not hold it again."""
    hold: Placement | None = None
    """Where GPUs are kept for it while other jobs stop or, if it is being moved, while it does."""
    held_since: Instant | None = None
    yields: int = 0
    """How often it has given way."""
    checkpoint_at: Instant | None = None
    """The last that it reported, in any attempt."""
    saves_on_signal: bool = False
    """It reported a checkpoint after it was last told to stop."""
    is_deferred: bool = False
    """Its ties keep it out of the queue, and no plan sees it."""
    is_extended: bool = False
    """Its time limit has been raised."""

    @classmethod
    def of(cls, id: int, spec: Submission, **status: Any) -> "Job":
        return cls(id, *submitted_part(spec, status.pop("waivers", NO_WAIVERS)), **status)

    @property
    def queued_as(self) -> Place:
        return self.place or (self.demand.user, self.id)

    @property
    def entered_queue_at(self) -> Instant:
        return self.submitted_at if self.requeued_at is None else self.requeued_at

    @property
    def has_run(self) -> bool:
        return self.used_us > 0

    @property
    def time_left_us(self) -> int | None:
        return None if self.time_limit_us is None else max(0, self.time_limit_us - self.used_us)

    def grace_under(self, settings: Settings) -> int:
        return settings.grace_period_us if self.grace_us is None else self.grace_us


def submitted_part(
    spec: Submission, waivers: frozenset[Waiver]
) -> tuple[Demand, Instant, int | None, int | None, frozenset[Waiver], Ties | None, bool]:
    """A job's fields from `demand` to `interactive`."""
    who, asked = (spec.username, spec.team_path), _shared_size(spec.cpus, spec.memory_gb)
    demand = _shared_demand(
        *who, spec.series, spec.gpus, spec.nodes, spec.no_borrow, spec.resumable, asked, spec.project
    )
    ties = spec.after or (), spec.begin_at, spec.array_id, spec.throttle, spec.first_try
    times = spec.submitted_at, spec.time_limit_us, spec.grace_us
    return demand, *times, waivers, _shared_ties(*ties) if any(ties) else None, spec.interactive


STATUS = Job._fields[Job._fields.index("state") :]
"""The fields that a transition changes, beside `run`. Each has a column of its name."""
