"""What became of simulated jobs, and its sums."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum

from policy.model.calendar import month_name
from policy.model.config import Config
from policy.model.jobs import SYSTEM_PAUSES, EndedBy
from policy.model.reasons import GateCode
from policy.model.specs import Submission
from policy.model.units import SECOND, Instant, format_instant
from policy.simulation.replay import Attempt


class Outcome(StrEnum):
    FINISHED = "FINISHED"
    REFUSED = "REFUSED"
    WAITING = "WAITING"


@dataclass(frozen=True, slots=True)
class SimulatedJob:
    id: str
    spec: Submission
    refusal: GateCode | None
    attempts: Sequence[Attempt]
    amount_micros: int
    repeated_us: int
    """The time that it ran and then lost to a pause."""

    @property
    def outcome(self) -> Outcome:
        if self.attempts and self.attempts[-1].ended_by in (EndedBy.FINISHED, EndedBy.TIME_LIMIT):
            return Outcome.FINISHED
        return Outcome.REFUSED if self.refusal else Outcome.WAITING

    @property
    def ran_us(self) -> int:
        return sum(attempt.end - attempt.start for attempt in self.attempts)


@dataclass(frozen=True, slots=True)
class Summary:
    """Waits are those of the jobs that finished."""

    finished: int
    refused: int
    waiting: int
    gpu_seconds: float
    mean_wait_seconds: float
    p99_wait_seconds: float
    max_wait_seconds: float
    reclaims: int
    amount_micros: int
    repeated_gpu_seconds: float
    """Those of `gpu_seconds` that were lost to pauses."""
    pauses: dict[EndedBy, int]


@dataclass(frozen=True, slots=True)
class Simulation:
    config: Config
    jobs: list[SimulatedJob]
    """In the order given."""
    ended_at: Instant

    def jobs_by_team(self) -> dict[str | None, list[SimulatedJob]]:
        """Each team's own jobs, in the order of the keys, and last those of no team."""
        jobs: defaultdict[str | None, list[SimulatedJob]] = defaultdict(list)
        for job in self.jobs:
            jobs[job.spec.team].append(job)
        return {team: jobs[team] for team in sorted(jobs, key=team_order)}

    def by_team(self) -> dict[str | None, Summary]:
        return {team: summarize(jobs) for team, jobs in self.jobs_by_team().items()}

    def bills(self) -> list[tuple[str, str | None, int]]:
        """Month, team and micros. A job that never finished counts in the month in which the simulation ended."""
        amounts: Counter[tuple[str, str | None]] = Counter()
        for job in self.jobs:
            if job.attempts:
                end = job.attempts[-1].end if job.outcome is Outcome.FINISHED else self.ended_at
                amounts[month_name(end, self.config.settings.zone), job.spec.team] += job.amount_micros
        lines = ((period, team, micros) for (period, team), micros in amounts.items())
        return sorted(lines, key=lambda line: (line[0], team_order(line[1])))


def summarize(jobs: Sequence[SimulatedJob]) -> Summary:
    outcomes = Counter(job.outcome for job in jobs)
    endings = Counter(attempt.ended_by for job in jobs for attempt in job.attempts)
    finished = (job for job in jobs if job.outcome is Outcome.FINISHED)
    waits_us = sorted(job.attempts[-1].end - job.spec.submitted_at - job.ran_us for job in finished) or [0]
    return Summary(
        finished=outcomes[Outcome.FINISHED],
        refused=outcomes[Outcome.REFUSED],
        waiting=outcomes[Outcome.WAITING],
        gpu_seconds=_seconds(sum(job.ran_us * job.spec.gpus for job in jobs)),
        mean_wait_seconds=sum(waits_us) / (len(waits_us) * SECOND),
        # By nearest rank: the shortest wait that 99% of the jobs did not exceed.
        p99_wait_seconds=_seconds(waits_us[(99 * len(waits_us) - 1) // 100]),
        max_wait_seconds=_seconds(waits_us[-1]),
        reclaims=endings[EndedBy.RECLAIMED],
        amount_micros=sum(job.amount_micros for job in jobs),
        repeated_gpu_seconds=_seconds(sum(job.repeated_us * job.spec.gpus for job in jobs)),
        pauses={cause: endings[cause] for cause in sorted(SYSTEM_PAUSES - {EndedBy.NODE_FAULT})},
    )


def as_json(simulation: Simulation) -> dict[str, object]:
    return {
        "summary": asdict(summarize(simulation.jobs)),
        "teams": [{"team": team, **asdict(summary)} for team, summary in simulation.by_team().items()],
        "jobs": [
            {
                "id": job.id,
                "outcome": job.outcome,
                "refusal": job.refusal,
                "amount_micros": job.amount_micros,
                "attempts": [
                    {"start": format_instant(a.start), "end": format_instant(a.end), "ended_by": a.ended_by}
                    for a in job.attempts
                ],
            }
            for job in simulation.jobs
        ],
        "bills": [{"period": period, "team": team, "amount_micros": m} for period, team, m in simulation.bills()],
    }


def team_order(team: str | None) -> tuple[bool, str]:
    return team is None, team or ""


def _seconds(duration_us: int) -> float:
    """Whole seconds stay an integer in JSON."""
    return duration_us / SECOND if duration_us % SECOND else duration_us // SECOND
