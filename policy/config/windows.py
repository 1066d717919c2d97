"""A weekly window as people write it."""

import re

from policy.config.values import InputValue
from policy.model.calendar import DAY_MINUTES, WEEKDAYS, Window
from policy.model.text import quoted

_FULL_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {name: day for names in (WEEKDAYS, _FULL_NAMES) for day, name in enumerate(names)}


def read_windows(given: InputValue) -> tuple[Window, ...]:
    return tuple(_window(item) for item in given.items())


def read_days(given: InputValue) -> tuple[int, ...]:
    if not (days := {_day(item) for item in given.items()}):
        raise given.invalid("name at least one day, or leave it out for every day.")
    return tuple(sorted(days))


def window_as_text(window: Window) -> dict[str, object]:
    days = {"days": [WEEKDAYS[day] for day in window.days]} if len(window.days) < len(WEEKDAYS) else {}
    return {**days, "from": clock_text(window.opens_minute), "to": clock_text(window.closes_minute)}


def clock_text(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _window(given: InputValue) -> Window:
    entries = given.keys(("from", "to", "days"), required=("from", "to"))
    opens, closes = _minute(entries["from"], DAY_MINUTES - 1), _minute(entries["to"], DAY_MINUTES)
    return Window(opens, closes, read_days(entries["days"])) if "days" in entries else Window(opens, closes)


def _minute(given: InputValue, latest: int) -> int:
    found = re.fullmatch("([0-9]{1,2}):([0-5][0-9])(:00)?", given.word())
    if not found or (minute := int(found[1]) * 60 + int(found[2])) > latest:
        raise given.invalid(f"{quoted(given.text())} is not a time from 00:00 to {clock_text(latest)}.")
    return minute


def _day(given: InputValue) -> int:
    if given.word() not in _DAYS:
        raise given.invalid(f"{quoted(given.text())} is not one of {', '.join(WEEKDAYS)}.")
    return _DAYS[given.word()]
