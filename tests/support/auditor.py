"""Judges a scheduler's decisions against the rules, by brute force, from its own books.

It imports nothing of the product: it reads the configuration's fields, and is told of submissions and decisions.
Times are microseconds, and the service's zone is UTC.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Breach(AssertionError):
    pass


def require(condition, rule):
    if not condition:
        raise Breach(rule)


@dataclass(eq=False)
class Entry:
    id: int
    demand: object
    queued_at: int
    work: int | None
    grace: int | None
    time_left: int | None
    nodes: tuple = ()
    since: int | None = None
    """While it runs."""
    stopped_at: int = 0
    frees_at: int | None = None
    hold: tuple = ()
    held_at: int = 0
    has_run: bool = False
    waivers: frozenset = frozenset()
    """Pairs of a team and the name of a limit."""


class Auditor:
    def __init__(self, config):
        self.jobs, self.ledger, self.now = {}, [], 0
        self.reservations = {}
        """By series, the holder and its nodes. They last for one pass."""
        self.starving = {}
        """The jobs that might have reserved at every point of this pass, and whether always within their guarantee."""
        self.seen = Counter()
        self.configure(config, {})

    def configure(self, config, unavailable):
        """`unavailable` counts GPUs by node."""
        self.config, self.settings, self.unavailable = config, config.settings, unavailable
        self.lends = self.settings.enforce and self.settings.preemption

    def submit(self, id, demand, at, work, grace, time_limit):
        self.jobs[id] = Entry(id, demand, at, work, grace, time_limit)

    def advance(self, now):
        self.now = now
        self.reservations.clear()
        for job in list(self.jobs.values()):
            left = min((span for span in (job.work, job.time_left) if span is not None), default=None)
            if job.since is not None and left is not None and job.since + left <= now:
                require(job.since + left == now, "an ending was missed")
                self.seen["time limits"] += left != job.work
                self.ledger.append((job.demand, job.since, now))
                del self.jobs[job.id]
            elif job.frees_at is not None and job.frees_at <= now:
                self._release(job)

    def _release(self, job):
        """Grace beyond the usual is paid for, and counts towards the time limit."""
        extra = max(0, min(job.frees_at - job.stopped_at, job.grace or 0) - self.settings.grace_period_us)
        self.ledger.append((job.demand, job.stopped_at, job.stopped_at + extra))
        job.nodes, job.frees_at, job.queued_at = (), None, self.now
        job.has_run = job.has_run or extra > 0
        if job.time_left is not None:
            job.time_left -= extra
            if job.time_left <= 0:
                del self.jobs[job.id]

    def waiting(self):
        return [job for job in self.jobs.values() if not job.nodes]

    def running(self):
        return [job for job in self.jobs.values() if job.since is not None]

    def counted(self):
        """What counts against quota."""
        return [job for job in self.jobs.values() if job.since is not None or job.hold]

    # Decisions, in the order in which they were made.

    def close_window(self, id):
        require(not self.is_open(self.jobs[id].demand.series), "a job was paused inside its window")
        self.seen["window pauses"] += 1
        self._pause(self.jobs[id])

    def drain(self, id):
        require(self._is_on_a_drained_node(self.jobs[id]), "a job was paused for a drain elsewhere")
        self.seen["drain pauses"] += 1
        self._pause(self.jobs[id])

    def begin_pass(self):
        self.reservations.clear()
        self.starving = {job: self._goes_first(job) for job in self.waiting() if self._may_reserve(job)}

    def reserve(self, id, nodes):
        job, series = self.jobs[id], self.jobs[id].demand.series
        require(series not in self.reservations, "a series has two reservations")
        require(self._may_reserve(job), "a job reserved GPUs without the right to")
        require(not self._fits(job, self.room(series)), "a job reserved GPUs although it could start")
        self._require_its_turn(job)
        usable, room = self.usable(series), self.room(series, soon=True)
        self._require_room(job, nodes, usable, "a job reserved a node that cannot hold it")
        others = [room[node] for node in room if node not in nodes and usable[node] * len(nodes) >= job.demand.gpus]
        require(all(room[node] >= other for node in nodes for other in others), "an emptier node was not reserved")
        self.reservations[series] = job, nodes
        self.seen["reservations"] += 1

    def release_hold(self, id):
        self.jobs[id].hold = ()

    def take(self, id, victim_ids, nodes):
        taker, victims = self.jobs[id], [self.jobs[victim] for victim in victim_ids]
        require(self.lends, "GPUs were reclaimed with borrowing off")
        require(self.within_guarantee(taker), "the taker does not stay within its guarantee")
        for victim in victims:
            require(victim.since is not None, "a victim was not running")
            require(victim.demand.series == taker.demand.series, "a victim is on another series")
            require(self.now - victim.since >= self.settings.min_runtime_us, "a victim was still protected")
        require(self._may_take(taker, victims), "a victim was not borrowing from the taker's side")
        require(self._helps(taker, victims), "the taker cannot start after the evictions")
        for victim in victims:
            rest = [other for other in victims if other is not victim]
            require(not (self._helps(taker, rest) and self._may_take(taker, rest)), "a victim was needless")
        for victim in victims:
            self._pause(victim)
        self.hold(id, nodes)
        taker.held_at = self.now
        self.seen["victims"] += len(victims)
        self.seen["reclaims of several"] += len(victims) > 1
        self.seen["reclaims from relatives"] += any(v.demand.path[0] == taker.demand.path[0] for v in victims)

    def hold(self, id, nodes):
        job = self.jobs[id]
        self._require_room(job, nodes, self.room(job.demand.series, soon=True), "a GPU was promised twice")
        job.hold = nodes
        self._recount_starving()

    def start(self, id, nodes, *, was_taker):
        job = self.jobs[id]
        require(not job.nodes, "a job started twice")
        require(self.is_open(job.demand.series), "a job started outside its window")
        self._require_room(job, nodes, self.room(job.demand.series, holds=False), "a GPU was given twice")
        if was_taker:
            later = [other for other in self.jobs.values() if other.hold and other.held_at >= job.held_at]
            self._require_room(job, nodes, self.room(job.demand.series, without=later), "an earlier hold was broken")
        else:
            room = self.room(job.demand.series, reserved=False)
            self._require_room(job, nodes, room, "a held GPU was given to another job")
            self._require_room(job, nodes, self.room(job.demand.series), "a reserved GPU was given to another job")
            self._require_its_turn(job)
        broken = self.limits(job, self.counted(), was_taker=was_taker)
        require(not broken, f"a limit was passed: {broken}")
        job.nodes, job.since, job.has_run = nodes, self.now, True
        self._recount_starving()
        self.seen["starts"] += 1
        self.seen["starts beside a reservation"] += job.demand.series in self.reservations
        self.seen["starts by exception"] += bool(job.waivers)
        self.seen["starts beside unavailable GPUs"] += any(map(self.unavailable.get, nodes))

    def settle(self, unfinished, reasons):
        """After the last decision of an instant. `reasons` has those of each waiting job."""
        require(set(unfinished) == set(self.jobs), "a job ended too soon or too late")
        require(all(self.is_open(job.demand.series) for job in self.running()), "a job runs outside its window")
        require(not any(map(self._is_on_a_drained_node, self.running())), "a job runs on a drained node")
        for job in self.waiting():
            series = job.demand.series
            require(reasons[job.id], "a job waits without a reason")
            self.seen["waits"] += 1
            if job.hold or not self.is_open(series) or self.limits(job, self.counted()):
                continue
            # A reservation binds only the jobs after its holder.
            reserved = series in self.reservations and self._turn(self.reservations[series][0]) < self._turn(job)
            require(not self._fits(job, self.room(series, reserved=reserved)), "a job waits although it could start")
            if self._goes_first(job):
                for victim in self.running():
                    is_unprotected = self.now - victim.since >= self.settings.min_runtime_us
                    if is_unprotected and victim.demand.series == series and self._may_take(job, [victim]):
                        require(not self._helps(job, [victim], reserved), "a job waits although it could reclaim")

    # The rules.

    def is_open(self, series):
        minute = self.now % DAY // MINUTE
        windows = self.config.series[series].windows
        return not windows or any(
            (minute - w.opens_minute) % 1440 < (w.closes_minute - w.opens_minute) % 1440 for w in windows
        )

    def _is_drained(self, series, node):
        return any(drain.series in (None, series) and drain.node in (None, node) for drain in self.config.drains)

    def _is_on_a_drained_node(self, job):
        return any(self._is_drained(job.demand.series, node) for node in job.nodes)

    def usable(self, series):
        return {
            node.name: 0 if self._is_drained(series, node.name) else node.gpus - self.unavailable.get(node.name, 0)
            for node in self.config.series[series].nodes
        }

    def room(self, series, *, soon=False, holds=True, reserved=True, without=()):
        gpus = self.usable(series)
        if holds and reserved and series in self.reservations:
            holder, nodes = self.reservations[series]
            for node in nodes:
                gpus[node] -= holder.demand.gpus // len(nodes)
        for job in self.jobs.values():
            if job.demand.series == series and job not in without and not (soon and job.frees_at is not None):
                nodes = job.nodes or (job.hold if holds else ())
                for node in nodes:
                    gpus[node] -= job.demand.gpus // len(nodes)
        return gpus

    def limits(self, job, counted, *, was_taker=False):
        """The limits that this job would break beside these others, each with its team, or None if personal."""
        demand, users = job.demand, self.config.users
        has_left = (
            demand.user in users and demand.path and demand.user not in self.config.teams[demand.path[-1]].members
        )
        broken = [(None, "NOT_A_MEMBER")] if has_left else []
        if not self.settings.enforce:
            return broken
        nearest = [team for team in demand.path if self._gpu_limits(team, demand.series)][-1:]
        for team in demand.path:
            quota, budget = self.config.teams[team].quota, self.config.teams[team].monthly_budget_micros
            inside = [other.demand for other in counted if team in other.demand.path]
            must_not_borrow = not self.lends or (demand.no_borrow and not was_taker and [team] == nearest)
            extra = 0 if must_not_borrow else quota and quota.borrow_limit
            found = list(self._other_limits(job, quota, inside, lambda other, team=team: team in other.path))
            if extra is not None and not self._admits(team, demand, counted, demand.gpus - extra):
                found.append("CONCURRENT_GPUS")
            if budget is not None and not job.has_run:
                day = datetime.fromtimestamp(self.now // 10**6, UTC).day
                used = self._used_since(self.now - self.now % DAY - (day - 1) * DAY, lambda d, t=team: t in d.path)
                found += ["MONTHLY_BUDGET"] * (used * self.config.rates[demand.series][0].price_micros >= budget * HOUR)
            broken += [(team, limit) for limit in found if (team, limit) not in job.waivers]
        if user := self.config.users.get(demand.user):
            own = [other.demand for other in counted if other.demand.user == demand.user]
            is_over = sum(d.gpus for d in own) + demand.gpus > user.quota.max_concurrent_gpus
            broken += [(None, "CONCURRENT_GPUS")] * is_over
            found = self._other_limits(job, user.quota, own, lambda other: other.user == demand.user)
            broken += [(None, limit) for limit in found]
        return broken

    def _other_limits(self, job, quota, inside, is_inside):
        if quota and quota.max_concurrent_jobs is not None and len(inside) >= quota.max_concurrent_jobs:
            yield "CONCURRENT_JOBS"
        if quota and quota.daily_gpu_hours and not job.has_run:
            used = self._used_since(self.now // DAY * DAY, is_inside)
            yield from ["DAILY_GPU_HOURS"] * (used >= quota.daily_gpu_hours * HOUR)

    def _used_since(self, since, is_inside):
        spans = self.ledger + [(job.demand, job.since, self.now) for job in self.running()]
        return sum(d.gpus * max(0, end - max(start, since)) for d, start, end in spans if is_inside(d))

    def _gpu_limits(self, team, series):
        quota = self.config.teams[team].quota
        stated = {None: quota, series: quota.series.get(series)} if quota else {}
        return {k: v.max_concurrent_gpus for k, v in stated.items() if v and v.max_concurrent_gpus is not None}

    def _admits(self, team, demand, counted, more):
        inside = [job.demand for job in counted if team in job.demand.path]
        return all(
            sum(d.gpus for d in inside if series in (None, d.series)) + more <= limit
            for series, limit in self._gpu_limits(team, demand.series).items()
        )

    def within_guarantee(self, job):
        limited = [team for team in job.demand.path if self._gpu_limits(team, job.demand.series)]
        return bool(limited) and self._admits(limited[-1], job.demand, self.counted(), job.demand.gpus)

    def _may_take(self, taker, victims, gone=()):
        """Whether there is an order in which each victim, counted afresh, may be picked."""
        wanted, counted = taker.demand, [job for job in self.counted() if job not in gone]

        def side(path, other):
            return [team for team in path if team not in other and self._gpu_limits(team, wanted.series)]

        for victim in victims:
            ours, theirs = side(wanted.path, victim.demand.path), side(victim.demand.path, wanted.path)
            if (
                ours
                and theirs
                and all(self._admits(team, wanted, counted, wanted.gpus) for team in ours)
                and not any(self._admits(team, wanted, counted, 0) for team in theirs)
                and self._may_take(taker, [other for other in victims if other is not victim], (*gone, victim))
            ):
                return True
        return not victims

    def _helps(self, taker, victims, reserved=True):
        counted = [job for job in self.counted() if job not in victims]
        room = self.room(taker.demand.series, soon=True, reserved=reserved, without=victims)
        return self._fits(taker, room) and not self.limits(taker, counted)

    def _node_count(self, demand):
        sizes = [node.gpus for node in self.config.series[demand.series].nodes]
        counts = [demand.nodes] if demand.nodes else range(1, len(sizes) + 1)
        return min(n for n in counts if demand.gpus % n == 0 and sum(size * n >= demand.gpus for size in sizes) >= n)

    def _fits(self, job, room):
        count = self._node_count(job.demand)
        return sum(gpus * count >= job.demand.gpus for gpus in room.values()) >= count

    def _require_room(self, job, nodes, room, rule):
        require(len(set(nodes)) == len(nodes) == self._node_count(job.demand), "a job has the wrong shape")
        require(all(room[node] * len(nodes) >= job.demand.gpus for node in nodes), rule)

    def _may_reserve(self, job):
        after, series = self.settings.reserve_after_us, job.demand.series
        has_waited = after is not None and self.now - job.queued_at >= after and not (job.nodes or job.hold)
        can_run = has_waited and self.is_open(series) and self._fits(job, self.usable(series))
        return can_run and not self.limits(job, self.counted())

    def _goes_first(self, job):
        return self.lends and self.within_guarantee(job)

    def _turn(self, job, goes_first=None):
        """Lower is earlier in a pass."""
        user = self.config.users.get(job.demand.user)
        priority = user.quota.priority if user and self.settings.queue_policy == "priority-fifo" else 0
        return not (self._goes_first(job) if goes_first is None else goes_first), -priority, job.id

    def _recount_starving(self):
        still = (job for job in self.starving if self._may_reserve(job))
        self.starving = {job: self.starving[job] and self._goes_first(job) for job in still}

    def _require_its_turn(self, job):
        if job.demand.series not in self.reservations:
            for other, goes_first in self.starving.items():
                if other is not job and other.demand.series == job.demand.series:
                    require(self._turn(job) < self._turn(other, goes_first), "a starving job was passed")

    def _pause(self, job):
        self.ledger.append((job.demand, job.since, self.now))
        ran, grace = self.now - job.since, self.settings.grace_period_us if job.grace is None else job.grace
        job.work, job.time_left = (None if span is None else span - ran for span in (job.work, job.time_left))
        job.since, job.stopped_at, job.frees_at = None, self.now, self.now + grace
