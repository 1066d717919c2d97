"""Times in flags."""

import re
from datetime import datetime, time, timedelta
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from allotment.cli.api import ask
from policy.model.errors import Invalid
from policy.model.text import quoted
from policy.model.units import parse_duration

TIME_HELP = "Such as 2027-01-31T08:00 or 22:00, in the service's zone unless it has an offset; or +2h from now."
SPAN_FROM = typer.Option("--from", metavar="DATE", help="Such as 2026-09-01, in the service's time zone.")
SPAN_TO = typer.Option("--to", metavar="DATE", help="The first day, or time, after the span.")

Until = Annotated[
    str | None,
    typer.Option("--until", "--to", metavar="TIME", help=f"A raise, which falls back by itself. {TIME_HELP}"),
]


def read_time(text: str, flag: str, zone: ZoneInfo | None = None) -> datetime:
    """By this computer's clock. With no offset it is in `zone`, by default this computer's."""
    now = datetime.now(zone)  # No fixed offset, so that 08:00 tomorrow is right on the night that the clocks change.
    if found := re.fullmatch(r"(?:now)?\+(.+)|([0-9.]+ ?[dhms].*)", text):
        return now.astimezone() + timedelta(microseconds=parse_duration(found[1] or found[2], flag))
    try:
        if found := re.fullmatch("([0-9]{1,2}):([0-9]{2})", text):
            today = datetime.combine(now, time(int(found[1]), int(found[2])), zone)
            return (today + timedelta(days=today <= now)).astimezone()
        moment = now if text == "now" else datetime.fromisoformat(text.strip().upper())
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone()
    except (ValueError, OverflowError):
        raise Invalid(f"{flag}: {quoted(text)} is not a time such as 22:00, 2027-01-31T08:00 or +2h.") from None


@cache
def _service_zone() -> ZoneInfo:
    return ZoneInfo(ask("{ settings { timezone } }")["timezone"])


def service_time(text: str | None, flag: str) -> str | None:
    return None if text is None else read_time(text, flag, _service_zone()).isoformat()
