"""What is done for one waiting job when the pass comes to it: start it, pause others for it, or reserve for it."""

from collections.abc import Iterator
from functools import partial

from policy.model.jobs import EndedBy, Job
from policy.model.reasons import Reason
from policy.model.units import FOREVER
from policy.scheduling.bars import bar_of
from policy.scheduling.feasibility import Feasibility
from policy.scheduling.job_classes import JobClass, obstacle_among
from policy.scheduling.lead_up import LeadUp
from policy.scheduling.maintenance import drains_in_the_way, signal_at
from policy.scheduling.order import Phase
from policy.scheduling.placement import Shape, fits, less
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import PlanState, only_borrow_limits
from policy.scheduling.preemption.candidates import Candidates
from policy.scheduling.preemption.moving import Moves, is_scattered, movable
from policy.scheduling.preemption.search import Searches, is_worth_waiting, pick, search_key
from policy.scheduling.reservations import nodes_to_reserve, yielding_guests
from policy.scheduling.turns import ends_within, may_take_turn


class Decisions:
    """Those of one pass."""

    def __init__(self, state: PlanState, queue: PlanQueue) -> None:
        self._state, self._queue = state, queue
        self.feasibility, self._searches = Feasibility(state, queue), Searches(state)
        self._lead_up = LeadUp(state)
        self._known_candidates: dict[tuple[str, Phase], Candidates] = {}
        self.must_begin_again = False
        """A borrower's pause has left room under a guarantee, and jobs within guarantee go before any borrower."""

    def may_fit(self, series: str, shape: Shape, phase: Phase, *, as_guest: bool = True) -> bool:
        """By any means but the yielding of guests. It errs towards yes."""
        state = self._state
        if state.fits_now(series, shape, unreserved=not as_guest):
            return True
        if not shape.each:
            return False
        if (candidates := self._candidates(series, phase)) and candidates.could_fit(shape):
            return True
        return phase is Phase.GUARANTEED and self._could_move(series, shape)

    def useful_time_limits(self, job_class: JobClass, job: Job, phase: Phase) -> Iterator[int]:
        """A job like this one, but with no more time left than one of these, might not have to wait."""
        state, series = self._state, job.demand.series
        if (span_us := self._lead_up.useful_time_limit(job)) is not None:
            yield span_us
        if drains := drains_in_the_way(state.pools[series], job, state.now, state.settings):
            yield signal_at(job, state.pools[series].planned[drains - 1][0], state.settings) - state.now
        if phase is Phase.DUE and not self._may_take_turn(job_class, job):
            yield state.settings.turn_us or 0
        if (
            series in state.reservations
            and job.demand.gpus
            and job_class.shape
            and state.fits_now(series, job_class.shape)
        ):
            yield self.feasibility.guest_time_us(job._replace(grace_us=0))

    def consider(self, job_class: JobClass, job: Job, phase: Phase) -> bool:
        """Whether the job left the queue, by starting or by having GPUs held for it."""
        state, feasibility, series, shape = self._state, self.feasibility, job.demand.series, self._state.shape(job)
        is_guaranteed = phase is Phase.GUARANTEED
        if shape and not shape.each:
            # A stream of these must not go ahead of a job that can reserve only in a later phase.
            stands_back = is_guaranteed and series in self._queue.with_starving
            return not stands_back and self._start_without_gpus(job_class, job, shape)
        if shape is None or (is_guaranteed and not state.within_guarantee(job.demand)):
            return False
        # Without a reservation, a stream of small jobs would keep a large one waiting for ever.
        may_reserve = series not in state.reservations and job.entered_queue_at <= self._queue.starving_by
        as_guest = job.demand.resumable or job_class.shortest_us < FOREVER
        if not (may_reserve or self.may_fit(series, shape, phase, as_guest=as_guest)):
            return False
        state.jobs_considered += 1
        if limits := state.limits(job):
            self._note_limits(job_class, limits)
            if not (is_guaranteed and only_borrow_limits(limits)):
                return False
        if (
            feasibility.held_room.under_a_limit(job)
            or not self._fits_beside_bookings(job)
            or self._lead_up.in_the_way(job)
        ):
            return False
        may_reserve = may_reserve and not limits and not feasibility.held_room.on_nodes(job)
        if (not limits and self._start(job, shape, phase)) or self._pause_for(job_class, job, phase, may_reserve):
            return True
        if is_guaranteed and not limits and self._move_for(job, shape):
            return True
        if may_reserve and fits(state.pools[series].usable, shape):
            state.reserve(job, nodes_to_reserve(state, series, shape))
        return False

    def _fits_beside_bookings(self, job: Job) -> bool:
        """Or it would reserve GPUs, and pause jobs, to no purpose for as long as they last."""
        state, demand = self._state, job.demand
        booked = sum(each.gpus for each in state.bookings.of_others(demand))
        return not booked or demand.gpus + booked <= state.pools[demand.series].usable_gpus

    def _start_without_gpus(self, job_class: JobClass, job: Job, shape: Shape) -> bool:
        """It borrows nothing, so any phase may start it. It pauses nobody, reserves nothing, and is no guest."""
        state, series = self._state, job.demand.series
        if not state.fits_now(series, shape, unreserved=True):
            return False
        if limits := state.limits(job):
            self._note_limits(job_class, limits)
            return False
        pool = state.pools[series]
        room = less(less(pool.open_now(), state.reserved(series)), self.feasibility.claims.kept.get(series))
        if fits(room, shape):
            state.start(job, pool.fullest(room, shape))
        return job.id in state.starts

    def _note_limits(self, job_class: JobClass, limits: list[Reason]) -> None:
        group, demand = job_class.group, job_class.demand
        job_class.obstacle = obstacle_among(limits, demand)
        group.obstacle = obstacle_among(limits, demand, any_size=True)
        group.bar = next(filter(None, (bar_of(limit, demand) for limit in limits)), None)
        self._state.wake(max((limit.clears_at for limit in limits if limit.clears_at), default=None))

    def _spoils_a_claim(self, job: Job, phase: Phase) -> bool:
        return phase is not Phase.GUARANTEED and self.feasibility.under_a_claim(job) is not None

    def _start(self, job: Job, shape: Shape, phase: Phase) -> bool:
        state, series = self._state, job.demand.series
        if not state.fits_now(series, shape) or self._spoils_a_claim(job, phase):
            return False
        pool, reserved = state.pools[series], state.reserved(series)
        room = less(pool.open_now(), self.feasibility.kept_from(job, phase))
        if fits(unreserved := less(room, reserved), shape):
            state.start(job, pool.fullest(unreserved, shape))
        elif reserved and fits(room, shape) and self._may_be_guest(job):
            state.start(job, pool.fullest(room, shape), is_guest=True)
        return job.id in state.starts

    def _may_be_guest(self, job: Job) -> bool:
        # Work within a guarantee is not asked to yield.
        will_yield = job.demand.gives_way and not self._state.is_guaranteed(job.demand)
        return will_yield or (job.time_left_us is not None and ends_within(job, self.feasibility.guest_time_us(job)))

    def _may_take_turn(self, job_class: JobClass, job: Job) -> bool:
        return may_take_turn(job, self._state.settings, has_guarantee=job_class.group.guarantee is not None)

    def _candidates(self, series: str, phase: Phase) -> Candidates | None:
        if phase is Phase.REST:
            return None
        if (found := self._known_candidates.get((series, phase))) is None:
            borrowers = self._searches.borrowers(series)
            found = borrowers.to_reclaim if phase is Phase.GUARANTEED else borrowers.to_yield
            self._known_candidates[series, phase] = found
            self._state.wake(found.next_at)
        return found

    def _pause_for(self, job_class: JobClass, job: Job, phase: Phase, may_reserve: bool) -> bool:
        """By reclaim, by a turn, by the yielding of guests to the job that would reserve, or by these together."""
        state, searches, series, shape = self._state, self._searches, job.demand.series, self._state.shape(job)
        cause = EndedBy.RECLAIMED if phase is Phase.GUARANTEED else EndedBy.YIELDED
        has_right = phase is not Phase.DUE or self._may_take_turn(job_class, job)
        borrowers = self._candidates(series, phase) if has_right else None
        guests = yielding_guests(state, series) if may_reserve else []
        if shape is None or not (guests or (borrowers and borrowers.could_fit(shape))):
            return False
        if self._spoils_a_claim(job, phase):
            return False
        candidates = borrowers.now if borrowers else []
        if guests:
            candidates = sorted({each.id: each for each in (*candidates, *guests)}.values(), reverse=True)
        if phase is not Phase.GUARANTEED and (claimed := self.feasibility.claims.teams):
            candidates = [each for each in candidates if claimed.isdisjoint(each.job.demand.path)]
        room = less(
            less(state.pools[series].open_soon(), state.reserved(series)), self.feasibility.kept_from(job, phase)
        )
        picks = searches.picks(job, shape, room, cause, guests)
        key = cause, bool(guests), bool(borrowers), search_key(state, searches.borrowers(series), job, shape)
        if not searches.run(key, picks, len(candidates), lambda: pick(state, picks, candidates)):
            if borrowers:
                borrowers.recount()  # Earlier jobs may have taken GPUs that it still counts.
            return False
        if cause is EndedBy.RECLAIMED and borrowers:
            again = partial(searches.picks, job, shape, room, cause, guests)
            if is_worth_waiting(state, job, picks, again, candidates, borrowers.later):
                return False
        for victim in picks.victims.values():
            state.stop(victim.job, EndedBy.YIELDED if victim in guests else cause, job)
        state.hold(job, picks.nodes)
        if phase is not Phase.GUARANTEED and state.settings.lending:
            freed = (state.snapshot.guarantees(each.job.demand.path, series) for each in picks.victims.values())
            self.must_begin_again = any(theirs and theirs[-1].admits(state.tally.gpus, 1) for theirs in freed)
        return True

    def _could_move(self, series: str, shape: Shape) -> bool:
        state, pool = self._state, self._state.pools[series]
        return state.snapshot.resumable[series] > 0 and is_scattered(pool.gpus_in(pool.open_now()), shape)

    def _move_for(self, job: Job, shape: Shape) -> bool:
        state, series = self._state, job.demand.series
        if not self._could_move(series, shape) or self.feasibility.held_room.on_nodes(job):
            return False
        room = less(state.pools[series].open_now(), state.reserved(series))
        moves, candidates = Moves(state, job, shape, room), list(movable(state, series, room))
        key = EndedBy.MOVED, job.demand, shape.barred
        if not (candidates and self._searches.run(key, moves, len(candidates), lambda: moves.search(candidates))):
            return False
        destinations = moves.destinations() or []
        for moved, _ in destinations:
            state.stop(moved, EndedBy.MOVED, job)
        state.hold(job, moves.nodes)
        for moved, nodes in destinations:
            state.hold(moved, nodes)
        return True
