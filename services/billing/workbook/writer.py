"""Turns parts into an .xlsx file, holding one row in memory at a time."""

import re
from collections.abc import Iterable
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter

from services.billing.workbook.parts import TEXT, Column, Notes, Part, Row, Rows, Sheet, Total

EXCEL_MAX_ROWS = 1_048_576

# What XML cannot hold, and an underscore that Excel would take for the start of such an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(parts: Iterable[Part], file: BinaryIO, *, max_rows: int = EXCEL_MAX_ROWS) -> None:
    """A sheet that grows past `max_rows` goes on in another, `Title 2`."""
    workbook = Workbook(write_only=True)
    workbook.properties.creator = "Allotment"
    for part in parts:
        match part:
            case Sheet():
                sheet = _SheetWriter(workbook, part, max_rows)
            case Rows():
                for row in part.rows:
                    sheet.add_row(row)
            case Total():
                sheet.add_total(part.row)
            case Notes():
                sheet.add_notes(part.lines)
    workbook.save(file)


class _SheetWriter:
    def __init__(self, workbook: Workbook, sheet: Sheet, max_rows: int) -> None:
        self._workbook, self._sheet, self._max_rows = workbook, sheet, max_rows
        self._pages = 0
        self._start_page()

    def add_row(self, row: Row) -> None:
        if self._rows == self._max_rows:
            self._start_page()
        self._append(self._cells, row)

    def add_total(self, row: Row) -> None:
        cells = [self._cell(column) for column in self._sheet.columns]
        for cell in cells:
            cell.font, cell.border = Font(name="Calibri", size=11, bold=True), Border(top=Side(style="thin"))
        self._append(cells, row)

    def add_notes(self, lines: Iterable[str]) -> None:
        cell = WriteOnlyCell(self._page)
        cell.font = Font(name="Calibri", size=10, color="595959")
        for line in (None, *lines):
            self._append([cell], [line])

    def _start_page(self) -> None:
        self._pages += 1
        columns = self._sheet.columns
        self._page: Any = self._workbook.create_sheet(self._sheet.title + f" {self._pages}" * (self._pages > 1))
        self._page.freeze_panes = "A2"
        self._page.print_title_rows = "1:1"
        self._page.sheet_properties.pageSetUpPr.fitToPage = True
        self._page.page_setup.orientation, self._page.page_setup.fitToHeight = "landscape", 0
        for number, column in enumerate(columns, 1):
            self._page.column_dimensions[get_column_letter(number)].width = max(column.width, len(column.title) + 4)
        # Each row is written as it is appended, so one styled cell for each column serves them all.
        self._cells = [self._cell(column) for column in columns]
        header = [WriteOnlyCell(self._page) for _ in columns]
        for cell, column in zip(header, columns, strict=True):
            cell.font = Font(name="Calibri", size=11, bold=True, color="FFFFFF")
            cell.fill = PatternFill("solid", fgColor="1F3864")
            cell.alignment = _aligned(column)
        self._rows = 0
        self._append(header, [column.title for column in columns])

    def _cell(self, column: Column) -> Cell:
        cell = WriteOnlyCell(self._page)
        cell.number_format, cell.alignment = column.format, _aligned(column)
        return cell

    def _append(self, cells: list[Cell], row: Row) -> None:
        for cell, value in zip(cells, row, strict=True):
            if isinstance(value, str):
                cell.value = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
                cell.data_type = "s"  # Else =1+1 becomes a formula, and #N/A an error.
            else:
                cell.value = value
        self._page.append(cells)
        self._rows += 1


def _aligned(column: Column) -> Alignment:
    """The indent keeps a text clear of the number to its left."""
    return Alignment(horizontal="left", indent=1) if column.format == TEXT else Alignment(horizontal="right")
