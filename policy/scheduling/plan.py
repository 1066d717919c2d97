"""One round of scheduling: given a snapshot and the time, which jobs to start, to stop and to hold GPUs for."""

from collections import Counter
from collections.abc import Hashable
from heapq import heapify, heappop, heappush

from policy.model.jobs import EndedBy, Job, JobState, Placement
from policy.model.reasons import Reason
from policy.model.units import Instant
from policy.scheduling.job_classes import ClassGroup, JobClass, bar_of, class_of, obstacle_among
from policy.scheduling.placement import Shape, fits
from policy.scheduling.plan_state import PlanState, only_borrow_limits
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.waiting import Waiting

_ONE_GPU = Shape(1, 1)
_EFFORT_PER_PLAN = 20_000
"""After looking at this many possible victims, a plan leaves further reclaims to the next, which follows at once."""
_Turn = tuple[int, int, JobClass, Job]


def plan(snapshot: Snapshot, now: Instant, extra: Job | None = None) -> "Plan":
    """`extra` is a job that has not been submitted, to see what would become of it."""
    return Plan(snapshot, now, extra)


class Plan:
    """Valid only while its snapshot is unchanged. Making one changes no later plan."""

    def __init__(self, snapshot: Snapshot, now: Instant, extra: Job | None) -> None:
        self._snapshot, self._now, self._settings = snapshot, now, snapshot.config.settings
        self._state = state = PlanState(snapshot, now)
        self._groups = {series: list(snapshot.groups[series].values()) for series in snapshot.pools}
        self._queued = snapshot.states[JobState.QUEUED] - len(snapshot.takers)
        self._dequeued: dict[JobClass, int] = {}
        """How many of a job class's jobs this plan has started or holds GPUs for."""
        self._effort = 0
        self._waiting = Waiting(state)
        self._reasons: dict[Hashable, list[Reason]] = {}
        self.wake_at: Instant | None = None
        """When to plan again if nothing else happens first."""

        if extra:
            self._enqueue(extra)
        self._stop_for_time_limits_drains_and_windows()
        self._restore_holds()
        self._run_passes()

        self.starts = list(state.starts.values())
        self.stops = list(state.stops.values())
        self.holds: dict[int, Placement | None] = {
            id: nodes
            for id in sorted((snapshot.takers.keys() | state.takers.keys()) - state.starts.keys())
            if (nodes := _hold_of(state.takers, id)) != _hold_of(snapshot.takers, id)
        }
        """The holds that change, by job id; None ends one. A job that starts loses its hold without an entry here."""
        self._wake_for_time_limits_and_windows()

    @property
    def is_empty(self) -> bool:
        return not (self.starts or self.stops or self.holds)

    def remember_searches(self) -> None:
        """For the scheduler that follows this plan, so that its next does not repeat a long search that failed."""
        self._snapshot.failed_searches = self._state.failed_searches

    def reasons(self, job: Job) -> list[Reason]:
        """Every gate that blocks a queued job once this plan is carried out; none if the plan starts it."""
        if job.id in self._state.starts:
            return []
        job = self._state.takers.get(job.id) or (job._replace(hold=None) if job.hold else job)
        key = class_of(job)
        if key not in self._reasons:
            self._reasons[key] = self._waiting.reasons(job)
        return self._reasons[key]

    def _wake(self, instant: Instant | None) -> None:
        if instant is not None and (self.wake_at is None or instant < self.wake_at):
            self.wake_at = instant

    def _stop_for_time_limits_drains_and_windows(self) -> None:
        state, snapshot = self._state, self._snapshot
        if snapshot.deadlines and min(snapshot.deadlines.values()) <= self._now:
            for id, deadline in snapshot.deadlines.items():
                if deadline <= self._now:
                    state.stop(snapshot.jobs[id], EndedBy.TIME_LIMIT)
        for series, pool in state.pools.items():
            is_open = state.is_open(series)
            if is_open and not pool.drains:
                continue
            for job in snapshot.placed[series].values():
                if job.run and job.run.stopped_at is None and job.id not in state.stops:
                    if not pool.drains.keys().isdisjoint(job.run.nodes):
                        state.stop(job, EndedBy.DRAINED)
                    elif not is_open:
                        state.stop(job, EndedBy.WINDOW)

    def _wake_for_time_limits_and_windows(self) -> None:
        snapshot = self._snapshot
        self._wake(min([at for at in snapshot.deadlines.values() if at > self._now], default=None))
        for start in self.starts:
            if start.job.time_left_us is not None:
                self._wake(self._now + start.job.time_left_us)
        for series, (_, changes_at) in self._state.windows.items():
            if snapshot.placed[series] or snapshot.queues[series] or self._groups[series]:
                self._wake(changes_at)

    def _restore_holds(self) -> None:
        state = self._state
        for job in sorted(self._snapshot.takers.values(), key=self._oldest_hold_first):
            series = job.demand.series
            may_keep = self._settings.lending and state.is_open(series)
            if job.hold and may_keep and state.pools[series].will_have_room(job.hold, job.demand.gpus):
                state.hold(job, job.hold)
            else:
                self._enqueue(job)

    def _oldest_hold_first(self, taker: Job) -> tuple[Instant, int, int]:
        return taker.held_since or 0, *self._snapshot.order(taker)

    def _enqueue(self, job: Job) -> None:
        """Queue a job for this plan only: one that is not submitted yet, or a taker that has lost its hold."""
        job, group = job._replace(hold=None), self._snapshot.new_group(job.demand)
        self._snapshot.new_job_class(group, job).jobs.append(job)
        self._groups.setdefault(job.demand.series, []).append(group)
        self._queued += 1

    def _run_passes(self) -> None:
        state = self._state
        while True:
            before, self.wake_at = state.decisions, None
            self._run_pass()
            if not (state.takers or self._queued):
                self.wake_at = None
                return
            # Without lending, another pass helps only if a start put a job at a limit and so ended its reservation.
            if state.decisions == before or not (self._settings.lending or state.reservations):
                return

    def _run_pass(self) -> None:
        state = self._state
        state.begin_pass()
        # A taker may start on GPUs that are held for a later one, and never on those held for an earlier one.
        held_earlier: Counter[tuple[str, str]] = Counter()
        for taker in sorted(state.takers.values(), key=self._oldest_hold_first):
            self._consider_taker(taker, held_earlier)
        if self._settings.lending:
            stops = len(state.stops)
            self._schedule_queue(guaranteed=True)
            # A pause can bring other jobs within their guarantees, and those too go before any borrower.
            if len(state.stops) > stops:
                return
        self._schedule_queue(guaranteed=False)

    def _schedule_queue(self, *, guaranteed: bool) -> None:
        """Try the queued jobs in order. With `guaranteed`, only those within their guarantee, which may reclaim."""
        state, dequeued = self._state, self._dequeued
        heap = self._heap({s: self._unblocked(s, guaranteed=guaranteed) for s in state.pools}, guaranteed=guaranteed)
        while heap:
            rank, _, job_class, job = heappop(heap)
            series, position = job_class.demand.series, dequeued.get(job_class, 0)
            if self._is_blocked(job_class.group, guaranteed=guaranteed):
                continue
            if job is not job_class.jobs[position]:
                # A job of its class has gone before it and could not start.
                if (not guaranteed or state.within_guarantee(job.demand)) and not state.limits(job):
                    self._reserve_if_due(job_class, job)
            elif not (self._may_fit(series, job_class.shape, guaranteed=guaranteed) or self._may_reserve(job)):
                # Earlier jobs took the room for this shape. Rebuilding the heap drops every job class of that shape.
                rest = {s: [c for _, _, c, _ in heap if c.demand.series == s] for s in state.pools}
                rest[series].append(job_class)
                heap = self._heap(rest, guaranteed=guaranteed, after=(rank, job.id))
            elif self._consider(job_class, job, guaranteed=guaranteed):
                dequeued[job_class] = position = position + 1
                self._queued -= 1
                if position < len(job_class.jobs):
                    heappush(heap, _turn(job_class, job_class.jobs[position]))
            elif (later := job_class.first_queued_by(self._reservation_cutoff(series), position)) and later is not job:
                heappush(heap, _turn(job_class, later))
            if not guaranteed and not any(map(state.has_open_gpus, state.pools)):
                return

    def _unblocked(self, series: str, *, guaranteed: bool) -> list[JobClass]:
        """For speed, this and `_heap` filter out job classes that `_consider` would reject anyway."""
        state, tally, groups = self._state, self._state.tally, self._groups[series]
        if not groups or not state.is_open(series):
            return []
        if not (state.has_open_gpus(series) or (guaranteed and self._could_reclaim(series, _ONE_GPU))):
            return []
        if guaranteed:
            groups = [group for group in groups if group.guarantee and group.guarantee.admits(tally.gpus, 1)]
        return [
            job_class
            for group in groups
            if not self._is_blocked(group, guaranteed=guaranteed)
            for job_class in group.classes.values()
            if not (job_class.obstacle and job_class.obstacle.blocks(tally, guaranteed))
            and not (guaranteed and group.guarantee and not group.guarantee.admits(tally.gpus, job_class.demand.gpus))
            and self._dequeued.get(job_class, 0) < len(job_class.jobs)
        ]

    def _is_blocked(self, group: ClassGroup, *, guaranteed: bool) -> bool:
        if group.bar and self._state.still_blocks(group.bar, group.any_job):
            self._wake(group.bar.clears_at)
            return True
        return group.obstacle is not None and group.obstacle.blocks(self._state.tally, guaranteed)

    def _heap(
        self, by_series: dict[str, list[JobClass]], *, guaranteed: bool, after: tuple[int, int] | None = None
    ) -> list[_Turn]:
        """In queue order, each class's first job if its shape may fit, or else the first that may reserve."""
        heap = []
        for series, classes in by_series.items():
            if not classes:
                continue
            shapes = {job_class.shape for job_class in classes}
            may_fit = {shape for shape in shapes if self._may_fit(series, shape, guaranteed=guaranteed)}
            cutoff = self._reservation_cutoff(series)
            for job_class in classes:
                position = self._dequeued.get(job_class, 0)
                first = job_class.jobs[position]
                has_had_turn = after is not None and (job_class.group.rank, first.id) <= after
                may_start = job_class.shape in may_fit and not has_had_turn
                if job := first if may_start else job_class.first_queued_by(cutoff, position):
                    heap.append(_turn(job_class, job))
        heapify(heap)
        return heap

    def _may_fit(self, series: str, shape: Shape | None, *, guaranteed: bool) -> bool:
        if shape is None:
            return False
        return self._state.fits_now(series, shape) or (guaranteed and self._could_reclaim(series, shape))

    def _could_reclaim(self, series: str, shape: Shape) -> bool:
        borrowers = self._state.borrowers(series)
        self._wake(borrowers.next_unprotected_at)
        # A job that this plan starts may be borrowing, and can be reclaimed once it has run for the minimum.
        if self._state.starts:
            self._wake(self._now + self._settings.min_runtime_us)
        return borrowers.could_fit(shape)

    def _consider_taker(self, job: Job, held_earlier: Counter[tuple[str, str]]) -> None:
        state, demand, held = self._state, job.demand, job.hold or ()
        pool = state.pools[demand.series]
        state.release_hold(job)
        shape, each = pool.shape(demand), demand.gpus // len(held)
        if shape is None or state.limits(job):
            self._enqueue(job)
        elif all(pool.free[pool.index[node]] - held_earlier[demand.series, node] >= each for node in held):
            state.start(job, held)
        elif state.fits_ignoring_holds(demand.series, shape) and state.fits_now(demand.series, shape):
            state.start(job, pool.fullest(pool.open_now(), shape))
        else:
            state.hold(job, held)
            held_earlier.update({(demand.series, node): each for node in held})

    def _consider(self, job_class: JobClass, job: Job, *, guaranteed: bool) -> bool:
        """Whether the job left the queue, by starting or by having GPUs held for it."""
        state, demand, shape = self._state, job.demand, job_class.shape
        if shape is None:
            return False
        series, pool = demand.series, state.pools[demand.series]
        if guaranteed and not state.within_guarantee(demand):
            return False
        limits = state.limits(job)
        if not limits and state.fits_now(series, shape):
            state.start(job, pool.fullest(pool.open_now(), shape))
            return True
        if guaranteed and only_borrow_limits(limits) and self._reclaim_for(job, shape):
            return True
        if limits:
            group, job_class.obstacle = job_class.group, obstacle_among(limits, demand)
            group.obstacle = obstacle_among(limits, demand, any_size=True)
            group.bar = next(filter(None, (bar_of(limit, demand) for limit in limits)), None)
            self._wake(max((limit.clears_at for limit in limits if limit.clears_at), default=None))
        else:
            self._reserve_if_due(job_class, job)
        return False

    def _reserve_if_due(self, job_class: JobClass, job: Job) -> None:
        shape, pool = job_class.shape, self._state.pools[job.demand.series]
        if shape and self._may_reserve(job) and fits(pool.usable, shape):
            self._state.reserve(job, shape)

    def _may_reserve(self, job: Job) -> bool:
        """Without a reservation, a stream of small jobs would keep a large one waiting for ever."""
        cutoff = self._reservation_cutoff(job.demand.series)
        return cutoff is not None and job.entered_queue_at <= cutoff

    def _reservation_cutoff(self, series: str) -> Instant | None:
        """Jobs queued by this instant may reserve. None if reservations are off, or the series already has one."""
        after = self._settings.reserve_after_us
        return None if after is None or series in self._state.reservations else self._now - after

    def _reclaim_for(self, job: Job, shape: Shape) -> bool:
        state, series = self._state, job.demand.series
        if not self._could_reclaim(series, shape):
            return False
        if self._effort > _EFFORT_PER_PLAN:
            self._wake(self._now)
            return False
        search = state.borrowers(series).search(job, shape)
        self._effort += search.effort
        self._wake(search.retry_at)
        if search.nodes is None:
            return False
        for victim in search.victims:
            state.stop(victim, EndedBy.RECLAIMED, job)
        state.hold(job, search.nodes)
        return True


def _turn(job_class: JobClass, job: Job) -> _Turn:
    return job_class.group.rank, job.id, job_class, job


def _hold_of(takers: dict[int, Job], id: int) -> Placement | None:
    return takers[id].hold if id in takers else None
