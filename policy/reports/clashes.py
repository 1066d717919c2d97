"""Whether a booking can be kept beside the other bookings, the guarantees and planned maintenance."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from policy.config.raises import all_lowered
from policy.model.config import Config, Drain, Node, TeamPath
from policy.model.dated import Booking
from policy.model.text import count, first_few
from policy.model.units import FOREVER, Instant
from policy.reports.risks import Promises
from policy.scheduling.guarantees import gpu_limit

_Beyond = defaultdict[str | None, Counter[str]]
"""By parent and team, the GPUs that bookings let a subtree claim beyond its guarantees."""


class ClashCode(StrEnum):
    CAPACITY = "CAPACITY"
    BOOKING = "BOOKING"
    GUARANTEE = "GUARANTEE"
    MAINTENANCE = "MAINTENANCE"


class Clash(NamedTuple):
    code: ClashCode
    series: str
    teams: Sequence[str] = ()
    """Those whose bookings or guarantees it would break."""
    most_gpus: int = 0
    """The largest booking for that time that would break nothing."""

    @property
    def message(self) -> str:
        teams = first_few(self.teams, 5)
        problem = {
            ClashCode.CAPACITY: f"The series {self.series} has too few GPUs for this booking.",
            ClashCode.BOOKING: f"This booking would break another, of: {teams}.",
            ClashCode.GUARANTEE: f"This booking would break a guarantee, of: {teams}.",
            ClashCode.MAINTENANCE: f"Maintenance leaves too few {self.series} GPUs for this booking.",
        }[self.code]
        return f"{problem} At most {count(self.most_gpus, 'GPU')} can be booked for that time."


def clash_of(config: Config, booking: Booking, now: Instant) -> Clash | None:
    """For what is left of it. A team's booked GPUs count towards its own guarantee, and not on top of it."""
    if booking.until <= max(now, booking.starts_at) or booking.team not in config.teams:
        return None
    start = max(now, booking.starts_at)
    others = [each for each in config.bookings_after(start) if each.id != booking.id and each.starts_at < booking.until]
    moments, promises = [], dict[Instant | None, Promises]()
    drains = _drains_during(config, booking, start)
    for at in _peaks(config, others, drains, start):
        falls = max((until for until in config.falls if until <= at), default=None)
        if falls not in promises:
            promises[falls] = Promises(all_lowered(config, at))
        closed = {
            node for drain, nodes in drains.items() if drain.since <= at < (drain.until or FOREVER) for node in nodes
        }
        moments.append(
            _Moment(promises[falls], [each for each in others if each.holds_at(at)], sum(node.gpus for node in closed))
        )

    def first_clash(gpus: int) -> Clash | None:
        return next(filter(None, (moment.clash(replace(booking, gpus=gpus)) for moment in moments)), None)

    if (found := first_clash(booking.gpus)) is None:
        return None
    return found._replace(most_gpus=bisect_left(range(1, booking.gpus), True, key=lambda n: bool(first_clash(n))))


def _drains_during(config: Config, booking: Booking, start: Instant) -> dict[Drain, list[Node]]:
    """Not one that is in force with no end, which may well be over by then."""
    dated = *(drain for drain in config.drains if drain.until), *config.planned_drains
    series = config.series.get(booking.series)
    during = (each for each in dated if each.since < booking.until and (each.until or FOREVER) > start)
    return {each: nodes for each in during if series and (nodes := each.nodes_in(series))}


def _peaks(config: Config, others: list[Booking], drains: Collection[Drain], start: Instant) -> Iterator[Instant]:
    """The need rises only as a booking or a drain begins, so it is greatest at the last start before something ends."""
    starts = sorted(
        {start, *(max(start, each.starts_at) for each in others), *(max(start, each.since) for each in drains)}
    )
    ends = sorted(
        {*config.falls, *(each.until for each in others), *(each.until or FOREVER for each in drains), FOREVER}
    )
    return (at for at, following in pairwise([*starts, FOREVER]) if ends[bisect_right(ends, at)] <= following)


class _Moment:
    def __init__(self, promises: Promises, others: list[Booking], drained_gpus: int) -> None:
        self._config, self._promises, self._drained_gpus = promises.config, promises, drained_gpus
        self._others = [each for each in others if each.team in self._config.teams]

    def clash(self, booking: Booking) -> Clash | None:
        config, promises, id = self._config, self._promises, booking.series
        capacity = config.series[id].gpus if id in config.series else 0
        if booking.gpus > capacity:
            return Clash(ClashCode.CAPACITY, id)
        beside = [each for each in self._others if each.series == id]
        path = config.path(booking.team)
        if related := [each.team for each in beside if each.team in path or each.team in config.subtrees[booking.team]]:
            return Clash(ClashCode.BOOKING, id, related)
        if booking.gpus + sum(each.gpus for each in beside) > capacity:
            return Clash(ClashCode.BOOKING, id, sorted({each.team for each in beside}))
        if booking.gpus + sum(each.gpus for each in beside) > capacity - self._drained_gpus:
            return Clash(ClashCode.MAINTENANCE, id)
        for series in (id, None) if config.settings.lending else ():
            before, after = self._beyond(series, self._others), self._beyond(series, [*self._others, booking])
            for parent in *reversed(path[:-1]), None:
                whole = capacity if series else sum(each.gpus for each in config.series.values())
                limit = whole if parent is None else gpu_limit(config.teams[parent], series)
                needed = promises.below(parent, series) + after[parent].total()
                is_over = limit is not None and needed > limit and after[parent].total() > before[parent].total()
                if is_over and (hurt := self._rivals(path, parent, series, after)):
                    return Clash(ClashCode.GUARANTEE, id, hurt)
        return None

    def _beyond(self, series: str | None, bookings: list[Booking]) -> _Beyond:
        config, promises, booked, found = self._config, self._promises, Counter[TeamPath](), _Beyond(Counter)
        for each in bookings:
            path = config.path(each.team) if series in (None, each.series) else ()
            for depth in range(len(path)):
                booked[path[: depth + 1]] += each.gpus
        for path in sorted(booked, key=len, reverse=True):
            key, parent = path[-1], path[-2] if len(path) > 1 else None
            needed = max(booked[path], promises.below(key, series) + found[key].total())
            found[parent][key] = max(0, needed - promises.promised(config.teams[key], series))
        return found

    def _rivals(self, path: TeamPath, top: str | None, series: str | None, beyond: _Beyond) -> list[str]:
        """The teams under `top`, beside the path, that have a claim."""
        promises, parents = self._promises, [None, *path[:-1]]
        beside = (team for parent in parents[parents.index(top) :] for team in promises.children[parent])
        claimants = (team.key for team in beside if promises.promised(team, series) or beyond[team.parent][team.key])
        return sorted(key for key in claimants if key not in path)
