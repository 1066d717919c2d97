"""What makes grants, bookings and raises acceptable."""

from collections.abc import Mapping
from itertools import pairwise, product

from policy.config.complaints import about, check_known, check_number, invalid
from policy.model.config import Config, Team, User
from policy.model.dated import Booking, Grant
from policy.model.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH, check_name, check_text, quoted
from policy.model.units import DAY, HOUR, MAX_MICROS, MICROS, Instant

# These catch a mistyped year.
_YEARS_AHEAD = 2
_LONGEST_BOOKING_DAYS = 92
_LONGEST_GRANT_YEARS = 10


def check_dated(config: Config) -> None:
    for grant in config.grants.values():
        with about("grant", grant.name):
            _check_grant(config, grant)
    grants = sorted(config.grants.values(), key=lambda each: (each.team or "", each.project or "", each.first_day))
    for earlier, later in pairwise(grants):
        if (earlier.team, earlier.project) == (later.team, later.project) and later.first_day <= earlier.last_day:
            with about("grant", later.name):
                problem = f"its dates overlap those of {quoted(earlier.name)}. To add money, raise that one's amount."
                raise invalid("from", problem)
    for booking in config.bookings.values():
        with about("booking"):
            _check_booking(booking)
    held = sorted(config.bookings_after(0), key=lambda each: (each.team, each.series, each.starts_at))
    for one, other in pairwise(held):
        if (one.team, one.series) == (other.team, other.series):
            _refuse_overlap(one, other)


def check_dated_change(old: Config, new: Config, now: Instant) -> None:
    _check_raises("user", old.users, new.users, now)
    _check_raises("team", old.teams, new.teams, now)
    for booking in new.bookings.values():
        if booking != (was := old.bookings.get(booking.id)):
            with about("booking"):
                _check_changed_booking(was, booking, now)
    ahead: dict[tuple[str, str], list[Booking]] = {}
    for booking in (each for each in new.bookings_after(now) if each.cancelled_at is None):
        with about("booking", booking.id if booking == old.bookings.get(booking.id) else None):
            check_known(booking.team, new.teams, "team", "team")
            check_known(booking.series, new.series, "series", "series")
            if new.teams[booking.team].archived:
                raise invalid("team", f"the archived team {booking.team} can have no booking that is not over.")
        ahead.setdefault((booking.team, booking.series), []).append(booking)
    for (team, series), own in ahead.items():
        for above, booking in product((b for key in new.path(team)[:-1] for b in ahead.get((key, series), ())), own):
            _refuse_overlap(above, booking)


def _check_grant(config: Config, grant: Grant) -> None:
    check_name(grant.name, "name", MAX_NAME_LENGTH)
    if (grant.team is None) == (grant.project is None):
        raise invalid("team", "a grant is for a team or for a project. Name one of them.")
    check_known(grant.team, config.teams, "team", "team")
    check_known(grant.project, config.projects, "project", "project")
    if not 0 <= grant.amount_micros <= MAX_MICROS:
        raise invalid("amount", f"must be from 0 to {MAX_MICROS // MICROS:,}.")
    check_number(grant.first_day.year, "from", 1971, 2900)
    if not 0 <= (grant.last_day - grant.first_day).days <= 366 * _LONGEST_GRANT_YEARS:
        raise invalid("to", f"must be on or after its first day, and within {_LONGEST_GRANT_YEARS} years of it.")


def _check_booking(booking: Booking) -> None:
    if booking.gpus < 1:
        raise invalid("gpus", "a booking needs at least one GPU.")
    if not 0 < booking.ends_at - booking.starts_at <= _LONGEST_BOOKING_DAYS * DAY:
        raise invalid("to", f"must be after its start, and within {_LONGEST_BOOKING_DAYS} days of it.")
    if booking.note is not None:
        check_text(booking.note, "note", MAX_NOTE_LENGTH, multiline=True)


def _check_changed_booking(was: Booking | None, booking: Booking, now: Instant) -> None:
    if booking.ends_at <= now or (was and was.starts_at < was.until <= now):
        raise invalid("to", "that is over, and a booking that is over can be neither made nor changed.")
    if was and was.starts_at < now and was.gpus != booking.gpus:
        raise invalid("gpus", "it has begun. Cancel it, and book the new number from now.")
    if was is None:
        check_start(booking, now)
    _check_not_far(booking.starts_at, "from", now)


def check_start(booking: Booking, now: Instant) -> None:
    """A start that has only just passed means now. One long past is a mistake."""
    if booking.starts_at < now - HOUR:
        raise invalid("from", "that time has passed.")


def _refuse_overlap(one: Booking, other: Booking) -> None:
    earlier, booking = sorted((one, other), key=lambda each: int(each.id))
    if earlier.overlaps(booking.starts_at, booking.until):
        with about("booking"):
            id, series, other_team = earlier.id, earlier.series, booking.team
            if other_team == earlier.team:
                problem = f"team {other_team} already has booking {id} of {series} in that time."
            else:
                problem = f"team {earlier.team} has booking {id} of {series} while team {other_team} would have one."
            advice = "A job can be under only one, so cancel it or book around it."
            raise invalid("from", f"{problem} {advice}")


def _check_raises(kind: str, were: Mapping[str, User | Team], are: Mapping[str, User | Team], now: Instant) -> None:
    for name, holder in are.items():
        known = {each.until for each in were[name].raises} if name in were else ()
        for each in holder.raises:
            if each.until not in known:
                with about(kind, name):
                    if each.until <= now:
                        raise invalid("until", "that time has passed.")
                    _check_not_far(each.until, "until", now)


def _check_not_far(instant: Instant, field: str, now: Instant) -> None:
    if instant > now + 366 * _YEARS_AHEAD * DAY:
        raise invalid(field, f"that is more than {_YEARS_AHEAD} years ahead.")
