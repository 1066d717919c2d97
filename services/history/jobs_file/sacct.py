"""Slurm's `sacct -P`: one row for each run of a job, and one for each step."""

import re
from functools import lru_cache
from itertools import product
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from policy.config.validation import MAX_NAME_LENGTH
from policy.model.errors import Invalid
from policy.model.text import quoted
from policy.model.units import DAY, HOUR, MAX_DURATION_US, MINUTE, SECOND, Instant, Span
from services.history.jobs_file.cells import read_count, read_id, read_name, time_readings
from services.history.jobs_file.model import FinalState, JobsFile, LeftOut, PastJob, at_line
from services.history.jobs_file.table import Layout, Table

SACCT = Layout(
    required=("JobID", "User", "Account", "Start", "End", "AllocTRES", "State"),
    optional=("JobName", "Submit", "Elapsed"),
    advice="Run sacct -a -P -D -X -o JobID,JobName,User,Account,Submit,Start,End,Elapsed,AllocTRES,State.",
    unquoted_column="JobName",
)

_NO_TIME = ("", "Unknown", "None")
_STILL_GOING = frozenset({"PENDING", "RUNNING", "SUSPENDED", "CONFIGURING", "COMPLETING", "STOPPED"})
_TO_BE_CONTINUED = frozenset({"REQUEUED", "RESIZING"})
_FINAL_STATES: dict[str, FinalState] = {
    "COMPLETED": "SUCCEEDED",
    **dict.fromkeys(("CANCELLED", "PREEMPTED", "REVOKED"), "CANCELLED"),
    **dict.fromkeys(("FAILED", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "DEADLINE"), "FAILED"),
}


class _Allocation(NamedTuple):
    gpus: tuple[tuple[str, int], ...]
    """By series."""
    nodes: int


class _Run(NamedTuple):
    line: int
    name: str
    user: str
    project: str
    allocation: _Allocation
    submitted_at: Instant
    started_at: Instant
    ended_at: Instant
    state: str


def read_sacct(table: Table, zone: ZoneInfo, untyped_series: str | None) -> JobsFile:
    result = JobsFile()
    runs: dict[str, tuple[_Run, ...]] = {}
    unfinished: set[str] = set()
    ended_waiting: set[str] = set()
    job_id = None
    for line, (id, user, account, start, end, tres, state, name, submit, elapsed) in table.rows():
        try:
            state = _read_state(state)
            # 12.0 is a step of job 12, unless it has a user and no such job comes just before it.
            if "." in id and (not user or id.startswith(f"{job_id}.") or "." in read_id(id, "JobID")):
                result.left_out[LeftOut.STEPS] += 1
                continue
            job_id = id = read_id(id, "JobID")
            if state in _STILL_GOING or end in _NO_TIME:
                result.left_out[LeftOut.UNFINISHED] += 1
                unfinished.add(id)
            elif start in _NO_TIME or not tres:
                result.left_out[LeftOut.NEVER_STARTED] += 1
                ended_waiting.add(id)
            elif not (allocation := _read_allocation(tres, untyped_series)).gpus:
                result.left_out[LeftOut.CPU_ONLY] += 1
            else:
                started_at, ended_at = _read_span(start, end, elapsed, zone)
                submitted_at = started_at if submit in _NO_TIME else time_readings(submit, "Submit", zone)[0]
                run = _Run(
                    line,
                    _job_name(name) or id,
                    read_name(user, "User"),
                    read_name(account, "Account"),
                    allocation,
                    min(submitted_at, started_at),
                    started_at,
                    ended_at,
                    state,
                )
                runs[id] = (*runs.get(id, ()), run)
        except Invalid as error:
            raise at_line(line, error) from None
    while runs:
        id, found = runs.popitem()  # Frees each run as its job is made.
        in_order = sorted(found, key=attrgetter("started_at", "ended_at"))
        last = in_order[-1].state
        # Its earlier runs wait for the last: an id that is imported now would be skipped next time.
        if id in unfinished or (last in _TO_BE_CONTINUED and id not in ended_waiting):
            result.left_out[LeftOut.UNFINISHED] += len(found)
        else:
            result.jobs += _jobs_of(id, in_order, _FINAL_STATES.get(last, "CANCELLED"))
    result.jobs.sort(key=attrgetter("line"))
    return result


