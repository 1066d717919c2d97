"""Names, numbers and times as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

from policy.config.validation import MAX_COUNT
from policy.model.errors import Invalid
from policy.model.text import MAX_NAME_LENGTH, check_text, quoted
from policy.model.units import MAX_DURATION_US, SECOND, Instant, to_instant

NOT_TEXT = re.compile("[\0\udc80-\udcff]")
NOT_UTF8 = 'the file is not UTF-8 text. Save it as "CSV UTF-8".'

_LAST_INSTANT = to_instant(datetime(2900, 1, 1, tzinfo=UTC))
_FLAGS = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Narrower than what `fromisoformat` takes, which would read 14.05 as a twentieth of a second past two.
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?![.,])")
_MOMENT = re.compile(
    r"(?P<date>.+?)"
    r"(?:,?[ T]+(?P<hour>\d\d?)(?P<mark>[:.])(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:UTC|GMT|Z)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)


def read_text(text: str, column: str) -> str:
    if not text:
        raise Invalid(f"{column} is empty.")
    if not text.isascii() and NOT_TEXT.search(text):
        raise Invalid(NOT_UTF8)
    check_text(text, column, MAX_NAME_LENGTH)
    return text


read_name = lru_cache(maxsize=1 << 14)(read_text)
"""The cache makes a million rows share one copy of each name."""


def refuse_totals(user: str, time: str) -> None:
    if not user and not time:
        raise Invalid("the row has neither a user nor a time, like a row of totals or a note. Delete it.")


def read_id(text: str, column: str) -> str:
    """A data frame may save 12 as 12.0, which must not be billed again as another job."""
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else read_text(text, column)


@lru_cache(maxsize=1 << 10)
def read_count(text: str, column: str) -> int:
    number = _read_number(text, column, point_may_group=True)
    if number > MAX_COUNT:
        raise Invalid(f"{column} {quoted(text)} is more than {MAX_COUNT:,}.")
    if number % 1:
        raise Invalid(f"{column} {quoted(text)} is not a whole number.")
    return int(number)


def read_flag(text: str, column: str) -> bool | None:
    """None if the cell is empty."""
    if text and text.lower() not in _FLAGS:
        raise Invalid(f"{column} {quoted(text)} is neither true nor false. Write true or false, or 1 or 0.")
    return _FLAGS.get(text.lower())


def read_seconds(text: str, column: str, *, point_may_group: bool) -> int:
    """Microseconds. `point_may_group` is for files of the countries that write a thousand as 1.000."""
    plain = len(text) < 12 and text.isdecimal()
    duration_us = int((int(text) if plain else _read_number(text, column, point_may_group)) * SECOND)
    if duration_us > MAX_DURATION_US:
        raise Invalid(f"{column} {quoted(text)} is longer than ten years.")
    return duration_us


def read_size(text: str, column: str, *, point_may_group: bool) -> float | None:
    """CPUs or gigabytes. None if the cell is empty or 0."""
    number = _read_number(text or "0", column, point_may_group)
    if number > MAX_COUNT:
        raise Invalid(f"{column} {quoted(text)} is more than {MAX_COUNT:,}.")
    return float(number) or None


def _read_number(text: str, column: str, point_may_group: bool) -> Decimal:
    if not text:
        raise Invalid(f"{column} is empty.")
    if re.fullmatch(r"[-−]\s?[\d.,]+|\([\d.,]+\)", text):
        raise Invalid(f"{column} {quoted(text)} is negative.")
    if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}" if point_may_group else r"[1-9]\d{0,2},\d{3}", text):
        raise Invalid(
            f"{column} {quoted(text)} is ambiguous: its {text[-4]!r} may mark thousands or decimals. "
            "Save the numbers without thousands separators."
        )
    digits = text
    if grouped := re.fullmatch(r"[1-9]\d{0,2}([\s,.'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", text):
        is_decimal = re.fullmatch(r"\d+\.\d+", text)
        digits = text if is_decimal else text.replace(grouped[1], "")
    if not re.fullmatch(r"\+?(?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:[eE][+-]?\d\d?)?", digits):
        raise Invalid(f"{column} {quoted(text)} is not a number.")
    return Decimal(digits.replace(",", "."))


def read_time(text: str, column: str, zone: ZoneInfo) -> Instant:
    first, second = time_readings(text, column, zone)
    if first != second:
        raise Invalid(
            f"{column} {quoted(text)} is ambiguous: it came twice in {zone.key}, as the clocks went back. "
            "Add its offset from UTC."
        )
    return first


def time_readings(text: str, column: str, zone: ZoneInfo) -> tuple[Instant, Instant]:
    """The earlier and later instant that a time may mean. They differ only where the clocks went back."""
    moment = _read_moment(text, column)
    if moment.tzinfo:
        first = second = to_instant(moment)
    else:
        first = second = to_instant(moment.replace(tzinfo=zone))
        if zone.utcoffset(moment) != zone.utcoffset(moment.replace(fold=1)):
            second = to_instant(moment.replace(tzinfo=zone, fold=1))
    if second < first:
        raise Invalid(
            f"{column} {quoted(text)} never came in {zone.key}, as the clocks went forward. "
            "Check the time zone, or add the offset from UTC."
        )
    if not 0 <= first < _LAST_INSTANT:
        raise Invalid(f"{column} {quoted(text)} is {'before 1970' if first < 0 else 'too far in the future'}.")
    return first, second


def _read_moment(text: str, column: str) -> datetime:
    if not text:
        raise Invalid(f"{column} is empty.")
    try:
        if _ISO.match(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    if re.fullmatch(r"[1-9][0-9]{9}(\.[0-9]+)?", text):
        return datetime.fromtimestamp(float(text), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(_as_iso(text, column))
    raise Invalid(f"{column} {quoted(text)} is not a time such as 2026-03-02 14:05 or 2026-03-02T14:05:00Z.")


def _as_iso(text: str, column: str) -> str:
    spaced = " ".join(text[:80].upper().split())
    found = _MOMENT.fullmatch(spaced)
    if not found:
        raise ValueError(text)
    year, month, day = _read_date(found["date"], column)
    hour = int(found["hour"] or 0)
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (found["half"] == "PM")
    offset = found["offset"] or ("Z" if spaced.endswith(("UTC", "GMT", "Z")) else "")
    return f"{year:04}-{month:02}-{day:02}T{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}{offset}"


def _read_date(text: str, column: str) -> tuple[int, int, int]:
    if found := re.fullmatch(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?", text):
        return int(found[1]), int(found[2]), int(found[3])
    if found := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        # Nobody puts the month first between dots.
        day_first = found[2] == "." or first > 12 or first == second
        if year < 100 or not (day_first or second > 12):
            raise Invalid(
                f"{column} {quoted(text)} is ambiguous: the order of day, month and year is not clear. "
                "Write the whole year first, as in 2026-03-02."
            )
        return (year, second, first) if day_first else (year, first, second)
    if found := re.fullmatch(r"(?:(\d\d?)[- ])?([A-Z]{3})[A-Z]*\.?[- ](?(1)|(\d\d?),? )(\d{4})", text):
        return int(found[4]), _MONTHS.index(found[2].lower()) + 1, int(found[1] or found[3])
    raise ValueError(text)
