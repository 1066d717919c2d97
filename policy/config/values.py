"""Values as people write them. Every scalar stays text until its reader is known, so `007` and `off` survive."""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from functools import cache
from typing import Any, TypeVar, cast
from zoneinfo import ZoneInfo

from policy.model.errors import Invalid
from policy.model.text import quoted, suggestion
from policy.model.units import Instant, parse_duration, parse_money, to_instant

T = TypeVar("T")
Choice = TypeVar("Choice", bound=StrEnum)

_LONGEST_QUANTITY = 60


@dataclass(frozen=True, slots=True)
class Raw:
    value: "str | list[Raw] | dict[str, Raw] | None"
    line: int | None = None

    @classmethod
    def of(cls, value: object) -> "Raw":
        if isinstance(value, Mapping):
            return cls({str(key): cls.of(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return cls([cls.of(item) for item in value])
        return cls(None if value is None else str(value))


@dataclass(frozen=True, slots=True)
class InputValue:
    """A value and its place, such as `teams[0].quota`, which every complaint about it names."""

    raw: Raw
    place: str = ""
    field: str | None = None

    @property
    def is_null(self) -> bool:
        return self.raw.value is None

    def invalid(self, problem: str) -> Invalid:
        line = f"line {self.raw.line}" if self.raw.line else ""
        return Invalid(": ".join(part for part in (line, self.place, problem) if part), field=self.field)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Add this place to a complaint that has none."""
        try:
            yield
        except Invalid as error:
            raise Invalid(str(self.invalid(str(error))), field=error.field) from None

    def entries(self, example: str = "{key: value}") -> dict[str, "InputValue"]:
        value = {} if self.raw.value is None else self.raw.value
        if not isinstance(value, dict):
            raise self.invalid(f"expected keys and values such as {example}, not {self._found()}.")
        return {key: InputValue(raw, self._place_of(key), key) for key, raw in value.items()}

    def keys(self, known: Collection[str], *, required: Collection[str] = ()) -> dict[str, "InputValue"]:
        entries = self.entries(f"{{{next(iter(known))}: …}}")
        for key, entry in entries.items():
            if key not in known:
                hint = suggestion(key.lower(), known) or f" The keys here are {', '.join(known)}."
                raise InputValue(entry.raw, self.place, key).invalid(f"unknown key {quoted(key)}.{hint}")
        for key in required:
            if key not in entries:
                raise InputValue(self.raw, self.place, key).invalid(f"the key {key!r} is missing.")
        return entries

    def items(self) -> list["InputValue"]:
        value = [] if self.raw.value is None else self.raw.value
        if not isinstance(value, list):
            raise self.invalid(f"expected a list such as [a, b], not {self._found()}.")
        return [InputValue(raw, f"{self.place}[{index}]", self.field) for index, raw in enumerate(value)]

    def text(self) -> str:
        if not isinstance(self.raw.value, str):
            raise self.invalid(f"expected a single value, not {self._found()}.")
        return self.raw.value

    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.text() for item in self.items()))

    def word(self) -> str:
        return self.text().strip().lower()

    def flag(self) -> bool:
        return self._checked(bool, "is neither true nor false")

    def choice(self, kind: type[Choice]) -> Choice:
        try:
            return kind(self.word())
        except ValueError:
            raise self.invalid(f"{self._found()} is not one of {', '.join(kind)}.") from None

    def whole_number(self) -> int:
        return self._checked(int, "is not a whole number")

    def number(self) -> float:
        return self._checked(float, "is not a number such as 12 or 0.5")

    def duration(self) -> int:
        return 0 if self.word() == "0" else self._parsed(parse_duration)

    def money(self) -> int:
        return self._parsed(parse_money)

    def instant(self, zone: ZoneInfo) -> Instant:
        try:
            moment = datetime.fromisoformat(self.text().strip().upper())
        except ValueError:
            raise self.invalid(f"{self._found()} is not a time such as 2030-01-01T00:00:00Z.") from None
        return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=zone))

    def day(self) -> date:
        try:
            return date.fromisoformat(self.text().strip())
        except ValueError:
            raise self.invalid(f"{self._found()} is not a date such as 2030-01-31.") from None

    def _quantity(self) -> str:
        if len(self.word()) > _LONGEST_QUANTITY:
            raise self.invalid(f"{self._found()} is too long.")
        return self.word()

    def _checked(self, kind: type[T], problem: str) -> T:
        text = self._quantity()
        try:
            return cast(T, _reader(cast(Hashable, kind))(text))
        except ValueError:
            raise self.invalid(f"{self._found()} {problem}.") from None

    def _parsed(self, parse: Callable[[str, str], int]) -> int:
        text = self._quantity()
        try:
            return parse(text, "")
        except Invalid as error:
            raise self.invalid(str(error).removeprefix(": ")) from None

    def _place_of(self, key: str) -> str:
        shown = key if re.fullmatch(r"[\w.@/-]{1,80}", key) else quoted(key)
        return f"{self.place}.{shown}" if self.place else shown

    def _found(self) -> str:
        value = self.raw.value
        if isinstance(value, str):
            return quoted(value)
        return "nothing" if value is None else "a list" if isinstance(value, list) else "keys and values"


@cache
def _reader(kind: type) -> Callable[[str], object]:
    from pydantic import TypeAdapter  # Here, because loading it would slow every command that reads no such value.

    return TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python


Readers = Mapping[str, Callable[[InputValue], Any]]


def optional(read: Callable[[InputValue], T], cleared: T | None = None) -> Callable[[InputValue], T | None]:
    """A reader for which `null` clears the value."""
    return lambda given: cleared if given.is_null else read(given)


def read_fields(entries: Mapping[str, InputValue], readers: Readers) -> dict[str, Any]:
    """The value of each key that is both written and has a reader."""
    return {key: read(entries[key]) for key, read in readers.items() if key in entries}
