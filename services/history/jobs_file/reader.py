"""Tells the two kinds of jobs file apart by their header."""

from typing import BinaryIO
from zoneinfo import ZoneInfo

from services.history.jobs_file.jobs_csv import JOBS_CSV, read_jobs_csv
from services.history.jobs_file.model import JobsFile
from services.history.jobs_file.sacct import SACCT, read_sacct
from services.history.jobs_file.table import find_table


def read_jobs_file(file: BinaryIO, zone: ZoneInfo, *, untyped_series: str | None = None) -> JobsFile:
    """Raises `Invalid`, naming the line, or `OverLimit`. `untyped_series` is for GPUs whose series the file omits."""
    table = find_table(file, (JOBS_CSV, SACCT))
    read = read_sacct if table.layout is SACCT else read_jobs_csv
    return read(table, zone, untyped_series)
