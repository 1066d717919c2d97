"""Rows are read by column name, never by position, so that a new column cannot shift a value into another field."""

from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

from pydantic import TypeAdapter
from sqlalchemy import Row

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]


def read_row(kind: type[T], row: AnyRow, prefix: str = "", /, **given: object) -> T:
    """Each field that is not `given` must have a column, named after it with `prefix`."""
    (adapter, names), stored = _reader(cast(Hashable, kind)), row._mapping
    return cast(T, adapter.validate_python({n: given[n] if n in given else stored[prefix + n] for n in names}))


@cache
def _reader(kind: type) -> tuple[TypeAdapter[Any], Iterable[str]]:
    return TypeAdapter(kind), tuple(get_type_hints(kind))
