"""What the outboxes share: when to try again, and what is stuck."""

from typing import NamedTuple

from policy.model.units import HOUR, SECOND, Instant

_FIRST_PAUSE_US = 2 * SECOND
_LONGEST_PAUSE_US = HOUR


class Backlog(NamedTuple):
    waiting: int
    oldest_at: Instant | None
    last_error: str | None


def after_failure(now: Instant, earlier_tries: int, error: str) -> dict[str, object]:
    """The columns that put the next try off, twice as long each time."""
    pause = min(_FIRST_PAUSE_US << min(earlier_tries, 20), _LONGEST_PAUSE_US)
    return {"tries": earlier_tries + 1, "next_try_at": now + pause, "last_error": error}
