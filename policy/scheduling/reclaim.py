"""Which borrowing jobs (victims) to pause, so that a waiting job within its guarantee (the taker) can start."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from policy.model.config import TeamPath
from policy.model.jobs import Job, Placement
from policy.model.reasons import GateCode
from policy.model.units import Instant
from policy.scheduling.gates import is_waived
from policy.scheduling.guarantees import Guarantee
from policy.scheduling.placement import Pool, Shape, fitting_nodes
from policy.scheduling.snapshot import Running, Snapshot
from policy.scheduling.tally import Tally, TallyKey

RETRY_FROM_SCRATCH_UP_TO = 48
"""With more candidates than this, restarting the search for each pick left out is too slow: it is quadratic."""


def reclaimable_from(snapshot: Snapshot, job: Job) -> Instant | None:
    """The instant from which a running job can be reclaimed, or None while its team is not borrowing."""
    settings, run = snapshot.config.settings, job.run
    if not settings.lending or run is None or run.started_at is None or run.stopped_at is not None:
        return None
    guarantees = snapshot.guarantees(job.demand.path, job.demand.series)
    is_over = bool(guarantees) and guarantees[-1].is_exceeded(snapshot.tally)
    return run.started_at + settings.min_runtime_us if is_over else None


def ceilings(snapshot: Snapshot, job: Job) -> list[tuple[TallyKey, int]]:
    """The most GPUs that each team on a job's path may use: its guarantee plus its borrow limit."""
    return [
        (key, limit + guarantee.borrow_limit)
        for guarantee in snapshot.guarantees(job.demand.path, job.demand.series)
        if guarantee.borrow_limit is not None and not is_waived(job, guarantee.team, GateCode.BORROW_LIMIT)
        for key, limit in guarantee.limits
    ]


class Sides(NamedTuple):
    """The guarantees of the taker's teams and of a victim's teams, below their lowest common ancestor."""

    taker: tuple[Guarantee, ...]
    victim: tuple[Guarantee, ...]


