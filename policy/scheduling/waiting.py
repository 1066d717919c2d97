"""Why a job that a plan did not start goes on waiting."""

from typing import NamedTuple

from policy.model.jobs import Job
from policy.model.reasons import GateCode, GateDetail, Reason, Remedy
from policy.model.units import Instant
from policy.scheduling.borrowers import Borrowers
from policy.scheduling.gates import too_large
from policy.scheduling.placement import Pool, Shape, fits
from policy.scheduling.plan_state import PlanState, only_borrow_limits


class Shortfall(NamedTuple):
    """Why a series cannot start a job of one shape now."""

    free: int
    is_drained: bool
    """The shape would fit but for a drain."""
    detail: GateDetail | None


class Waiting:
    """Explains waits from the state that a plan's last pass left."""

    def __init__(self, state: PlanState) -> None:
        self._state = state
        self._shortfalls: dict[tuple[str, Shape], Shortfall] = {}
        self._borrowers: dict[str, Borrowers] = {}

    def reasons(self, job: Job) -> list[Reason]:
        state, demand = self._state, job.demand
        pool = state.pools.get(demand.series)
        shape = pool.shape(demand) if pool else None
        if pool is None or shape is None:
            return [*state.limits(job), too_large(demand, pool.total if pool else 0)]
        if job.hold:
            return [self._capacity(job, self._shortfall(pool, shape), GateDetail.RECLAIMING)]
        found = state.limits(job)
        may_reclaim = state.settings.lending and only_borrow_limits(found) and state.within_guarantee(demand)
        until = self._borrowers_of(pool).protected_until(job, shape) if may_reclaim else None
        is_open, opens_at = state.windows[demand.series]
        if not is_open:
            found.append(Reason(GateCode.TIME_WINDOW, Remedy.WAIT, series=demand.series, clears_at=opens_at))
        if state.fits_now(demand.series, shape):
            # Only an ancestor's borrow limit is in the way, and reclaiming from another team under it will make room.
            if until and is_open:
                found.append(self._capacity(job, self._shortfall(pool, shape), GateDetail.PROTECTED, until))
            return found
        shortfall = self._shortfall(pool, shape)
        if shortfall.is_drained:
            note = next(iter(pool.drains.values())).note
            found.append(Reason(GateCode.MAINTENANCE, Remedy.WAIT, series=demand.series, note=note))
        if until:
            found.append(self._capacity(job, shortfall, GateDetail.PROTECTED, until))
        elif shortfall.detail:
            found.append(self._capacity(job, shortfall, shortfall.detail))
        return found

    def _borrowers_of(self, pool: Pool) -> Borrowers:
        state, series = self._state, pool.series.id
        if series not in self._borrowers:
            # Ignore the reservation: it does not bind its holder or earlier jobs, which are the first to reclaim.
            pool = pool.copy()
            if reservation := state.reservations.get(series):
                pool.add(pool.held, reservation[0], -reservation[1])
            self._borrowers[series] = Borrowers(state.snapshot, state.tally, pool, state.now, state.stops, {})
        return self._borrowers[series]

    def _shortfall(self, pool: Pool, shape: Shape) -> Shortfall:
        key = pool.series.id, shape
        if key not in self._shortfalls:
            self._shortfalls[key] = _find_shortfall(pool, shape)
        return self._shortfalls[key]

    def _capacity(self, job: Job, shortfall: Shortfall, detail: GateDetail, until: Instant | None = None) -> Reason:
        demand, total = job.demand, self._state.pools[job.demand.series].total
        return Reason(
            GateCode.CAPACITY, Remedy.WAIT, total, total - shortfall.free, demand.gpus, demand.series, until, detail
        )


def _find_shortfall(pool: Pool, shape: Shape) -> Shortfall:
    free = sum(gpus for gpus in pool.free if gpus > 0)
    is_drained = False
    if pool.drains:
        if not fits(pool.usable, shape):
            return Shortfall(free, True, None)
        nodes = zip(pool.series.nodes, pool.open_now(), strict=True)
        is_drained = fits([node.gpus if node.name in pool.drains else gpus for node, gpus in nodes], shape)
    if fits(pool.free, shape):
        return Shortfall(free, is_drained, GateDetail.HELD)
    is_scattered = free >= shape.nodes * shape.each
    return Shortfall(free, is_drained, GateDetail.SCATTERED if is_scattered else GateDetail.NO_FREE_CARDS)
