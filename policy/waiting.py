"""Why a job that a plan did not start goes on waiting."""

from bisect import bisect_left

from policy.board import Board, only_borrow_limits
from policy.gates import too_large
from policy.jobs import Job
from policy.placement import Pool, Shape, fits
from policy.reasons import GateCode, GateDetail, Reason, Remedy
from policy.reclaim import Reclaim
from policy.units import Instant


def reasons_for_waiting(board: Board, job: Job) -> list[Reason]:
    demand = job.demand
    pool = board.pools.get(demand.series)
    if pool and job.hold:
        return [_shortage(pool, job, GateDetail.RECLAIMING)]
    limits = board.limits(job)
    shape = pool.shape(demand) if pool else None
    if pool is None or shape is None:
        return [*limits, too_large(demand, pool.series.gpus if pool else 0)]
    found = list(limits)
    is_open, opens_at = board.windows[demand.series]
    if not is_open:
        found.append(Reason(GateCode.TIME_WINDOW, Remedy.WAIT, series=demand.series, clears_at=opens_at))
    if board.fits_now(demand.series, shape):
        return found
    if pool.drains and _fits_but_for_drains(pool, shape):
        note = next(iter(pool.drains.values())).note
        found.append(Reason(GateCode.MAINTENANCE, Remedy.WAIT, series=demand.series, note=note))
        if not fits(pool.usable, shape):
            return found
    if fits(pool.free, shape):
        return [*found, _shortage(pool, job, GateDetail.HELD)]
    if only_borrow_limits(limits) and (until := _protected_until(board, job, shape)):
        return [*found, _shortage(pool, job, GateDetail.PROTECTED)._replace(clears_at=until)]
    is_scattered = sum(max(0, free) for free in pool.free) >= demand.gpus
    return [*found, _shortage(pool, job, GateDetail.SCATTERED if is_scattered else GateDetail.NO_FREE_CARDS)]


def _fits_but_for_drains(pool: Pool, shape: Shape) -> bool:
    if not fits(pool.usable, shape):
        return True
    nodes = zip(pool.series.nodes, pool.open_now(), strict=True)
    return fits([node.gpus if node.name in pool.drains else free for node, free in nodes], shape)


def _shortage(pool: Pool, job: Job, detail: GateDetail) -> Reason:
    total = pool.series.gpus
    taken = total - sum(max(0, free) for free in pool.free)
    return Reason(GateCode.CAPACITY, Remedy.WAIT, total, taken, job.demand.gpus, job.demand.series, detail=detail)


def _protected_until(board: Board, job: Job, shape: Shape) -> Instant | None:
    """When enough borrowers will have run their minimum for this job to reclaim from them."""
    if not board.settings.lending or not board.within_guarantee(job.demand):
        return None
    series, starting = job.demand.series, board.now + board.settings.min_runtime_us
    ends = [(board.protected_until(borrower) or starting, borrower) for borrower in board.borrowers(series)]
    instants = sorted({end for end, _ in ends if end > board.now})
    reclaim = Reclaim(board.snapshot, board.tally, board.pools[series], job, shape)

    def can_reclaim(at: Instant) -> bool:
        return reclaim.choose([borrower for end, borrower in ends if end <= at]) is not None

    if not instants or not can_reclaim(instants[-1]):
        return None
    return instants[bisect_left(instants, True, key=can_reclaim)]
