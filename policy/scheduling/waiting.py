"""Why a job that a plan did not start goes on waiting."""

from typing import NamedTuple

from policy.model.jobs import Job
from policy.model.reasons import GateCode, GateDetail, Reason, Remedy
from policy.model.units import Instant
from policy.scheduling.borrowers import Borrowers
from policy.scheduling.gates import too_large
from policy.scheduling.placement import Pool, Shape, fits
from policy.scheduling.plan_state import PlanState, only_borrow_limits


class Room(NamedTuple):
    """What a series has for one shape that it cannot start now."""

    free: int
    is_drained: bool
    """The shape would fit but for a drain."""
    shortage: GateDetail | None


class Waiting:
    """Reads a state on which the last pass has been made."""

    def __init__(self, state: PlanState) -> None:
        self._state = state
        self._rooms: dict[tuple[str, Shape], Room] = {}
        self._borrowers: dict[str, Borrowers] = {}

    def reasons(self, job: Job) -> list[Reason]:
        state, demand = self._state, job.demand
        pool = state.pools.get(demand.series)
        shape = pool.shape(demand) if pool else None
        if pool is None or shape is None:
            return [*state.limits(job), too_large(demand, pool.total if pool else 0)]
        if job.hold:
            return [self._shortage(job, self._room(pool, shape), GateDetail.RECLAIMING)]
        found = state.limits(job)
        may_reclaim = state.settings.lending and only_borrow_limits(found) and state.within_guarantee(demand)
        until = self._borrowers_of(pool).protected_until(job, shape) if may_reclaim else None
        is_open, opens_at = state.windows[demand.series]
        if not is_open:
            found.append(Reason(GateCode.TIME_WINDOW, Remedy.WAIT, series=demand.series, clears_at=opens_at))
        if state.fits_now(demand.series, shape):
            # Only an ancestor's borrow limit is in the way, and reclaiming from a relative will lift that.
            if until and is_open:
                found.append(self._shortage(job, self._room(pool, shape), GateDetail.PROTECTED, until))
            return found
        room = self._room(pool, shape)
        if room.is_drained:
            note = next(iter(pool.drains.values())).note
            found.append(Reason(GateCode.MAINTENANCE, Remedy.WAIT, series=demand.series, note=note))
        if until:
            found.append(self._shortage(job, room, GateDetail.PROTECTED, until))
        elif room.shortage:
            found.append(self._shortage(job, room, room.shortage))
        return found

    def _borrowers_of(self, pool: Pool) -> Borrowers:
        state, series = self._state, pool.series.id
        if series not in self._borrowers:
            # A reservation is nothing to its holder or to the jobs before it, which are the first to reclaim.
            pool = pool.copy()
            if reservation := state.reservations.get(series):
                pool.add(pool.held, reservation[0], -reservation[1])
            self._borrowers[series] = Borrowers(state.snapshot, state.tally, pool, state.now, state.stops)
        return self._borrowers[series]

    def _room(self, pool: Pool, shape: Shape) -> Room:
        key = pool.series.id, shape
        if key not in self._rooms:
            self._rooms[key] = _room_for(pool, shape)
        return self._rooms[key]

    def _shortage(self, job: Job, room: Room, detail: GateDetail, until: Instant | None = None) -> Reason:
        demand, total = job.demand, self._state.pools[job.demand.series].total
        return Reason(
            GateCode.CAPACITY, Remedy.WAIT, total, total - room.free, demand.gpus, demand.series, until, detail
        )


def _room_for(pool: Pool, shape: Shape) -> Room:
    free = sum(gpus for gpus in pool.free if gpus > 0)
    is_drained = False
    if pool.drains:
        if not fits(pool.usable, shape):
            return Room(free, True, None)
        nodes = zip(pool.series.nodes, pool.open_now(), strict=True)
        is_drained = fits([node.gpus if node.name in pool.drains else gpus for node, gpus in nodes], shape)
    if fits(pool.free, shape):
        return Room(free, is_drained, GateDetail.HELD)
    return Room(
        free, is_drained, GateDetail.SCATTERED if free >= shape.nodes * shape.each else GateDetail.NO_FREE_CARDS
    )
