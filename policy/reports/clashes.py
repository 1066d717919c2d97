"""Whether a booking can be kept beside the other bookings and the guarantees."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from policy.config.raises import all_lowered
from policy.model.config import Config, Team
from policy.model.dated import Booking
from policy.model.text import first_few
from policy.model.units import Instant
from policy.model.wording import count
from policy.reports.risks import Promises
from policy.scheduling.guarantees import gpu_limit


class ClashCode(StrEnum):
    CAPACITY = "CAPACITY"
    BOOKING = "BOOKING"
    GUARANTEE = "GUARANTEE"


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
        }[self.code]
        return f"{problem} At most {count(self.most_gpus, 'GPU')} can be booked for that time."


def clash_of(config: Config, booking: Booking, now: Instant) -> Clash | None:
    """For what is left of it. A team's booked GPUs count towards its own guarantee, and not on top of it."""
    if booking.until <= max(now, booking.starts_at) or booking.team not in config.teams:
        return None
    start = max(now, booking.starts_at)
    others = [each for each in config.bookings_after(start) if each.id != booking.id and each.starts_at < booking.until]
    # Raises only fall, so the need is greatest as one of the bookings begins.
    instants = sorted({start, *(max(start, each.starts_at) for each in others)})
    moments = [_Moment(all_lowered(config, at), [each for each in others if each.holds_at(at)]) for at in instants]

    def first_clash(gpus: int) -> Clash | None:
        return next(filter(None, (moment.clash(replace(booking, gpus=gpus)) for moment in moments)), None)

    if (found := first_clash(booking.gpus)) is None:
        return None
    return found._replace(most_gpus=bisect_left(range(1, booking.gpus), True, key=lambda n: bool(first_clash(n))))


class _Moment:
    def __init__(self, config: Config, others: list[Booking]) -> None:
        self._config, self._others, self._promises = config, others, Promises(config)

    def clash(self, booking: Booking) -> Clash | None:
        config, id = self._config, booking.series
        capacity = config.series[id].gpus if id in config.series else 0
        if booking.gpus > capacity:
            return Clash(ClashCode.CAPACITY, id)
        beside = [each for each in self._others if each.series == id]
        if booking.gpus + sum(each.gpus for each in beside) > capacity:
            return Clash(ClashCode.BOOKING, id, sorted({each.team for each in beside}))
        path = config.path(booking.team)
        for series in (id, None) if config.settings.lending else ():
            hurt: list[str] = []
            for parent, own in reversed(list(zip((None, *path), path, strict=False))):
                whole = capacity if series else sum(each.gpus for each in config.series.values())
                limit = whole if parent is None else gpu_limit(config.teams[parent], series)
                needs = {team.key: self._need(team, series, self._others) for team in self._promises.children[parent]}
                without, needed = needs.pop(own), self._need(config.teams[own], series, [*self._others, booking])
                hurt += sorted(key for key, gpus in needs.items() if gpus)
                if limit is not None and hurt and needed > without and needed + sum(needs.values()) > limit:
                    return Clash(ClashCode.GUARANTEE, id, hurt)
        return None

    def _need(self, team: Team, series: str | None, bookings: list[Booking]) -> int:
        """The GPUs that its subtree can claim at once."""
        promised, inside = self._promises.promised(team, series), self._config.subtrees[team.key]
        if not (own := [each for each in bookings if each.team in inside and series in (None, each.series)]):
            return promised
        below = sum(self._need(child, series, own) for child in self._promises.children[team.key])
        return max(promised, below, sum(each.gpus for each in own))
