"""The order of the queue."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from policy.model.config import TeamPath
from policy.model.jobs import Job, Place
from policy.model.units import Instant
from policy.scheduling import metered
from policy.scheduling.job_classes import class_of, place_number
from policy.scheduling.recent_use import NO_TEAM
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope, user_scope

Rank = tuple[float, ...]
"""Lower goes first. Jobs of one rank go in the order of submission."""


class Phase(IntEnum):
    """A pass goes through the queue once for each of these."""

    GUARANTEED = 0
    DUE = 1
    REST = 2


class Standing(NamedTuple):
    """A team's or a user's recent use. A user's is not weighed, so has a share of 1."""

    gpu_seconds: int
    share: int

    @property
    def ratio(self) -> float:
        return self.gpu_seconds / self.share


class Order:
    """At one instant."""

    def __init__(self, snapshot: Snapshot, now: Instant) -> None:
        self._snapshot, self._now = snapshot, now
        self._is_fair = snapshot.config.settings.half_life_us is not None
        self._ranks: dict[tuple[str, TeamPath], Rank] = {}
        self._overdue: dict[int, bool] = {}
        self._standings: dict[Scope, Standing] = {}
        self._queues: dict[str, dict[Rank, tuple[int, list[list[Job]]]]] = {}

    def key(self, job: Job) -> tuple[Rank, int]:
        rank, number = self.key_of_place(job)
        return (rank[:1] if self._is_fair and self._is_overdue(job) else rank), number

    def key_of_place(self, job: Job) -> tuple[Rank, int]:
        """Whichever job of its team stands there."""
        (user, number), path = job.queued_as, job.demand.path
        if (rank := self._ranks.get((user, path))) is None:
            use = self._use(user, path) if self._is_fair else ()
            rank = self._ranks[user, path] = -self._snapshot.priority(user), *use
        return rank, number

    def _is_overdue(self, job: Job) -> bool:
        """Lighter users could pass it for ever, so it goes before them. One job at a time, or a backlog would too."""
        snapshot, demand, after_us = self._snapshot, job.demand, self._snapshot.config.settings.reserve_after_us
        if after_us is None or job.entered_queue_at > (since := self._now - after_us):
            return False
        if job.id not in self._overdue:
            self._overdue[job.id] = self._is_first_of_its_kind(job) and not any(
                (other.demand.user, other.demand.series) == (demand.user, demand.series)
                and other.demand.gpus >= demand.gpus
                and (other.hold or (other.run and other.run.created_at > since))
                for other in (*snapshot.placed_in[user_scope(demand.user)].values(), *snapshot.takers.values())
            )
        return self._overdue[job.id]

    def _is_first_of_its_kind(self, job: Job) -> bool:
        """Whatever their grace and their places."""
        own = self._snapshot.classes[job.demand.series].get(class_of(job))
        if own is None or own.jobs[0].id != job.id:
            return False
        firsts = (each.jobs[0] for each in own.group.classes.values() if each.demand == job.demand)
        return all(place_number(job) <= place_number(other) for other in firsts if other.has_run == job.has_run)

    def _use(self, user: str, path: TeamPath) -> Iterator[float]:
        # A short path repeats its last team, so that users are only ever compared with users.
        teams = path or (NO_TEAM,)
        for level in range(self._snapshot.config.depth):
            yield self.standing(teams[min(level, len(teams) - 1)]).ratio
        yield self.standing(user_scope(user)).ratio

    def standing(self, scope: Scope) -> Standing:
        if scope not in self._standings:
            snapshot = self._snapshot
            used = metered.recent_gpu_seconds(snapshot, scope, self._now)
            self._standings[scope] = Standing(used, max(1, snapshot.config.shares.get(scope, 0)))
        return self._standings[scope]

    def place(self, job: Job) -> int:
        """A queued job's place in its series' queue, from 1, or the place that a new job would take."""
        series = job.demand.series
        if not self._is_fair:
            return bisect_left(self._snapshot.queues[series], self._snapshot.priority_order(job)) + 1
        if series not in self._queues:
            self._queues[series] = self._by_rank(series)
        rank, queue = self.key(job)[0], self._queues[series]
        if rank not in queue:
            return sum(len(jobs) for other, (_, alike) in queue.items() if other < rank for jobs in alike) + 1
        ahead, alike = queue[rank]
        return ahead + sum(bisect_left(jobs, place_number(job), key=place_number) for jobs in alike) + 1

    def _by_rank(self, series: str) -> dict[Rank, tuple[int, list[list[Job]]]]:
        """For each rank, how many jobs are ahead of it, and its own."""
        alike: defaultdict[Rank, list[list[Job]]] = defaultdict(list)
        for jobs in self._snapshot.queued(series):
            for part in (jobs[:1], jobs[1:]) if len(jobs) > 1 and self._is_overdue(jobs[0]) else (jobs,):
                alike[self.key(part[0])[0]].append(part)
        found, ahead = {}, 0
        for rank in sorted(alike):
            found[rank] = ahead, alike[rank]
            ahead += sum(map(len, alike[rank]))
        return found

    def moved(self, team: str, ids: Sequence[int], *, last: bool) -> dict[int, Place]:
        """The new places if these go before, or after, the team's other waiting jobs.

        The team's jobs only change places with each other, so every other team's job has as many ahead of it as before.
        """
        snapshot, wanted, found = self._snapshot, {id: position for position, id in enumerate(ids)}, dict[int, Place]()
        for series in {snapshot.jobs[id].demand.series for id in ids}:
            own = (jobs for jobs in snapshot.queued(series) if jobs[0].demand.team == team)
            before = sorted(chain.from_iterable(own), key=self.key_of_place)
            after = sorted(before, key=lambda job: ((job.id in wanted) == last, wanted.get(job.id, 0)))
            found |= {job.id: other.queued_as for job, other in zip(after, before, strict=True) if job is not other}
        return found
