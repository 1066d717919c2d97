"""Reads, checks and prices a jobs file, and writes it as rows that PostgreSQL can copy in."""

import csv
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from policy.billing.charges import charge_for
from policy.model.config import Config
from policy.model.units import HOUR, Instant
from services.history.jobs_file import JobsFile, PastJob, SeriesNames, check_jobs, paying_team, read_jobs_file
from services.history.jobs_file.model import at_line

STAGED_FILE = "staged.csv"
STAGED_COLUMNS = """
    line integer, imported_id text, name text, username text, project text, team text, team_path text[], series text,
    gpus integer, nodes integer, state text, submitted_us bigint, started_us bigint, ended_us bigint,
    month text, gpu_us bigint, amount_micros bigint, carried_in_gpu_us bigint, carried_in_micros bigint
"""

# At the highest price allowed, this much still fits the ledger's 64-bit amounts.
_MAX_GPU_HOURS = 9_000_000


@dataclass(frozen=True)
class ImportOptions:
    dry_run: bool = False
    series: SeriesNames = field(default_factory=SeriesNames)
    id_prefix: str | None = None
    """Tells apart the ids of two clusters."""
    accept_similar_names: bool = False
    file_name: str | None = None
    """For the audit log."""


@dataclass(frozen=True)
class StagingRequest:
    source: Path
    config: Config
    now: Instant
    options: ImportOptions


def stage(file: BinaryIO, request: StagingRequest, target: Path) -> JobsFile:
    """Returns what it found, less the jobs."""
    config = request.config
    found = read_jobs_file(file, config.settings.zone, request.options.series)
    check_jobs(found.jobs, config, now=request.now)
    # A key may be spelt "null", which in an array needs quotes.
    paths = {key: "{" + ",".join(f'"{each}"' for each in config.path(key)) + "}" for key in (None, *config.teams)}
    with target.open("w", encoding="utf-8", newline="") as output:
        csv.writer(output).writerows(_row(job, config, paths, request.options.id_prefix or "") for job in found.jobs)
    return replace(found, jobs=[])


def _row(job: PastJob, config: Config, paths: dict[str | None, str], id_prefix: str) -> tuple[object, ...]:
    spans, team = [(job.started_at, job.ended_at)], paying_team(job, config)
    charge = charge_for(config, job.series, job.gpus, spans, job.ended_at)
    if charge.gpu_us > _MAX_GPU_HOURS * HOUR:
        raise at_line(job.line, f"the job has more than {_MAX_GPU_HOURS:,} GPU-hours. Check its GPUs and times.")
    return (
        *(job.line, id_prefix + job.id, job.name, job.user, job.project, team, paths[team], job.series),
        *(job.gpus, job.nodes, job.state, job.submitted_at, job.started_at, job.ended_at, *charge),
    )
