"""Pages and ids, as callers name them."""

import re
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from sqlalchemy import ColumnElement, Select

from policy.model.errors import Invalid, OverLimit

MAX_PAGE = 500


class _HasId(Protocol):
    @property
    def id(self) -> int | str: ...


Item = TypeVar("Item")
_Identified = TypeVar("_Identified", bound=_HasId)
_Query = TypeVar("_Query", bound=Select[*tuple[Any, ...]])


class Page(NamedTuple, Generic[Item]):
    items: list[Item]
    has_next: bool
    end_cursor: str | None


def newest_first(query: _Query, id: ColumnElement[int], first: int, after: str | None) -> _Query:
    """The rows of one page and one more, for `page_by_id`."""
    check_page_size(first)
    if after is not None:
        query = query.where(id < parse_id(after, "after"))
    return query.order_by(id.desc()).limit(first + 1)


def page_by_id(found: Sequence[_Identified], first: int) -> Page[_Identified]:
    """Anything beyond the `first` shows that there is a next page."""
    shown = list(found[:first])
    return Page(shown, len(found) > first, str(shown[-1].id) if shown else None)


def check_page_size(first: int) -> None:
    if first > MAX_PAGE:
        raise OverLimit(f"first may be at most {MAX_PAGE}.", field="first")
    if first < 0:
        raise Invalid("first may not be negative.", field="first")


def parse_id(text: str, field: str = "id") -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise Invalid(f"{field}: {text[:40]!r} is not an id.", field=field)
    return int(text)