class Reclaim:
    """One taker's search for victims. It changes the tally as it picks, and restores it afterwards."""

    def __init__(self, snapshot: Snapshot, tally: Tally, pool: Pool, taker: Job, shape: Shape) -> None:
        self._snapshot, self._tally, self._pool, self._shape = snapshot, tally, pool, shape
        self._demand = demand = taker.demand
        self._guarantees = snapshot.guarantees(demand.path, demand.series)
        self._ceilings = ceilings(snapshot, taker)
        self._open = pool.open_soon()
        self._fitting_nodes = fitting_nodes(self._open, shape)
        self._sides: dict[TeamPath, Sides | None] = {}
        self._picks: dict[int, Running] = {}
        self.effort = 0
        """How many times it has looked at a candidate."""
        self._picks_needing: Counter[str] = Counter()
        """For each of the taker's teams, how many picks are valid only if the taker fits that team's guarantee."""

    def choose(self, youngest_first: Sequence[Running]) -> tuple[list[Job], Placement] | None:
        """The victims and the nodes to hold. No victims where GPUs that are already being released suffice."""
        try:
            if not (self._pick_until_fit(youngest_first) or self._retry_without_first_picks(youngest_first)):
                return None
            self._drop_unneeded_picks()
            return [pick.job for pick in self._picks.values()], self._pool.fullest(self._open, self._shape)
        finally:
            self._unpick_all()

    def _pick_until_fit(self, candidates: Sequence[Running]) -> bool:
        """Keep picking the youngest job that may be taken. Returns whether the taker then fits."""
        if self._taker_fits():
            return True
        met = -1
        while met < self._guarantees_met():
            met = self._guarantees_met()
            for victim in candidates:
                if victim.id not in self._picks and self._may_take(victim):
                    self._pick(victim)
                    if self._taker_fits():
                        return True
                    # This pick made room under a shared ancestor, so younger jobs may now be allowed: start again.
                    if met < len(self._guarantees) and met < self._guarantees_met():
                        break
        return False

    def _retry_without_first_picks(self, youngest_first: Sequence[Running]) -> bool:
        """A young victim on the wrong node can use up its team's excess, so that an older one is never picked."""
        if not self._picks:
            return False
        self._unpick_all()
        candidates = [victim for victim in youngest_first if self._is_borrowing(victim)]
        first_picks = [victim for victim in candidates if self._may_take(victim)]
        if len(candidates) > RETRY_FROM_SCRATCH_UP_TO:
            return self._replace_one_by_one(candidates, first_picks)
        for first in first_picks:
            candidates.remove(first)
            if self._pick_until_fit(candidates):
                return True
            self._unpick_all()
        return False

    def _replace_one_by_one(self, candidates: Sequence[Running], first_picks: Sequence[Running]) -> bool:
        """A faster retry: keep the other picks, and replace the one left out from its own branch of the team tree."""
        self._pick_until_fit(candidates)
        branches: dict[str, dict[str, deque[Running]]] = {}
        for victim in candidates:
            if victim.id not in self._picks:
                branches.setdefault(self._branch(victim), {}).setdefault(victim.team, deque()).append(victim)
        for first in first_picks:
            by_team = branches.get(self._branch(first), {})
            if first.id not in self._picks:
                by_team[first.team].remove(first)
                continue
            self._unpick(first)
            while takeable := [jobs for jobs in by_team.values() if jobs and self._may_take(jobs[0])]:
                self._pick(max(takeable, key=lambda jobs: jobs[0]).popleft())
            if self._taker_fits():
                return True
        return False

    def _drop_unneeded_picks(self) -> None:
        # Repeat: a sibling team's job may have been picked only to allow a pick elsewhere that is now dropped.
        count = 0
        while count != len(self._picks):
            count = len(self._picks)
            for victim in sorted(self._picks.values()):
                self._unpick(victim)
                if not self._taker_fits():
                    self._pick(victim)

    def _taker_fits(self) -> bool:
        if self._fitting_nodes < self._shape.nodes:
            return False
        used, gpus = self._tally.gpus, self._demand.gpus
        picks_valid = all(own.admits(used, gpus) for own in self._guarantees if self._picks_needing[own.team])
        return picks_valid and all(used[key] + gpus <= limit for key, limit in self._ceilings)

    def _guarantees_met(self) -> int:
        return sum(own.admits(self._tally.gpus, self._demand.gpus) for own in self._guarantees)

    def _may_take(self, victim: Running) -> bool:
        used, gpus = self._tally.gpus, self._demand.gpus
        return self._is_borrowing(victim) and all(own.admits(used, gpus) for own in self._takers_side(victim))

    def _is_borrowing(self, victim: Running) -> bool:
        self.effort += 1
        sides = self._sides_of(victim)
        return sides is not None and all(theirs.is_exceeded(self._tally) for theirs in sides.victim)

    def _takers_side(self, victim: Running) -> Collection[Guarantee]:
        return sides.taker if (sides := self._sides_of(victim)) else ()

    def _branch(self, victim: Running) -> str:
        return sides.victim[0].team if (sides := self._sides_of(victim)) else victim.team

    def _sides_of(self, victim: Running) -> Sides | None:
        """None if either job's nearest guarantee also covers the other job, which rules the victim out."""
        path = victim.job.demand.path
        if path not in self._sides:
            # Paths are recorded at submission, so after a reorganisation the teams they share need not be a prefix.
            ours = tuple(own for own in self._guarantees if own.team not in path)
            all_theirs = self._snapshot.guarantees(path, self._demand.series)
            theirs = tuple(other for other in all_theirs if other.team not in self._demand.path)
            are_separate = ours and ours[-1] is self._guarantees[-1] and victim.team not in self._demand.path
            self._sides[path] = Sides(ours, theirs) if are_separate else None
        return self._sides[path]

    def _pick(self, victim: Running) -> None:
        self._picks[victim.id] = victim
        self._apply_pick(victim, 1)

    def _unpick(self, victim: Running) -> None:
        del self._picks[victim.id]
        self._apply_pick(victim, -1)

    def _unpick_all(self) -> None:
        while self._picks:
            self._apply_pick(self._picks.popitem()[1], -1)

    def _apply_pick(self, victim: Running, sign: int) -> None:
        demand, run = victim.job.demand, victim.job.run
        self._tally.add(demand, -sign)
        for own in self._takers_side(victim):
            self._picks_needing[own.team] += sign
        nodes = run.nodes if run else ()
        for name in nodes:
            if (position := self._pool.index.get(name)) is not None:
                fitted = self._open[position] >= self._shape.each
                self._open[position] += sign * demand.gpus // len(nodes)
                self._fitting_nodes += (self._open[position] >= self._shape.each) - fitted
