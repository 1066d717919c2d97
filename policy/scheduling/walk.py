"""Going through the queue in order, passing over the job classes for which nothing could be done."""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush

from policy.model.units import FOREVER, Instant
from policy.scheduling.decisions import Decisions
from policy.scheduling.job_classes import ClassGroup, JobClass
from policy.scheduling.order import Phase
from policy.scheduling.plan_queue import NOBODY, Entry, PlanQueue
from policy.scheduling.plan_state import PlanState
from policy.scheduling.turns import ends_within


class Walk:
    """One phase of a pass. Its filters are for speed: they drop only jobs that `Decisions` would leave waiting."""

    def __init__(self, state: PlanState, queue: PlanQueue, decisions: Decisions, phase: Phase) -> None:
        self._state, self._queue, self._decisions, self._phase = state, queue, decisions, phase
        self._is_guaranteed = phase is Phase.GUARANTEED

    def run(self) -> None:
        state, queue, decisions, phase = self._state, self._queue, self._decisions, self._phase
        heap = [entry for series in state.pools for entry in self._entries(series)]
        heapify(heap)
        while heap:
            _, _, position, job_class = heappop(heap)
            if self._is_blocked(job_class.group):
                continue
            if decisions.consider(job_class, job_class.jobs[position], phase):
                queue.remove(job_class, position)
                following = queue.first(job_class, position + 1, self._queued_by(job_class))
            else:
                following = self._next_with_more_rights(job_class, position)
            if decisions.must_begin_again or state.has_done_enough or not any(map(self._has_hope, state.pools)):
                return
            if following is not None:
                heappush(heap, self._queue.entry(job_class, following))

    def _entries(self, series: str) -> Iterator[Entry]:
        """Each class's first job if its shape may fit, or else the first that may reserve."""
        if not (classes := self._unblocked(series)):
            return
        shapes = {job_class.shape for job_class in classes}
        may_fit = {shape for shape in shapes if shape and self._decisions.may_fit(series, shape, self._phase)}
        reserving_by = self._reserving_by(series)
        for job_class in classes:
            queued_by = self._queued_by(job_class) if job_class.shape in may_fit else reserving_by
            if (position := self._queue.first(job_class, 0, queued_by)) is not None:
                yield self._queue.entry(job_class, position)

    def _unblocked(self, series: str) -> list[JobClass]:
        tally, groups, guaranteed = self._state.tally, self._queue.groups[series], self._is_guaranteed
        if guaranteed:
            groups = [
                group
                for group in groups
                if group.takes_no_gpu or (group.guarantee and group.guarantee.admits(tally.gpus, 1))
            ]
        elif self._phase is Phase.DUE:
            groups = groups if any(map(self._may_be_due, groups)) else []
        if not groups or not self._has_hope(series):
            return []
        return [
            job_class
            for group in groups
            if not self._is_blocked(group)
            for job_class in group.classes.values()
            if not (job_class.obstacle and job_class.obstacle.blocks(tally, guaranteed))
            and not (guaranteed and group.guarantee and not group.guarantee.admits(tally.gpus, job_class.demand.gpus))
        ]

    def _may_be_due(self, group: ClassGroup) -> bool:
        starving_by = self._queue.starving_by
        return any(not each.jobs[0].has_run or each.waiting_since <= starving_by for each in group.classes.values())

    def _has_hope(self, series: str) -> bool:
        """Whether anything could start or be paused there, in this phase or, as a reservation binds it, the next."""
        state, may_fit = self._state, self._decisions.may_fit
        if not (state.is_open(series) and self._queue.groups[series]):
            return False
        smallest = state.pools[series].smallest
        return (
            series in self._queue.without_gpus
            or may_fit(series, smallest, self._phase)
            or bool(state.snapshot.guests[series] and series not in state.reservations)
            or (self._is_guaranteed and state.settings.takes_turns and may_fit(series, smallest, Phase.DUE))
        )

    def _is_blocked(self, group: ClassGroup) -> bool:
        if group.bar and self._queue.is_barred(group):
            self._state.wake(group.bar.clears_at)
            return True
        return group.obstacle is not None and group.obstacle.blocks(self._state.tally, self._is_guaranteed)

    def _queued_by(self, job_class: JobClass) -> Instant:
        """Which of its jobs belong to this phase."""
        if self._is_guaranteed or not self._state.settings.takes_turns:
            return FOREVER
        if job_class.jobs[0].has_run:
            return self._queue.starving_by if self._phase is Phase.DUE else FOREVER
        return FOREVER if self._phase is Phase.DUE else NOBODY

    def _reserving_by(self, series: str) -> Instant:
        return NOBODY if series in self._state.reservations else self._queue.starving_by

    def _next_with_more_rights(self, job_class: JobClass, position: int) -> int | None:
        """After one has been left waiting: the next that has waited long enough to reserve, or is short enough."""
        queue, job, start = self._queue, job_class.jobs[position], position + 1
        found = []
        if job.entered_queue_at > (reserving_by := self._reserving_by(job.demand.series)):
            found.append(queue.first(job_class, start, reserving_by))
        if job_class.shortest_us < FOREVER:
            for span_us in self._decisions.useful_time_limits(job_class, job, self._phase):
                if not ends_within(job, span_us):
                    found.append(queue.first(job_class, start, self._queued_by(job_class), span_us))
        return min((each for each in found if each is not None), default=None)
