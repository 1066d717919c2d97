"""The bookings at one instant: how much of each is used, and by which jobs.

A booking names no nodes. Whatever its team runs on the series counts as its use, and the rest is kept free.
"""

from collections.abc import Collection

from policy.model.dated import Booking
from policy.model.jobs import Demand
from policy.model.reasons import TEAM_GPU_LIMITS, Reason, Remedy, of_team
from policy.model.units import Instant
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Tally


class Bookings:
    def __init__(self, snapshot: Snapshot, now: Instant, tally: Tally | None = None) -> None:
        self._snapshot, self._tally = snapshot, tally or snapshot.tally
        ahead = [booking for booking in snapshot.config.bookings_after(now) if booking.series in snapshot.pools]
        self.active = [booking for booking in ahead if booking.starts_at <= now]
        self.coming = sorted((each for each in ahead if each.starts_at > now), key=lambda each: each.starts_at)
        self._active = {(each.team, each.series): each for each in self.active}
        self._coming: dict[tuple[str, str], list[Booking]] = {}
        for each in self.coming:
            self._coming.setdefault((each.team, each.series), []).append(each)

    @property
    def next_change(self) -> Instant | None:
        return min((*(each.until for each in self.active), *(each.starts_at for each in self.coming[:1])), default=None)

    def of(self, demand: Demand) -> Booking | None:
        """The one that such a job would use now."""
        teams = demand.path if demand.gpus and self.active else ()
        return next(filter(None, (self._active.get((team, demand.series)) for team in teams)), None)

    def of_others(self, demand: Demand) -> list[Booking]:
        return [each for each in self.active if each.series == demand.series and each.team not in demand.path]

    def unused(self, booking: Booking) -> int:
        key = booking.team, booking.series
        return max(0, booking.gpus - self._tally.gpus[key] + self._tally.leaving[key])

    def covers(self, demand: Demand) -> bool:
        """Whether such a job would run wholly on booked GPUs."""
        return (booking := self.of(demand)) is not None and demand.gpus <= self.unused(booking)

    def covered(self, stopped: Collection[int] = (), *, partly: bool = False) -> dict[int, Booking]:
        """The running jobs that are wholly, or also partly, on booked GPUs: each team's oldest attempts."""
        found = {}
        for booking in self.active:
            left, jobs = booking.gpus, self._snapshot.placed_in.get(booking.team, {}).values()
            running = [(job.run.created_at, job) for job in jobs if job.run and job.run.stopped_at is None]
            for _, job in sorted(running):
                fits = 0 < job.demand.gpus <= left or (partly and job.demand.gpus > left > 0)
                if fits and job.demand.series == booking.series and job.id not in stopped:
                    found[job.id], left = booking, left - job.demand.gpus
        return found

    def beyond(self, demand: Demand, limits: list[Reason]) -> list[Reason]:
        """Booked GPUs pass the GPU limits of their team and of those above it, and no other limit."""
        if not (limits and (self.active or self.coming)):
            return limits
        if self.covers(demand) and (booking := self.of(demand)):
            return [limit for limit in limits if not _passes(booking, demand, limit)]
        ahead = self.of(demand), *(each for team in demand.path for each in self._coming.get((team, demand.series), ()))
        if booking := next((each for each in ahead if each and 0 < demand.gpus <= each.gpus), None):
            return [_until(booking, limit) if _passes(booking, demand, limit) else limit for limit in limits]
        return limits


def _passes(booking: Booking, demand: Demand, limit: Reason) -> bool:
    at_or_above = demand.path[: demand.path.index(booking.team) + 1]
    return limit.inner is not None and limit.inner.code in TEAM_GPU_LIMITS and limit.team in at_or_above


def _until(booking: Booking, limit: Reason) -> Reason:
    inner = (limit.inner or limit)._replace(begins_at=booking.starts_at)
    if not limit.clears_by_itself:
        inner = inner._replace(remedy=Remedy.WAIT)
    return of_team(limit.team or "", inner)
