"""The auditor's own books, and what they say of room, limits and order.

They import nothing of the product. Times are microseconds, and the service's zone is UTC.
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR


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
    placed_at: int = 0
    stopped_at: int = 0
    frees_at: int | None = None
    hold: tuple = ()
    held_at: int = 0
    has_run: bool = False
    yields: int = 0
    is_guest: bool = False
    waivers: frozenset = frozenset()
    """Pairs of a team and the name of a limit."""


class Books:
    def __init__(self, config):
        self.jobs, self.ledger, self.now = {}, [], 0
        self.reservations = {}
        """By series, the holder and its nodes. They last for one pass."""
        self.overdue = []
        self.configure(config, {})

    def configure(self, config, unavailable):
        """`unavailable` counts GPUs by node."""
        self.config, self.settings, self.unavailable = config, config.settings, unavailable
        self.lends = self.settings.enforce and self.settings.preemption
        self._ranks, self.gpu_limits = {}, cache(self._gpu_limits)
        self.takes_turns = self.lends and self.settings.turn_us is not None

    def waiting(self):
        return [job for job in self.jobs.values() if not job.nodes]

    def running(self):
        return [job for job in self.jobs.values() if job.since is not None]

    def counted(self):
        """What counts against quota."""
        return [job for job in self.jobs.values() if job.since is not None or job.hold]

    def is_open(self, series):
        minute = self.now % DAY // MINUTE
        windows = self.config.series[series].windows
        return not windows or any(
            (minute - w.opens_minute) % 1440 < (w.closes_minute - w.opens_minute) % 1440 for w in windows
        )

    def _is_drained(self, series, node):
        return any(drain.series in (None, series) and drain.node in (None, node) for drain in self.config.drains)

    def is_on_a_drained_node(self, job):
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
                for node in job.nodes:
                    gpus[node] -= job.demand.gpus // len(job.nodes)
            if job.demand.series == series and job not in without and holds:
                for node in job.hold:
                    gpus[node] -= job.demand.gpus // len(job.hold)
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
        nearest = [team for team in demand.path if self.gpu_limits(team, demand.series)][-1:]
        for team in demand.path:
            quota, budget = self.config.teams[team].quota, self.config.teams[team].monthly_budget_micros
            inside = [other.demand for other in counted if team in other.demand.path]
            must_not_borrow = not self.lends or (demand.no_borrow and not was_taker and [team] == nearest)
            extra = 0 if must_not_borrow else quota and quota.borrow_limit
            found = list(self._other_limits(job, quota, inside, lambda other, team=team: team in other.path))
            if extra is not None and not self.admits(team, demand, counted, demand.gpus - extra):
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

    def admits(self, team, demand, counted, more):
        inside = [job.demand for job in counted if team in job.demand.path]
        return all(
            sum(d.gpus for d in inside if series in (None, d.series)) + more <= limit
            for series, limit in self.gpu_limits(team, demand.series).items()
        )

    def nearest(self, job):
        """The team whose guarantee it is under, if any."""
        return next((team for team in job.demand.path[::-1] if self.gpu_limits(team, job.demand.series)), None)

    def within_guarantee(self, job):
        team = self.nearest(job)
        return self.lends and team is not None and self.admits(team, job.demand, self.counted(), job.demand.gpus)

    def node_count(self, demand):
        sizes = [node.gpus for node in self.config.series[demand.series].nodes]
        counts = [demand.nodes] if demand.nodes else range(1, len(sizes) + 1)
        return min(n for n in counts if demand.gpus % n == 0 and sum(size * n >= demand.gpus for size in sizes) >= n)

    def fits(self, job, room):
        count = self.node_count(job.demand)
        return sum(gpus * count >= job.demand.gpus for gpus in room.values()) >= count

    def has_waited_long(self, job):
        """And could ever run, so that it may hold something."""
        after, series = self.settings.reserve_after_us, job.demand.series
        has_waited = after is not None and self.now - job.queued_at >= after and not (job.nodes or job.hold)
        return has_waited and self.is_open(series) and self.fits(job, self.usable(series))

    def is_due(self, job):
        return self.takes_turns and (not job.has_run or self.has_waited_long(job))

    def phase(self, job):
        return 0 if self.within_guarantee(job) else 1 if self.is_due(job) else 2

    def rank(self, job):
        """Lower is earlier in a phase."""
        if (job, self.now) not in self._ranks:
            self._ranks[job, self.now] = self._rank(job)
        return self._ranks[job, self.now]

    def _rank(self, job):
        demand, policy = job.demand, self.settings.queue_policy
        user = self.config.users.get(demand.user)
        priority, uses = user.quota.priority if user and policy != "fifo" else 0, []
        if policy == "fair-share" and job not in self.overdue:
            depth = max(len(self.config.path(key)) for key in self.config.teams)
            for team in (*demand.path, *(demand.path[-1:] or [None]) * depth)[:depth]:
                used = self._recent_use(lambda other, team=team: team in (other.path or [None]))
                uses.append(used / max(1, self._share(team)))
            uses.append(self._recent_use(lambda other: other.user == demand.user))
        return -priority, uses, job.id

    def begin_plan(self):
        """Under fair share, the first of like jobs that has waited long goes ahead, unless its user was just served."""
        firsts, after = {}, self.settings.reserve_after_us
        for job in self.waiting():
            firsts.setdefault(job if job.hold else (job.demand, job.has_run, job.waivers), job)
        self._ranks, self.overdue = {}, []
        for job in firsts.values() if after is not None else ():
            served = [
                other.demand
                for other in self.jobs.values()
                if other.hold or (other.nodes and other.placed_at > self.now - after)
            ]
            mine = (
                other.gpus for other in served if (other.user, other.series) == (job.demand.user, job.demand.series)
            )
            self.overdue += [job] * (self.now - job.queued_at >= after and max(mine, default=0) < job.demand.gpus)

    def _recent_use(self, is_inside):
        half_life = self.settings.fair_share_half_life_us
        spans = self.ledger + [(job.demand, job.since, self.now) for job in self.running()]
        weights = (
            demand.gpus * (0.5 ** ((self.now - end) / half_life) - 0.5 ** ((self.now - start) / half_life))
            for demand, start, end in spans
            if is_inside(demand)
        )
        return round(sum(weights) * half_life / 10**6 / math.log(2))

    def _share(self, key):
        if key is None:
            return 0
        quota = self.config.teams[key].quota
        if quota and quota.max_concurrent_gpus is not None:
            return quota.max_concurrent_gpus
        if quota and quota.series:
            return sum(limit.max_concurrent_gpus for limit in quota.series.values())
        return sum(self._share(team.key) for team in self.config.teams.values() if team.parent == key)
