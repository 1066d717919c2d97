"""The configuration and the unfinished jobs, indexed so that a pass costs what changed and not the queue's length."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from policy.model.calendar import window_state
from policy.model.config import Config, QueuePolicy, TeamPath
from policy.model.jobs import FINISHED_STATES, Demand, Job, JobState, Run
from policy.model.observed import Observed
from policy.model.units import FOREVER, Instant
from policy.scheduling.bars import StandingBars
from policy.scheduling.deferrals import Deferrals
from policy.scheduling.guarantees import Guarantee, guarantees_on
from policy.scheduling.job_classes import ClassGroup, JobClass, class_of, group_of, place_number
from policy.scheduling.meter import Meter
from policy.scheduling.placement import Shape, pools_around, pools_of
from policy.scheduling.recent_use import RecentUse
from policy.scheduling.tally import Scope, Tally, scopes_of
from policy.scheduling.turns import turn_us

STILL_STARTING = FOREVER
FailedSearches = dict[Hashable, tuple[Instant, Hashable]]
"""When each long search for victims failed, and in what circumstances."""
_Entry = TypeVar("_Entry", "Running", Job, tuple[int, int, int])


class Running(NamedTuple):
    """A job that has not been told to stop. Sorts the oldest attempt first."""

    started_at: Instant
    id: int
    team: str
    """That of its nearest guarantee. Empty if it has none."""
    job: Job
    turn_us: int | None
    """None if it takes no turns."""


class Snapshot:
    def __init__(
        self, config: Config, jobs: Iterable[Job] = (), meter: Meter | None = None, observed: Observed | None = None
    ) -> None:
        self.config, self.observed = config, observed or Observed()
        self.meter = meter or Meter()
        self.checks_membership = True
        self.checkpoint_every_us: int | None = None
        """In a simulation, how often resumable jobs report a checkpoint."""
        self.jobs: dict[int, Job] = {}
        """In the order of submission. A cancelled job stays until its GPUs are released."""
        self.deferrals = Deferrals(self.jobs)
        self.pools = pools_of(config, self.observed)
        self.tally = Tally()
        """The jobs whose meter runs, or is about to."""
        self.unfinished: Counter[str] = Counter()
        self.states: Counter[JobState] = Counter()
        self.classes: defaultdict[str, dict[Hashable, JobClass]] = defaultdict(dict)
        self.groups: defaultdict[str, dict[Hashable, ClassGroup]] = defaultdict(dict)
        self.queues: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
        """By series, the `priority_order` of every queued job, sorted."""
        self.last_moved = 0
        """No job with a higher id has been moved in the queue."""
        self.takers: dict[int, Job] = {}
        self.placed: defaultdict[str, dict[int, Job]] = defaultdict(dict)
        """By series, the jobs that have GPUs, those being released included."""
        self.placed_in: defaultdict[Scope, dict[int, Job]] = defaultdict(dict)
        self.running: defaultdict[str, list[Running]] = defaultdict(list)
        """By series, those under a guarantee, which makes them victims whenever it is exceeded."""
        self.guests: defaultdict[str, dict[int, Job]] = defaultdict(dict)
        self.resumable: Counter[str] = Counter()
        """By series, how many of the placed jobs are."""
        self.queued_without_gpus: Counter[str] = Counter()
        self.open_use = RecentUse()
        self.nearest_guarantees: defaultdict[str, dict[str, Guarantee]] = defaultdict(dict)
        """By series and team, every guarantee that a job in `running` is or was under."""
        self.placements_changed = 0
        self.failed_searches: FailedSearches = {}
        self.bars = StandingBars()
        self._windows: dict[str, tuple[Instant, bool, Instant | None]] = {}
        self.deadlines: dict[int, Instant] = {}
        self._guarantees: dict[tuple[TeamPath, str], tuple[Guarantee, ...]] = {}
        for job in jobs:
            self.put(job)

    def reconfigure(self, config: Config, observed: Observed) -> None:
        """Redo only the indexes that depend on what has changed."""
        old, old_nodes = self.config, self.observed.nodes
        ranks = {user: self.priority(user) for user in (*self.unfinished, *old.users)}
        self.config, self.observed, self.bars = config, observed, StandingBars()
        if _hardware_in(config) != _hardware_in(old) or observed.nodes != old_nodes:
            self._renew_pools()
        if _limits_in(config) != _limits_in(old):
            self._renew_limits()
        if moved := {user for user, priority in ranks.items() if priority != self.priority(user)}:
            self._renew_order(moved)

    def _renew_pools(self) -> None:
        self.pools = pools_of(self.config, self.observed)
        self.failed_searches, self._windows = {}, {}
        for jobs in self.placed.values():
            for job in jobs.values():
                self._take_gpus(job, 1)
        for classes in self.classes.values():
            for job_class in classes.values():
                job_class.shape = self._shape(job_class.demand)

    def _renew_limits(self) -> None:
        self.failed_searches, self._windows, self._guarantees = {}, {}, {}
        self.running.clear()
        self.nearest_guarantees.clear()
        self.open_use = RecentUse()
        for jobs in self.placed.values():
            for job in jobs.values():
                if job.run:
                    self._index_use(job.demand, job.run, 1)
                    self._index_running(job, job.run, 1)
        for groups in self.groups.values():
            for group in groups.values():
                group.guarantee, group.obstacle = self.new_group(group.any_job.demand).guarantee, None
                for job_class in group.classes.values():
                    job_class.obstacle = None

    def _renew_order(self, users: set[str]) -> None:
        for queue in self.queues.values():
            queue[:] = sorted(
                self.priority_order(job) if (job := self.jobs[entry[-1]]).queued_as[0] in users else entry
                for entry in queue
            )

    def put(self, job: Job) -> None:
        """Add a job, or replace what was known of it."""
        if old := self.jobs.get(job.id):
            self._index(old, -1)
        if job.state in FINISHED_STATES and job.run is None:
            self.jobs.pop(job.id, None)
        else:
            self.jobs[job.id] = job
            self._index(job, 1)

    def put_alike(self, jobs: list[Job]) -> None:
        """New jobs that wait in the queue, and differ only in their ids and times of submission. `sort` must follow."""
        first, rank = jobs[0], -self.priority(jobs[0].demand.user)
        self.jobs.update([(job.id, job) for job in jobs])
        self.queues[first.demand.series] += [(rank, job.id, job.id) for job in jobs]
        time_left_us = FOREVER if first.time_left_us is None else first.time_left_us
        self._index_alike(jobs, first.requeued_at or min([job.submitted_at for job in jobs]), time_left_us)

    def sort(self) -> None:
        in_order = {id: self.jobs[id] for id in sorted(self.jobs)}
        self.jobs.clear()
        self.jobs.update(in_order)
        for series, queue in self.queues.items():
            queue.sort()
            for job_class in self.classes[series].values():
                job_class.jobs.sort(key=place_number)

    def copy_in_steps(self) -> tuple["Snapshot", Iterator[None]]:
        """As it is now, once the steps have been gone through. Each is short, as alike jobs are copied together."""
        twin = Snapshot(self.config, (), self.meter.copy(), self.observed)
        twin.jobs.update(self.jobs)
        twin.last_moved = self.last_moved
        queues = {series: queue.copy() for series, queue in self.queues.items()}
        every_class = (each for alike in self.classes.values() for each in alike.values())
        classes = [(each.jobs.copy(), each.waiting_since, each.shortest_us) for each in every_class]

        def steps() -> Iterator[None]:
            in_classes: set[int] = set()
            for jobs, *bounds in classes:
                twin._index_alike(jobs, *bounds)
                in_classes.update([job.id for job in jobs])
                yield
            for id in sorted(twin.jobs.keys() - in_classes):
                twin._index(twin.jobs[id], 1)
                yield
            twin.queues.update(queues)

        return twin, steps()

    def _index_alike(self, jobs: list[Job], waiting_since: Instant, shortest_us: int) -> None:
        """Jobs of one class, but for their places in `queues`."""
        demand, job_class = jobs[0].demand, self._class_for(jobs[0])
        job_class.jobs += jobs
        job_class.waiting_since = min(job_class.waiting_since, waiting_since)
        job_class.shortest_us = min(job_class.shortest_us, shortest_us)
        self.unfinished[demand.user] += len(jobs)
        self.states[JobState.QUEUED] += len(jobs)
        self.queued_without_gpus[demand.series] += 0 if demand.gpus else len(jobs)
        for job in jobs:
            if job.ties:
                self.deferrals.index(job, job.ties, 1)

    def _index(self, job: Job, sign: int) -> None:
        demand, run = job.demand, job.run
        if job.state not in FINISHED_STATES:
            self.unfinished[demand.user] += sign
            self.states[job.state] += sign
        if job.hold:
            _keep(self.takers, job, sign)
        if job.place:
            self.last_moved = max(self.last_moved, job.id, job.place[1])
        if job.ties:
            self.deferrals.index(job, job.ties, sign)
        if job.state is JobState.QUEUED and not job.is_deferred:
            self._index_waiting(job, sign)
        if run is None:
            return
        self.placements_changed += 1
        self.bars.doubt(demand)
        self.resumable[demand.series] += sign * demand.resumable
        _keep(self.placed[demand.series], job, sign)
        for scope in scopes_of(demand):
            _keep(self.placed_in[scope], job, sign)
        self._take_gpus(job, sign)
        self._index_use(demand, run, sign)
        self._index_running(job, run, sign)
        if run.ended_at is None:
            self.tally.add(demand, sign)
            if run.stopped_at is not None:
                self.tally.add_leaving(demand, sign)

    def _index_use(self, demand: Demand, run: Run, sign: int) -> None:
        if (half_life_us := self.config.settings.half_life_us) and run.started_at is not None:
            self.open_use.add(demand, run.started_at, run.ended_at, half_life_us, sign)

    def _take_gpus(self, job: Job, sign: int) -> None:
        for pool in pools_around(self.pools, job.demand.series):
            pool.add_run(pool.free, job, -sign)
            if job.run and job.run.stopped_at is not None:
                pool.add_run(pool.releasing, job, sign)

    def _index_running(self, job: Job, run: Run, sign: int) -> None:
        if run.stopped_at is not None:
            return
        series = job.demand.series
        if sign < 0:
            self.deadlines.pop(job.id, None)
        elif run.started_at is not None and job.time_left_us is not None:
            self.deadlines[job.id] = run.started_at + job.time_left_us
        if run.is_guest:
            _keep(self.guests[series], job, sign)
        if job.demand.gpus and (guarantees := self.guarantees(job.demand.path, series)):
            self.nearest_guarantees[series][guarantees[-1].team] = guarantees[-1]
            _keep_sorted(self.running[series], self.as_running(job), sign)

    def as_running(self, job: Job) -> Running:
        guarantees, started_at = self.guarantees(job.demand.path, job.demand.series), job.run and job.run.started_at
        team = guarantees[-1].team if guarantees else ""
        turn = turn_us(job, self.config.settings) if job.demand.resumable else None
        return Running(STILL_STARTING if started_at is None else started_at, job.id, team, job, turn)

    def _index_waiting(self, job: Job, sign: int) -> None:
        demand = job.demand
        _keep_sorted(self.queues[demand.series], self.priority_order(job), sign)
        self.queued_without_gpus[demand.series] += sign * (not demand.gpus)
        if job.hold:
            return
        job_class = self._class_for(job)
        _keep_sorted(job_class.jobs, job, sign, place_number)
        job_class.widen_bounds(job)
        if not job_class.jobs:
            del self.classes[demand.series][class_of(job)], job_class.group.classes[class_of(job)]
            if not job_class.group.classes:
                del self.groups[demand.series][group_of(job)]

    def _class_for(self, job: Job) -> JobClass:
        classes, key = self.classes[job.demand.series], class_of(job)
        if (job_class := classes.get(key)) is None:
            groups = self.groups[job.demand.series]
            group = groups.get(group_of(job)) or groups.setdefault(group_of(job), self.new_group(job.demand))
            job_class = classes[key] = self.new_job_class(group, job)
        return job_class

    def new_group(self, demand: Demand) -> ClassGroup:
        guarantees = self.guarantees(demand.path, demand.series) if demand.gpus else ()
        return ClassGroup(demand.user, demand.path, guarantees[-1] if guarantees else None, not demand.gpus)

    def new_job_class(self, group: ClassGroup, job: Job) -> JobClass:
        """An empty one, in this group."""
        made = group.classes[class_of(job)] = JobClass(job.demand, group, self._shape(job.demand))
        made.widen_bounds(job)
        return made

    def _shape(self, demand: Demand) -> Shape | None:
        pool = self.pools.get(demand.series)
        return pool.shape(demand) if pool else None

    def queued(self, series: str) -> Iterator[list[Job]]:
        """A series' queued jobs, with those that are alike together."""
        yield from (job_class.jobs for job_class in self.classes.get(series, {}).values())
        yield from ([job] for job in self.takers.values() if job.demand.series == series and not job.run)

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

    def priority_order(self, job: Job) -> tuple[int, int, int]:
        user, number = job.queued_as
        return -self.priority(user), number, job.id

    def guarantees(self, path: TeamPath, series: str) -> tuple[Guarantee, ...]:
        key = path, series
        if key not in self._guarantees:
            self._guarantees[key] = guarantees_on(self.config, path, series)
        return self._guarantees[key]


def _hardware_in(config: Config) -> object:
    return config.series, config.drains, config.planned_drains, config.cordons


def _limits_in(config: Config) -> object:
    quotas = {
        key: (team.quota, team.member_gpus and (team.member_gpus, team.members)) for key, team in config.teams.items()
    }
    personal = {name: (user.role, user.quota) for name, user in config.users.items()}
    return config.settings, quotas, personal


def _keep(jobs: dict[int, Job], job: Job, sign: int) -> None:
    if sign > 0:
        jobs[job.id] = job
    else:
        del jobs[job.id]


def _keep_sorted(entries: list[_Entry], entry: _Entry, sign: int, key: Callable[[Any], Any] | None = None) -> None:
    position = key(entry) if key else entry
    if sign < 0:
        del entries[bisect_left(entries, position, key=key)]
    elif entries and position < (key(entries[-1]) if key else entries[-1]):
        insort(entries, entry, key=key)
    else:
        entries.append(entry)
