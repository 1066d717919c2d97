"""Judges a scheduler's decisions against the rules, by brute force, from its own books.

It imports nothing of the product: it reads the configuration's fields, and is told of submissions and decisions.
"""

from collections import Counter
from contextlib import contextmanager

from tests.support.audit_books import MINUTE, Entry
from tests.support.audit_rights import Rights


class Breach(AssertionError):
    pass


def require(condition, rule):
    if not condition:
        raise Breach(rule)


class Auditor(Rights):
    def __init__(self, config):
        super().__init__(config)
        self.starving = {}
        """The jobs that might have reserved at every point of this pass, each with the latest phase that it was in."""
        self.ready = {}
        """The same for those that might have started."""
        self.seen = Counter()
        self._claims, self._borrowed_at = (None, []), None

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

    # Decisions, in the order in which they were made.

    def close_window(self, id):
        require(not self.is_open(self.jobs[id].demand.series), "a job was paused inside its window")
        self.seen["window pauses"] += 1
        self._pause(self.jobs[id])

    def drain(self, id):
        require(self.is_on_a_drained_node(self.jobs[id]), "a job was paused for a drain elsewhere")
        self.seen["drain pauses"] += 1
        self._pause(self.jobs[id])

    def begin_pass(self):
        self.reservations.clear()
        self.starving = self.ready = dict.fromkeys(self.waiting(), 0)
        self._recount()

    def reserve(self, id, nodes):
        job, series = self.jobs[id], self.jobs[id].demand.series
        require(series not in self.reservations, "a series has two reservations")
        require(self._may_reserve(job), "a job reserved GPUs without the right to")
        could_start = self.fits(job, self.room(series)) and not self._may_be_held(job)
        require(not could_start, "a job reserved GPUs although it could start")
        self._require_its_place(job)
        guests = [other for other in self.running() if other.is_guest]
        usable, room = self.usable(series), self.room(series, soon=True, without=guests)
        self._require_room(job, nodes, usable, "a job reserved a node that cannot hold it")
        others = [room[node] for node in room if node not in nodes and usable[node] * len(nodes) >= job.demand.gpus]
        require(all(room[node] >= other for node in nodes for other in others), "an emptier node was not reserved")
        self.reservations[series] = job, nodes
        self.seen["reservations"] += 1
        self._recount()

    def release_hold(self, id):
        self.jobs[id].hold = ()

    def take(self, id, causes, nodes):
        """`causes` has what ended each victim's attempt, by id."""
        taker, victims = self.jobs[id], {self.jobs[victim]: str(cause) for victim, cause in causes.items()}
        for victim, cause in victims.items():
            require(victim.since is not None, "a victim was not running")
            require(victim.demand.series == taker.demand.series, "a victim is on another series")
            if cause == "YIELDED" and victim.is_guest and not victim.demand.no_borrow and self._may_reserve(taker):
                victims[victim] = "GUEST"
            else:
                require(self.lends, "a job was paused for another with borrowing off")
                require(self.safe_until(victim, cause) <= self.now, "a victim was still protected")
                has_right = self.may_take_turn(taker) if cause == "YIELDED" else self.within_guarantee(taker)
                require(has_right, "the taker had no right to pause others")
        has_right = self.within_guarantee(taker) or self.may_take_turn(taker) or self._may_reserve(taker)
        require(has_right, "GPUs were held for a job with no right to them")
        allowed = set(self.victim_sets(taker, victims))
        require(frozenset(victims) in allowed, "a victim was not borrowing from the taker's side")
        require(self.helps(taker, victims), "the taker cannot start after the evictions")
        if "MOVED" in victims.values():
            free = sum(max(0, gpus) for gpus in self.room(taker.demand.series).values())
            require(free >= taker.demand.gpus, "a job was moved although too few GPUs were free")
        elif not self._may_be_held(taker):
            fewer = (rest for rest in allowed if len(rest) == len(victims) - 1)
            require(not any(self.helps(taker, rest) for rest in fewer), "a victim was needless")
        self._require_no_room_taken(taker)
        with self._keeping_claims(taker):
            for victim, cause in victims.items():
                self._pause(victim)
                victim.yields += cause in ("YIELDED", "GUEST")
                self.seen[cause] += 1
            self.hold(id, nodes)
        taker.held_at = self.now
        self.seen["pauses of several"] += len(victims) > 1
        self.seen["pauses of relatives"] += any(v.demand.path[:1] == taker.demand.path[:1] for v in victims)

    def move(self, id, nodes):
        job = self.jobs[id]
        self._require_room(job, nodes, self.room(job.demand.series), "a moved job cannot start again at once")
        require(not self.limits(job, self.counted()), "a moved job cannot start again at once")
        self.hold(id, nodes)
        job.held_at = self.now

    def hold(self, id, nodes):
        job = self.jobs[id]
        self._require_room(job, nodes, self.room(job.demand.series, soon=True), "a GPU was promised twice")
        job.hold = nodes
        self._recount()

    def start(self, id, nodes, *, was_taker, is_guest):
        job, series = self.jobs[id], self.jobs[id].demand.series
        require(not job.nodes, "a job started twice")
        require(self.is_open(series), "a job started outside its window")
        self._require_room(job, nodes, self.room(series, holds=False), "a GPU was given twice")
        if was_taker:
            later = [other for other in self.jobs.values() if other.hold and other.held_at >= job.held_at]
            self._require_room(job, nodes, self.room(series, without=later), "an earlier hold was broken")
        else:
            self._require_room(job, nodes, self.room(series, reserved=False), "a held GPU was given to another job")
            if is_guest:
                require(self.may_be_guest(job), "a guest would keep a reservation's holder waiting")
            else:
                self._require_room(job, nodes, self.room(series), "a reserved GPU was given to another job")
            self._require_its_place(job)
            self._require_no_room_taken(job)
        broken = self.limits(job, self.counted(), was_taker=was_taker)
        require(not broken, f"a limit was passed: {broken}")
        with self._keeping_claims(None if was_taker else job):
            job.nodes, job.since, job.placed_at, job.is_guest = nodes, self.now, self.now, is_guest
        self._recount()
        self.seen["starts"] += 1
        self.seen["starts beside a reservation"] += series in self.reservations
        self.seen["starts by exception"] += bool(job.waivers)
        self.seen["starts beside unavailable GPUs"] += any(map(self.unavailable.get, nodes))
        self.seen["guests by time limit"] += is_guest and not job.demand.resumable

    def settle(self, unfinished, reasons):
        """After the last decision of an instant. `reasons` has those of each waiting job."""
        require(set(unfinished) == set(self.jobs), "a job ended too soon or too late")
        require(all(self.is_open(job.demand.series) for job in self.running()), "a job runs outside its window")
        require(not any(map(self.is_on_a_drained_node, self.running())), "a job runs on a drained node")
        for job in self.waiting():
            require(reasons[job.id], "a job waits without a reason")
            self.seen["waits"] += 1
            for holder in filter(None, ((reason.inner or reason).held_for for reason in reasons[job.id])):
                holds = self.has_waited_long(self.jobs[holder]) or self.within_guarantee(self.jobs[holder])
                require(holds, "a reason names a job that holds nothing")
            if not job.hold and self.is_open(job.demand.series):
                self._require_no_way_in(job)

    def _require_no_way_in(self, job):
        series, is_limited = job.demand.series, bool(self.limits(job, self.counted()))
        if self._may_be_held(job):
            self.seen["waits for what is held"] += not is_limited and self.fits(job, self.room(series))
            return
        # A reservation binds only the jobs after its holder.
        holder = self.reservations.get(series, [job])[0]
        reserved = (self.phase(holder), self.rank(holder)) < (self.phase(job), self.rank(job))
        if self.within_guarantee(job) and not self._may_await_cheaper_victims(job):
            could = self.could_pause_for(job, "RECLAIMED", reserved=reserved)
            require(not could, "a job waits although it could reclaim" + " or could start" * (not is_limited))
        if is_limited:
            return
        as_guest = reserved and job.demand.resumable and self.may_be_guest(job)
        room = self.room(series, reserved=reserved and not as_guest)
        require(not self.fits(job, room), "a job waits although it could start")
        if self.may_take_turn(job) and not self._claimants():
            reserved = (self.phase(holder), self.rank(holder)) < (1, self.rank(job))
            require(not self.could_pause_for(job, "YIELDED", reserved=reserved), "a job waits although it is its turn")
        if holder is job and series in self.reservations and not self.helps(job, (), reserved=False):
            require(not self.could_pause_for(job, "GUEST", reserved=False), "a guest keeps the holder waiting")
        if self.within_guarantee(job) and series not in self.reservations:
            require(not any(self._could_move(other, job) for other in self.running()), "a move was missed")

    def _may_await_cheaper_victims(self, job):
        at_stake = sum(other.demand.gpus * (self.now - other.since + MINUTE) for other in self.running())
        is_much = at_stake > 100 * job.demand.gpus * (minimum := self.settings.min_runtime_us)
        return self.settings.victim_order == "least-loss" and is_much and self.now < job.queued_at + minimum

    def _could_move(self, other, taker):
        """Only the plain case: one job on one node, to a node that is of no use to the taker."""
        room, counted = self.room(series := taker.demand.series), self.counted()
        if other.demand.series != series or len(other.nodes) > 1 or self.node_count(taker.demand) > 1:
            return False
        may = self.may_pick(taker, other, "MOVED", ()) and self.safe_until(other, "MOVED") <= self.now
        here, elsewhere = room.pop(other.nodes[0]), max(room.values(), default=0)
        is_enough = here + other.demand.gpus >= taker.demand.gpus and elsewhere >= other.demand.gpus
        return may and is_enough and not self.limits(other, [taker, *(job for job in counted if job is not other)])

    def _claimants(self):
        moment = self.now, self.gpu_limits, [(job, job.since, job.hold, job.waivers) for job in self.jobs.values()]
        if self._claims[0] != moment:
            self._claims = moment, [job for job in self.waiting() if self.reclaims_at(job) or self._awaits_a_start(job)]
        return self._claims[1]

    def _awaits_a_start(self, job):
        """It may reclaim from a borrower for which GPUs are held, once that has run."""
        return self.within_guarantee(job) and any(other.hold for other in self.jobs.values())

    def _is_behind_its_own(self, job):
        return self.settings.enforce and any(
            other is not job
            and self.has_waited_long(other)
            and (other.demand.user == job.demand.user != "bo" or set(other.demand.path) & set(job.demand.path))
            and self.rank(other) < self.rank(job)
            and self._is_about_limits(other, job)
            for other in self.waiting()
        )

    def _is_about_limits(self, holder, job):
        """With both running, a guarantee or a limit over the two would be passed."""
        both = [*self.counted(), job]
        shared = (team for team in holder.demand.path if team in job.demand.path)
        is_full = any(not self.admits(team, holder.demand, both, holder.demand.gpus) for team in shared)
        return is_full or (None, "CONCURRENT_GPUS") in self.limits(holder, both)

    def _may_be_held(self, job):
        """For an earlier job of its own people or, if it borrows, for one that will soon reclaim."""
        return self._is_behind_its_own(job) or (not self.within_guarantee(job) and bool(self._claimants()))

    @contextmanager
    def _keeping_claims(self, job):
        """A borrower must not put off the first job that waits only for others to reach their minimum runtime."""
        borrows = job is not None and not self.within_guarantee(job)
        # A claim that one borrower's start makes possible binds from the next instant, so it too waits one minimum.
        is_first, self._borrowed_at = self._borrowed_at != self.now, self.now if borrows else self._borrowed_at
        waiting = sorted(self.waiting(), key=self.rank) if borrows and is_first and not self.reservations else []
        first = next((other for other in waiting if self.reclaims_at(other)), None)
        at = self.reclaims_at(first) if first and not self._is_behind_its_own(first) else None
        yield
        if at is not None and self.now < at:
            self.seen["borrowers beside a claim"] += 1
            # The borrower may have made it needless to wait for a reclaim, and never makes it longer.
            require((self.reclaims_at(first) or at + 1) <= at, "protection was renewed")

    def _require_no_room_taken(self, job):
        require(not any(self.takes_room_of(job, other) for other in self.waiting()), "a starving job's room was taken")

    def _require_room(self, job, nodes, room, rule):
        require(len(set(nodes)) == len(nodes) == self.node_count(job.demand), "a job has the wrong shape")
        require(all(room[node] * len(nodes) >= job.demand.gpus for node in nodes), rule)

    def _may_reserve(self, job):
        return self.has_waited_long(job) and not self.limits(job, self.counted())

    def _could_start(self, job):
        series = job.demand.series
        is_waiting = not (job.nodes or job.hold) and self.is_open(series)
        return is_waiting and self.fits(job, self.room(series)) and not self.limits(job, self.counted())

    def _recount(self):
        def still(jobs, holds):
            return {job: max(phase, self.phase(job)) for job, phase in jobs.items() if holds(job)}

        self.starving = still(self.starving, lambda job: self._may_reserve(job) and not self._is_behind_its_own(job))
        self.ready = still(self.ready, lambda job: self._could_start(job) and not self._may_be_held(job))

    def _require_its_place(self, job):
        own, series = (self.phase(job), self.rank(job)), job.demand.series
        passed = {"an earlier job was passed": self.ready}
        passed["a starving job was passed"] = {} if series in self.reservations else self.starving
        for rule, jobs in passed.items():
            for other, phase in jobs.items():
                if other is not job and other.demand.series == series:
                    require(own < (phase, self.rank(other)), rule)
                    self.seen["places by recent use"] += (
                        own[0] == phase and own[1][0] == self.rank(other)[0] and job.id > other.id
                    )

    def _pause(self, job):
        self.ledger.append((job.demand, job.since, self.now))
        ran, grace = self.now - job.since, self.settings.grace_period_us if job.grace is None else job.grace
        job.work, job.time_left = (None if span is None else span - ran for span in (job.work, job.time_left))
        job.has_run = job.has_run or ran > 0
        job.since, job.stopped_at, job.frees_at = None, self.now, self.now + grace
