"""The configuration and the unfinished jobs, indexed so that a pass costs what changed and not the queue's length."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from policy.billing.pricing import exact_cost, round_cost
from policy.model.calendar import day_of, month_of, window_state
from policy.model.config import Config, QueuePolicy, TeamPath
from policy.model.jobs import FINISHED_STATES, Demand, Job, JobState
from policy.model.observed import Observed
from policy.model.units import Instant
from policy.scheduling.guarantees import Guarantee, guarantees_on
from policy.scheduling.job_classes import JobClass, class_of
from policy.scheduling.meter import Meter
from policy.scheduling.placement import Pool
from policy.scheduling.tally import Scope, Tally, TallyKey, user_scope

STILL_STARTING: Instant = 2**62
_Entry = TypeVar("_Entry", "Running", Job, tuple[int, int])


class Running(NamedTuple):
    """A job under a guarantee, which makes it a victim whenever that is exceeded. Sorts the oldest attempt first."""

    started_at: Instant
    id: int
    team: str
    job: Job


class Snapshot:
    def __init__(
        self, config: Config, jobs: Iterable[Job] = (), meter: Meter | None = None, observed: Observed | None = None
    ) -> None:
        self.config, self.observed = config, observed or Observed()
        self.meter = meter or Meter()
        self.jobs: dict[int, Job] = {}
        """In the order of submission. A cancelled job stays until its GPUs are released."""
        self.pools = {id: Pool(series, config.drains, self.observed) for id, series in config.series.items()}
        self.tally = Tally()
        """Starting and running jobs only."""
        self.unfinished: Counter[str] = Counter()
        self.states: Counter[JobState] = Counter()
        self.classes: defaultdict[str, dict[Hashable, JobClass]] = defaultdict(dict)
        self.queues: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        """By series, the `order` of every queued job, sorted."""
        self.takers: dict[int, Job] = {}
        self.placed: defaultdict[str, dict[int, Job]] = defaultdict(dict)
        """By series, the jobs that have GPUs, those being released included."""
        self.placed_in: defaultdict[Scope, dict[int, Job]] = defaultdict(dict)
        self.running: defaultdict[str, list[Running]] = defaultdict(list)
        self.nearest_guarantees: defaultdict[str, dict[str, Guarantee]] = defaultdict(dict)
        """By series and team, every guarantee that a job in `running` is or was under."""
        self.placements_changed = 0
        self.failed_searches: dict[Hashable, tuple[Instant, Hashable]] = {}
        """Plans note here when a long search for victims failed, and in what circumstances."""
        self._windows: dict[str, tuple[Instant, bool, Instant | None]] = {}
        self.deadlines: dict[int, Instant] = {}
        self._guarantees: dict[tuple[TeamPath, str], tuple[Guarantee, ...]] = {}
        for job in jobs:
            self.put(job)

    def under(self, config: Config, observed: Observed | None = None) -> "Snapshot":
        """An independent copy, with this configuration."""
        return Snapshot(config, self.jobs.values(), self.meter.copy(), observed or self.observed)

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
        self.placements_changed += 1
        for jobs in self.placed[demand.series], *(self.placed_in[s] for s in (user_scope(demand.user), *demand.path)):
            _keep(jobs, job, sign)
        if pool := self.pools.get(demand.series):
            pool.add(pool.free, run.nodes, -sign * demand.gpus)
            if run.stopped_at is not None:
                pool.add(pool.releasing, run.nodes, sign * demand.gpus)
        if run.stopped_at is None:
            self._index_running(job, run.started_at, sign)

    def _index_running(self, job: Job, started_at: Instant | None, sign: int) -> None:
        series = job.demand.series
        self.tally.add(job.demand, sign)
        if sign < 0:
            self.deadlines.pop(job.id, None)
        elif started_at is not None and job.time_left_us is not None:
            self.deadlines[job.id] = started_at + job.time_left_us
        if guarantees := self.guarantees(job.demand.path, series):
            nearest = guarantees[-1]
            self.nearest_guarantees[series][nearest.team] = nearest
            entry = Running(STILL_STARTING if started_at is None else started_at, job.id, nearest.team, job)
            _keep_sorted(self.running[series], entry, sign)

    def _index_waiting(self, job: Job, sign: int) -> None:
        demand, order = job.demand, self.order(job)
        _keep_sorted(self.queues[demand.series], order, sign)
        if job.hold:
            _keep(self.takers, job, sign)
            return
        classes, key = self.classes[demand.series], class_of(job)
        if (job_class := classes.get(key)) is None:
            job_class = classes[key] = self.new_job_class(demand)
        _keep_sorted(job_class.jobs, job, sign)
        if not job_class.jobs:
            del classes[key]

    def new_job_class(self, demand: Demand) -> JobClass:
        pool, guarantees = self.pools.get(demand.series), self.guarantees(demand.path, demand.series)
        shape = pool.shape(demand) if pool else None
        return JobClass(demand, demand.gpus, -self.priority(demand.user), shape, guarantees[-1] if guarantees else None)

    def place(self, job: Job) -> int:
        """A queued job's place in its series' queue, from 1, or the place that a new job would take."""
        return bisect_left(self.queues[job.demand.series], self.order(job)) + 1

    def window(self, series: str, now: Instant) -> tuple[bool, Instant | None]:
        """Whether a series is open, and when to look again."""
        if not (windows := self.config.series[series].windows):
            return True, None
        since, is_open, until = self._windows.get(series, (now, False, now))
        if until is None or not since <= now < until:
            is_open, until = window_state(windows, now, self.config.settings.zone)
            self._windows[series] = now, is_open, until
        return is_open, until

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


def _keep_sorted(entries: list[_Entry], entry: _Entry, sign: int) -> None:
    if sign < 0:
        del entries[bisect_left(entries, entry)]
    elif entries and entry < entries[-1]:
        insort(entries, entry)
    else:
        entries.append(entry)
