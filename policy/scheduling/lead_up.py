"""Before a booking: what will still be running at its start, and what may therefore not start now."""

from collections import Counter

from policy.model.config import TeamPath
from policy.model.dated import Booking
from policy.model.jobs import Job
from policy.model.units import DAY, Instant
from policy.scheduling.plan_state import PlanState

_LONGEST_LEAD_US = DAY
"""A job with no time limit might never end, and must not keep booked GPUs idle for months."""

_Staying = Counter[tuple[TeamPath, bool]]
"""GPUs by team, and by whether it is already too late to pause their jobs in time."""


class LeadUp:
    """For one pass."""

    def __init__(self, state: PlanState) -> None:
        self._state = state
        self._running: dict[tuple[str, Instant, int], _Staying] = {}

    def in_the_way(self, job: Job) -> Booking | None:
        """The booking that would need its GPUs before it could be gone, or fairly paused."""
        state, demand = self._state, job.demand
        if not (state.bookings.coming and demand.gpus):
            return None
        too_soon, is_firm = state.now + self._undisturbed_us(job), state.is_guaranteed(demand)
        for booking in state.bookings.coming:
            if self.pause_by(job, booking.starts_at) > too_soon:
                break
            if booking.series == demand.series and self.stays(job, booking.starts_at):
                staying = self._staying(booking)
                without = self._lack(booking, staying, firm_only=is_firm)
                if self._lack(booking, staying + self._count([job], booking), firm_only=is_firm) > without:
                    return booking
        return None

    def useful_time_limit(self, job: Job) -> int | None:
        """With no more time left than this, a job like it would be gone in time."""
        booking = self.in_the_way(job)
        return self.pause_by(job, booking.starts_at) - self._state.now if booking else None

    def lack(self, booking: Booking) -> int:
        """How many GPUs will have to be paused at its start, as things stand."""
        return self._lack(booking, self._staying(booking), firm_only=False)

    def pause_by(self, job: Job, start: Instant) -> Instant:
        """So that it is gone one ordinary grace period after the start, although its own is longer."""
        settings = self._state.settings
        return start - max(0, job.grace_under(settings) - settings.grace_period_us)

    def stays(self, job: Job, start: Instant) -> bool:
        state = self._state
        if job.time_left_us is None:
            return True
        return state.snapshot.deadlines.get(job.id, state.now + job.time_left_us) > self.pause_by(job, start)

    def _undisturbed_us(self, job: Job) -> int:
        """Work beyond a guarantee can be paused after its minimum, or at once if it resumes. Other work expects not."""
        state, demand = self._state, job.demand
        if job.interactive or state.is_guaranteed(demand):
            return _LONGEST_LEAD_US
        if demand.resumable:
            return 0
        is_borrower = state.settings.lending and state.snapshot.guarantees(demand.path, demand.series)
        return state.settings.min_runtime_us if is_borrower else _LONGEST_LEAD_US

    def _staying(self, booking: Booking) -> _Staying:
        state = self._state
        if (key := (booking.series, booking.starts_at, len(state.stops))) not in self._running:
            self._running[key] = self._count(state.running(booking.series), booking)
        new = [*(each.job for each in state.starts.values()), *state.takers.values()]
        return self._running[key] + self._count(new, booking)

    def _count(self, jobs: list[Job], booking: Booking) -> _Staying:
        found, start = _Staying(), booking.starts_at
        for job in jobs:
            if job.demand.series == booking.series and self.stays(job, start):
                found[job.demand.path, self.pause_by(job, start) < self._state.now] += job.demand.gpus
        return found

    def _lack(self, booking: Booking, staying: _Staying, *, firm_only: bool) -> int:
        """With `firm_only`, even if all work beyond a guarantee were paused."""
        state, series = self._state, booking.series
        ahead = *state.bookings.active, *state.bookings.coming
        booked = {each.team: each.gpus for each in ahead if each.series == series and each.holds_at(booking.starts_at)}
        used, guaranteed = Counter[str | None](), Counter[str]()
        for (path, is_too_late), gpus in staying.items():
            counted = gpus if is_too_late or not firm_only else 0
            for own in () if counted else state.snapshot.guarantees(path, series)[-1:]:
                counted = min(gpus, min(limit for _, limit in own.limits) - guaranteed[own.team])
                guaranteed[own.team] += counted
            used[next((team for team in path if team in booked), None)] += counted
        needed = used[None] + sum(max(gpus, used[team]) for team, gpus in booked.items())
        return max(0, needed - state.pools[series].usable_gpus)
