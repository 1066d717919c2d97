"""Spans of time, as people write them."""

from zoneinfo import ZoneInfo

from policy.config.values import InputValue, Raw
from policy.model.errors import Invalid
from policy.model.units import DAY, Instant, Span

END_OF_TIME: Instant = 1000 * 365 * DAY


def read_span(since: str | None, until: str | None, zone: ZoneInfo) -> Span:
    """Each end is a date or a time, in the service's zone unless it has an offset. None leaves that end open."""
    given = InputValue(Raw.of({"from": since, "to": until})).entries()
    start = 0 if since is None else given["from"].instant(zone)
    end = END_OF_TIME if until is None else given["to"].instant(zone)
    if end <= start:
        raise Invalid("to: must be later than from. The span does not include to itself.", field="to")
    return min(max(start, 0), END_OF_TIME), min(max(end, 0), END_OF_TIME)
