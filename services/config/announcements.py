"""Telling people of changes to the calendar that they did not make themselves."""

from collections.abc import Sequence

from policy.model.approvals import enabled_admins, enabled_owners
from policy.model.config import Config, Settings, Team, User
from policy.model.dated import BUDGET, Booking, Raise
from policy.model.text import count
from policy.model.units import format_cents, format_instant
from policy.model.wording import local_time
from services.core.change import Change, NotificationKind


def booking_in_words(booking: Booking, settings: Settings) -> str:
    start, end = local_time(booking.starts_at, settings), local_time(booking.ends_at, settings)
    return f"{count(booking.gpus, f'{booking.series} GPU')} for team {booking.team} from {start} to {end}"


def announce_booking(change: Change, config: Config, booking: Booking) -> None:
    is_new = booking.id not in change.config.bookings
    done = "cancelled" if booking.cancelled_at is not None else "made" if is_new else "changed"
    message = f"Booking {booking.id} was {done} by {change.actor}: {booking_in_words(booking, config.settings)}."
    times = {"from": format_instant(booking.starts_at), "to": format_instant(booking.ends_at)}
    data = {"booking": booking.id, "team": booking.team, "series": booking.series, "gpus": booking.gpus, **times}
    owners = (name for name in enabled_owners(config, booking.team) if name != change.actor)
    change.notify(owners, NotificationKind.BOOKING_CHANGED, message, data | {"done": done, "by": change.actor})


def announce_raise_ended(change: Change, holder: User | Team, ended: Sequence[Raise]) -> None:
    config = change.config
    if isinstance(holder, Team):
        kind, name, people = "team", holder.key, enabled_owners(config, holder.key) or enabled_admins(config)
    else:
        kind, name, people = "user", holder.username, [holder.username]
    limits = [{"limit": _name(each), "series": each.series, "usual": _usual(each, config.settings)} for each in ended]
    usual = ", ".join(" ".join(filter(None, (each["series"], each["limit"], each["usual"]))) for each in limits)
    summary = f"The raise of {kind} {name} has ended"
    change.audit("raise.ended", name, summary, after={"limits": limits})
    change.notify(people, NotificationKind.RAISE_ENDED, f"{summary}. Back to: {usual}.", {kind: name, "limits": limits})


def _name(each: Raise) -> str:
    return each.limit.removesuffix("_micros")


def _usual(each: Raise, settings: Settings) -> str:
    return f"{format_cents(int(each.usual))} {settings.currency}" if each.limit == BUDGET else f"{each.usual:.12g}"
