"""The process that answers a what-if: the question on standard input, progress and the answer on standard output."""

import json
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import accumulate

from policy.model.config import Config
from policy.model.units import Span
from scheduler.simulation.simulator import SimulatedJob, Summary, Workload, simulate, summarize, team_order
from services.planning.what_if.question import Question, RanJob

_POINTS = 120
_NOTICEABLE_SECONDS = 1


def compare(question: Question, jobs: Sequence[RanJob], report: Callable[[float], None]) -> dict[str, object]:
    current = _replay(question, question.current, jobs, lambda done: report(done / 2))
    proposed = _replay(question, question.proposed, jobs, lambda done: report((1 + done) / 2))
    span = since, until = question.span
    teams = [
        {"team": team, **_side_by_side(current.get(team, []), proposed.get(team, []), span)}
        for team in sorted({*current, *proposed}, key=team_order)
    ]
    everyone = ([job for jobs in side.values() for job in jobs] for side in (current, proposed))
    return {
        **_side_by_side(next(everyone), next(everyone), span),
        "replayed": len(jobs),
        "times": [since + point * (until - since) // _POINTS for point in range(_POINTS)],
        "current_gpus": sum(series.gpus for series in question.current.series.values()),
        "proposed_gpus": sum(series.gpus for series in question.proposed.series.values()),
        "teams": teams,
    }


def _replay(
    question: Question, config: Config, jobs: Sequence[RanJob], report: Callable[[float], None]
) -> dict[str | None, list[SimulatedJob]]:
    workloads = [Workload("", question.as_submitted(job, config), job.duration_us) for job in jobs]
    return simulate(config, workloads, report=report).jobs_by_team()


def _side_by_side(current: Sequence[SimulatedJob], proposed: Sequence[SimulatedJob], span: Span) -> dict[str, object]:
    before, after = summarize(current), summarize(proposed)
    return {
        "current": asdict(before),
        "proposed": asdict(after),
        "current_use": _use_over_time(current, span),
        "proposed_use": _use_over_time(proposed, span),
        "worse_in": _worse_in(before, after),
    }


def _worse_in(before: Summary, after: Summary) -> list[str]:
    """Reclaims count through the waits that they cause, and cost only where it buys no more GPU-hours."""
    found = {
        "MEAN_WAIT": after.mean_wait_seconds > before.mean_wait_seconds + _NOTICEABLE_SECONDS,
        "P99_WAIT": after.p99_wait_seconds > before.p99_wait_seconds + _NOTICEABLE_SECONDS,
        "REFUSED": after.refused > before.refused,
        "WAITING": after.waiting > before.waiting,
        "COST": after.amount_micros > before.amount_micros and after.gpu_seconds <= before.gpu_seconds,
    }
    return [measure for measure, is_worse in found.items() if is_worse]


def _use_over_time(jobs: Iterable[SimulatedJob], span: Span) -> list[float]:
    """The mean number of GPUs in use in each of the span's equal parts."""
    since, until = span
    # A change part of the way through one part is shared between that part and the next.
    changes = [0.0] * (_POINTS + 2)
    for job in jobs:
        gpus = job.spec.gpus
        for attempt in job.attempts:
            for at, change in (attempt.start, gpus), (attempt.end, -gpus):
                part, rest = divmod((min(at, until) - since) * _POINTS, until - since)
                changes[part] += change * (1 - rest / (until - since))
                changes[part + 1] += change * rest / (until - since)
    return [abs(round(gpus, 2)) for gpus in accumulate(changes[:_POINTS])]


def main() -> None:
    # Below the server, but not so low that jobs on the same host would starve it.
    os.nice(5)
    try:
        question = pickle.load(sys.stdin.buffer)
        jobs = [RanJob.of(**row) for rows in iter(lambda: pickle.load(sys.stdin.buffer), None) for row in rows]
        answer = compare(question, jobs, lambda done: print(done, flush=True))
        print(f"\n{json.dumps(answer)}", flush=True)
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        sys.exit(1)  # The server has gone.


if __name__ == "__main__":
    main()
