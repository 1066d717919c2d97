"""Rows as `sacct -P` prints them. It quotes nothing, so text that users wrote may hold bars and line breaks."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from policy.model.errors import Invalid
from services.history.jobs_file.model import at_line
from services.history.jobs_file.sacct import SACCT, STATES
from services.history.jobs_file.table import Rows, Table, plain

_FREE_TEXT = frozenset(
    {"jobname", "comment", "admincomment", "systemcomment", "constraints", "container", "extra", "licenses"}
    | {"mcslabel", "stderr", "stdin", "stdout", "submitline", "wckey", "workdir"}
)
_STATE = f"(?:{'|'.join(sorted(STATES))})"
_TIME = r"Unknown|None|\d.{8,}"
_PRINTED_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d")
_PRINTED_GPUS = re.compile(r"(?<![^|\n])[^\s|]*gres/\S+=\d[^\s|]*(?![^|\r\n])")
_FORMS = {
    "jobid": r"\d[\w.+\[\]%,:-]*",
    "state": rf"{_STATE}(?: .*)?",
    "alloctres": r"(?:\S+=\S+)?",
    "": "",
    **dict.fromkeys(("start", "end", "submit", "eligible"), _TIME),
    **dict.fromkeys(("user", "account"), r"\S*"),
    **dict.fromkeys(("elapsed", "usercpu", "systemcpu", "totalcpu", "suspended"), r"[\d:.-]*|INVALID"),
    **dict.fromkeys(("uid", "gid", "alloccpus", "ncpus"), r"\d*"),
}
_MOST_LINES_IN_A_ROW = 200
_MANY_BARS = 10
_SAFER = "Export it with sacct --json, or without columns of free text."

_Check = Callable[[str], object]


def bar_rows(table: Table) -> Rows:
    return table.picked(_whole_rows(table, _Columns(table.header)))


def refuse_other_sacct(top: Sequence[str]) -> None:
    """Says what a file with no known header is, if it is other output of sacct."""
    for line in top:
        if re.match(r"\s*Job(ID|Name)\s", line) and "\t" not in line:
            raise Invalid(f"This is sacct's table for reading, which cuts cells short. {SACCT.advice}", field="file")
    if any(re.search(r"(?i)\bjob_?id", line) for line in top):
        return
    for line in top:
        if found := re.search(rf"(?:^|([| ])){_STATE}(?:$|[|+ ])", line):
            kind = "sacct's table for reading" if found[1] == " " else "the output of sacct"
            raise Invalid(f"This looks like {kind}, without its header. {SACCT.advice}", field="file")


class _Columns:
    """Stretches of columns that hold one cell each, between which free text may take any number of cells."""

    def __init__(self, header: Sequence[str]) -> None:
        self._names = [plain(name) for name in header]
        self.width, is_last_free = len(header), self._names[-1] in _FREE_TEXT
        self.may_run_on = is_last_free and self._names[0] == "jobid"
        """Whether lines after a row may be more of its text. Only an id tells them from the start of the next."""
        self.bars_in_a_first_line = _MANY_BARS if is_last_free and not self.may_run_on else 0
        self.has_several_texts = sum(name in _FREE_TEXT for name in self._names) > 1
        self._checks: list[tuple[int, _Check]] = [
            (at, re.compile(rf"\s*(?:{_FORMS[name]})\s*", re.IGNORECASE).fullmatch)
            for at, name in enumerate(self._names)
            if name in _FORMS
        ]
        places = groupby(range(self.width), lambda at: self._names[at] in _FREE_TEXT)
        self._stretches = [list(stretch) for is_free, stretch in places if not is_free]
        self._billed = [self._names.index(plain(name)) for name in SACCT.required]
        self._quick_checks = [
            each for each in self._checks if self._names[each[0]] in ("jobid", "state", "alloctres", "start")
        ]
        self._allocation = self._names.index("alloctres")

    def is_plain(self, cells: Sequence[str]) -> bool:
        is_whole = len(cells) == self.width and bool(cells[self._allocation])
        return is_whole and all(check(cells[at]) for at, check in self._quick_checks)

    def may_span_lines(self, row: Sequence[str]) -> bool:
        """Not if its free text may have swallowed another row, or a name at its end may be the rest of such text."""
        return self._names[-1] not in ("user", "account") and not any(map(_PRINTED_TIME.search, self._texts(row)))

    def _texts(self, row: Sequence[str]) -> Iterable[str]:
        return (cell for name, cell in zip(self._names, row, strict=True) if name in _FREE_TEXT)

    def readings(self, cells: Sequence[str]) -> list[list[str]]:
        """One cell for each column: in no way, in one, or in two that would bill differently."""
        earliest = self._fit(cells, latest=False) if len(cells) >= self.width else None
        if earliest is None or any(map(_PRINTED_GPUS.search, self._texts(earliest))):
            return []
        latest = self._fit(cells, latest=True) or earliest
        is_clear = all("|".join(earliest[:at]) == "|".join(latest[:at]) for at in self._billed)
        return [earliest] if is_clear else [earliest, latest]

    def _fit(self, cells: Sequence[str], *, latest: bool) -> list[str] | None:
        """Moves each stretch to the right by as few, or as many, of the surplus cells as give it its forms."""
        surplus = len(cells) - self.width
        shifts, least, most = dict[int, int](), 0, surplus
        for stretch in reversed(self._stretches) if latest else self._stretches:
            checks = [(at, check) for at, check in self._checks if stretch[0] <= at <= stretch[-1]]
            tried = range(surplus if stretch[-1] == self.width - 1 else least, (most if stretch[0] else 0) + 1)
            fitting = (n for n in (tried[::-1] if latest else tried) if all(ok(cells[at + n]) for at, ok in checks))
            if (shift := next(fitting, None)) is None:
                return None
            shifts |= dict.fromkeys(stretch, shift)
            least, most = (least, shift) if latest else (shift, most)
        row, start = [], 0
        for at in range(self.width):
            following = shifts.get(at + 1, start - at) if at + 1 < self.width else surplus
            end = at + shifts.get(at, following) + 1
            row.append("|".join(cells[start:end]))
            start = end
        return row


def _whole_rows(table: Table, columns: _Columns) -> Rows:
    begun: list[str] = []
    first_line, has_rows = 0, False
    for number, line in enumerate(table.lines, table.header_line + 1):
        cells = line.rstrip("\r\n").split("|")
        is_header = cells[1:] == table.header[1:]
        found = [cells] if is_header or columns.is_plain(cells) else columns.readings(cells)
        if found and begun:
            yield from _leftover(begun, first_line, columns, may_end_a_row=has_rows)
            begun = []
        if not found and (begun or "".join(cells).strip()):
            first_line = first_line if begun else number
            begun.append(line)
            if len(begun) > _MOST_LINES_IN_A_ROW:
                raise at_line(first_line, f"the row cannot be read. {_SAFER}")
            found = _joined(begun, columns, may_end_a_row=has_rows)
            begun, number = [] if found else begun, first_line
        if len(found) > 1:
            raise at_line(number, f"a | or a line break in free text leaves it unclear which cell is which. {_SAFER}")
        if found:
            has_rows = True
            yield number, found[0]
    yield from _leftover(begun, first_line, columns, may_end_a_row=has_rows and "".join(begun[-1:]).endswith("\n"))


def _joined(lines: list[str], columns: _Columns, *, may_end_a_row: bool) -> list[list[str]]:
    """The first of the lines may be the rest of the row before, if that ends in free text."""
    if lines[0].count("|") < columns.bars_in_a_first_line:
        return []
    found = []
    for start in range(len(lines) if may_end_a_row and columns.may_run_on else 1):
        found += columns.readings("".join(lines[start:]).rstrip("\r\n").split("|"))
        if not _is_only_text(lines[start : start + 1], columns):
            break
    return found if all(map(columns.may_span_lines, found)) else []


def _leftover(lines: list[str], number: int, columns: _Columns, *, may_end_a_row: bool) -> Rows:
    """Lines that make no row. One of the right width goes on to be refused for what is wrong with its cells."""
    if not lines or (may_end_a_row and columns.may_run_on and _is_only_text(lines, columns)):
        return
    if any(line.count("|") + 1 != columns.width for line in lines) or columns.has_several_texts:
        raise at_line(number, f"the row does not fit the header: it is cut short, or free text has spoilt it. {_SAFER}")
    for at, line in enumerate(lines):
        yield number + at, line.rstrip("\r\n").split("|")


def _is_only_text(lines: Iterable[str], columns: _Columns) -> bool:
    return all(line.count("|") < columns.width // 2 and not _has_slurm_cells(line) for line in lines)


def _has_slurm_cells(line: str) -> bool:
    return bool(_PRINTED_TIME.search(line) or _PRINTED_GPUS.search(line))
