"""Time is whole microseconds and money whole micros, so that no sum ever rounds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from policy.model.errors import Invalid
from policy.model.text import quoted

Instant = int
"""Microseconds since 1970, UTC."""
Span = tuple[Instant, Instant]
"""Includes its first instant and not its last."""

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MICROS = 1_000_000
GB = 10**9
MICROSECOND = timedelta(microseconds=1)

FOREVER = 2**62
"""Later than any instant, and longer than any duration."""
MAX_DURATION_US = 3650 * DAY
MAX_MICROS = 10**18

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_DURATION = 100
_DURATION_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_DURATION_PART = r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([dhms]) ?"


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // MICROSECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def format_instant(instant: Instant) -> str:
    return to_datetime(instant).isoformat().replace("+00:00", "Z")


def parse_duration(text: str, field: str) -> int:
    """Microseconds in a text such as `90s` or `1h30m`."""
    if len(text) > _LONGEST_DURATION or not re.fullmatch(f"(?:{_DURATION_PART})+", text.strip()):
        raise Invalid(f"{field}: {quoted(text)} is not a duration such as 30s, 10m, 1h30m or 2d.", field=field)
    total = sum(int(Decimal(number) * _DURATION_UNITS[unit]) for number, unit in re.findall(_DURATION_PART, text))
    if total > MAX_DURATION_US:
        raise Invalid(f"{field}: {text!r} is longer than ten years.", field=field)
    return total


def format_duration(duration_us: int) -> str:
    hours, rest = divmod(duration_us, HOUR)
    minutes, rest = divmod(rest, MINUTE)
    parts = ((hours, "h"), (minutes, "m"), (Decimal(rest) / SECOND, "s"))
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def parse_money(text: str, field: str, *, signed: bool = False) -> int:
    """Micros in a decimal such as `2.50`, read exactly."""
    found = re.fullmatch(r"(-?)([0-9]{1,30})(?:\.([0-9]+))?", text.strip())
    if not found:
        raise Invalid(f"{field}: {quoted(text)} is not an amount such as 2.50.", field=field)
    sign, whole, fraction = found[1], found[2], (found[3] or "").rstrip("0")
    if sign and not signed:
        raise Invalid(f"{field}: {text} is negative.", field=field)
    if len(fraction) > 6:
        raise Invalid(f"{field}: {text} has more than six decimal places.", field=field)
    micros = int(whole + fraction.ljust(6, "0"))
    if micros > MAX_MICROS:
        raise Invalid(f"{field}: {text} is too large.", field=field)
    return -micros if sign else micros


def format_money(micros: int) -> str:
    """The exact amount, with at least two decimal places."""
    whole, fraction = divmod(abs(micros), MICROS)
    return f"{'-' * (micros < 0)}{whole}.{f'{fraction:06}'.rstrip('0').ljust(2, '0')}"


def to_cents(micros: int) -> int:
    """Rounded half up, and a credit as its charge is."""
    return -to_cents(-micros) if micros < 0 else (micros + 5_000) // 10_000


def format_cents(micros: int) -> str:
    """The amount for display."""
    whole, cents = divmod(to_cents(abs(micros)), 100)
    return f"{'-' * (to_cents(micros) < 0)}{whole:,}.{cents:02}"


def to_gb(size: float) -> float:
    """Bytes, rounded down to a tenth of a GB, so that no more is promised than is there."""
    return size // (GB // 10) / 10


def format_bytes(size: float) -> str:
    """In the powers of 1,000 that storage limits are set in."""
    for unit, scale in ("TB", 1000 * GB), ("GB", GB), ("MB", 10**6), ("kB", 1000):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} B"
