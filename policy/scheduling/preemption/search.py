"""Finding a taker's victims, now or at the earliest instant, without repeating searches that have failed."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence

from policy.model.config import VictimOrder
from policy.model.jobs import EndedBy, Job
from policy.model.units import MINUTE, Instant
from policy.scheduling.hosts import Room
from policy.scheduling.placement import Shape, fits
from policy.scheduling.plan_state import PlanState
from policy.scheduling.preemption.candidates import Borrowers
from policy.scheduling.preemption.cost import loss
from policy.scheduling.preemption.node_by_node import pick_by_node
from policy.scheduling.preemption.picks import Picks
from policy.scheduling.preemption.victims import Rights, ceilings
from policy.scheduling.preemption.youngest_first import pick_youngest
from policy.scheduling.snapshot import Running

EFFORT_PER_PLAN = 20_000
"""After looking at this many possible victims, a plan leaves further searches to the next, which follows at once."""
_PATIENCE = 100
"""A taker waits for cheaper victims if that saves this many times the GPU-time that it could wait."""
_LONG_SEARCH_EFFORT = 10_000
_LONG_SEARCH_BACKOFF_US = MINUTE


def pick(state: PlanState, picks: Picks, youngest_first: Sequence[Running]) -> bool:
    """In the site's order. Youngest first ignores nodes, so it can use up a team's excess without emptying any."""
    if state.settings.victim_order is VictimOrder.YOUNGEST and pick_youngest(picks, youngest_first):
        return True
    return pick_by_node(picks, youngest_first, lambda victim: loss(state.snapshot, victim.job, state.now))


def earliest(
    state: PlanState, picks: Picks, now: Sequence[Running], later: Sequence[tuple[Instant, Running]]
) -> Instant | None:
    """When enough of the `later` candidates can be paused as well. If ever, `picks` is left with those victims."""
    room, tried = list(picks.room), -1

    def is_enough(last: int) -> bool:
        nonlocal tried
        picks.clear()
        tried, candidates = last, [*(each for _, each in later[last::-1]), *now]
        picks.effort += len(candidates) // 10
        return fits(picks.pool.room_without(room, [each.job for each in candidates]), picks.shape) and pick(
            state, picks, candidates
        )

    if not later or not is_enough(len(later) - 1):
        return None
    last = bisect_left(range(len(later) - 1), True, key=is_enough)
    return later[last][0] if tried == last or is_enough(last) else None


def is_worth_waiting(
    state: PlanState,
    taker: Job,
    picks: Picks,
    again: Callable[[], Picks],
    now: Sequence[Running],
    later: Sequence[tuple[Instant, Running]],
) -> bool:
    """Whether far less would be lost once younger borrowers have run their minimum, for which a taker waits once."""

    def lost(chosen: Picks) -> int:
        return sum(loss(state.snapshot, victim.job, state.now) for victim in chosen.victims.values())

    settings = state.settings
    soon = [each for at, each in reversed(later) if at <= taker.entered_queue_at + settings.min_runtime_us]
    margin = _PATIENCE * taker.demand.gpus * settings.min_runtime_us
    if settings.victim_order is VictimOrder.YOUNGEST or not soon or lost(picks) <= margin:
        return False
    return pick(state, other := again(), [*soon, *now]) and lost(picks) - lost(other) > margin


def search_key(state: PlanState, borrowers: Borrowers, taker: Job, shape: Shape) -> Hashable:
    """Takers with equal keys get the same result. For a team with no borrowers, only whether they fit matters."""
    demand, used, with_borrowers = taker.demand, state.tally.gpus, borrowers.teams
    guarantees = state.snapshot.guarantees(demand.path, demand.series)
    return (
        demand.series,
        shape,
        tuple(team for team in demand.path if team in with_borrowers),
        all(own.admits(used, demand.gpus) for own in guarantees if own.team not in with_borrowers),
        bool(guarantees) and guarantees[-1].team in with_borrowers,
        tuple((key, limit) for key, limit in ceilings(state.snapshot, taker) if used[key] + demand.gpus > limit),
    )


class Searches:
    """Those of one pass."""

    def __init__(self, state: PlanState) -> None:
        self._state = state
        self._borrowers: dict[str, Borrowers] = {}
        self._failed: set[Hashable] = set()

    def borrowers(self, series: str) -> Borrowers:
        if series not in self._borrowers:
            self._borrowers[series] = Borrowers(self._state, series)
        return self._borrowers[series]

    def picks(self, taker: Job, shape: Shape, room: Room, cause: EndedBy, guests: Sequence[Running] = ()) -> Picks:
        state = self._state
        rights = Rights(state.snapshot, state.tally, state.stops, taker, cause, {guest.id for guest in guests})
        return Picks(rights, state.pools[taker.demand.series], room, shape)

    def run(self, key: Hashable, picks: Picks, candidates: int, search: Callable[[], bool]) -> bool:
        """Whether `search` finds victims. It is not run if one with this key has failed, and would again."""
        state, room = self._state, tuple(picks.room)
        inputs = state.snapshot.placements_changed, candidates, room
        if (key, room) in self._failed:
            return False
        if state.effort > EFFORT_PER_PLAN:
            state.wake(state.now)
            return False
        if failure := state.failed_searches.get(key):
            failed_at, failed_inputs = failure
            if failed_inputs == inputs:
                return False
            if state.now < failed_at + _LONG_SEARCH_BACKOFF_US:
                state.wake(failed_at + _LONG_SEARCH_BACKOFF_US)
                return False
            del state.failed_searches[key]
        if search():
            state.effort += picks.effort + candidates // 10
            return True
        self._failed.add((key, room))
        # Short failures count for nothing: many could use up the plan's allowance before later takers are tried.
        if picks.effort >= _LONG_SEARCH_EFFORT:
            state.effort += picks.effort
            state.failed_searches[key] = state.now, inputs
        return False
