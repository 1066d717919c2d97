"""One round of scheduling: a snapshot and an instant in, what to start, stop and hold out."""

from collections import Counter
from collections.abc import Hashable
from heapq import heapify, heappop, heappush

from policy.model.jobs import EndedBy, Job, Placement
from policy.model.reasons import Reason
from policy.model.units import Instant
from policy.scheduling.job_classes import JobClass, class_of, obstacle_among
from policy.scheduling.placement import Shape, fits
from policy.scheduling.plan_state import PlanState, only_borrow_limits
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.waiting import Waiting

_ONE_GPU = Shape(1, 1)
_EFFORT_PER_PLAN = 20_000
"""After looking at this many candidates, a plan leaves further reclaims to the next, which follows at once."""


def plan(snapshot: Snapshot, now: Instant, extra: Job | None = None) -> "Plan":
    """`extra` is a job that has not been submitted, to see what would become of it."""
    return Plan(snapshot, now, extra)


class Plan:
    """Good for as long as its snapshot is unchanged."""

    def __init__(self, snapshot: Snapshot, now: Instant, extra: Job | None) -> None:
        self._snapshot, self._now, self._settings = snapshot, now, snapshot.config.settings
        self._state = state = PlanState(snapshot, now)
        self._classes = {series: list(snapshot.classes[series].values()) for series in snapshot.pools}
        self._left_queue: dict[JobClass, int] = {}
        """How many of a job class's jobs this plan has started or holds GPUs for."""
        self._effort = 0
        self._waiting = Waiting(state)
        self._reasons: dict[Hashable, list[Reason]] = {}
        self.wake_at: Instant | None = None
        """The next instant at which the answer may change with no other event."""

        if extra:
            self._join(extra)
        self._stop_what_may_not_run()
        self._restore_holds()
        self._run_passes()

        self.starts = list(state.starts.values())
        self.stops = list(state.stops.values())
        self.holds: dict[int, Placement | None] = {
            id: nodes
            for id in sorted((snapshot.takers.keys() | state.takers.keys()) - state.starts.keys())
            if (nodes := _hold_of(state.takers, id)) != _hold_of(snapshot.takers, id)
        }
        """Only those that change. A job that starts loses its hold too."""
        self._wake_for_time_limits_and_windows()

    @property
    def is_empty(self) -> bool:
        return not (self.starts or self.stops or self.holds)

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

    def _stop_what_may_not_run(self) -> None:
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
            if snapshot.placed[series] or snapshot.queues[series] or self._classes[series]:
                self._wake(changes_at)

    def _restore_holds(self) -> None:
        state = self._state
        for job in sorted(self._snapshot.takers.values(), key=self._seniority):
            series = job.demand.series
            may_keep = self._settings.lending and state.is_open(series)
            if job.hold and may_keep and state.pools[series].is_promised(job.hold, job.demand.gpus):
                state.hold(job, job.hold)
            else:
                self._join(job)

    def _seniority(self, taker: Job) -> tuple[Instant, int, int]:
        return taker.held_since or 0, *self._snapshot.order(taker)

    def _join(self, job: Job) -> None:
        """Put in the queue, for this plan only, a job that no job class of the snapshot has."""
        job_class = self._snapshot.new_job_class(job.demand)
        job_class.jobs.append(job._replace(hold=None))
        self._classes.setdefault(job.demand.series, []).append(job_class)

    def _run_passes(self) -> None:
        state = self._state
        while True:
            before, self.wake_at = state.decisions, None
            self._run_pass()
            if not (state.takers or any(self._classes.values())):
                self.wake_at = None
                return
            # Without lending, a start helps no other job, unless it brings the holder of a reservation to a limit.
            if state.decisions == before or not (self._settings.lending or state.reservations):
                return

    def _run_pass(self) -> None:
        state = self._state
        state.begin_pass()
        # A taker may start on GPUs that are held for a later one, and never on those held for an earlier one.
        held_earlier: Counter[tuple[str, str]] = Counter()
        for taker in sorted(state.takers.values(), key=self._seniority):
            self._consider_taker(taker, held_earlier)
        if self._settings.lending:
            stops = len(state.stops)
            self._walk(guaranteed=True)
            # A pause can bring other jobs within their guarantees, and those too go before any borrower.
            if len(state.stops) > stops:
                return
        self._walk(guaranteed=False)

    def _walk(self, *, guaranteed: bool) -> None:
        """Take jobs in order: with `guaranteed`, only those within their guarantee, which may reclaim."""
        state, left = self._state, self._left_queue
        line = self._line({s: self._unblocked(s, guaranteed=guaranteed) for s in state.pools}, guaranteed=guaranteed)
        while line:
            rank, _, job_class = heappop(line)
            series, position = job_class.demand.series, left.get(job_class, 0)
            job = job_class.jobs[position]
            if not (self._is_hopeful(series, job_class.shape, guaranteed=guaranteed) or self._may_reserve(job)):
                # Its shape has lost its chance, and so has every other job class of that shape.
                rest = {s: [c for _, _, c in line if c.demand.series == s] for s in state.pools}
                line = self._line(rest, guaranteed=guaranteed)
            elif self._consider(job_class, job, guaranteed=guaranteed):
                left[job_class] = position = position + 1
                if position < len(job_class.jobs):
                    heappush(line, (rank, job_class.jobs[position].id, job_class))
                else:
                    self._classes[series].remove(job_class)
            if not guaranteed and not any(map(state.has_open_gpus, state.pools)):
                return

    def _unblocked(self, series: str, *, guaranteed: bool) -> list[JobClass]:
        """This sieve and the next keep a pass cheap. They drop only job classes that `_consider` would pass over."""
        state, tally, classes = self._state, self._state.tally, self._classes[series]
        if not classes or not state.is_open(series):
            return []
        if not (state.has_open_gpus(series) or (guaranteed and self._could_take(series, _ONE_GPU))):
            return []
        if guaranteed:
            classes = [c for c in classes if c.guarantee and c.guarantee.admits(tally.gpus, c.gpus)]
        return [c for c in classes if not (c.obstacle and c.obstacle.blocks(tally, guaranteed))]

    def _line(self, by_series: dict[str, list[JobClass]], *, guaranteed: bool) -> list[tuple[int, int, JobClass]]:
        """A heap of the job classes whose shape has a chance, or whose first job may reserve."""
        line = []
        for series, classes in by_series.items():
            if not classes:
                continue
            shapes = {job_class.shape for job_class in classes}
            hopeful = {shape for shape in shapes if self._is_hopeful(series, shape, guaranteed=guaranteed)}
            starving_since = self._starving_since(series)
            for job_class in classes:
                job = job_class.jobs[self._left_queue.get(job_class, 0)]
                if job_class.shape in hopeful or (
                    starving_since is not None and job.entered_queue_at <= starving_since
                ):
                    line.append((job_class.rank, job.id, job_class))
        heapify(line)
        return line

    def _is_hopeful(self, series: str, shape: Shape | None, *, guaranteed: bool) -> bool:
        if shape is None:
            return False
        return self._state.fits_now(series, shape) or (guaranteed and self._could_take(series, shape))

    def _could_take(self, series: str, shape: Shape) -> bool:
        borrowers = self._state.borrowers(series)
        self._wake(borrowers.next_unprotected_at)
        # A job that this plan starts on borrowed GPUs can be reclaimed in its turn.
        if self._state.starts:
            self._wake(self._now + self._settings.min_runtime_us)
        return borrowers.could_fit(shape)

    def _consider_taker(self, job: Job, held_earlier: Counter[tuple[str, str]]) -> None:
        state, demand, held = self._state, job.demand, job.hold or ()
        pool = state.pools[demand.series]
        state.let_go(job)
        shape, each = pool.shape(demand), demand.gpus // len(held)
        if shape is None or state.limits(job):
            self._join(job)
        elif all(pool.free[pool.index[node]] - held_earlier[demand.series, node] >= each for node in held):
            state.start(job, held)
        elif state.fits_but_for_holds(demand.series, shape) and state.fits_now(demand.series, shape):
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
        if guaranteed and only_borrow_limits(limits) and self._take(job, shape):
            return True
        if limits:
            job_class.obstacle = obstacle_among(limits, demand)
            self._wake(max((limit.clears_at for limit in limits if limit.clears_at), default=None))
        elif self._may_reserve(job) and fits(pool.usable, shape):
            state.reserve(demand, shape)
        return False

    def _may_reserve(self, job: Job) -> bool:
        """Without a reservation, a stream of small jobs would keep a large one waiting for ever."""
        since = self._starving_since(job.demand.series)
        return since is not None and job.entered_queue_at <= since

    def _starving_since(self, series: str) -> Instant | None:
        """None where no job may reserve, or one already has."""
        after = self._settings.reserve_after_us
        return None if after is None or series in self._state.reservations else self._now - after

    def _take(self, job: Job, shape: Shape) -> bool:
        state, series = self._state, job.demand.series
        if not self._could_take(series, shape):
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


def _hold_of(takers: dict[int, Job], id: int) -> Placement | None:
    return takers[id].hold if id in takers else None
