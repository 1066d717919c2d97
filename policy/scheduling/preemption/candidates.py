"""The running jobs of one series that each kind of taker might pause."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from policy.model.jobs import Run
from policy.model.units import Instant
from policy.scheduling.hosts import Room
from policy.scheduling.placement import Shape, fits, less
from policy.scheduling.plan_state import PlanState
from policy.scheduling.snapshot import STILL_STARTING, Running
from policy.scheduling.tally import Tally


class Candidates:
    """Some that can be paused now, and some from a later instant."""

    def __init__(self, state: PlanState, series: str, now: list[Running], later: list[tuple[Instant, Running]]) -> None:
        self._state, self._series, self._now = state, series, now
        self.later = later
        """Earliest first."""
        self._could_fit: dict[Shape, bool] = {}
        self._room: Room | None = None
        self._counted_at = state.decisions, len(state.reservations)

    @property
    def now(self) -> list[Running]:
        """Youngest first."""
        stops = self._state.stops
        return [running for running in self._now if running.id not in stops] if stops else self._now

    @property
    def next_at(self) -> Instant | None:
        """One that has yet to start does not count: its start brings another plan."""
        return next((at for at, each in self.later if each.id not in self._state.takers), None)

    def could_fit(self, shape: Shape) -> bool:
        """Whether a shape would fit if all that can be were paused now. Until a `recount`, it may err towards yes."""
        if shape not in self._could_fit:
            if self._room is None:
                pool = self._state.pools[self._series]
                room = less(pool.open_soon(), self._state.reserved(self._series))
                self._room = pool.room_without(room, [each.job for each in self.now])
            self._could_fit[shape] = fits(self._room, shape)
        return self._could_fit[shape]

    def recount(self) -> None:
        if self._counted_at != (now := (self._state.decisions, len(self._state.reservations))):
            self._room, self._could_fit, self._counted_at = None, {}, now


class Borrowers:
    """Made once a pass. A team that begins to borrow during the pass is seen by the next, which always follows."""

    def __init__(self, state: PlanState, series: str) -> None:
        self._state, self._series, snapshot = state, series, state.snapshot
        over = {team for team, own in snapshot.nearest_guarantees[series].items() if own.excess(state.tally) > 0}
        running = snapshot.running[series] if over else []
        safe = state.bookings.covered(state.stops).keys() | state.stops.keys()
        self._oldest_first = [each for each in running if each.team in over and each.id not in safe]

    @cached_property
    def teams(self) -> set[str]:
        """Those with a borrower in their subtree."""
        return {team for path in {each.job.demand.path for each in self._oldest_first} for team in path}

    @cached_property
    def to_reclaim(self) -> Candidates:
        now, safe_us = self._state.now, self._state.settings.min_runtime_us
        first_protected = bisect_left(self._oldest_first, (now - safe_us + 1,))
        protected = *self._oldest_first[first_protected:], *self._newcomers(self._state.tally)
        later = [
            ((now if each.started_at == STILL_STARTING else each.started_at) + safe_us, each) for each in protected
        ]
        return Candidates(self._state, self._series, self._oldest_first[:first_protected][::-1], later)

    @cached_property
    def to_yield(self) -> Candidates:
        state, now = self._state, self._state.now
        # The booked part of a job's GPUs would be of no use to the job that it yielded to.
        booked = state.bookings.covered(state.stops, partly=True)
        ends = [
            ((now if each.started_at == STILL_STARTING else each.started_at) + each.turn_us, each)
            for each in (*self._oldest_first, *self._newcomers(state.tally))
            if each.turn_us is not None and each.id not in booked
        ]
        later = sorted([end for end in ends if end[0] > now])
        return Candidates(state, self._series, [each for at, each in reversed(ends) if at <= now], later)

    def _newcomers(self, tally: Tally) -> Iterator[Running]:
        """Borrowers that this plan starts, or that will start once their GPUs are released."""
        state = self._state
        placed = [(start.job, Run(start.nodes, sizes=start.sizes)) for start in state.starts.values()]
        for job, run in *placed, *((job, Run(job.hold or ())) for job in state.takers.values()):
            guarantees = state.snapshot.guarantees(job.demand.path, job.demand.series) if job.demand.gpus else ()
            if job.demand.series == self._series and guarantees and guarantees[-1].excess(tally) > 0:
                yield state.snapshot.as_running(job._replace(run=run))
