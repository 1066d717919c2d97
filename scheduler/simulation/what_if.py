"""The process that answers a what-if: the question on standard input, progress and the answer on standard output."""

import json
import os
import pickle
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from itertools import accumulate
from types import EllipsisType
from typing import NamedTuple

from policy.model.units import Span, to_cents
from scheduler.simulation.results import Outcome, SimulatedJob, Summary, summarize, team_order
from scheduler.simulation.simulator import Workload, simulate
from services.planning.what_if.question import Question, RanJob

_POINTS = 120
_NOTICEABLE_SECONDS = 1
_WAITS = "mean_wait_seconds", "p99_wait_seconds", "max_wait_seconds"


class Pair(NamedTuple):
    """One job in both replays."""

    current: SimulatedJob
    proposed: SimulatedJob


def compare(question: Question, jobs: Sequence[RanJob], report: Callable[[float], None]) -> dict[str, object]:
    current = _replay(question, jobs, lambda done: report(done / 2), with_changes=False)
    proposed = _replay(question, jobs, lambda done: report((1 + done) / 2), with_changes=True)
    span = since, until = question.span
    pairs = list(map(Pair, current, proposed))
    by_team: defaultdict[str | None, list[Pair]] = defaultdict(list)
    for pair in pairs:
        for team in {job.spec.team for job in pair}:
            by_team[team].append(pair)
    teams = [{"team": team, **_side_by_side(by_team[team], span, team)} for team in sorted(by_team, key=team_order)]
    return {
        **_side_by_side(pairs, span),
        "replayed": len(jobs),
        "times": [since + point * (until - since) // _POINTS for point in range(_POINTS)],
        "current_gpus": sum(series.gpus for series in question.current.series.values()),
        "proposed_gpus": sum(series.gpus for series in question.proposed.series.values()),
        "teams": teams,
    }


def _replay(
    question: Question, jobs: Sequence[RanJob], report: Callable[[float], None], *, with_changes: bool
) -> list[SimulatedJob]:
    config, workloads = question.proposed if with_changes else question.current, []
    for job, can_resume in zip(jobs, question.can_resume(jobs), strict=True):
        spec = question.as_submitted(job, config)
        spec = replace(spec, resumable=True) if can_resume and with_changes else spec
        workloads.append(Workload("", spec, job.duration_us, can_resume or question.resumable_share is None))
    return simulate(config, workloads, report=report).jobs


def _side_by_side(pairs: Sequence[Pair], span: Span, team: str | EllipsisType | None = ...) -> dict[str, object]:
    """Waits are of the jobs that finished both times: one that only now runs, or no longer does, is counted apart."""
    finished = Outcome.FINISHED
    both = [pair for pair in pairs if pair.current.outcome is pair.proposed.outcome is finished]
    lost = Counter(after.outcome for before, after in pairs if before.outcome is finished is not after.outcome)
    gained = Counter(before.outcome for before, after in pairs if after.outcome is finished is not before.outcome)
    found: dict[str, object] = {"compared": len(both), "gained": gained.total(), "lost": lost.total()}
    alike = []
    for position, side in enumerate(Pair._fields):
        # A project that moves takes its jobs' cost to another team.
        own = [pair[position] for pair in pairs if team in (..., pair[position].spec.team)]
        paid = sum(pair[position].amount_micros for pair in both if team in (..., pair[position].spec.team))
        alike.append(replace(summarize([pair[position] for pair in both]), amount_micros=paid))
        found[side] = asdict(summarize(own)) | {name: getattr(alike[-1], name) for name in _WAITS}
        found[f"{side}_use"] = _use_over_time(own, span)
    before, after = alike
    return found | {"worse_in": _worse_in(before, after, lost), "better_in": _worse_in(after, before, gained)}


def _worse_in(before: Summary, after: Summary, unfinished: Counter[Outcome]) -> list[str]:
    """Reclaims count through the waits that they cause."""
    found = {
        "MEAN_WAIT": after.mean_wait_seconds > before.mean_wait_seconds + _NOTICEABLE_SECONDS,
        "P99_WAIT": after.p99_wait_seconds > before.p99_wait_seconds + _NOTICEABLE_SECONDS,
        "REFUSED": unfinished[Outcome.REFUSED],
        "WAITING": unfinished[Outcome.WAITING],
        "COST": to_cents(after.amount_micros) > to_cents(before.amount_micros),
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
