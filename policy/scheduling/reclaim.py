"""Which borrowers to pause, so that a job within its guarantee can start."""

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
"""Starting afresh after each first pick that is left out costs the square of the number of candidates."""


def reclaimable_from(snapshot: Snapshot, job: Job) -> Instant | None:
    """The instant from which a running job can be reclaimed, or None while its team is not borrowing."""
    settings, run = snapshot.config.settings, job.run
    if not settings.lending or run is None or run.started_at is None or run.stopped_at is not None:
        return None
    guarantees = snapshot.guarantees(job.demand.path, job.demand.series)
    is_over = bool(guarantees) and guarantees[-1].is_exceeded(snapshot.tally.gpus)
    return run.started_at + settings.min_runtime_us if is_over else None


def ceilings(snapshot: Snapshot, job: Job) -> list[tuple[TallyKey, int]]:
    """The most that each team on a job's path may use with borrowing."""
    return [
        (key, limit + guarantee.borrow_limit)
        for guarantee in snapshot.guarantees(job.demand.path, job.demand.series)
        if guarantee.borrow_limit is not None and not is_waived(job, guarantee.team, GateCode.BORROW_LIMIT)
        for key, limit in guarantee.limits
    ]


class Sides(NamedTuple):
    """The GPU limits of a taker and a victim below their lowest common ancestor."""

    takers: tuple[Guarantee, ...]
    victims: tuple[Guarantee, ...]


class Reclaim:
    """One taker's search for victims. It changes the tally as it picks, and leaves it as it was."""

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
        self._relied_on: Counter[str] = Counter()
        """For each of the taker's teams, the picks that are allowed only while the taker fits that team's limits."""

    def choose(self, youngest_first: Sequence[Running]) -> tuple[list[Job], Placement] | None:
        """The victims and the nodes to hold. No victims where GPUs that are already being released suffice."""
        try:
            if not (self._pick_in_turn(youngest_first) or self._leave_out_first_picks(youngest_first)):
                return None
            self._spare_the_needless()
            return [pick.job for pick in self._picks.values()], self._pool.fullest(self._open, self._shape)
        finally:
            self._unpick_all()

    def _pick_in_turn(self, candidates: Sequence[Running]) -> bool:
        """Whether the taker fits after picking, time after time, the youngest that may be taken."""
        if self._taker_fits():
            return True
        admitted = -1
        while admitted < self._count_admitting():
            admitted = self._count_admitting()
            for victim in candidates:
                if victim.id not in self._picks and self._may_take(victim):
                    self._pick(victim)
                    if self._taker_fits():
                        return True
                    # Pausing a relative makes room under shared ancestors, which may entitle the taker to younger jobs.
                    if admitted < len(self._guarantees) and admitted < self._count_admitting():
                        break
        return False

    def _leave_out_first_picks(self, youngest_first: Sequence[Running]) -> bool:
        """A useless young victim uses up its team's excess, and may be shielding a useful older one."""
        if not self._picks:
            return False
        self._unpick_all()
        candidates = [victim for victim in youngest_first if self._is_borrowing(victim)]
        firsts = [victim for victim in candidates if self._may_take(victim)]
        if len(candidates) > RETRY_FROM_SCRATCH_UP_TO:
            return self._replace_one_by_one(candidates, firsts)
        for first in firsts:
            candidates.remove(first)
            if self._pick_in_turn(candidates):
                return True
            self._unpick_all()
        return False

    def _replace_one_by_one(self, candidates: Sequence[Running], firsts: Sequence[Running]) -> bool:
        """Keep the other picks, and fill only the gap that the one left out leaves in its own branch of the teams."""
        self._pick_in_turn(candidates)
        branches: dict[str, dict[str, deque[Running]]] = {}
        for victim in candidates:
            if victim.id not in self._picks:
                branches.setdefault(self._branch(victim), {}).setdefault(victim.team, deque()).append(victim)
        for first in firsts:
            lines = branches.get(self._branch(first), {})
            if first.id not in self._picks:
                lines[first.team].remove(first)
                continue
            self._unpick(first)
            while takeable := [line for line in lines.values() if line and self._may_take(line[0])]:
                self._pick(max(takeable, key=lambda line: line[0]).popleft())
            if self._taker_fits():
                return True
        return False

    def _spare_the_needless(self) -> None:
        # Sparing an outsider can make needless a relative that was picked only to entitle the taker to it.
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
        is_entitled = all(own.admits(used, gpus) for own in self._guarantees if self._relied_on[own.team])
        return is_entitled and all(used[key] + gpus <= most for key, most in self._ceilings)

    def _count_admitting(self) -> int:
        return sum(own.admits(self._tally.gpus, self._demand.gpus) for own in self._guarantees)

    def _may_take(self, victim: Running) -> bool:
        used, gpus = self._tally.gpus, self._demand.gpus
        return self._is_borrowing(victim) and all(own.admits(used, gpus) for own in self._takers_side(victim))

    def _is_borrowing(self, victim: Running) -> bool:
        self.effort += 1
        sides = self._sides_of(victim)
        return sides is not None and not any(theirs.admits(self._tally.gpus, 0) for theirs in sides.victims)

    def _takers_side(self, victim: Running) -> Collection[Guarantee]:
        return sides.takers if (sides := self._sides_of(victim)) else ()

    def _branch(self, victim: Running) -> str:
        return sides.victims[0].team if (sides := self._sides_of(victim)) else victim.team

    def _sides_of(self, victim: Running) -> Sides | None:
        """None unless each side has a guarantee of its own."""
        path = victim.job.demand.path
        if path not in self._sides:
            # Paths are recorded at submission, so after a reorganisation the teams they share need not be a prefix.
            takers = tuple(own for own in self._guarantees if own.team not in path)
            all_theirs = self._snapshot.guarantees(path, self._demand.series)
            victims = tuple(theirs for theirs in all_theirs if theirs.team not in self._demand.path)
            is_apart = takers and takers[-1] is self._guarantees[-1] and victim.team not in self._demand.path
            self._sides[path] = Sides(takers, victims) if is_apart else None
        return self._sides[path]

    def _pick(self, victim: Running) -> None:
        self._picks[victim.id] = victim
        self._count(victim, 1)

    def _unpick(self, victim: Running) -> None:
        del self._picks[victim.id]
        self._count(victim, -1)

    def _unpick_all(self) -> None:
        while self._picks:
            self._count(self._picks.popitem()[1], -1)

    def _count(self, victim: Running, sign: int) -> None:
        demand, run = victim.job.demand, victim.job.run
        self._tally.add(demand, -sign)
        for own in self._takers_side(victim):
            self._relied_on[own.team] += sign
        nodes = run.nodes if run else ()
        for name in nodes:
            if (position := self._pool.index.get(name)) is not None:
                fitted = self._open[position] >= self._shape.each
                self._open[position] += sign * demand.gpus // len(nodes)
                self._fitting_nodes += (self._open[position] >= self._shape.each) - fitted
