"""Tells the kinds of jobs file apart."""

import io
import re
from typing import BinaryIO
from zoneinfo import ZoneInfo

from policy.model.errors import Invalid, OverLimit
from services.history.jobs_file.jobs_csv import JOBS_CSV, SIMULATED_CSV, read_jobs_csv
from services.history.jobs_file.model import JobsFile, SeriesNames
from services.history.jobs_file.sacct import SACCT, read_sacct
from services.history.jobs_file.sacct_json import json_rows
from services.history.jobs_file.sacct_text import bar_rows, refuse_other_sacct
from services.history.jobs_file.table import HEADER_WITHIN_LINES, Layout, find_table

MAX_LINES = 2_000_000
MAX_BYTES = 500_000_000


def read_jobs_file(
    file: BinaryIO, zone: ZoneInfo, series: SeriesNames | None = None, *, to_simulate: bool = False
) -> JobsFile:
    """Raises `Invalid`, naming the line, or `OverLimit`."""
    if not file.seekable():
        file = io.BytesIO(file.read(MAX_BYTES + 1))
    check_size(file.seek(0, io.SEEK_END))
    file.seek(0)
    # Bad bytes are let through, since they matter only in a cell that is billed.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")
    try:
        return _read(text, zone, series or SeriesNames(), SIMULATED_CSV if to_simulate else JOBS_CSV)
    finally:
        text.detach()  # The file is the caller's to close.


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise OverLimit(f"The file is larger than {MAX_BYTES // 10**6} MB. Split it into several.", field="file")


def _read(text: "io.TextIOWrapper[BinaryIO]", zone: ZoneInfo, series: SeriesNames, csv: Layout) -> JobsFile:
    beginning = text.read(1 << 16)
    if re.match(r'\s*\{\s*"', beginning):
        return read_sacct(json_rows(beginning + text.read()), zone, series)
    _check_lines(text)
    try:
        table = find_table(text, (csv, SACCT))
    except Invalid:
        refuse_other_sacct(beginning.splitlines()[:HEADER_WITHIN_LINES])
        raise
    if table.layout is csv:
        return read_jobs_csv(table, zone, series)
    return read_sacct(bar_rows(table) if table.is_as_slurm_prints else table.rows(), zone, series)


def _check_lines(text: "io.TextIOWrapper[BinaryIO]") -> None:
    """Counts before anything is parsed, so that a file past the limit is refused at once."""
    text.seek(0)
    lines = 0
    while chunk := text.buffer.read(1 << 20):
        lines += chunk.count(b"\n") or chunk.count(b"\r")
        if lines > MAX_LINES:
            raise OverLimit(f"The file has more than {MAX_LINES:,} lines. Split it into several.", field="file")
    text.seek(0)
