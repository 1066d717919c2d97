"""A job, as much of it as the rules need."""

from enum import StrEnum
from typing import NamedTuple

from policy.model.config import TeamPath
from policy.model.reasons import GateCode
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


SYSTEM_PAUSES = frozenset({EndedBy.RECLAIMED, EndedBy.WINDOW, EndedBy.DRAINED})

Placement = tuple[str, ...]
"""Names of the nodes that share a job's GPUs equally."""

Waiver = tuple[str, GateCode]
"""A team, and the limit of its that an approved exception lets one job pass."""


class Demand(NamedTuple):
    """Who wants what. Jobs with equal demands meet the same gates."""

    user: str
    path: TeamPath
    series: str
    gpus: int
    nodes: int | None = None
    no_borrow: bool = False


class Run(NamedTuple):
    """An attempt that has GPUs."""

    nodes: Placement
    started_at: Instant | None = None
    """None while it is starting."""
    stopped_at: Instant | None = None
    """Set once it has been told to stop: it no longer counts against quota, but its GPUs are still taken."""


class Job(NamedTuple):
    id: int
    """Ids rise in the order of submission."""
    demand: Demand
    submitted_at: Instant
    state: JobState = JobState.QUEUED
    requeued_at: Instant | None = None
    has_run: bool = False
    waivers: frozenset[Waiver] = frozenset()
    hold: Placement | None = None
    """Where GPUs that are being released are kept for it."""
    run: Run | None = None
    time_left_us: int | None = None
    """Its time limit, less the attempts before `run`."""
    grace_us: int | None = None
    held_since: Instant | None = None

    @property
    def entered_queue_at(self) -> Instant:
        return self.submitted_at if self.requeued_at is None else self.requeued_at
