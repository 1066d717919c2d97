"""Which borrowers to pause, so that a job within its guarantee can start."""

from collections.abc import Collection, Iterable, Sequence

from policy.config import TeamPath
from policy.gates import is_waived
from policy.jobs import Job, Placement
from policy.placement import Pool, Shape
from policy.reasons import GateCode
from policy.snapshot import Snapshot
from policy.tally import Tally


def borrowers(snapshot: Snapshot, tally: Tally, series: str, stopped: Collection[int] = ()) -> list[Job]:
    """The jobs on a series whose nearest team with a card limit is over it, protected or not."""
    found = []
    for scope, jobs in snapshot.placed_in.items():
        if jobs and scope in snapshot.config.teams and _is_over(snapshot, tally, (scope,), series):
            for job in jobs.values():
                if job.demand.series == series and job.run and job.run.stopped_at is None and job.id not in stopped:
                    if snapshot.guarantees(job.demand.path, series)[-1].team == scope:
                        found.append(job)
    return found


def reclaimable_from(snapshot: Snapshot, job: Job) -> int | None:
    """The instant from which a running job can be reclaimed, or None while its team is not borrowing."""
    settings, run = snapshot.config.settings, job.run
    if not settings.lending or run is None or run.started_at is None or run.stopped_at is not None:
        return None
    is_over = _is_over(snapshot, snapshot.tally, job.demand.path, job.demand.series)
    return run.started_at + settings.min_runtime_us if is_over else None


def _is_over(snapshot: Snapshot, tally: Tally, path: TeamPath, series: str) -> bool:
    guarantees = snapshot.guarantees(path, series)
    return bool(guarantees) and guarantees[-1].is_exceeded(tally.cards)


def age(job: Job) -> tuple[int, int]:
    """Sorts the oldest attempt first."""
    return (job.run.started_at or 0) if job.run else 0, job.id


class Reclaim:
    """One taker's search for victims. It changes the tally as it picks, and leaves it as it was."""

    def __init__(self, snapshot: Snapshot, tally: Tally, pool: Pool, taker: Job, shape: Shape) -> None:
        self._snapshot, self._tally, self._pool, self._shape = snapshot, tally, pool, shape
        self._demand = demand = taker.demand
        self._guarantees = snapshot.guarantees(demand.path, demand.series)
        self._ceilings = [
            (key, limit + guarantee.borrow_limit)
            for guarantee in self._guarantees
            if guarantee.borrow_limit is not None and not is_waived(taker, guarantee.team, GateCode.BORROW_LIMIT)
            for key, limit in guarantee.limits
        ]
        self._cards = pool.open_soon()
        self._fitting_nodes = sum(cards >= shape.each for cards in self._cards)
        self._picks: list[Job] = []

    def choose(self, youngest_first: Sequence[Job]) -> tuple[list[Job], Placement] | None:
        """The victims and the nodes to hold. No victims where cards that are already being released suffice."""
        candidates = [job for job in youngest_first if self._victim_side_is_over(job)]
        try:
            if not self._pick_enough(candidates):
                return None
            while any([self._spare(job) for job in sorted(self._picks, key=age)]):  # noqa: C419 - each one is tried
                pass
            return list(self._picks), self._pool.fullest(self._cards, self._shape)
        finally:
            self._set_picks(())

    def _pick_enough(self, candidates: list[Job]) -> bool:
        self._set_picks(candidates)
        if not self._taker_fits():
            return False
        while True:
            self._set_picks(())
            self._pick_until_taker_fits(candidates)
            if self._taker_fits():
                return True
            if not self._picks:
                return False
            # A useless young victim has used up its team's excess, and may be shielding a useful older one.
            candidates.remove(self._picks[0])

    def _pick_until_taker_fits(self, candidates: list[Job]) -> None:
        left, position = list(candidates), 0
        while position < len(left) and not self._taker_fits():
            if not self._may_take(left[position]):
                position += 1
                continue
            victim = left.pop(position)
            self._pick(victim)
            # Pausing a relative makes room under the shared ancestors, which may entitle the taker to younger jobs.
            if self._shared_depth(victim):
                position = 0

    def _spare(self, victim: Job) -> bool:
        before = list(self._picks)
        self._set_picks(())
        for job in before:
            if job is not victim:
                if not self._may_take(job):
                    break
                self._pick(job)
        else:
            if self._taker_fits():
                return True
        self._set_picks(before)
        return False

    def _taker_fits(self) -> bool:
        cards, gpus = self._tally.cards, self._demand.gpus
        return self._fitting_nodes >= self._shape.nodes and all(cards[k] + gpus <= most for k, most in self._ceilings)

    def _may_take(self, victim: Job) -> bool:
        """Below their common ancestor, the taker fits every card limit and the victim's side is over each of its."""
        depth = self._shared_depth(victim)
        own = [guarantee for guarantee in self._guarantees if guarantee.depth >= depth]
        fits = bool(own) and all(guarantee.admits(self._tally.cards, self._demand.gpus) for guarantee in own)
        return fits and self._victim_side_is_over(victim)

    def _victim_side_is_over(self, victim: Job) -> bool:
        depth = self._shared_depth(victim)
        theirs = [g for g in self._snapshot.guarantees(victim.demand.path, self._demand.series) if g.depth >= depth]
        return bool(theirs) and all(guarantee.is_exceeded(self._tally.cards) for guarantee in theirs)

    def _shared_depth(self, victim: Job) -> int:
        # Paths are recorded at submission, so after a reorganisation a shared team need not be a shared prefix.
        theirs = victim.demand.path
        if not any(team in theirs for team in self._demand.path):
            return 0
        pairs = zip(self._demand.path, theirs, strict=False)
        prefix = next((depth for depth, (a, b) in enumerate(pairs) if a != b), min(len(theirs), len(self._demand.path)))
        crossed = any(team in theirs for team in self._demand.path[prefix:])
        return len(self._demand.path) if crossed else prefix

    def _set_picks(self, picks: Iterable[Job]) -> None:
        while self._picks:
            self._count(self._picks.pop(), -1)
        for job in picks:
            self._pick(job)

    def _pick(self, victim: Job) -> None:
        self._picks.append(victim)
        self._count(victim, 1)

    def _count(self, victim: Job, sign: int) -> None:
        self._tally.add(victim.demand, -sign)
        nodes = victim.run.nodes if victim.run else ()
        for name in nodes:
            if (position := self._pool.index.get(name)) is not None:
                fitted = self._cards[position] >= self._shape.each
                self._cards[position] += sign * victim.demand.gpus // len(nodes)
                self._fitting_nodes += (self._cards[position] >= self._shape.each) - fitted
