"""One round of scheduling: given a snapshot and the time, which jobs to start, to stop and to hold GPUs for."""

from collections.abc import Sequence
from itertools import islice

from policy.model.jobs import EndedBy, Job, Placement, Size
from policy.model.reasons import Reason
from policy.model.units import Instant
from policy.scheduling.booked_gpus import BookedGpus
from policy.scheduling.decisions import Decisions
from policy.scheduling.hosts import Room
from policy.scheduling.maintenance import signal_at
from policy.scheduling.order import Phase
from policy.scheduling.placement import less, pools_around
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import Decided, PlanState
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.waiting import Waiting
from policy.scheduling.walk import Walk

_JOBS_PER_PLAN = 1000
"""After looking closely at this many, a plan leaves further passes to the next, which follows at once."""


def plan(snapshot: Snapshot, now: Instant, extra: Job | None = None) -> "Plan":
    """`extra` is a job that has not been submitted, to see what would become of it."""
    return Plan(snapshot, now, extra)


class Plan:
    """Valid only while its snapshot is unchanged. What it leaves there only makes later plans quicker."""

    def __init__(self, snapshot: Snapshot, now: Instant, extra: Job | None) -> None:
        self._snapshot, self._now, self._settings = snapshot, now, snapshot.config.settings
        # One that stopped short might not come to the extra job.
        self._state = state = PlanState(snapshot, now, is_bounded=extra is None)
        self._queue = PlanQueue(state)
        self._booked = BookedGpus(state, self._queue)
        self._waiting: Waiting | None = None
        self._next_signal: Instant | None = None
        self.order = self._queue.order

        if extra and not extra.is_deferred:
            self._queue.add(extra)
        self._stop_for_time_limits_drains_and_windows()
        self._clear_for_maintenance()
        self._restore_holds()
        self._run_passes()
        self._booked.pause_early()

        self.starts = list(state.starts.values())
        self.stops = list(state.stops.values())
        self.holds: dict[int, Placement | None] = {
            id: nodes
            for id in sorted((snapshot.takers.keys() | state.takers.keys()) - state.starts.keys())
            if (nodes := _hold_of(state.takers, id)) != _hold_of(snapshot.takers, id)
        }
        """The holds that change, by job id; None ends one. A job that starts loses its hold without an entry here."""
        self._wake_for_time_limits_and_windows()
        self._wake_for_long_waits()
        state.wake(state.bookings.next_change)
        for changes in snapshot.config.falls, snapshot.config.drain_changes:
            state.wake(next((at for at in changes if at > now), None))
        state.wake(self._next_signal)
        self.wake_at = state.wake_at
        """When to plan again if nothing else happens first."""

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
        if job.is_deferred:
            lasting = [reason for reason in self._state.limits(job) if not reason.clears_by_itself]
            return self._snapshot.deferrals.reasons(job, self._now) + lasting
        self._waiting = self._waiting or Waiting(self._state, self._queue)
        return self._waiting.reasons(self._state.takers.get(job.id) or (job._replace(hold=None) if job.hold else job))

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

    def _clear_for_maintenance(self) -> None:
        state, signals = self._state, []
        for series, pool in ((series, pool) for series, pool in state.pools.items() if pool.planned):
            # A job may have been given a longer grace than is allowed now. It is signalled at the first look.
            if (first := pool.planned[0][0].since - self._settings.max_grace_period_us) > self._now:
                signals.append(first)
                continue
            for job in state.running(series):
                for drain in filter(None, map(pool.next_drains.get, job.run.nodes if job.run else ())):
                    if (at := signal_at(job, drain, self._settings)) <= self._now:
                        state.stop(job, EndedBy.DRAINED)
                        break
                    signals.append(at)
        self._next_signal = min(signals, default=None)

    def _wake_for_time_limits_and_windows(self) -> None:
        state, snapshot = self._state, self._snapshot
        state.wake(min([at for at in snapshot.deadlines.values() if at > self._now], default=None))
        for start in self.starts:
            if start.job.time_left_us is not None:
                state.wake(self._now + start.job.time_left_us)
            if start.is_guest or state.pools[start.job.demand.series].planned:
                state.wake(self._now)  # Only the next plan could have it yield, or time its signal.
        for series, (_, changes_at) in state.windows.items():
            if snapshot.placed[series] or snapshot.queues[series] or self._queue.groups[series]:
                state.wake(changes_at)

    def _wake_for_long_waits(self) -> None:
        """After `reserve_after`, a job is due another turn, and guests yield to it."""
        queue, after_us = self._queue, self._settings.reserve_after_us
        for series, groups in queue.groups.items() if after_us is not None and queue.length else ():
            has_guests = self._snapshot.guests[series] or any(start.is_guest for start in self.starts)
            if has_guests or self._settings.takes_turns:
                by, classes = queue.starving_by, (each for group in groups for each in group.classes.values())
                if first := min([each.waiting_since for each in classes if each.waiting_since > by], default=None):
                    self._state.wake(first + (after_us or 0))

    def _restore_holds(self) -> None:
        state = self._state
        rooms = {series: pool.open_soon() for series, pool in state.pools.items() if self._snapshot.takers}
        for job in sorted(self._snapshot.takers.values(), key=self._oldest_hold_first):
            series = job.demand.series
            pool = state.pools[series] if state.is_open(series) else None
            barred = shape.barred if (shape := state.shape(job)) else frozenset()
            may_use = pool and barred.isdisjoint(map(pool.index.get, job.hold or ()))
            if job.hold and pool and may_use and pool.fits_on(rooms[series], job.demand, job.hold):
                state.hold(job, job.hold)
                self._take_from(rooms, job, job.hold)
            elif not job.run:
                self._queue.add(job)

    def _take_from(self, rooms: dict[str, Room], job: Job, nodes: Placement, sizes: Sequence[Size] = ()) -> None:
        for pool in pools_around(self._state.pools, job.demand.series):
            pool.add(rooms[pool.series.id], job.demand, nodes, -1, sizes)

    def _oldest_hold_first(self, taker: Job) -> tuple[Instant, int, int, int]:
        return taker.held_since or 0, *self._snapshot.priority_order(taker)

    def _run_passes(self) -> None:
        state = self._state
        if not (state.takers or self._queue.length):
            self._booked.serve()
        while state.takers or self._queue.length:
            before = state.decisions
            if self._run_pass():
                break
            # With no quotas, another pass helps only if there is a reservation that this one may have ended.
            if state.decisions == before or not (self._settings.enforce or state.reservations or state.stops):
                break
            if state.jobs_considered > _JOBS_PER_PLAN:
                state.wake(self._now)
                break
        if not (state.takers or self._queue.length):
            state.wake_at = None

    def _run_pass(self) -> bool:
        """Whether it is known already that no other should follow."""
        state, queue = self._state, self._queue
        state.begin_pass()
        # A taker may start on GPUs that are held for a later one, and never on those held for an earlier one.
        if state.takers:
            self._booked.keep()
            left = {series: list(less(pool.free, state.booked.get(series))) for series, pool in state.pools.items()}
            for taker in sorted(state.takers.values(), key=self._oldest_hold_first):
                self._consider_taker(taker, left[taker.demand.series])
                if start := state.starts.get(taker.id):
                    self._take_from(left, taker, start.nodes, start.sizes)
                elif taker.id in state.takers:
                    self._take_from(left, taker, taker.hold or ())
        settled, stops = state.decisions, len(state.stops)
        self._booked.serve()
        decisions = Decisions(state, queue)
        applies = self._settings.lending, self._settings.takes_turns, True
        for phase in Phase:
            if state.has_done_enough:
                break
            # A pause can bring other jobs within their guarantees, and those too go before any borrower.
            if applies[phase] and queue.length and len(state.stops) == stops:
                self._booked.offer_rest(phase)
            if applies[phase] and queue.length and len(state.stops) == stops:
                Walk(state, queue, decisions, phase).run()
                if phase is Phase.GUARANTEED and len(state.stops) == stops:
                    self._booked.gather()
        if state.has_done_enough:
            state.wake(self._now)
        return state.has_done_enough or self._opened_no_way(settled)

    def _opened_no_way(self, since: Decided) -> bool:
        """Starts that make no team a borrower only take from what the jobs that were passed over could have."""
        state = self._state
        only_starts = state.decisions._replace(starts=since.starts) == since
        if not only_starts or state.reservations or state.bookings.active or self._queue.without_gpus:
            return False
        started = (start.job.demand for start in islice(state.starts.values(), since.starts, None))
        guarantees = [self._snapshot.guarantees(demand.path, demand.series) for demand in started]
        return all(own and all(each.excess(state.tally) <= 0 for each in own) for own in guarantees)

    def _consider_taker(self, job: Job, left: Room) -> None:
        """`left` is what is free, and not held for an earlier one."""
        state, demand, held = self._state, job.demand, job.hold or ()
        # One that is being moved cannot start before it has stopped.
        if job.run:
            return
        state.release_hold(job)
        pool, shape = state.pools[demand.series], state.shape(job)
        if shape is None or state.limits(job) or self._booked.lead_up.in_the_way(job):
            self._queue.add(job)
        elif pool.fits_on(left, demand, held):
            state.start(job, held)
        # A borrower keeps to its own, as other free GPUs may be claimed.
        elif state.within_guarantee(demand) and state.fits_now(demand.series, shape):
            state.start(job, pool.fullest(pool.open_now(), shape))
        else:
            state.hold(job, held)


def _hold_of(takers: dict[int, Job], id: int) -> Placement | None:
    return takers[id].hold if id in takers else None
