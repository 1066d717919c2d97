"""The search that picks the youngest attempts, wherever they run."""

from collections import deque
from collections.abc import Sequence

from policy.scheduling.preemption.picks import Picks
from policy.scheduling.snapshot import Running

RETRY_FROM_SCRATCH_UP_TO = 48
"""With more candidates than this, restarting the search for each pick left out is too slow: it is quadratic."""


def pick_youngest(picks: Picks, youngest_first: Sequence[Running]) -> bool:
    if _pick_until_fit(picks, youngest_first) or _retry_without_first_picks(picks, youngest_first):
        picks.spare_unneeded(first=lambda victim: victim)
        return True
    picks.clear()
    return False


def _pick_until_fit(picks: Picks, candidates: Sequence[Running]) -> bool:
    if picks.suffice:
        return True
    met = -1
    while met < picks.guarantees_met:
        met = picks.guarantees_met
        for victim in candidates:
            if victim.id not in picks.victims and picks.may_take(victim):
                picks.add(victim)
                if picks.suffice:
                    return True
                # This pick made room under a shared ancestor, so younger jobs may now be allowed: start again.
                if met < len(picks.rights.lack) and met < picks.guarantees_met:
                    break
    return False


def _retry_without_first_picks(picks: Picks, youngest_first: Sequence[Running]) -> bool:
    """A young victim on the wrong node can use up its team's excess, so that an older one is never picked."""
    if not picks.victims:
        return False
    picks.clear()
    candidates = [victim for victim in youngest_first if picks.is_borrowing(victim)]
    first_picks = [victim for victim in candidates if picks.may_take(victim)]
    if len(candidates) > RETRY_FROM_SCRATCH_UP_TO:
        return _replace_one_by_one(picks, candidates, first_picks)
    for first in first_picks:
        candidates.remove(first)
        if _pick_until_fit(picks, candidates):
            return True
        picks.clear()
    return False


def _replace_one_by_one(picks: Picks, candidates: Sequence[Running], first_picks: Sequence[Running]) -> bool:
    """A faster retry: keep the other picks, and replace the one left out from its own branch of the team tree."""

    def branch(victim: Running) -> str:
        return terms.over[0] if (terms := picks.rights.terms(victim)) and terms.over else victim.team

    _pick_until_fit(picks, candidates)
    branches: dict[str, dict[str, deque[Running]]] = {}
    for victim in candidates:
        if victim.id not in picks.victims:
            branches.setdefault(branch(victim), {}).setdefault(victim.team, deque()).append(victim)
    for first in first_picks:
        by_team = branches.get(branch(first), {})
        if first.id not in picks.victims:
            by_team[first.team].remove(first)
            continue
        picks.remove(first)
        while takeable := [jobs for jobs in by_team.values() if jobs and picks.may_take(jobs[0])]:
            picks.add(max(takeable, key=lambda jobs: jobs[0]).popleft())
        if picks.suffice:
            return True
    return False
