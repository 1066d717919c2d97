"""Before a booking: what will still be running at its start, and what may therefore not start now."""

from collections import Counter

from policy.model.config import Settings, TeamPath
from policy.model.dated import Booking
from policy.model.jobs import Job
from policy.model.units import DAY, Instant
from policy.scheduling.plan_state import PlanState

_LONGEST_LEAD_US = DAY
"""A job with no time limit might never end, and must not keep booked GPUs idle for months."""

_Staying = Counter[tuple[TeamPath, bool]]
"""GPUs by team, and by whether it is already too late to pause their jobs in time."""


def pause_by(job: Job, start: Instant, settings: Settings) -> Instant:
    """So that it is gone one ordinary grace period after a booking's start, although its own is longer."""
    return start - max(0, job.grace_under(settings) - settings.grace_period_us)


class _Need:
    """The GPUs of a series that are spoken for at one instant. With `firm_only`, less all that could be reclaimed."""

    def __init__(self, state: PlanState, series: str, at: Instant, staying: _Staying, *, firm_only: bool) -> None:
        self._snapshot, self._series, self._firm_only = state.snapshot, series, firm_only
        ahead = *state.bookings.active, *state.bookings.coming
        self._unused = {each.team: each.gpus for each in ahead if each.series == series and each.holds_at(at)}
        self._guaranteed: Counter[str] = Counter()
        self.lack = sum(self._unused.values()) - state.pools[series].usable_gpus
        for (path, is_too_late), gpus in staying.items():
            self.lack += self.more(path, gpus, is_too_late, take=True)

    def more(self, path: TeamPath, gpus: int, is_too_late: bool, *, take: bool = False) -> int:
        """What these GPUs add to it."""
        if self._firm_only and not is_too_late:
            if not (own := self._snapshot.guarantees(path, self._series)):
                return 0
            gpus = min(gpus, min(limit for _, limit in own[-1].limits) - self._guaranteed[own[-1].team])
            self._guaranteed[own[-1].team] += gpus * take
        if team := next((team for team in path if team in self._unused), None):
            booked = min(gpus, self._unused[team])
            self._unused[team] -= booked * take
            return gpus - booked
        return gpus


class LeadUp:
    def __init__(self, state: PlanState) -> None:
        self._state = state
        self.starts = list({(each.series, each.starts_at): each for each in state.bookings.coming}.values())
        """One booking for each series and start, earliest first."""
        self._running: dict[tuple[str, int], _Staying] = {}
        self._needs: dict[tuple[str, bool], tuple[object, _Need]] = {}

    def in_the_way(self, job: Job) -> Booking | None:
        """The booking that would need its GPUs before it could be gone, or fairly paused."""
        state, demand = self._state, job.demand
        if not (self.starts and demand.gpus):
            return None
        too_soon, is_firm = state.now + self._undisturbed_us(job), state.is_guaranteed(demand)
        for booking in self.starts:
            if (latest := pause_by(job, booking.starts_at, state.settings)) > too_soon:
                break
            if booking.series == demand.series and self.stays(job, booking.starts_at):
                need = self._need(booking, firm_only=is_firm)
                if (more := need.more(demand.path, demand.gpus, latest < state.now)) and need.lack + more > 0:
                    return booking
        return None

    def useful_time_limit(self, job: Job) -> int | None:
        """With no more time left than this, a job like it would be gone in time."""
        booking = self.in_the_way(job)
        return pause_by(job, booking.starts_at, self._state.settings) - self._state.now if booking else None

    def lack(self, booking: Booking) -> int:
        """How many GPUs will have to be paused at its start, as things stand."""
        return self._need(booking, firm_only=False).lack

    def stays(self, job: Job, start: Instant) -> bool:
        state = self._state
        if job.time_left_us is None:
            return True
        return state.snapshot.deadlines.get(job.id, state.now + job.time_left_us) > pause_by(
            job, start, self._state.settings
        )

    def _undisturbed_us(self, job: Job) -> int:
        """Work beyond a guarantee can be paused after its minimum, or at once if it resumes. Other work expects not."""
        state, demand = self._state, job.demand
        if job.interactive or state.is_guaranteed(demand):
            return _LONGEST_LEAD_US
        if demand.resumable:
            return 0
        is_borrower = state.settings.lending and state.snapshot.guarantees(demand.path, demand.series)
        return state.settings.min_runtime_us if is_borrower else _LONGEST_LEAD_US

    def _need(self, booking: Booking, *, firm_only: bool) -> _Need:
        state, key = self._state, (booking.id, firm_only)
        as_of = state.decisions
        if key not in self._needs or self._needs[key][0] != as_of:
            if (booking.id, len(state.stops)) not in self._running:
                self._running[booking.id, len(state.stops)] = self._count(state.running(booking.series), booking)
            new = self._count([*(each.job for each in state.starts.values()), *state.takers.values()], booking)
            new.update(self._running[booking.id, len(state.stops)])
            self._needs[key] = as_of, _Need(state, booking.series, booking.starts_at, new, firm_only=firm_only)
        return self._needs[key][1]

    def _count(self, jobs: list[Job], booking: Booking) -> _Staying:
        found, start = _Staying(), booking.starts_at
        for job in jobs:
            if job.demand.series == booking.series and self.stays(job, start):
                found[job.demand.path, pause_by(job, start, self._state.settings) < self._state.now] += job.demand.gpus
        return found
