"""Jobs that wait for other jobs, for a time or for their array's throttle before they join the queue."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from policy.model.jobs import Job, JobState, Ties
from policy.model.reasons import GateCode, GateDetail, Reason, Remedy
from policy.model.specs import Dependency
from policy.model.units import Instant

_NAMED = 3


@dataclass(slots=True, eq=False)
class Deferral:
    """The deferred jobs that have the same ties."""

    ties: Ties
    job_ids: list[int] = field(default_factory=list)
    awaited: Dependency | None = None
    """The one that last held them. While it still does, the others need no look."""
    has_succeeded: bool = False
    """Whether its dependencies have been seen to. Only the database knows how a job ended."""


class Deferrals:
    def __init__(self, unfinished: Container[int]) -> None:
        self._unfinished = unfinished
        self.by_ties: dict[Ties, Deferral] = {}
        self.queued = 0
        self.retries: Counter[int] = Counter()
        """By first try, the unfinished retries."""
        self.in_array: Counter[int] = Counter()
        """By array, its unfinished jobs."""
        self.awaited_by: Counter[str] = Counter()
        """By user, the dependencies of all their jobs."""
        self._joined: Counter[int] = Counter()
        """By array, its unfinished jobs that are no longer deferred."""

    def index(self, job: Job, ties: Ties, sign: int) -> None:
        self.awaited_by[job.demand.user] += sign * len(ties.after)
        _add(self.retries, ties.first_try, sign)
        _add(self.in_array, ties.array_id, sign)
        if not job.is_deferred:
            _add(self._joined, ties.array_id, sign)
        elif job.state is JobState.QUEUED:
            self.queued += sign
            ids = (self.by_ties.get(ties) or self.by_ties.setdefault(ties, Deferral(ties))).job_ids
            if sign > 0:
                insort(ids, job.id)
            else:
                del ids[bisect_left(ids, job.id)]
            if not ids:
                del self.by_ties[ties]

    def is_unfinished(self, dependency: Dependency) -> bool:
        id = dependency.id
        return id in self.in_array if dependency.is_array else id in self._unfinished or id in self.retries

    def unblocked(self, now: Instant) -> Iterator[Deferral]:
        """Those whose dependencies have all ended, less those that are known to wait only for something else."""
        for each in self.by_ties.values():
            is_clear = each.has_succeeded or not each.ties.after
            if is_clear and ((each.ties.begin_at or 0) > now or self._room(each.ties) == 0):
                continue
            if not (each.awaited and self.is_unfinished(each.awaited)):
                each.awaited = next(filter(self.is_unfinished, each.ties.after), None)
                if each.awaited:
                    each.has_succeeded = False
                else:
                    yield each

    def due(self, unblocked: Sequence[Deferral], now: Instant) -> list[int]:
        """The jobs among them that may join the queue."""
        found, joining = [], Counter[int | None]()
        for each in unblocked:
            if (each.ties.begin_at or 0) <= now:
                room = self._room(each.ties)
                found += (ids := each.job_ids[: None if room is None else max(0, room - joining[each.ties.array_id])])
                joining[each.ties.array_id] += len(ids)
        return found

    def next_begin(self, now: Instant) -> Instant | None:
        return min((at for ties in self.by_ties if (at := ties.begin_at) and at > now), default=None)

    def reasons(self, job: Job, now: Instant) -> list[Reason]:
        ties, found = job.ties or Ties(), []
        for detail, needs_success in (GateDetail.AFTER_SUCCESS, True), (GateDetail.AFTER_ANY_END, False):
            if awaited := [d for d in ties.after if d.needs_success is needs_success and self.is_unfinished(d)]:
                found.append(dependency_reason(detail, awaited))
        if ties.begin_at and ties.begin_at > now:
            found.append(Reason(GateCode.BEGIN_TIME, Remedy.WAIT, clears_at=ties.begin_at))
        if (room := self._room(ties)) is not None and ties.throttle:
            alike = self.by_ties.get(ties)
            if (bisect_left(alike.job_ids, job.id) if alike else 0) >= room:
                found.append(Reason(GateCode.ARRAY_THROTTLE, Remedy.WAIT, ties.throttle, ties.throttle - room, 1))
        return found

    def _room(self, ties: Ties) -> int | None:
        return None if ties.throttle is None else ties.throttle - self._joined[ties.array_id or 0]


def dependency_reason(detail: GateDetail, awaited: Sequence[Dependency]) -> Reason:
    remedy = Remedy.CHANGE_JOB if detail is GateDetail.NEVER else Remedy.WAIT
    return Reason(GateCode.DEPENDENCY, remedy, used=len(awaited), detail=detail, awaited=tuple(awaited[:_NAMED]))


def _add(counts: Counter[int], key: int | None, sign: int) -> None:
    if key is not None:
        counts[key] += sign
        if not counts[key]:
            del counts[key]
