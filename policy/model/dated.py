"""The parts of the configuration that have dates."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from policy.model.calendar import wall_clock
from policy.model.units import Instant, Span

BUDGET = "monthly_budget_micros"


class BookingState(StrEnum):
    COMING = "COMING"
    ACTIVE = "ACTIVE"
    OVER = "OVER"
    CANCELLED = "CANCELLED"


@dataclass(frozen=True, slots=True)
class Raise:
    """One limit of a user or team. It stands at `value` in their quota or budget, so no gate need know of raises."""

    limit: str
    """A field of the quota, or `BUDGET`."""
    series: str | None
    value: int | float | None
    """None is no limit."""
    usual: int | float
    until: Instant


@dataclass(frozen=True, slots=True)
class Grant:
    """Money for a team with those below it, or for a project."""

    name: str
    amount_micros: int
    first_day: date
    last_day: date
    team: str | None = None
    project: str | None = None

    def span(self, zone: ZoneInfo) -> Span:
        return wall_clock(self.first_day, 0, zone), wall_clock(self.last_day + timedelta(days=1), 0, zone)


@dataclass(frozen=True, slots=True)
class Booking:
    """So many GPUs of a series, on any of its nodes, for a team with those below it. It is never deleted."""

    id: str
    team: str
    series: str
    gpus: int
    starts_at: Instant
    ends_at: Instant
    note: str | None = None
    cancelled_at: Instant | None = None

    @property
    def until(self) -> Instant:
        """At or before its start if it was cancelled in time."""
        return self.ends_at if self.cancelled_at is None else min(self.ends_at, self.cancelled_at)

    def state(self, now: Instant) -> BookingState:
        if self.cancelled_at is not None:
            return BookingState.CANCELLED
        return (
            BookingState.COMING
            if now < self.starts_at
            else BookingState.ACTIVE
            if now < self.ends_at
            else BookingState.OVER
        )

    def holds_at(self, instant: Instant) -> bool:
        return self.starts_at <= instant < self.until

    def overlaps(self, start: Instant, end: Instant) -> bool:
        return max(self.starts_at, start) < min(self.until, end)
