"""The queue as one plan sees it: the snapshot's job classes, less the jobs that the plan has dealt with."""

from collections.abc import Iterator

from policy.model.jobs import Job, JobState
from policy.model.units import FOREVER, Instant
from policy.scheduling.job_classes import ClassGroup, JobClass
from policy.scheduling.order import Order, Rank
from policy.scheduling.plan_state import PlanState
from policy.scheduling.turns import ends_within

NOBODY: Instant = -FOREVER
"""No job was queued by this instant."""
Entry = tuple[Rank, int, int, JobClass]
"""A waiting job as a heap holds it: first in the order comes out first."""


class PlanQueue:
    def __init__(self, state: PlanState) -> None:
        self._state, snapshot = state, state.snapshot
        self.order = Order(snapshot, state.now)
        self.groups = {series: list(snapshot.groups[series].values()) for series in snapshot.pools}
        queued = snapshot.states[JobState.QUEUED] - snapshot.deferrals.queued
        self.length = queued - sum(not job.run for job in snapshot.takers.values())
        after = state.settings.reserve_after_us
        self.starving_by = NOBODY if after is None else state.now - after
        """Jobs queued by this instant have waited `reserve_after`."""
        self.without_gpus = {series for series, queued in snapshot.queued_without_gpus.items() if queued}
        """The series on which such jobs wait."""
        self._gone: dict[JobClass, set[int]] = {}
        self._fronts: dict[JobClass, int] = {}
        self.with_starving = set(filter(self._has_starving, self.without_gpus))
        """Those of them on which a job with GPUs may be about to reserve."""

    def _has_starving(self, series: str) -> bool:
        classes = (each for group in self.groups.get(series, ()) for each in group.classes.values() if each.demand.gpus)
        return any(self.first(job_class, 0, self.starving_by) is not None for job_class in classes)

    def add(self, job: Job) -> None:
        """For this plan only: a job that is not submitted yet, or a taker that has lost its hold."""
        snapshot = self._state.snapshot
        job, group = job._replace(hold=None), snapshot.new_group(job.demand)
        snapshot.new_job_class(group, job).jobs.append(job)
        self.groups.setdefault(job.demand.series, []).append(group)
        self.length += 1
        if group.takes_no_gpu:
            self.without_gpus.add(job.demand.series)
            self.with_starving.update(filter(self._has_starving, [job.demand.series]))

    def remove(self, job_class: JobClass, position: int) -> None:
        gone, front = self._gone.setdefault(job_class, set()), self._fronts.get(job_class, 0)
        gone.add(position)
        while front in gone:
            front += 1
        self._fronts[job_class] = front
        self.length -= 1

    def entry(self, job_class: JobClass, position: int) -> Entry:
        return *self.order.key(job_class.jobs[position]), position, job_class

    def first(
        self, job_class: JobClass, start: int = 0, queued_by: Instant = FOREVER, within_us: int | None = None
    ) -> int | None:
        """The position of its first such job from `start` on. A paused job keeps its place, so any may be the one."""
        if job_class.waiting_since > queued_by or (within_us is not None and job_class.shortest_us > within_us):
            return None
        jobs, gone = job_class.jobs, self._gone.get(job_class, ())
        for position in range(max(start, self._fronts.get(job_class, 0)), len(jobs)):
            job = jobs[position]
            is_such = job.entered_queue_at <= queued_by and (within_us is None or ends_within(job, within_us))
            if is_such and position not in gone:
                return position
        if queued_by < FOREVER or within_us is not None:
            job_class.renew_bounds()
        return None

    def jobs(self, job_class: JobClass) -> Iterator[Job]:
        position = self.first(job_class)
        while position is not None:
            yield job_class.jobs[position]
            position = self.first(job_class, position + 1)

    def is_barred(self, group: ClassGroup) -> bool:
        return group.bar is not None and self._state.still_blocks(group.bar, group)
