"""The jobs CSV: one row for each job."""

from dataclasses import replace
from zoneinfo import ZoneInfo

from policy.model.errors import Invalid
from policy.model.text import quoted
from policy.model.units import MAX_DURATION_US, MINUTE, Instant
from services.history.jobs_file.cells import (
    read_count,
    read_flag,
    read_id,
    read_name,
    read_seconds,
    read_size,
    read_time,
    refuse_totals,
)
from services.history.jobs_file.model import JobsFile, LeftOut, PastJob, SeriesNames, at_line
from services.history.jobs_file.table import Layout, Table

JOBS_CSV = Layout(
    required=("id", "user", "project", "series", "gpus", "submitted_at"),
    optional=("duration_seconds", "started_at", "ended_at", "nodes", "team"),
    advice="A jobs file has id, user, project, series, gpus, submitted_at, and duration_seconds or ended_at.",
)
_SIMULATED = "cpus", "memory_gb", "resumable", "no_borrow", "time_limit_seconds"
SIMULATED_CSV = replace(JOBS_CSV, optional=(*JOBS_CSV.optional, *_SIMULATED))


def read_jobs_csv(table: Table, zone: ZoneInfo, series_names: SeriesNames) -> JobsFile:
    if not (table.has("duration_seconds") or table.has("ended_at")):
        raise at_line(table.header_line, "the header lacks duration_seconds, or ended_at in its place.")
    point_may_group = table.delimiter in ";\t"
    jobs: dict[str, PastJob] = {}
    result = JobsFile()
    for line, (id, user, project, series, gpus, submitted, seconds, started, ended, nodes, team, *more) in table.rows():
        try:
            refuse_totals(user, submitted)
            if (id := read_id(id, "id")) in jobs:
                raise Invalid(f"id {quoted(id)} is also on line {jobs[id].line}.")
            gpu_count = read_count(gpus, "gpus")
            if not gpu_count and not (series and any(more[:2])):  # it may still take a series' CPUs or memory
                result.left_out[LeftOut.CPU_ONLY] += 1
                continue
            submitted_at = read_time(submitted, "submitted_at", zone)
            started_at = read_time(started, "started_at", zone) if started else submitted_at
            if started_at < submitted_at:
                raise Invalid(f"started_at {quoted(started)} is before submitted_at {quoted(submitted)}.")
            payer = read_name(user, "user"), read_name(project, "project"), read_name(team, "team") if team else None
            series = read_name(series_names.of_type(series) or series_names.untyped or "", "series")
            node_count = _read_nodes(nodes, gpu_count) if nodes else None
            ended_at = _read_end(started_at, seconds, ended, zone, point_may_group)
            jobs[id] = PastJob(id, line, id, *payer, series, gpu_count, node_count, submitted_at, started_at, ended_at)
            if any(more):
                _add_simulated_fields(jobs[id], more, point_may_group)
        except Invalid as error:
            raise at_line(line, error) from None
    result.jobs = list(jobs.values())
    return result


def _read_nodes(text: str, gpus: int) -> int:
    nodes = read_count(text, "nodes")
    if not nodes or gpus % nodes:
        raise Invalid(f"nodes is {nodes}, which cannot take equal shares of {gpus} GPUs.")
    return nodes


def _add_simulated_fields(job: PastJob, cells: list[str], point_may_group: bool) -> None:
    cpus, memory_gb, resumable, no_borrow, limit = cells
    job.cpus = read_size(cpus, "cpus", point_may_group=point_may_group)
    job.memory_gb = read_size(memory_gb, "memory_gb", point_may_group=point_may_group)
    job.resumable, job.no_borrow = read_flag(resumable, "resumable"), read_flag(no_borrow, "no_borrow") or False
    job.time_limit_us = read_seconds(limit, "time_limit_seconds", point_may_group=point_may_group) if limit else None
    if job.time_limit_us == 0:
        raise Invalid("time_limit_seconds is 0. Leave it empty for a job with no time limit.")


def _read_end(started_at: Instant, seconds: str, ended: str, zone: ZoneInfo, point_may_group: bool) -> Instant:
    if seconds:
        ended_at = started_at + read_seconds(seconds, "duration_seconds", point_may_group=point_may_group)
        # A spreadsheet drops the seconds of a time, so the two may differ by less than a minute.
        if ended and abs(read_time(ended, "ended_at", zone) - ended_at) >= MINUTE:
            raise Invalid(f"ended_at {quoted(ended)} is not duration_seconds after the start. Give one, or started_at.")
        return ended_at
    if not ended:
        raise Invalid("duration_seconds is empty, and there is no ended_at.")
    ended_at = read_time(ended, "ended_at", zone)
    if ended_at < started_at:
        raise Invalid(f"ended_at {quoted(ended)} is before the start, which makes the duration negative.")
    if ended_at - started_at > MAX_DURATION_US:
        raise Invalid(f"ended_at {quoted(ended)} is more than ten years after the start.")
    return ended_at
