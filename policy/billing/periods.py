"""The months that a bill covers: one, a quarter, a year or a range."""

import re
from collections.abc import Container

from policy.model.errors import Invalid
from policy.model.text import quoted

MAX_MONTHS = 120

_YEAR = "(19[7-9][0-9]|2[0-9]{3})"
_MONTH = f"{_YEAR}-(0[1-9]|1[0-2])"


def months_in(period: str, fiscal_year_start: int) -> tuple[str, ...]:
    """Earliest first. A fiscal year is named after the calendar year in which it ends."""
    if found := re.fullmatch(rf"{_MONTH}(?:\.\.{_MONTH})?", period):
        first = _number(found[1], found[2])
        length = _number(found[3], found[4]) - first + 1 if found[3] else 1
    elif found := re.fullmatch(f"(FY)?{_YEAR}(?:-Q([1-4]))?", period):
        first, length = _number(found[2], "1") - ((13 - fiscal_year_start) % 12 if found[1] else 0), 12
        if found[3]:
            first, length = first + 3 * (int(found[3]) - 1), 3
    else:
        raise Invalid(
            f"period: {quoted(period)} is not a month such as 2026-09. "
            "Longer periods are written 2026-Q4, 2026, FY2026, FY2026-Q1 or 2026-01..2026-06.",
            field="period",
        )
    if length < 1:
        raise Invalid("period: it ends before it begins.", field="period")
    if length > MAX_MONTHS:
        raise Invalid(f"period: it may have at most {MAX_MONTHS} months.", field="period")
    if first < _number("1970", "1"):
        raise Invalid("period: it begins before 1970.", field="period")
    return tuple(_name(number) for number in range(first, first + length))


def first_open(month: str, closed: Container[str]) -> str:
    """The current month is closed only after the clock or the time zone has been set back."""
    while month in closed:
        month = _name(_number(*month.split("-")) + 1)
    return month


def _number(year: str, month: str) -> int:
    return 12 * int(year) + int(month) - 1


def _name(number: int) -> str:
    return f"{number // 12}-{number % 12 + 1:02}"
