"""Short ways to declare described types, fields and arguments, and the types that every subject uses."""

import inspect
import re
from collections.abc import Callable, Hashable
from dataclasses import fields
from datetime import datetime
from enum import Enum
from functools import cache
from typing import Annotated, Any, NewType, TypeVar, cast, dataclass_transform

import strawberry
from graphql import GraphQLError
from strawberry.types.scalar import ScalarDefinition

from policy.model.units import MAX_MICROS, Instant, to_datetime, to_instant
from services.core.paging import Page

T = TypeVar("T")

Micros = NewType("Micros", int)
SignedMicros = NewType("SignedMicros", int)
Time = NewType("Time", int)
"""An `Instant`, which the API shows as a DateTime."""


def about(description: str, **options: Any) -> Any:
    """A plain field. Takes `default` and `default_factory`."""
    return strawberry.field(description=description, **options)


def arg(description: str) -> Any:
    """For `Annotated[int, arg("…")]`."""
    return strawberry.argument(description=description)


def _described(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split())


def resolver(function: Callable[..., Any]) -> Any:
    """A field or mutation, described by its docstring."""
    return strawberry.field(function, description=_described(function))


def subscription(function: Callable[..., Any]) -> Any:
    return strawberry.subscription(function, description=_described(function))


@dataclass_transform(kw_only_default=True)
def object_type(cls: type[T]) -> type[T]:
    return strawberry.type(cls, description=_described(cls))


@dataclass_transform(kw_only_default=True)
def input_type(cls: type[T]) -> type[T]:
    return strawberry.input(cls, description=_described(cls))


def publish_enum(enum: type[Enum], description: str, name: str | None = None) -> None:
    """Let an enum of a lower layer stand in the schema as it is."""
    strawberry.enum(enum, name=name, description=description)


def filled_from(record: object, kind: type[T], /, **given: object) -> T:
    """Each plain field that is not `given` takes the record's attribute of the same name."""
    names = _plain_fields(cast(Hashable, kind))
    return kind(**{name: given[name] if name in given else getattr(record, name) for name in names})


@cache
def _plain_fields(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.init]


def time_of(instant: Instant | None) -> Time | None:
    return None if instant is None else Time(instant)


def _parse_micros(value: object) -> int:
    if not isinstance(value, str) or not re.fullmatch("[0-9]{1,19}", value) or int(value) > MAX_MICROS:
        raise GraphQLError('An amount is a string of digits, in millionths of the currency: "2500000" is 2.50.')
    return int(value)


def _parse_signed_micros(value: object) -> int:
    return -_parse_micros(value[1:]) if isinstance(value, str) and value.startswith("-") else _parse_micros(value)


def _parse_time(value: object) -> Instant:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or not 1970 <= moment.year < 3000:
        raise GraphQLError("A time is ISO 8601 with an offset, from 1970 to 2999, such as 2026-09-01T08:00:00Z.")
    return to_instant(moment)


SCALARS: dict[object, ScalarDefinition] = {
    Micros: strawberry.scalar(
        name="Micros",
        description="Millionths of the currency, as a JSON string of digits, since Int is too small for money. In an"
        " answer, an adjustment or a sum that holds one may have a minus sign.",
        serialize=str,
        parse_value=_parse_micros,
    ),
    SignedMicros: strawberry.scalar(
        name="SignedMicros",
        description="As Micros, for an argument that may have a minus sign.",
        serialize=str,
        parse_value=_parse_signed_micros,
    ),
    Time: strawberry.scalar(
        name="DateTime",
        description="An instant, as ISO 8601 with an offset.",
        serialize=lambda instant: to_datetime(instant).isoformat(timespec="microseconds"),
        parse_value=_parse_time,
    ),
}

First = Annotated[int, arg("How many to return, at most 500.")]
After = Annotated[str | None, arg("The endCursor of the page before.")]


@object_type
class PageInfo:
    """Where a page lies in its list."""

    has_next_page: bool = about("Whether more follow.")
    end_cursor: str | None = about("Pass it as `after` for the next page.")

    @classmethod
    def of(cls, page: Page[Any]) -> "PageInfo":
        return cls(has_next_page=page.has_next, end_cursor=page.end_cursor)
