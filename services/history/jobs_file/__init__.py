"""Reads past jobs, from the jobs CSV or from Slurm's `sacct`, for `allot import` and `allot simulate`."""

from services.history.jobs_file.checks import check_jobs, paying_team
from services.history.jobs_file.model import JobsFile, LeftOut, PastJob, SeriesNames
from services.history.jobs_file.reader import MAX_BYTES, MAX_LINES, check_size, read_jobs_file

__all__ = [
    "MAX_BYTES",
    "MAX_LINES",
    "JobsFile",
    "LeftOut",
    "PastJob",
    "SeriesNames",
    "check_jobs",
    "check_size",
    "paying_team",
    "read_jobs_file",
]
