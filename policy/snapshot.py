"""The configuration and the unfinished jobs, indexed so that a pass costs what changed and not the queue's length."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from policy.calendar import day_of, month_of
from policy.config import Config, QueuePolicy, TeamPath
from policy.guarantees import Guarantee, guarantees_on
from policy.jobs import FINISHED_STATES, Job, JobState
from policy.meter import Meter
from policy.placement import Pool
from policy.pricing import exact_cost, round_cost
from policy.tally import Scope, Tally, TallyKey, user_scope
from policy.units import Instant


def cohort_of(job: Job) -> Hashable:
    """Waiting jobs with the same value here get the same verdict, and the first of them has waited longest."""
    return job.id if job.hold else (job.demand, job.has_run, job.waivers, job.requeued_at)


class Snapshot:
    def __init__(self, config: Config, jobs: Iterable[Job] = (), meter: Meter | None = None) -> None:
        self.config = config
        self.meter = meter or Meter()
        self.storage_bytes: dict[str, int] = {}
        self.jobs: dict[int, Job] = {}
        """In the order of submission. A cancelled job stays until its cards are released."""
        self.pools = {id: Pool(series, config.drains) for id, series in config.series.items()}
        self.tally = Tally()
        """Starting and running jobs only."""
        self.unfinished: Counter[str] = Counter()
        self.states: Counter[JobState] = Counter()
        self.cohorts: defaultdict[str, dict[Hashable, dict[int, Job]]] = defaultdict(dict)
        self.takers: dict[int, Job] = {}
        self.placed: defaultdict[str, dict[int, Job]] = defaultdict(dict)
        """By series, the jobs that have cards, those being released included."""
        self.placed_in: defaultdict[Scope, dict[int, Job]] = defaultdict(dict)
        self.deadlines: dict[int, Instant] = {}
        self._guarantees: dict[tuple[TeamPath, str], tuple[Guarantee, ...]] = {}
        for job in jobs:
            self.put(job)

    def under(self, config: Config) -> "Snapshot":
        """An independent copy, with this configuration."""
        twin = Snapshot(config, self.jobs.values(), self.meter.copy())
        twin.storage_bytes = self.storage_bytes
        return twin

    def put(self, job: Job) -> None:
        """Add a job, or replace what was known of it."""
        if old := self.jobs.get(job.id):
            self._index(old, -1)
        if job.state in FINISHED_STATES and job.run is None:
            self.jobs.pop(job.id, None)
        else:
            self.jobs[job.id] = job
            self._index(job, 1)

    def _index(self, job: Job, sign: int) -> None:
        demand, run = job.demand, job.run
        if job.state not in FINISHED_STATES:
            self.unfinished[demand.user] += sign
            self.states[job.state] += sign
        if job.state is JobState.QUEUED:
            self._index_waiting(job, sign)
        if run is None:
            return
        for jobs in self.placed[demand.series], *(self.placed_in[s] for s in (user_scope(demand.user), *demand.path)):
            _keep(jobs, job, sign)
        if pool := self.pools.get(demand.series):
            pool.add(pool.free, run.nodes, -sign * demand.gpus)
            if run.stopped_at is not None:
                pool.add(pool.releasing, run.nodes, sign * demand.gpus)
        if run.stopped_at is None:
            self.tally.add(demand, sign)
            if sign < 0:
                self.deadlines.pop(job.id, None)
            elif run.started_at is not None and job.time_left_us is not None:
                self.deadlines[job.id] = run.started_at + job.time_left_us

    def _index_waiting(self, job: Job, sign: int) -> None:
        if job.hold:
            _keep(self.takers, job, sign)
            return
        cohorts, key = self.cohorts[job.demand.series], cohort_of(job)
        cohort = cohorts.setdefault(key, {})
        out_of_order = sign > 0 and cohort and next(reversed(cohort)) > job.id
        _keep(cohort, job, sign)
        if out_of_order:
            cohorts[key] = dict(sorted(cohort.items()))
        elif not cohort:
            del cohorts[key]

    def priority(self, username: str) -> int:
        user = self.config.users.get(username)
        if user is None or user.quota is None or self.config.settings.queue_policy is QueuePolicy.FIFO:
            return 0
        return user.quota.priority

    def order(self, job: Job) -> tuple[int, int]:
        return -self.priority(job.demand.user), job.id

    def guarantees(self, path: TeamPath, series: str) -> tuple[Guarantee, ...]:
        key = path, series
        if key not in self._guarantees:
            self._guarantees[key] = guarantees_on(self.config, path, series)
        return self._guarantees[key]

    def gpu_us_today(self, key: TallyKey, now: Instant) -> int:
        since = day_of(now, self.config.settings.zone)[0]
        closed = self.meter.day_gpu_us[key] if self.meter.day_start == since else 0
        spans = self._open_spans(key[0], since, now)
        return closed + sum(
            j.demand.gpus * (end - start) for j, start, end in spans if key[1] in (None, j.demand.series)
        )

    def spent_micros(self, team: str, now: Instant) -> int:
        """What the subtree's seconds inside this month cost."""
        since = month_of(now, self.config.settings.zone)[0]
        exact = self.meter.month_exact_cost[team] if self.meter.month_start == since else 0
        for job, start, end in self._open_spans(team, since, now):
            exact += exact_cost(self.config.rates.get(job.demand.series, ()), job.demand.gpus, start, end)
        return round_cost(exact)

    def _open_spans(self, scope: Scope, since: Instant, now: Instant) -> Iterator[tuple[Job, Instant, Instant]]:
        for job in self.placed_in.get(scope, {}).values():
            if job.run and job.run.started_at is not None:
                start, end = max(since, job.run.started_at), now if job.run.stopped_at is None else job.run.stopped_at
                if start < end:
                    yield job, start, end


def _keep(jobs: dict[int, Job], job: Job, sign: int) -> None:
    if sign > 0:
        jobs[job.id] = job
    else:
        del jobs[job.id]
