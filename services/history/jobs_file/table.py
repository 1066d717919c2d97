"""Finds the header of a delimited text and yields the rows under it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import BinaryIO

from policy.model.errors import Invalid, OverLimit
from services.history.jobs_file.model import at_line

MAX_LINES = 2_000_000
MAX_BYTES = 500_000_000

_HEADER_WITHIN_LINES = 50
_LONGEST_HEADER = 20_000
_DELIMITERS = ",;\t|"


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns of one kind of file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    advice: str
    unquoted_column: str | None = None
    """Between `|` this kind quotes nothing, so a `|` too many belongs to this column of free text."""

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

    def has(self, column: str) -> bool:
        return _plain(column) in map(_plain, self.header)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line, and its cells in the layout's order. A column that is absent gives empty cells."""
        names, width = [_plain(cell) for cell in self.header], len(self.header)
        pick = itemgetter(*(names.index(_plain(c)) if self.has(c) else width for c in self.layout.columns))
        header = [cell.strip() for cell in pick([*self.header, ""])]
        free_text = self.layout.unquoted_column if self.delimiter == "|" and not self.quoted_header else None
        spill = names.index(_plain(free_text)) if free_text and self.has(free_text) else None
        quote = None if free_text else '"'
        reader = csv.reader(self.lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=True)
        next_line = self.header_line + 1
        try:
            for row in reader:
                line, next_line = next_line, self.header_line + reader.line_num + 1
                if len(row) != width:
                    row = _fitted(row, width, spill, line)
                row.append("")
                cells = [cell.strip() for cell in pick(row)]
                # The header comes again where several exports were joined into one file.
                if any(cells) and cells != header:
                    yield line, cells
        except csv.Error as error:
            raise at_line(next_line, f"the row cannot be read ({error}). Check its quotation marks.") from None


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise OverLimit(f"The file is larger than {MAX_BYTES // 10**6} MB. Split it into several.", field="file")


def find_table(file: BinaryIO, layouts: Sequence[Layout]) -> Table:
    """The header is the first line that has all the required columns of a layout."""
    lines = _text_lines(_within_limits(file))
    top = list(islice(lines, _HEADER_WITHIN_LINES))
    most_found, nearest = 0, None
    for number, text in enumerate(top, 1):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([text[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            names = [_plain(cell) for cell in header]
            for layout in layouts:
                missing = [column for column in layout.required if _plain(column) not in names]
                if not missing:
                    if twice := [column for column in layout.columns if names.count(_plain(column)) > 1]:
                        raise at_line(number, f"the header has the column {twice[0]} twice.")
                    return Table(layout, delimiter, number, header, '"' in text, chain(top[number:], lines))
                if (found := len(layout.required) - len(missing)) > most_found:
                    most_found = found
                    nearest = at_line(number, f"the header lacks {', '.join(missing)}. {layout.advice}")
    if not any(text.strip() for text in top):
        raise Invalid("The file is empty.", field="file")
    raise nearest or at_line(1, f"there is no header in the first {_HEADER_WITHIN_LINES} lines. {layouts[0].advice}")


def _plain(column: str) -> str:
    return re.sub(r"[\s_-]", "", column).lower()


def _fitted(row: list[str], width: int, spill: int | None, line: int) -> list[str]:
    surplus = len(row) - width
    if surplus < 0:
        return row + [""] * -surplus
    if spill is not None:
        return [*row[:spill], "|".join(row[spill : spill + surplus + 1]), *row[spill + surplus + 1 :]]
    if "".join(row[width:]).strip():
        raise at_line(line, f"{len(row)} cells under a header of {width}. Quote any cell that holds the separator.")
    return row[:width]


def _within_limits(file: BinaryIO) -> BinaryIO:
    """Counts before anything is parsed, so that a file past a limit is refused at once."""
    if not file.seekable():
        file = io.BytesIO(file.read(MAX_BYTES + 1))
    check_size(file.seek(0, io.SEEK_END))
    file.seek(0)
    lines = 0
    while chunk := file.read(1 << 20):
        lines += chunk.count(b"\n") or chunk.count(b"\r")
        if lines > MAX_LINES:
            raise OverLimit(f"The file has more than {MAX_LINES:,} lines. Split it into several.", field="file")
    file.seek(0)
    return file


def _text_lines(file: BinaryIO) -> Iterator[str]:
    # Bad bytes are let through as surrogates, so that the message can name their line.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")
    not_text = re.compile("[\0\udc80-\udcff]").search
    try:
        for number, line in enumerate(text, 1):
            if ("\0" in line or not line.isascii()) and not_text(line):
                raise at_line(number, 'the file is not UTF-8 text. Save it as "CSV UTF-8".')
            yield line
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.
