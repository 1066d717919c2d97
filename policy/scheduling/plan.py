"""One round of scheduling: a snapshot and an instant in, what to start, stop and hold out."""

from collections import Counter
from collections.abc import Hashable
from heapq import heapify, heappop, heappush

from policy.model.jobs import EndedBy, Job, Placement
from policy.model.reasons import Reason
from policy.model.units import Instant
from policy.scheduling.job_classes import Cohort, cohort_of, obstacle_among
from policy.scheduling.placement import Shape, fits
from policy.scheduling.plan_state import Board, only_borrow_limits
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
        self._board = board = Board(snapshot, now)
        self._cohorts = {series: list(snapshot.cohorts[series].values()) for series in snapshot.pools}
        self._left_queue: dict[Cohort, int] = {}
        """How many of a cohort's jobs this plan has started or holds GPUs for."""
        self._effort = 0
        self._waiting = Waiting(board)
        self._reasons: dict[Hashable, list[Reason]] = {}
        self.wake_at: Instant | None = None
        """The next instant at which the answer may change with no other event."""

        if extra:
            self._join(extra)
        self._stop_what_may_not_run()
        self._restore_holds()
        self._run_passes()

        self.starts = list(board.starts.values())
        self.stops = list(board.stops.values())
        self.holds: dict[int, Placement | None] = {
            id: nodes
            for id in sorted((snapshot.takers.keys() | board.takers.keys()) - board.starts.keys())
            if (nodes := _hold_of(board.takers, id)) != _hold_of(snapshot.takers, id)
        }
        """Only those that change. A job that starts loses its hold too."""
        self._wake_for_time_limits_and_windows()

    @property
    def is_empty(self) -> bool:
        return not (self.starts or self.stops or self.holds)

    def reasons(self, job: Job) -> list[Reason]:
        """Every gate that blocks a queued job once this plan is carried out; none if the plan starts it."""
        if job.id in self._board.starts:
            return []
        job = self._board.takers.get(job.id) or (job._replace(hold=None) if job.hold else job)
        key = cohort_of(job)
        if key not in self._reasons:
            self._reasons[key] = self._waiting.reasons(job)
        return self._reasons[key]

    def _wake(self, instant: Instant | None) -> None:
        if instant is not None and (self.wake_at is None or instant < self.wake_at):
            self.wake_at = instant

    def _stop_what_may_not_run(self) -> None:
        board, snapshot = self._board, self._snapshot
        if snapshot.deadlines and min(snapshot.deadlines.values()) <= self._now:
            for id, deadline in snapshot.deadlines.items():
                if deadline <= self._now:
                    board.stop(snapshot.jobs[id], EndedBy.TIME_LIMIT)
        for series, pool in board.pools.items():
            is_open = board.is_open(series)
            if is_open and not pool.drains:
                continue
            for job in snapshot.placed[series].values():
                if job.run and job.run.stopped_at is None and job.id not in board.stops:
                    if not pool.drains.keys().isdisjoint(job.run.nodes):
                        board.stop(job, EndedBy.DRAINED)
                    elif not is_open:
                        board.stop(job, EndedBy.WINDOW)

    def _wake_for_time_limits_and_windows(self) -> None:
        snapshot = self._snapshot
        self._wake(min([at for at in snapshot.deadlines.values() if at > self._now], default=None))
        for start in self.starts:
            if start.job.time_left_us is not None:
                self._wake(self._now + start.job.time_left_us)
        for series, (_, changes_at) in self._board.windows.items():
            if snapshot.placed[series] or snapshot.queues[series] or self._cohorts[series]:
                self._wake(changes_at)

    def _restore_holds(self) -> None:
        board = self._board
        for job in sorted(self._snapshot.takers.values(), key=self._seniority):
            series = job.demand.series
            may_keep = self._settings.lending and board.is_open(series)
            if job.hold and may_keep and board.pools[series].is_promised(job.hold, job.demand.gpus):
                board.hold(job, job.hold)
            else:
                self._join(job)

    def _seniority(self, taker: Job) -> tuple[Instant, int, int]:
        return taker.held_since or 0, *self._snapshot.order(taker)

    def _join(self, job: Job) -> None:
        """Put in the queue, for this plan only, a job that no cohort of the snapshot has."""
        cohort = self._snapshot.new_cohort(job.demand)
        cohort.jobs.append(job._replace(hold=None))
        self._cohorts.setdefault(job.demand.series, []).append(cohort)

    def _run_passes(self) -> None:
        board = self._board
        while True:
            before, self.wake_at = board.decisions, None
            self._run_pass()
            if not (board.takers or any(self._cohorts.values())):
                self.wake_at = None
                return
            # Without lending, a start helps no other job, unless it brings the holder of a reservation to a limit.
            if board.decisions == before or not (self._settings.lending or board.reservations):
                return

    def _run_pass(self) -> None:
        board = self._board
        board.begin_pass()
        # A taker may start on GPUs that are held for a later one, and never on those held for an earlier one.
        held_earlier: Counter[tuple[str, str]] = Counter()
        for taker in sorted(board.takers.values(), key=self._seniority):
            self._consider_taker(taker, held_earlier)
        if self._settings.lending:
            stops = len(board.stops)
            self._walk(guaranteed=True)
            # A pause can bring other jobs within their guarantees, and those too go before any borrower.
            if len(board.stops) > stops:
                return
        self._walk(guaranteed=False)

    def _walk(self, *, guaranteed: bool) -> None:
        """Take jobs in order: with `guaranteed`, only those within their guarantee, which may reclaim."""
        board, left = self._board, self._left_queue
        line = self._line({s: self._unblocked(s, guaranteed=guaranteed) for s in board.pools}, guaranteed=guaranteed)
        while line:
            rank, _, cohort = heappop(line)
            series, position = cohort.demand.series, left.get(cohort, 0)
            job = cohort.jobs[position]
            if not (self._is_hopeful(series, cohort.shape, guaranteed=guaranteed) or self._may_reserve(job)):
                # Its shape has lost its chance, and so has every other cohort of that shape.
                rest = {s: [c for _, _, c in line if c.demand.series == s] for s in board.pools}
                line = self._line(rest, guaranteed=guaranteed)
            elif self._consider(cohort, job, guaranteed=guaranteed):
                left[cohort] = position = position + 1
                if position < len(cohort.jobs):
                    heappush(line, (rank, cohort.jobs[position].id, cohort))
                else:
                    self._cohorts[series].remove(cohort)
            if not guaranteed and not any(map(board.has_open_gpus, board.pools)):
                return

    def _unblocked(self, series: str, *, guaranteed: bool) -> list[Cohort]:
        """This sieve and the next keep a pass cheap. They drop only cohorts that `_consider` would pass over."""
        board, tally, cohorts = self._board, self._board.tally, self._cohorts[series]
        if not cohorts or not board.is_open(series):
            return []
        if not (board.has_open_gpus(series) or (guaranteed and self._could_take(series, _ONE_GPU))):
            return []
        if guaranteed:
            cohorts = [c for c in cohorts if c.guarantee and c.guarantee.admits(tally.gpus, c.gpus)]
        return [c for c in cohorts if not (c.obstacle and c.obstacle.blocks(tally, guaranteed))]

    def _line(self, by_series: dict[str, list[Cohort]], *, guaranteed: bool) -> list[tuple[int, int, Cohort]]:
        """A heap of the cohorts whose shape has a chance, or whose first job may reserve."""
        line = []
        for series, cohorts in by_series.items():
            if not cohorts:
                continue
            shapes = {cohort.shape for cohort in cohorts}
            hopeful = {shape for shape in shapes if self._is_hopeful(series, shape, guaranteed=guaranteed)}
            starving_since = self._starving_since(series)
            for cohort in cohorts:
                job = cohort.jobs[self._left_queue.get(cohort, 0)]
                if cohort.shape in hopeful or (starving_since is not None and job.entered_queue_at <= starving_since):
                    line.append((cohort.rank, job.id, cohort))
        heapify(line)
        return line

    def _is_hopeful(self, series: str, shape: Shape | None, *, guaranteed: bool) -> bool:
        if shape is None:
            return False
        return self._board.fits_now(series, shape) or (guaranteed and self._could_take(series, shape))

    def _could_take(self, series: str, shape: Shape) -> bool:
        borrowers = self._board.borrowers(series)
        self._wake(borrowers.next_unprotected_at)
        # A job that this plan starts on borrowed GPUs can be reclaimed in its turn.
        if self._board.starts:
            self._wake(self._now + self._settings.min_runtime_us)
        return borrowers.could_fit(shape)

    def _consider_taker(self, job: Job, held_earlier: Counter[tuple[str, str]]) -> None:
        board, demand, held = self._board, job.demand, job.hold or ()
        pool = board.pools[demand.series]
        board.let_go(job)
        shape, each = pool.shape(demand), demand.gpus // len(held)
        if shape is None or board.limits(job):
            self._join(job)
        elif all(pool.free[pool.index[node]] - held_earlier[demand.series, node] >= each for node in held):
            board.start(job, held)
        elif board.fits_but_for_holds(demand.series, shape) and board.fits_now(demand.series, shape):
            board.start(job, pool.fullest(pool.open_now(), shape))
        else:
            board.hold(job, held)
            held_earlier.update({(demand.series, node): each for node in held})

    def _consider(self, cohort: Cohort, job: Job, *, guaranteed: bool) -> bool:
        """Whether the job left the queue, by starting or by having GPUs held for it."""
        board, demand, shape = self._board, job.demand, cohort.shape
        if shape is None:
            return False
        series, pool = demand.series, board.pools[demand.series]
        if guaranteed and not board.within_guarantee(demand):
            return False
        limits = board.limits(job)
        if not limits and board.fits_now(series, shape):
            board.start(job, pool.fullest(pool.open_now(), shape))
            return True
        if guaranteed and only_borrow_limits(limits) and self._take(job, shape):
            return True
        if limits:
            cohort.obstacle = obstacle_among(limits, demand)
            self._wake(max((limit.clears_at for limit in limits if limit.clears_at), default=None))
        elif self._may_reserve(job) and fits(pool.usable, shape):
            board.reserve(demand, shape)
        return False

    def _may_reserve(self, job: Job) -> bool:
        """Without a reservation, a stream of small jobs would keep a large one waiting for ever."""
        since = self._starving_since(job.demand.series)
        return since is not None and job.entered_queue_at <= since

    def _starving_since(self, series: str) -> Instant | None:
        """None where no job may reserve, or one already has."""
        after = self._settings.reserve_after_us
        return None if after is None or series in self._board.reservations else self._now - after

    def _take(self, job: Job, shape: Shape) -> bool:
        board, series = self._board, job.demand.series
        if not self._could_take(series, shape):
            return False
        if self._effort > _EFFORT_PER_PLAN:
            self._wake(self._now)
            return False
        search = board.borrowers(series).search(job, shape)
        self._effort += search.effort
        self._wake(search.retry_at)
        if search.nodes is None:
            return False
        for victim in search.victims:
            board.stop(victim, EndedBy.RECLAIMED, job)
        board.hold(job, search.nodes)
        return True


def _hold_of(takers: dict[int, Job], id: int) -> Placement | None:
    return takers[id].hold if id in takers else None
