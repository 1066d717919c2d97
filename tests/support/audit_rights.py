"""Who may pause whom, and what is kept for whom, by trying every set of victims."""

from tests.support.audit_books import Books


class Rights(Books):
    def safe_until(self, victim, cause):
        turn = self.settings.turn_us * 2**victim.yields if cause == "YIELDED" else 0
        return victim.since + max(self.settings.min_runtime_us, turn)

    def may_pick(self, taker, victim, cause, gone):
        """As the next victim, with those `gone` no longer counted. Its time is not looked at."""
        wanted, theirs, counted = taker.demand, self.nearest(victim), [j for j in self.counted() if j not in gone]

        def side(path, other):
            return [team for team in path if team not in other and self.gpu_limits(team, wanted.series)]

        if cause != "RECLAIMED" and not victim.demand.resumable:
            return False
        if cause in ("MOVED", "GUEST"):
            return not victim.demand.no_borrow
        if theirs is None or not self.lends:
            return False
        if self._never_borrows(victim):
            alike = [j for j in self.running() if j not in gone and self._never_borrows(j, theirs)]
            if self.admits(theirs, wanted, [j for j in alike if self.nearest(j) == theirs], 0):
                return False
        over = [theirs, *side(victim.demand.path, wanted.path)]
        if any(self.admits(team, wanted, counted, 0) for team in over):
            return False
        ours = side(wanted.path, victim.demand.path)
        is_across = bool(ours and side(victim.demand.path, wanted.path))
        return cause != "RECLAIMED" or (is_across and all(self.admits(t, wanted, counted, wanted.gpus) for t in ours))

    def _never_borrows(self, job, team=None):
        return job.demand.no_borrow and (team or self.nearest(job), "CONCURRENT_GPUS") not in job.waivers

    def victim_sets(self, taker, candidates):
        """Every set that can be picked in some order. `candidates` gives each one's cause."""
        seen, stack = {frozenset()}, [frozenset()]
        while stack:
            yield (gone := stack.pop())
            for victim, cause in candidates.items():
                if (more := gone | {victim}) not in seen and self.may_pick(taker, victim, cause, gone):
                    seen.add(more)
                    stack.append(more)

    def helps(self, taker, victims, *, reserved=True):
        counted = [job for job in self.counted() if job not in victims]
        room = self.room(taker.demand.series, soon=True, reserved=reserved, without=victims)
        return self.fits(taker, room) and not self.limits(taker, counted)

    def could_pause_for(self, taker, cause, *, at=None, reserved=True):
        if any(team is None or limit != "CONCURRENT_GPUS" for team, limit in self.limits(taker, self.counted())):
            return False
        candidates = {
            job: cause
            for job in self.running()
            if job.demand.series == taker.demand.series
            and (job.is_guest if cause == "GUEST" else self.safe_until(job, cause) <= (at or self.now))
        }
        return self.helps(taker, candidates, reserved=reserved) and any(
            self.helps(taker, victims, reserved=reserved) for victims in self.victim_sets(taker, candidates)
        )

    def reclaims_at(self, job):
        """The first instant at which it could, if nothing else changed. None if never."""
        if job.hold or not (self.within_guarantee(job) and self.is_open(job.demand.series)):
            return None
        instants = {max(self.now, self.safe_until(other, "RECLAIMED")) for other in self.running()}
        return next(
            (at for at in sorted(instants) if self.could_pause_for(job, "RECLAIMED", at=at, reserved=False)), None
        )

    def may_take_turn(self, job):
        will_yield = job.demand.resumable and self.nearest(job) is not None and not job.demand.no_borrow
        return self.is_due(job) and (will_yield or (job.time_left or 2**62) <= self.settings.turn_us)

    def may_be_guest(self, job):
        if job.demand.resumable and not job.demand.no_borrow and not self.within_guarantee(job):
            return True
        grace = self.settings.grace_period_us if job.grace is None else job.grace
        return job.time_left is not None and not self._holder_could_start(job, self.now + job.time_left + grace - 1)

    def _holder_could_start(self, guest, at):
        """On its nodes. A job with no time limit may end at any moment."""
        holder, nodes = self.reservations[series := guest.demand.series]
        gone = [job for job in self.jobs.values() if job.hold or job.is_guest]
        gone += (job for job in self.running() if job.since + (job.time_left or 0) <= at or job.since == self.now)
        room = self.room(series, soon=True, reserved=False, without=gone)
        return all(room[node] * len(nodes) >= holder.demand.gpus for node in nodes)

    def takes_room_of(self, job, holder):
        """Whether it would use room that a like job needs under their user's or team's limit: the first to starve.

        It may if the holder would still fit without the first job that keeps it out, or without those from before the
        hold while they keep it out by themselves.
        """
        ours, theirs = job.demand, holder.demand
        if (ours.user, ours.path, ours.series) != (theirs.user, theirs.path, theirs.series) or job.waivers:
            return False
        first = min(filter(self.has_waited_long, self.waiting()), key=self.rank, default=None)
        if holder is not first or holder.waivers or self.rank(job) <= self.rank(holder) or self.limits(holder, []):
            return False
        since = holder.queued_at + self.settings.reserve_after_us
        running = sorted(self.running(), key=lambda other: (other.since, other.id))
        earlier = [other for other in running if other.since < since]
        pivots = [other for n, other in enumerate(running, 1) if self._is_kept_out(holder, running[:n])]
        excuses = [[], *([other] for other in pivots[:1]), earlier if self._is_kept_out(holder, earlier) else []]
        own = [(team, "CONCURRENT_GPUS") for team in (None, self.nearest(job))]
        now = set(self.limits(holder, self.counted()))
        afters = (self.limits(holder, [job, *(j for j in self.counted() if j not in gone)]) for gone in excuses)
        # Each limit has its own first job, so only a holder that is under a single limit is judged.
        limits = (theirs.user == "ada") + sum(len(self.gpu_limits(team, theirs.series)) for team in theirs.path)
        return limits == 1 and now <= set(own) and all(set(after) & set(own) for after in afters)

    def _is_kept_out(self, holder, others):
        team, demand = self.nearest(holder), holder.demand
        wants_guarantee = team and self.admits(team, demand, [], demand.gpus)
        return self.limits(holder, others) or (wants_guarantee and not self.admits(team, demand, others, demand.gpus))
