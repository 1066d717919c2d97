"""Changes to grants and bookings."""

from dataclasses import replace
from typing import Any

from policy.config.dated_checks import check_dated, check_dated_change, check_start
from policy.model.config import Config
from policy.model.dated import Booking, Grant
from policy.model.units import Instant
from policy.reports.clashes import Clash, clash_of
from services.core.errors import Conflict
from services.core.lookup import find, require_new, without


def create_grant(config: Config, grant: Grant) -> Config:
    require_new(config.grants, grant.name, "grant", "name")
    return replace(config, grants={**config.grants, grant.name: grant})


def update_grant(config: Config, name: str, **fields: Any) -> Config:
    return replace(
        config, grants={**config.grants, name: replace(find(config.grants, name, "grant", "name"), **fields)}
    )


def delete_grant(config: Config, name: str) -> Config:
    find(config.grants, name, "grant", "name")
    return replace(config, grants=without(config.grants, name))


def next_booking_id(config: Config) -> str:
    return str(len(config.bookings) + 1)


def as_asked(config: Config, booking: Booking, now: Instant) -> Booking:
    find(config.teams, booking.team, "team")
    find(config.series, booking.series, "series")
    check_start(booking, now)
    return booking


def add_booking(config: Config, booking: Booking, now: Instant) -> Config:
    """It gets the next id, and begins no earlier than now: hours that nobody could use are not unused hours."""
    starts_at = max(now, booking.starts_at) if now < booking.ends_at else booking.starts_at
    made = replace(booking, id=next_booking_id(config), starts_at=starts_at)
    return replace(config, bookings={**config.bookings, made.id: made})


def clash_if_added(config: Config, booking: Booking, now: Instant) -> Clash | None:
    """Raises for a booking that is wrong in itself."""
    new = add_booking(config, as_asked(config, booking, now), now)
    check_dated(new)
    check_dated_change(config, new, now)
    return clash_of(config, booking, now)


def cancel_booking(config: Config, id: str, now: Instant) -> Config:
    booking = find(config.bookings, id, "booking", "id")
    if booking.until <= now:
        raise Conflict(f"Booking {id} {'is over' if booking.cancelled_at is None else 'has been cancelled'}.")
    return replace(config, bookings={**config.bookings, id: replace(booking, cancelled_at=now)})
