"""One round of scheduling: a snapshot and an instant in, what to start, stop and hold out."""

from collections.abc import Hashable, Iterable, Iterator
from heapq import heapify, heappop, heappush

from policy.board import Board, only_borrow_limits
from policy.jobs import EndedBy, Job, Placement
from policy.placement import Shape, fits
from policy.reasons import Reason
from policy.reclaim import Reclaim
from policy.snapshot import Snapshot, cohort_of
from policy.units import Instant
from policy.waiting import reasons_for_waiting

Lane = tuple[int, int, Job, Iterator[Job]]
"""A cohort's first job that is still waiting, behind its place in the order, and the rest of the cohort."""


def plan(snapshot: Snapshot, now: Instant, extra: Job | None = None) -> "Plan":
    """`extra` is a job that has not been submitted, to see what would become of it."""
    return Plan(snapshot, now, extra)


class Plan:
    """Good for as long as its snapshot is unchanged."""

    def __init__(self, snapshot: Snapshot, now: Instant, extra: Job | None) -> None:
        self._snapshot, self._now, self._settings = snapshot, now, snapshot.config.settings
        self._board = board = Board(snapshot, now)
        self._extra = extra
        self._lanes: dict[str, list[Lane]] = {}
        self._reasons: dict[Hashable, list[Reason]] = {}
        self._hopeless: set[Hashable] = set()
        self.wake_at: Instant | None = None
        """The next instant at which the answer may change with no other event."""

        self._stop_what_may_not_run()
        self._restore_holds()
        decided = -1
        while decided < len(board.starts) + len(board.stops):
            decided = len(board.starts) + len(board.stops)
            self._run_pass()

        self.starts = list(board.starts.values())
        self.stops = list(board.stops.values())
        self.holds: dict[int, Placement | None] = {
            id: nodes
            for id in (snapshot.takers.keys() | board.takers.keys()) - board.starts.keys()
            if (nodes := _hold_of(board.takers, id)) != _hold_of(snapshot.takers, id)
        }
        """Only those that change. A job that starts loses its hold too."""
        self._wake_for_what_runs()

    @property
    def is_empty(self) -> bool:
        return not (self.starts or self.stops or self.holds)

    def reasons(self, job: Job) -> list[Reason]:
        """Every gate that blocks a queued job once this plan is carried out; none if the plan starts it."""
        if job.id in self._board.starts:
            return []
        job = self._board.takers.get(job.id) or job._replace(hold=None)
        key = cohort_of(job)
        if key not in self._reasons:
            self._reasons[key] = reasons_for_waiting(self._board, job)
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
            if board.is_open(series) and not pool.drains:
                continue
            for job in snapshot.placed[series].values():
                if job.run and job.run.stopped_at is None and job.id not in board.stops:
                    if any(node in pool.drains for node in job.run.nodes):
                        board.stop(job, EndedBy.DRAINED)
                    elif not board.is_open(series):
                        board.stop(job, EndedBy.WINDOW)

    def _wake_for_what_runs(self) -> None:
        board, snapshot = self._board, self._snapshot
        self._wake(min((at for at in snapshot.deadlines.values() if at > self._now), default=None))
        for start in self.starts:
            if start.job.time_left_us is not None:
                self._wake(self._now + start.job.time_left_us)
            self._wake(board.windows[start.job.demand.series][1])
        # A job that starts on borrowed cards can be reclaimed in its turn.
        if self._settings.lending and self.starts and any(self._lanes.values()):
            self._wake(self._now + self._settings.min_runtime_us)
        for series, (is_open, changes_at) in board.windows.items():
            if snapshot.placed[series] or (not is_open and (snapshot.cohorts[series] or self._lanes.get(series))):
                self._wake(changes_at)

    def _restore_holds(self) -> None:
        board = self._board
        for job in sorted(self._snapshot.takers.values(), key=self._snapshot.order):
            pool = board.pools.get(job.demand.series)
            is_possible = pool and job.hold and pool.has_room(pool.open_soon(), job.hold, job.demand.gpus)
            if job.hold and is_possible and self._settings.lending and board.is_open(job.demand.series):
                board.hold(job, job.hold)
            else:
                self._rejoin(job)

    def _rejoin(self, job: Job) -> None:
        self._lanes_of(job.demand.series).append(self._lane([job._replace(hold=None)]))

    def _lane(self, cohort: Iterable[Job]) -> Lane:
        rest = iter(cohort)
        first = next(rest)
        return -self._snapshot.priority(first.demand.user), first.id, first, rest

    def _lanes_of(self, series: str) -> list[Lane]:
        if series not in self._lanes:
            self._lanes[series] = [self._lane(jobs.values()) for jobs in self._snapshot.cohorts[series].values()]
            if self._extra and self._extra.demand.series == series:
                self._lanes[series].append(self._lane([self._extra]))
        return self._lanes[series]

    def _run_pass(self) -> None:
        board = self._board
        board.end_reservations()
        self._hopeless.clear()
        for taker in sorted(board.takers.values(), key=self._snapshot.order):
            self._consider_taker(taker)
        lanes: list[Lane] = []
        for series in board.pools:
            if self._can_move(series):
                lanes += self._lanes_of(series)
                self._lanes[series] = []
        if self._settings.lending:
            lanes = self._walk(lanes, guaranteed=True)
        self._walk(lanes, guaranteed=False)

    def _can_move(self, series: str) -> bool:
        """A full series with nothing to reclaim costs nothing, however long its queue."""
        board, pool = self._board, self._board.pools[series]
        if not (self._snapshot.cohorts[series] or self._extra or self._lanes.get(series)) or not board.is_open(series):
            return False
        if max(pool.free, default=0) > 0:
            return True
        return self._settings.lending and bool(any(pool.releasing) or board.borrowers(series))

    def _walk(self, lanes: list[Lane], *, guaranteed: bool) -> list[Lane]:
        """Take jobs in order. With `guaranteed`, only those within their guarantee: the others are returned."""
        later = []
        heapify(lanes)
        while lanes:
            rank, _, job, rest = lane = heappop(lanes)
            if guaranteed and not self._board.within_guarantee(job.demand):
                later.append(lane)
            elif not self._consider(job, may_take=guaranteed):
                self._lanes[job.demand.series].append(lane)
            elif following := next(rest, None):
                heappush(lanes, (rank, following.id, following, rest))
        return later

    def _consider_taker(self, job: Job) -> None:
        board, demand, held = self._board, job.demand, job.hold or ()
        pool = board.pools[demand.series]
        board.let_go(job)
        shape = pool.shape(demand)
        if shape is None or board.limits(job):
            self._rejoin(job)
        elif pool.has_room(pool.free, held, demand.gpus):
            board.start(job, held)
        elif board.fits_now(demand.series, shape):
            board.start(job, pool.fullest(pool.open_now(), shape))
        else:
            board.hold(job, held)

    def _consider(self, job: Job, *, may_take: bool) -> bool:
        """Whether the job left the queue, by starting or by having cards held for it."""
        board, demand = self._board, job.demand
        pool = board.pools[demand.series]
        if (shape := pool.shape(demand)) is None:
            return False
        has_room, may_reserve = board.fits_now(demand.series, shape), self._may_reserve(job)
        may_take = may_take and bool(board.borrowers(demand.series) or any(pool.releasing))
        if not (has_room or may_take or may_reserve):
            return False
        limits = board.limits(job)
        if has_room and not limits:
            board.start(job, pool.fullest(pool.open_now(), shape))
            return True
        if may_take and only_borrow_limits(limits) and self._take(job, shape):
            return True
        # Waking for a job that some other limit holds for good would keep a simulation from ever ending.
        untimed = [limit for limit in limits if limit.clears_at is None]
        if not untimed or (may_take and only_borrow_limits(untimed)):
            self._wake(max((limit.clears_at for limit in limits if limit.clears_at), default=None))
        if may_reserve and not limits and fits(pool.usable, shape):
            board.reserve(demand, shape)
        return False

    def _may_reserve(self, job: Job) -> bool:
        """Without a reservation, a stream of small jobs would keep a large one waiting for ever."""
        after = self._settings.reserve_after_us
        if after is None or job.demand.series in self._board.reservations:
            return False
        if job.entered_queue_at + after > self._now:
            self._wake(job.entered_queue_at + after)
            return False
        return True

    def _take(self, job: Job, shape: Shape) -> bool:
        board, demand = self._board, job.demand
        attempt = demand.path, demand.series, shape, job.waivers, len(board.starts), len(board.stops)
        if attempt in self._hopeless:
            return False
        unprotected = []
        for borrower in board.borrowers(demand.series):
            until = board.protected_until(borrower)
            if until is not None and until <= self._now:
                unprotected.append(borrower)
            else:
                self._wake(until)
        found = Reclaim(self._snapshot, board.tally, board.pools[demand.series], job, shape).choose(unprotected)
        if found is None:
            self._hopeless.add(attempt)
            return False
        victims, nodes = found
        for victim in victims:
            board.stop(victim, EndedBy.RECLAIMED, job)
        board.hold(job, nodes)
        return True


def _hold_of(takers: dict[int, Job], id: int) -> Placement | None:
    return takers[id].hold if id in takers else None
