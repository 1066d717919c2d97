"""The jobs that run on borrowed GPUs in one series. Built once a pass, for every job that wants to reclaim."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from policy.model.jobs import Job, Placement
from policy.model.units import MINUTE, Instant
from policy.scheduling.placement import Pool, Shape, fits
from policy.scheduling.reclaim import Reclaim, ceilings
from policy.scheduling.snapshot import STILL_STARTING, FailedSearches, Running, Snapshot
from policy.scheduling.tally import Tally

_LONG_SEARCH_EFFORT = 10_000
_LONG_SEARCH_BACKOFF_US = MINUTE


class Search(NamedTuple):
    victims: Sequence[Job] = ()
    nodes: Placement | None = None
    """Where to hold GPUs for the taker. None if nothing was found."""
    effort: int = 0
    retry_at: Instant | None = None


class Borrowers:
    """Its cached answers go stale when the pass starts or stops a job. That is safe: another pass then follows."""

    def __init__(
        self,
        snapshot: Snapshot,
        tally: Tally,
        pool: Pool,
        now: Instant,
        stopped: Collection[int],
        failed: FailedSearches,
    ) -> None:
        self._snapshot, self._tally, self._pool, self._now = snapshot, tally, pool, now
        self._failed_searches = failed
        self._min_runtime_us = snapshot.config.settings.min_runtime_us
        series = pool.series.id
        over = {team for team, own in snapshot.nearest_guarantees[series].items() if own.is_exceeded(tally)}
        found = [job for job in snapshot.running[series] if job.team in over and job.id not in stopped] if over else []
        first_protected = bisect_left(found, (now - self._min_runtime_us + 1,))
        self._unprotected = found[:first_protected][::-1]
        """Youngest first."""
        self._protected = found[first_protected:]
        """Oldest first."""
        self._gpus_if_all_paused: list[int] = []
        self._could_fit: dict[Shape, bool] = {}
        self._failed_keys: set[Hashable] = set()
        self._protected_until: dict[Hashable, Instant | None] = {}

    @property
    def next_unprotected_at(self) -> Instant | None:
        is_known = self._protected and self._protected[0].started_at != STILL_STARTING
        return self._end_of_protection(self._protected[0]) if is_known else None

    def could_fit(self, shape: Shape) -> bool:
        """Whether a shape would fit if every borrower past its minimum runtime were paused."""
        if shape not in self._could_fit:
            self._could_fit[shape] = fits(self._gpus_if_all_paused or self.recount(), shape)
        return self._could_fit[shape]

    def recount(self) -> list[int]:
        self._could_fit.clear()
        self._gpus_if_all_paused = self._gpus_without(self._unprotected)
        return self._gpus_if_all_paused

    def search(self, taker: Job, shape: Shape) -> Search:
        """Find the jobs to pause for `taker`. The caller must stop them: later searches take them to be gone."""
        search_key, snapshot = self._search_key(taker, shape), self._snapshot
        if search_key in self._failed_keys:
            return Search()
        key = self._pool.series.id, search_key
        inputs = snapshot.placements_changed, len(self._unprotected), tuple(self._pool.open_soon())
        if failure := self._failed_searches.get(key):
            failed_at, failed_inputs = failure
            if failed_inputs == inputs:
                return Search()
            if self._now < (retry_at := failed_at + _LONG_SEARCH_BACKOFF_US):
                return Search(retry_at=retry_at)
            del self._failed_searches[key]
        reclaim = Reclaim(snapshot, self._tally, self._pool, taker, shape)
        if found := reclaim.choose(self._unprotected):
            victims = {job.id for job in found[0]}
            self._unprotected = [job for job in self._unprotected if job.id not in victims]
            return Search(*found, reclaim.effort + len(self._unprotected) // 10)
        self._failed_keys.add(search_key)
        # An earlier job may have taken GPUs that `could_fit` still counts. Recounting avoids useless searches.
        self.recount()
        if reclaim.effort < _LONG_SEARCH_EFFORT:
            # Report no effort: many short failures could use up the plan's allowance before later takers are tried.
            return Search()
        self._failed_searches[key] = self._now, inputs
        return Search(effort=reclaim.effort)

    def protected_until(self, taker: Job, shape: Shape) -> Instant | None:
        """When enough borrowers will have run their minimum for this job to reclaim from them."""
        if not self._protected:
            return None
        search_key = self._search_key(taker, shape)
        if search_key not in self._protected_until:
            self._protected_until[search_key] = self._find_end_of_protection(taker, shape)
        return self._protected_until[search_key]

    def _find_end_of_protection(self, taker: Job, shape: Shape) -> Instant | None:
        reclaim = Reclaim(self._snapshot, self._tally, self._pool, taker, shape)

        def is_enough(last: int) -> bool:
            candidates = self._protected[last::-1] + self._unprotected
            return fits(self._gpus_without(candidates), shape) and reclaim.choose(candidates) is not None

        # A few borrowers usually suffice and are cheap to try, so double the count until it is enough, then bisect.
        too_few, enough, most = -1, 0, len(self._protected) - 1
        while not is_enough(enough):
            if enough == most:
                return None
            too_few, enough = enough, min(2 * enough + 1, most)
        last = bisect_left(range(enough), True, lo=too_few + 1, key=is_enough)
        return self._end_of_protection(self._protected[last])

    def _end_of_protection(self, borrower: Running) -> Instant:
        started_at = self._now if borrower.started_at == STILL_STARTING else borrower.started_at
        return started_at + self._min_runtime_us

    def _search_key(self, taker: Job, shape: Shape) -> Hashable:
        """Takers with equal keys get the same result. For a team with no borrowers, only whether they fit matters."""
        demand, used, with_borrowers = taker.demand, self._tally.gpus, self._teams_with_borrowers
        guarantees = self._snapshot.guarantees(demand.path, demand.series)
        limits = ceilings(self._snapshot, taker)
        return (
            shape,
            tuple(team for team in demand.path if team in with_borrowers),
            all(own.admits(used, demand.gpus) for own in guarantees if own.team not in with_borrowers),
            guarantees[-1].team in with_borrowers,
            tuple((key, limit) for key, limit in limits if used[key] + demand.gpus > limit),
        )

    @cached_property
    def _teams_with_borrowers(self) -> set[str]:
        paths = {borrower.job.demand.path for borrower in (*self._protected, *self._unprotected)}
        return {team for path in paths for team in path}

    def _gpus_without(self, borrowers: list[Running]) -> list[int]:
        gpus = self._pool.open_soon()
        for borrower in borrowers:
            if run := borrower.job.run:
                self._pool.add(gpus, run.nodes, borrower.job.demand.gpus)
        return gpus
