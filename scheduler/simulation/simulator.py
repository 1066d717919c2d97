"""Runs past or invented jobs through the policy on a virtual clock."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from policy.billing.pricing import job_amount
from policy.model.config import Config
from policy.model.jobs import Job
from policy.model.specs import Submission
from policy.scheduling.snapshot import Snapshot
from policy.simulation.replay import Arrival, Replay
from scheduler.simulation.results import SimulatedJob, Simulation
from services.history.jobs_file import PastJob, paying_team

_STEPS_BETWEEN_REPORTS = 256


class Workload(NamedTuple):
    """A job to simulate, with how long it would run undisturbed."""

    id: str
    spec: Submission
    duration_us: int
    keeps_progress: bool = True


def workloads_of(jobs: Iterable[PastJob], config: Config) -> list[Workload]:
    """The runs of a job that was requeued are one piece of work. Any other with a used id gets `#2` after it."""
    found: dict[int, Workload] = {}
    going_on: dict[Hashable, int] = {}
    ids: Counter[str] = Counter()
    for position, job in sorted(enumerate(jobs), key=lambda each: each[1].started_at):
        key = job.id, job.user, job.project, job.series, job.gpus
        if (first := going_on.pop(key, position)) in found:
            found[first] = found[first]._replace(duration_us=found[first].duration_us + job.duration_us)
        else:
            ids[job.id] += 1
            id = f"{job.id}#{ids[job.id]}" if ids[job.id] > 1 else job.id
            found[first] = Workload(id, _submission(job, config), job.duration_us, job.resumable is not False)
        if job.was_interrupted:
            going_on[key] = first
    return [found[position] for position in sorted(found)]


def _submission(job: PastJob, config: Config) -> Submission:
    return Submission(
        project=job.project,
        profile=job.series,
        gpus=job.gpus,
        nodes=job.nodes,
        cpus=job.cpus,
        memory_gb=job.memory_gb,
        time_limit_us=job.time_limit_us,
        no_borrow=job.no_borrow,
        resumable=job.resumable or False,
        username=job.user,
        team_path=config.path(paying_team(job, config)),
        series=job.series,
        submitted_at=job.submitted_at,
    )


def simulate(
    config: Config,
    workloads: Sequence[Workload],
    *,
    checkpoint_every_us: int | None = None,
    report: Callable[[float], None] = lambda done: None,
) -> Simulation:
    """`report` is told now and then how much is done, from 0 to 1."""
    in_order = sorted(range(len(workloads)), key=lambda position: workloads[position].spec.submitted_at)
    ids = {position: id for id, position in enumerate(in_order)}
    arrivals = [_arrival(id, workloads[position]) for position, id in ids.items()]
    begins_at = arrivals[0].job.submitted_at if arrivals else 0
    snapshot = Snapshot(config)
    snapshot.checks_membership = False  # People in a past trace may have changed teams since.
    replay = Replay(snapshot, begins_at, arrivals, checkpoint_every_us=checkpoint_every_us)
    steps = 0
    while replay.step():
        if (steps := steps + 1) % _STEPS_BETWEEN_REPORTS == 0:
            report((len(replay.attempts) + len(replay.refusals)) / len(arrivals))
    jobs = [_simulated(replay, ids[position], workload) for position, workload in enumerate(workloads)]
    return Simulation(config, jobs, replay.last_change_at)


def _arrival(id: int, workload: Workload) -> Arrival:
    spec = workload.spec
    return Arrival(Job.of(id, spec), workload.duration_us, spec.profile, spec.wait_for_quota, workload.keeps_progress)


def _simulated(replay: Replay, id: int, workload: Workload) -> SimulatedJob:
    attempts, refusal, spec = replay.attempts.get(id, []), replay.refusals.get(id), workload.spec
    rates = replay.snapshot.config.rates.get(spec.series, ())
    amount = job_amount(rates, spec.gpus, ((attempt.start, attempt.end) for attempt in attempts))
    return SimulatedJob(workload.id, spec, refusal.code if refusal else None, attempts, amount, replay.repeated_us[id])
