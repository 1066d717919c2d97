"""Finds the header of a delimited text and yields the rows under it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter

from policy.model.errors import Invalid
from services.history.jobs_file.cells import NOT_TEXT, NOT_UTF8
from services.history.jobs_file.model import at_line

HEADER_WITHIN_LINES = 50

Rows = Iterator[tuple[int, list[str]]]
"""Each row's line, and its cells."""

_LONGEST_HEADER = 20_000
_DELIMITERS = ",;\t|"

csv.field_size_limit(10_000_000)


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns of one kind of file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    advice: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


@dataclass(frozen=True, slots=True)
class Table:
    layout: Layout
    delimiter: str
    header_line: int
    header: list[str]
    quoted_header: bool
    lines: Iterator[str]

    @property
    def is_as_slurm_prints(self) -> bool:
        return self.delimiter == "|" and not self.quoted_header

    def has(self, column: str) -> bool:
        return plain(column) in map(plain, self.header)

    def rows(self) -> Rows:
        return self.picked(self._parsed())

    def picked(self, rows: Rows) -> Rows:
        """From rows as wide as the header, the layout's cells in its order. A column that is absent is empty."""
        names, width = [plain(cell) for cell in self.header], len(self.header)
        pick = itemgetter(*(names.index(plain(c)) if self.has(c) else width for c in self.layout.columns))
        header = [cell.strip() for cell in pick([*self.header, ""])]
        for line, row in rows:
            row.append("")
            cells = [cell.strip() for cell in pick(row)]
            # The header comes again where several exports were joined into one file, perhaps with its mark.
            if any(cells) and cells[1:] != header[1:]:
                yield line, cells

    def _parsed(self) -> Rows:
        reader = csv.reader(self.lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        next_line, width, first = self.header_line + 1, len(self.header), None
        known = [plain(cell) in map(plain, self.layout.columns) for cell in self.header]
        # A separator too many in a column that is not read would move the later ones, and might spoil no number.
        may_shift = known != sorted(known, reverse=True)
        try:
            for row in reader:
                line, next_line = next_line, self.header_line + reader.line_num + 1
                if may_shift and len(row) >= width and any(row) and row[1:width] != self.header[1:]:
                    first = first or (line, len(row))
                    if len(row) != first[1]:
                        raise self._misshapen(line, f"{len(row)} cells, where line {first[0]} has {first[1]}")
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise self._misshapen(line, f"{len(row)} cells under a header of {width}")
                    row = [*row, *[""] * width][:width]
                yield line, row
        except csv.Error as error:
            raise at_line(next_line, f"the row cannot be read ({error}). Check its quotation marks.") from None

    def _misshapen(self, line: int, how: str) -> Invalid:
        remedy = f" {self.layout.advice}" if self.has("AllocTRES") else ""
        return at_line(line, f"{how}. Quote any cell that holds the separator.{remedy}")


def find_table(text: Iterable[str], layouts: Sequence[Layout]) -> Table:
    """The header is the first line that has all the required columns of a layout."""
    lines = iter(text)
    top = list(islice(lines, HEADER_WITHIN_LINES))
    most_found, nearest = 0, None
    for number, line in enumerate(top, 1):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            names = [plain(cell) for cell in header]
            for layout in layouts:
                missing = [column for column in layout.required if plain(column) not in names]
                if not missing:
                    if twice := [column for column in layout.columns if names.count(plain(column)) > 1]:
                        raise at_line(number, f"the header has the column {twice[0]} twice.")
                    return Table(layout, delimiter, number, header, '"' in line, chain(top[number:], lines))
                if (found := len(layout.required) - len(missing)) > most_found:
                    most_found = found
                    nearest = at_line(number, f"the header lacks {', '.join(missing)}. {layout.advice}")
    if not any(line.strip() for line in top):
        raise Invalid("The file is empty.", field="file")
    if NOT_TEXT.search(top[0]):
        raise at_line(1, NOT_UTF8)
    raise nearest or at_line(1, f"there is no header in the first {HEADER_WITHIN_LINES} lines. {layouts[0].advice}")


def plain(column: str) -> str:
    return re.sub(r"[\s_-]", "", column).lower()
