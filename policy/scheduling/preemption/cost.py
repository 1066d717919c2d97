"""What it costs to pause a job."""

from policy.model.jobs import Job
from policy.model.units import MINUTE, Instant
from policy.scheduling.snapshot import Snapshot

_RESTART_US = MINUTE
"""Counted for every victim, so that among jobs that lose nothing the fewest GPUs are paused."""


def time_at_risk_us(snapshot: Snapshot, job: Job, now: Instant) -> int:
    """How much of its attempt a job would have to repeat if it were paused now."""
    if job.saves_on_signal or job.run is None or job.run.started_at is None:
        return 0
    since_us = max(0, now - max(job.run.started_at, job.checkpoint_at or 0))
    return (
        since_us % snapshot.checkpoint_every_us if snapshot.checkpoint_every_us and job.demand.resumable else since_us
    )


def loss(snapshot: Snapshot, job: Job, now: Instant) -> int:
    """In GPU-microseconds."""
    return job.demand.gpus * (time_at_risk_us(snapshot, job, now) + _RESTART_US)
