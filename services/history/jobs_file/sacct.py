"""What Slurm's `sacct` gives: one row for each run of a job, and one for each step."""

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from policy.model.errors import Invalid
from policy.model.text import MAX_NAME_LENGTH, on_one_line, quoted
from policy.model.units import DAY, HOUR, MAX_DURATION_US, MINUTE, SECOND, Span
from services.history.jobs_file.cells import NOT_TEXT, read_count, read_id, read_name, refuse_totals, time_readings
from services.history.jobs_file.model import FinalState, JobsFile, LeftOut, PastJob, SeriesNames, at_line
from services.history.jobs_file.table import Layout, Rows

SACCT = Layout(
    required=("JobID", "User", "Account", "Start", "End", "AllocTRES", "State"),
    optional=("JobName", "Submit", "Elapsed"),
    advice="Run sacct -a -P -D -X -o JobID,JobName,User,Account,Submit,Start,End,Elapsed,AllocTRES,State.",
)
NO_ACCOUNT = "(no account)"

_IN_TIME = attrgetter("id", "started_at", "ended_at", "series")
_BILLED = attrgetter("id", "started_at", "ended_at", "series", "gpus", "user", "project")
_NO_TIME = ("", "Unknown", "None")
_STILL_GOING = frozenset({"PENDING", "RUNNING", "SUSPENDED", "CONFIGURING", "COMPLETING", "STOPPED"})
_INTERRUPTIONS = frozenset({"REQUEUED", "RESIZING", "PREEMPTED", "NODE_FAIL"})
_ENDS: dict[str, FinalState] = {
    "COMPLETED": "SUCCEEDED",
    **dict.fromkeys(("CANCELLED", "PREEMPTED", "REVOKED", "REQUEUED", "RESIZING"), "CANCELLED"),
    **dict.fromkeys(("FAILED", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "DEADLINE"), "FAILED"),
}
STATES = frozenset(_STILL_GOING | _ENDS.keys())


class _Allocation(NamedTuple):
    gpus: tuple[tuple[str, int], ...]
    """By series."""
    nodes: int
    has_shares: bool


def read_sacct(rows: Rows, zone: ZoneInfo, series_names: SeriesNames) -> JobsFile:
    """Each run is read from its own row alone, so that it is the same whichever others an export holds."""
    result, job_id = JobsFile(ids_repeat=True), None
    for line, (id, user, account, start, end, tres, state, name, submit, elapsed) in rows:
        try:
            if not state:
                refuse_totals(user, start)
            state = _read_state(state)
            # 12.0 is a step of job 12, unless it has a user and no such job comes just before it.
            if "." in id and (not user or id.startswith(f"{job_id}.") or "." in read_id(id, "JobID")):
                result.left_out[LeftOut.STEPS] += 1
                continue
            job_id = id = read_id(id, "JobID")
            if state in _STILL_GOING or end in _NO_TIME:
                result.left_out[LeftOut.UNFINISHED] += 1
            elif start in _NO_TIME or not tres:
                result.left_out[LeftOut.NEVER_STARTED] += 1
            elif not (allocation := _read_allocation(tres, series_names)).gpus:
                result.left_out[LeftOut.SHARED_GPUS if allocation.has_shares else LeftOut.CPU_ONLY] += 1
            else:
                started_at, ended_at = _read_span(start, end, elapsed, zone)
                submitted_at = started_at if submit in _NO_TIME else time_readings(submit, "Submit", zone)[0]
                result.jobs += (
                    PastJob(
                        id=id,
                        line=line,
                        name=_job_name(name) or id,
                        user=read_name(user, "User"),
                        project=read_name(account or NO_ACCOUNT, "Account"),
                        team=None,
                        series=series,
                        gpus=gpus,
                        # One node is no constraint worth keeping, and Slurm, unlike us, allows unequal shares.
                        nodes=allocation.nodes if allocation.nodes > 1 and gpus % allocation.nodes == 0 else None,
                        submitted_at=min(submitted_at, started_at),
                        started_at=started_at,
                        ended_at=ended_at,
                        state=_ENDS[state],
                        was_interrupted=state in _INTERRUPTIONS,
                    )
                    for series, gpus in allocation.gpus
                )
        except Invalid as error:
            raise at_line(line, error) from None
    _drop_repeats(result)
    return result


def _drop_repeats(file: JobsFile) -> None:
    """Exports that overlap may have been joined into one file."""
    counts, repeats = Counter(job.id for job in file.jobs), set()
    sharing_ids = sorted((job for job in file.jobs if counts[job.id] > 1), key=_IN_TIME)
    for before, job in pairwise(sharing_ids):
        if _BILLED(before) == _BILLED(job):
            repeats.add(id(job))
        elif before.id == job.id and job.started_at < before.ended_at:
            is_one_run = _IN_TIME(before)[:3] == _IN_TIME(job)[:3] and before.series != job.series
            if not is_one_run or before.user != job.user:
                first, second = sorted((before.line, job.line))
                raise at_line(second, f"JobID {quoted(job.id)} is also on line {first}, running at the same time.")
    if repeats:
        file.jobs = [job for job in file.jobs if id(job) not in repeats]
        file.left_out[LeftOut.REPEATED] = len(repeats)


@lru_cache(maxsize=1 << 12)
def _job_name(text: str) -> str:
    readable = NOT_TEXT.sub("\ufffd", text[:MAX_NAME_LENGTH])
    return on_one_line(readable).strip()


@lru_cache(maxsize=1 << 8)
def _read_state(text: str) -> str:
    state = read_name(text, "State").split()[0].upper()  # As in "CANCELLED by 1001".
    if state not in STATES:
        raise Invalid(f"State {quoted(text)} is not one of Slurm's job states.")
    return state


@lru_cache(maxsize=1 << 12)
def _read_allocation(tres: str, series_names: SeriesNames) -> _Allocation:
    if "=" not in tres:
        raise Invalid(f"AllocTRES {quoted(tres)} is not a list such as cpu=8,gres/gpu=2.")
    counts = {name.strip().lower(): count.strip() for name, _, count in (p.partition("=") for p in tres.split(","))}
    gpus: Counter[str] = Counter()
    for name, count in counts.items():
        if name.startswith("gres/gpu:"):
            gpus[read_name(series_names.of_type(name.removeprefix("gres/gpu:")), "The GPU type")] += read_count(
                count, name
            )
    # gres/gpu counts the typed GPUs again.
    if (untyped := read_count(counts.get("gres/gpu", "0"), "gres/gpu") - gpus.total()) > 0:
        if series_names.untyped is None:
            raise Invalid("AllocTRES does not give the type of the GPUs. Name their series with --untyped-series.")
        gpus[series_names.untyped] += untyped
    if not gpus.total() and "shard" in series_names.by_type:
        gpus[series_names.of_type("shard")] = read_count(counts.get("gres/shard", "0"), "gres/shard")
    has_shares = any(name.startswith(("gres/shard", "gres/mps")) for name in counts)
    return _Allocation(tuple(sorted((+gpus).items())), read_count(counts.get("node", "1"), "node"), has_shares)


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
