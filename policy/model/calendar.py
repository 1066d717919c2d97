"""Days, months and weekly windows in the service's time zone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from policy.model.errors import Invalid
from policy.model.text import quoted
from policy.model.units import HOUR, MINUTE, Instant, Span, to_datetime, to_instant

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_MINUTES = 24 * 60


@dataclass(frozen=True, slots=True)
class Window:
    """Opens on each of `days` (0 is Monday). One that closes no later than it opens closes on the next day."""

    opens_minute: int
    closes_minute: int
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)


def local_date(instant: Instant, zone: ZoneInfo) -> date:
    return to_datetime(instant).astimezone(zone).date()


@lru_cache(maxsize=4096)
def wall_clock(day: date, minute: int, zone: ZoneInfo) -> Instant:
    """The first instant at which the clock on the wall shows this time or, where it is skipped, a later one."""
    wanted = datetime(day.year, day.month, day.day, tzinfo=zone) + timedelta(minutes=minute)
    instant = to_instant(wanted)
    while to_datetime(instant - MINUTE).astimezone(zone) >= wanted:
        instant -= MINUTE
    return instant


def day_of(instant: Instant, zone: ZoneInfo) -> Span:
    near = _periods_near(instant // HOUR, zone)[0]
    return near if near[0] <= instant < near[1] else _day_from(local_date(instant, zone), zone)


@lru_cache(maxsize=4096)
def _periods_near(hour: int, zone: ZoneInfo) -> tuple[Span, Span, str]:
    """The day and month in which this hour begins. Plans and imports ask far too often to convert each instant."""
    day = local_date(hour * HOUR, zone)
    return _day_from(day, zone), _month_from(day.replace(day=1), zone), day.isoformat()[:7]


@lru_cache(maxsize=256)
def _day_from(day: date, zone: ZoneInfo) -> Span:
    return wall_clock(day, 0, zone), wall_clock(day + timedelta(days=1), 0, zone)


def month_name(instant: Instant, zone: ZoneInfo) -> str:
    _, (start, end), name = _periods_near(instant // HOUR, zone)
    return name if start <= instant < end else local_date(instant, zone).isoformat()[:7]


def month_named(name: str, zone: ZoneInfo) -> Span:
    if not re.fullmatch(r"(19[7-9][0-9]|2[0-9]{3})-(0[1-9]|1[0-2])", name):
        raise Invalid(f"period: {quoted(name)} is not a month such as 2026-09.", field="period")
    return _month_from(date.fromisoformat(f"{name}-01"), zone)


def month_of(instant: Instant, zone: ZoneInfo) -> Span:
    near = _periods_near(instant // HOUR, zone)[1]
    return near if near[0] <= instant < near[1] else _month_from(local_date(instant, zone).replace(day=1), zone)


@lru_cache(maxsize=256)
def _month_from(first: date, zone: ZoneInfo) -> Span:
    return wall_clock(first, 0, zone), wall_clock((first + timedelta(days=31)).replace(day=1), 0, zone)


def window_state(windows: Sequence[Window], now: Instant, zone: ZoneInfo) -> tuple[bool, Instant | None]:
    """Whether a series is open, and when to look again."""
    if not windows:
        return True, None
    open_until = now
    for opens, closes in sorted(_openings(windows, local_date(now, zone), zone)):
        if opens > open_until:
            return (True, open_until) if open_until > now else (False, opens)
        open_until = max(open_until, closes)
    return True, open_until


def _openings(windows: Sequence[Window], today: date, zone: ZoneInfo) -> Iterator[Span]:
    # Two weeks, since a change of the clocks can swallow one week's only opening.
    for offset in range(-1, 16):
        day = today + timedelta(days=offset)
        for window in windows:
            if day.weekday() in window.days:
                last_day = day + timedelta(days=window.closes_minute <= window.opens_minute)
                opens = wall_clock(day, window.opens_minute, zone)
                closes = wall_clock(last_day, window.closes_minute, zone)
                if opens < closes:
                    yield opens, closes
