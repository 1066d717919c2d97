import asyncio
import io
import tempfile
from datetime import datetime
from decimal import Decimal

import psutil
import pytest
from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from services.billing.workbook.parts import TIME, TWO_PLACES, Column, Notes, Rows, Sheet, Total
from services.billing.workbook.stream import stream_workbook
from services.billing.workbook.writer import write_workbook

SHEET = Sheet("Bill", [Column("Project"), Column("Amount", TWO_PLACES)])


def written(*parts, **options):
    file = io.BytesIO()
    write_workbook(parts, file, **options)
    return load_workbook(file)


@pytest.mark.parametrize("name", ["=1+1", "007", "算法,一部", "#N/A", "@SUM(A1)", " 1e5 ", "_x0041_", "a\x1bb"])
def test_text_stays_text(name):
    cell = written(SHEET, Rows([(name, 1)]))["Bill"]["A2"]
    assert (unescape(cell.value), cell.data_type) == (name, "s")


def test_numbers_and_times_are_real_and_formatted():
    moment = datetime.fromisoformat("2026-03-02T14:05")
    sheet = written(
        Sheet("Bill", [*SHEET.columns, Column("Ended", TIME)]),
        Rows([("a", Decimal("1234.567891"), moment), ("b", None, None)]),
        Total(("Total", Decimal("1234.567891"), None)),
        Notes(["A note."]),
    )["Bill"]
    assert list(sheet.values)[1:] == [
        ("a", 1234.567891, moment),
        ("b", None, None),
        ("Total", 1234.567891, None),
        (None, None, None),
        ("A note.", None, None),
    ]
    assert (sheet["B2"].number_format, sheet["C2"].number_format, sheet.freeze_panes) == (TWO_PLACES, TIME, "A2")


def test_rows_past_a_sheets_limit_go_on_in_another():
    workbook = written(SHEET, Rows([("p", number) for number in range(5)]), max_rows=3)
    assert {sheet.title: [row[1] for row in sheet.values] for sheet in workbook} == {
        "Bill": ["Amount", 0, 1],
        "Bill 2": ["Amount", 2, 3],
        "Bill 3": ["Amount", 4],
    }


async def test_an_abandoned_download_leaves_no_process_and_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, writing = set(psutil.Process().children()), asyncio.Event()

    async def endless():
        yield SHEET
        while True:
            yield Rows([("p", number) for number in range(1000)])
            if any(tmp_path.glob("*/*")):
                writing.set()

    download = asyncio.ensure_future(anext(stream_workbook(endless())))
    await writing.wait()
    download.cancel()
    with pytest.raises(asyncio.CancelledError):
        await download
    assert (set(psutil.Process().children()) - before, list(tmp_path.iterdir())) == (set(), [])