def _jobs_of(id: str, runs: list[_Run], state: FinalState) -> list[PastJob]:
    """Runs are attempts of one job. A job has one payer and one shape, so a run that differs starts another, `id#2`."""
    jobs: dict[tuple[str, str, str, int], PastJob] = {}
    previous = None
    for run in runs:
        if previous and (run.started_at < previous.ended_at or run[1:] == previous[1:]):
            first, second = sorted((previous.line, run.line))
            raise at_line(second, f"JobID {quoted(id)} is also on line {first}, running at the same time.")
        previous = run
        for series, gpus in run.allocation.gpus:
            if job := jobs.get(key := (run.user, run.project, series, gpus)):
                job.earlier_spans, job.started_at, job.ended_at = job.spans, run.started_at, run.ended_at
                continue
            nodes = run.allocation.nodes
            jobs[key] = PastJob(
                id=f"{id}#{len(jobs) + 1}" if jobs else id,
                line=run.line,
                name=run.name,
                user=run.user,
                project=run.project,
                team=None,
                series=series,
                gpus=gpus,
                # One node is no constraint worth keeping, and Slurm, unlike us, allows unequal shares.
                nodes=nodes if nodes > 1 and gpus % nodes == 0 else None,
                submitted_at=run.submitted_at,
                started_at=run.started_at,
                ended_at=run.ended_at,
                state=state,
            )
    return list(jobs.values())


@lru_cache(maxsize=1 << 12)
def _job_name(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:MAX_NAME_LENGTH]).strip()


@lru_cache(maxsize=1 << 8)
def _read_state(text: str) -> str:
    state = read_name(text, "State").split()[0].upper()  # As in "CANCELLED by 1001".
    if state not in _FINAL_STATES.keys() | _STILL_GOING | _TO_BE_CONTINUED:
        raise Invalid(f"State {quoted(text)} is not one of Slurm's job states.")
    return state


@lru_cache(maxsize=1 << 12)
def _read_allocation(tres: str, untyped_series: str | None) -> _Allocation:
    if "=" not in tres:
        raise Invalid(f"AllocTRES {quoted(tres)} is not a list such as cpu=8,gres/gpu=2.")
    counts = {name.strip().lower(): count.strip() for name, _, count in (p.partition("=") for p in tres.split(","))}
    gpus = {
        read_name(name.removeprefix("gres/gpu:"), "The GPU type"): read_count(count, name)
        for name, count in counts.items()
        if name.startswith("gres/gpu:")
    }
    # gres/gpu counts the typed GPUs again.
    if (untyped := read_count(counts.get("gres/gpu", "0"), "gres/gpu") - sum(gpus.values())) > 0:
        if untyped_series is None:
            raise Invalid("AllocTRES does not give the type of the GPUs. Name their series with --untyped-series.")
        gpus[untyped_series] = gpus.get(untyped_series, 0) + untyped
    return _Allocation(tuple(item for item in gpus.items() if item[1]), read_count(counts.get("node", "1"), "node"))


def _read_span(start: str, end: str, elapsed: str, zone: ZoneInfo) -> Span:
    starts, ends = time_readings(start, "Start", zone), time_readings(end, "End", zone)
    span, elapsed_us = (starts[0], ends[0]), _read_elapsed(elapsed)
    if starts[0] != starts[1] or ends[0] != ends[1]:
        # sacct prints no offsets. In the hour that comes twice, Elapsed tells which reading is meant.
        if elapsed_us is None:
            raise Invalid(f"Start or End came twice in {zone.key}, as the clocks went back. Add the column Elapsed.")
        span = min(product(starts, ends), key=lambda reading: abs(reading[1] - reading[0] - elapsed_us))
    if span[1] < span[0]:
        raise Invalid(f"End {quoted(end)} is before Start {quoted(start)}, which makes the duration negative.")
    if span[1] - span[0] > MAX_DURATION_US:
        raise Invalid(f"End {quoted(end)} is more than ten years after Start.")
    # A suspension makes Elapsed the shorter, and a spreadsheet drops the seconds of a time.
    if elapsed_us is not None and elapsed_us >= span[1] - span[0] + MINUTE:
        raise Invalid(
            f"Elapsed {quoted(elapsed)} is longer than Start to End. Keep their times of day, and check the time zone."
        )
    return span


def _read_elapsed(text: str) -> int | None:
    if not (found := re.fullmatch(r"(?:([0-9]{1,5})-)?([0-9]{1,2}):([0-9]{2}):([0-9]{2})", text)):
        return None
    return sum(int(n) * unit for n, unit in zip(found.groups("0"), (DAY, HOUR, MINUTE, SECOND), strict=True))
