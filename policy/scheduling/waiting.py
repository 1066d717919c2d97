"""Why a job that a plan did not start goes on waiting."""

from collections.abc import Hashable
from operator import add
from typing import NamedTuple

from policy.model.dated import Booking
from policy.model.jobs import EndedBy, Job
from policy.model.reasons import GateCode, GateDetail, Reason, Remedy, WaitCause
from policy.model.units import Instant
from policy.scheduling.feasibility import Feasibility
from policy.scheduling.gates import too_large
from policy.scheduling.hosts import Room
from policy.scheduling.job_classes import class_of
from policy.scheduling.lead_up import LeadUp
from policy.scheduling.out_of_service import closure_in_the_way
from policy.scheduling.placement import Pool, Shape, fits, less
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import PlanState, only_borrow_limits
from policy.scheduling.preemption.search import Searches, earliest, pick, search_key
from policy.scheduling.turns import due_at, may_take_turn

_BOOKINGS_NAMED = 5


class Shortfall(NamedTuple):
    """Why a series cannot start a job of one shape now."""

    free: int
    detail: GateDetail


class Prospect(NamedTuple):
    """When a job could have others paused for it, or why it cannot."""

    at: Instant | None = None
    cause: WaitCause | None = None


class Waiting:
    """Explains waits from the state that a plan's last pass left."""

    def __init__(self, state: PlanState, queue: PlanQueue) -> None:
        self._state, self._queue = state, queue
        self._feasibility, self._searches = Feasibility(state, queue), Searches(state)
        self._lead_up = LeadUp(state)
        self._limits: dict[Hashable, list[Reason]] = {}
        self._shortfalls: dict[tuple[str, Shape], Shortfall] = {}
        self._closures: dict[Hashable, Reason | None] = {}
        self._prospects: dict[Hashable, Prospect] = {}

    def reasons(self, job: Job) -> list[Reason]:
        state, demand = self._state, job.demand
        pool = state.pools.get(demand.series)
        shape = state.shape(job)
        if pool is None or shape is None:
            return [*state.limits(job), too_large(demand, pool)]
        shortfall = self._shortfall(pool, shape)
        if job.hold:
            return [self._capacity(job, shortfall, GateDetail.RECLAIMING)]
        if (key := class_of(job)) not in self._limits:
            self._limits[key] = state.limits(job)
        found, (is_open, opens_at) = list(self._limits[key]), state.windows[demand.series]
        is_guaranteed = state.is_guaranteed(demand)
        may_be_held = is_open and demand.gpus and only_borrow_limits(found)
        if may_be_held and (held := self._held_under_a_limit(job, shape, is_guaranteed)):
            found.append(held)
        holder, reclaim = self._holder_in_way(job, shape, is_guaranteed), Prospect()
        booked, is_kept = self._booked(job, shape, is_limited=bool(found))
        found += booked
        has_room = is_kept or (state.fits_now(demand.series, shape) and holder is None)
        if is_guaranteed and only_borrow_limits(found):
            own = self._feasibility.held_room.on_nodes(job)
            reclaim = self._reclaim(job, shape, own[1] if own else None)
            holder = holder or (own and (WaitCause.RESERVED, own[0].id))
        capacity = self._capacity(job, shortfall, GateDetail.PROTECTED if reclaim.at else shortfall.detail, reclaim.at)
        if holder and not reclaim.at:
            capacity = capacity._replace(causes=(holder[0],), held_for=holder[1])
        if is_open and demand.gpus and not (found or reclaim.at):
            capacity = self._with_causes(capacity, job, shape, reclaim.cause)
        if not is_open:
            found.append(Reason(GateCode.TIME_WINDOW, Remedy.WAIT, series=demand.series, clears_at=opens_at))
        if closure := None if has_room else self._closure(job, shape):
            found.append(closure)
        # With room, an ancestor's borrow limit is in the way, and reclaiming from another team under it will lift that.
        if (not has_room or (reclaim.at and is_open)) and (closure is None or fits(pool.usable, shape)):
            found.append(capacity)
        if found or state.has_done_enough:
            return found
        # A plan that has left its searches to the next may not have come to this job.
        return [self._capacity(job, shortfall, GateDetail.HELD)]

    def _booked(self, job: Job, shape: Shape, *, is_limited: bool) -> tuple[list[Reason], bool]:
        """The bookings in its way, and whether there would be room but for the GPUs that bookings keep."""
        state, bookings, demand = self._state, self._state.bookings, job.demand
        coming, kept = self._lead_up.in_the_way(job), state.booked.get(demand.series)
        if bookings.covers(demand):
            return [], is_limited and fits(state.pools[demand.series].usable, shape)
        found = [_booked_reason(coming, job)._replace(begins_at=coming.starts_at)] if coming else []
        if not kept or state.fits_now(demand.series, shape):
            return found, False
        if not fits(list(map(add, state.pools[demand.series].open_now(), kept)), shape):
            return found, False
        unused = sorted(filter(bookings.unused, bookings.of_others(demand)), key=lambda each: each.until)
        return found + [_booked_reason(each, job) for each in unused[:_BOOKINGS_NAMED]], True

    def _held_under_a_limit(self, job: Job, shape: Shape, is_guaranteed: bool) -> Reason | None:
        # Claims are dear to work out, and keep from starting only a borrower that fits.
        feasibility, would_borrow = (
            self._feasibility,
            not is_guaranteed and self._state.fits_now(job.demand.series, shape),
        )
        return feasibility.held_room.under_a_limit(job) or (feasibility.under_a_claim(job) if would_borrow else None)

    def _holder_in_way(self, job: Job, shape: Shape, is_guaranteed: bool) -> tuple[WaitCause, int] | None:
        """Of a job that would fit on the free GPUs."""
        state, series, feasibility = self._state, job.demand.series, self._feasibility
        if not state.fits_now(series, shape):
            return None
        room, holders = state.pools[series].open_now(), list[tuple[WaitCause, int, Room]]()
        if own := feasibility.held_room.on_nodes(job):
            holders.append((WaitCause.RESERVED, own[0].id, own[1]))
        if not is_guaranteed and series in feasibility.claims.kept:
            holders.append((WaitCause.CLAIMED, feasibility.claims.claimants[series], feasibility.claims.kept[series]))
        if (reservation := state.reservations.get(series)) and reservation.holder.id != job.id:
            holders.append((WaitCause.RESERVED, reservation.holder.id, reservation.gpus))
        for cause, id, kept in holders:
            if not fits(room := less(room, kept), shape):
                return cause, id
        return None

    def _with_causes(self, reason: Reason, job: Job, shape: Shape, no_reclaim: WaitCause | None) -> Reason:
        """For a job that waits only for GPUs."""
        state, demand, causes = self._state, job.demand, list[WaitCause | None](reason.causes)
        has_guarantee = bool(state.snapshot.guarantees(demand.path, demand.series))
        reservation = state.reservations.get(demand.series)
        if reservation and reservation.holder.id == job.id:
            causes.append(WaitCause.RESERVING)
        if state.settings.lending and not state.within_guarantee(demand):
            causes.append(WaitCause.OVER_GUARANTEE if has_guarantee else WaitCause.NO_GUARANTEE)
        elif not reason.causes:
            causes.append(no_reclaim)
        turn = self._turn(job, shape, has_guarantee) if state.settings.takes_turns else Prospect()
        return reason._replace(causes=tuple(filter(None, [*causes, turn.cause])), clears_at=turn.at)

    def _reclaim(self, job: Job, shape: Shape, kept: Room | None) -> Prospect:
        state, series = self._state, job.demand.series
        borrowers = self._searches.borrowers(series)
        if (
            key := (EndedBy.RECLAIMED, tuple(kept or ()), search_key(state, borrowers, job, shape))
        ) not in self._prospects:
            # The reservation is left out: it does not bind its holder or earlier jobs, which are the first to reclaim.
            room, candidates = less(state.pools[series].open_soon(), kept), borrowers.to_reclaim
            picks = self._searches.picks(job, shape, room, EndedBy.RECLAIMED)
            found = Prospect(earliest(state, picks, candidates.now, candidates.later) if not picks.suffice else None)
            if found.at is None and not picks.suffice:
                everyone = [*(each for _, each in reversed(candidates.later)), *candidates.now]
                picks = self._searches.picks(job, shape, room, EndedBy.RECLAIMED)
                picks.rights.spares_no_borrow = False
                would_do = any(each.job.demand.no_borrow for each in everyone) and pick(state, picks, everyone)
                found = Prospect(cause=WaitCause.NO_BORROW_JOBS if would_do else WaitCause.NO_VICTIMS)
            self._prospects[key] = found
        return self._prospects[key]

    def _turn(self, job: Job, shape: Shape, has_guarantee: bool) -> Prospect:
        state, series = self._state, job.demand.series
        if (due := due_at(job, state.settings)) is None or due > state.now:
            return Prospect(cause=WaitCause.HAD_ITS_TURN)
        borrowers, reservation = self._searches.borrowers(series), state.reservations.get(series)
        kept = reservation.gpus if reservation and reservation.holder.id != job.id else None
        if (key := (EndedBy.YIELDED, kept is None, search_key(state, borrowers, job, shape))) not in self._prospects:
            room, candidates = less(state.pools[series].open_soon(), kept), borrowers.to_yield
            picks = self._searches.picks(job, shape, room, EndedBy.YIELDED)
            is_now = pick(state, picks, candidates.now)
            self._prospects[key] = Prospect(
                state.now if is_now else earliest(state, picks, candidates.now, candidates.later)
            )
        if (at := self._prospects[key].at) is None:
            return Prospect()
        if may_take_turn(job, state.settings, has_guarantee=has_guarantee):
            return Prospect(at, WaitCause.AWAITS_TURN) if at > state.now else Prospect()
        return Prospect(
            cause=WaitCause.WOULD_NOT_YIELD if has_guarantee and not job.demand.no_borrow else WaitCause.TOO_LONG
        )

    def _closure(self, job: Job, shape: Shape) -> Reason | None:
        state, series = self._state, job.demand.series
        stay = (job.demand.resumable, job.time_left_us, job.grace_us) if state.pools[series].planned else None
        if (key := (series, shape, stay)) not in self._closures:
            self._closures[key] = closure_in_the_way(state, job, shape)
        return self._closures[key]

    def _shortfall(self, pool: Pool, shape: Shape) -> Shortfall:
        key = pool.series.id, shape
        if key not in self._shortfalls:
            self._shortfalls[key] = _find_shortfall(pool, shape)
        return self._shortfalls[key]

    def _capacity(self, job: Job, short: Shortfall, detail: GateDetail | None, until: Instant | None = None) -> Reason:
        demand, total = job.demand, self._state.pools[job.demand.series].total
        return Reason(
            GateCode.CAPACITY, Remedy.WAIT, total, total - short.free, demand.gpus, demand.series, until, detail
        )


def _booked_reason(booking: Booking, job: Job) -> Reason:
    numbers = booking.gpus, None, job.demand.gpus
    return Reason(GateCode.BOOKED, Remedy.WAIT, *numbers, booking.series, booking.until, note=booking.team)


def _find_shortfall(pool: Pool, shape: Shape) -> Shortfall:
    free = sum(gpus for at, gpus in enumerate(pool.gpus_in(pool.free)) if gpus > 0 and at not in shape.barred)
    if fits(pool.free, shape):
        return Shortfall(free, GateDetail.HELD)
    with_gpus = shape._replace(needs=None).fitting(pool.gpus_in(pool.free))
    if shape.needs and len(with_gpus) >= shape.nodes:
        with_cpus = [at for at in with_gpus if shape.needs.lack(pool.free, at).millicpus <= 0]
        return Shortfall(free, GateDetail.CPUS if len(with_cpus) < shape.nodes else GateDetail.MEMORY)
    is_scattered = 0 < shape.nodes * shape.each <= free
    return Shortfall(free, GateDetail.SCATTERED if is_scattered else GateDetail.NO_FREE_CARDS)
