"""A workbook is described by a sequence of parts, so that it can be written while it is still being read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

Value = str | int | float | Decimal | datetime | None
"""A `str` always stays text. A `datetime` has no zone, since Excel knows none."""

Row = Sequence[Value]

TEXT = "@"
COUNT = "#,##0"
TWO_PLACES = "#,##0.00"
UP_TO_SIX_PLACES = "#,##0.00####"
TIME = "yyyy-mm-dd hh:mm:ss"


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    format: str = TEXT
    width: int = 14


@dataclass(frozen=True, slots=True)
class Sheet:
    """Starts a sheet, with a frozen header."""

    title: str
    columns: Sequence[Column]


@dataclass(frozen=True, slots=True)
class Rows:
    rows: Sequence[Row]


@dataclass(frozen=True, slots=True)
class Total:
    row: Row


@dataclass(frozen=True, slots=True)
class Notes:
    lines: Sequence[str]


Part = Sheet | Rows | Total | Notes
