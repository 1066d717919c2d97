"""The scheduler on a virtual clock: it plans, carries the plan out at once, and jumps to the next event."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from heapq import heappop, heappush
from typing import NamedTuple

from policy.model.jobs import EndedBy, Job, JobState, Placement, Run
from policy.model.reasons import Reason
from policy.model.units import DAY, Instant
from policy.scheduling.gates import Gates
from policy.scheduling.plan import Plan, plan
from policy.scheduling.plan_state import Start, Stop
from policy.scheduling.snapshot import Snapshot

_LONGEST_LULL_US = 70 * DAY
"""Within this a month turns and every window opens, so an idle cluster on which nothing has started stays idle."""
_FRUITLESS_ATTEMPTS = 20


class Arrival(NamedTuple):
    job: Job
    work_us: int | None
    """How long it runs if its time limit allows. None means until then, or for ever."""
    profile: str
    wait_for_quota: bool = False


class Attempt(NamedTuple):
    start: Instant
    end: Instant
    ended_by: EndedBy


class Replay:
    """Changes the snapshot that it is given. Jobs already in it run to their time limits, or for ever."""

    def __init__(
        self,
        snapshot: Snapshot,
        now: Instant,
        arrivals: Iterable[Arrival] = (),
        *,
        checkpoint_every_us: int | None = None,
        resuming: Collection[int] = (),
    ) -> None:
        """`arrivals` are in the order of their ids. `resuming` are the paused jobs that go back into the queue."""
        self.snapshot, self.now = snapshot, now
        self.attempts: defaultdict[int, list[Attempt]] = defaultdict(list)
        self.refusals: dict[int, Reason] = {}
        self.last_change_at = now
        self._arrivals = deque(arrivals)
        self._checkpoint_every_us = checkpoint_every_us
        self._resuming = set(resuming)
        self._work_left_us: dict[int, int] = {}
        self._release_times: dict[int, Instant] = {}
        self._releases: list[tuple[Instant, int]] = []
        """A heap of `_release_times`, and of earlier values that a pause has made void."""
        self._fruitless: Counter[int] = Counter()
        self.next_at: Instant | None = now
        self.has_given_up = False
        for jobs in snapshot.placed.values():
            for job in list(jobs.values()):
                self._adopt(job)

    def step(self) -> Plan | None:
        """Go to the next instant: endings, then submissions, then scheduling. None when nothing more can happen."""
        if self.next_at is None:
            return None
        self.now = self.next_at
        while (at := self._next_release()) is not None and at <= self.now:
            self._release(self.snapshot.jobs[heappop(self._releases)[1]])
        while self._arrivals and self._arrivals[0].job.submitted_at <= self.now:
            self._submit(self._arrivals.popleft())
        decided = plan(self.snapshot, self.now)
        for stop in decided.stops:
            self._stop(stop)
        for id, nodes in decided.holds.items():
            self.snapshot.put(self.snapshot.jobs[id]._replace(hold=nodes, held_since=self.now))
        for start in decided.starts:
            self._start(start)
        self.next_at = self._next_instant(decided.wake_at)
        return decided

    def _next_instant(self, wake_at: Instant | None) -> Instant | None:
        events = self._next_release(), self._arrivals[0].job.submitted_at if self._arrivals else None
        next_event = min((at for at in events if at is not None), default=None)
        if next_event is None:
            settled_by = self.last_change_at + self.snapshot.config.settings.min_runtime_us + _LONGEST_LULL_US
            return wake_at if wake_at is not None and wake_at <= settled_by else None
        return next_event if wake_at is None else min(next_event, wake_at)

    def _next_release(self) -> Instant | None:
        while self._releases:
            at, id = self._releases[0]
            if self._release_times.get(id) == at:
                return at
            heappop(self._releases)
        return None

    def _adopt(self, job: Job) -> None:
        if job.run is None:
            return
        if job.run.stopped_at is not None:
            self._release_at(job.run.stopped_at + self._grace_us(job), job.id)
        elif job.run.started_at is None:
            self._run(job, job.run.nodes)
        else:
            self._expect_end(job, job.run.started_at)

    def _submit(self, arrival: Arrival) -> None:
        job, gates = arrival.job, Gates(self.snapshot, self.now)
        refusals, _ = gates.admission(job.demand, arrival.profile, wait_for_quota=arrival.wait_for_quota)
        self.last_change_at = self.now
        if refusals:
            self.refusals[job.id] = refusals[0]
            return
        if arrival.work_us is not None:
            self._work_left_us[job.id] = arrival.work_us
        self._fruitless.clear()
        self.snapshot.put(job)

    def _start(self, start: Start) -> None:
        self.last_change_at = self.now
        self._run(start.job, start.nodes)

    def _run(self, job: Job, nodes: Placement) -> None:
        self.snapshot.put(job._replace(state=JobState.RUNNING, hold=None, has_run=True, run=Run(nodes, self.now)))
        self._expect_end(job, self.now)

    def _expect_end(self, job: Job, started_at: Instant) -> None:
        if spans := [us for us in (self._work_left_us.get(job.id), job.time_left_us) if us is not None]:
            self._release_at(started_at + min(spans), job.id)

    def _stop(self, stop: Stop) -> None:
        job = self.snapshot.jobs[stop.job.id]
        if job.run is None or job.run.started_at is None:
            return
        self.attempts[job.id].append(Attempt(job.run.started_at, self.now, stop.ended_by))
        if self._keeps_trying(job, self.now - job.run.started_at):
            self._resuming.add(job.id)
        else:
            self.has_given_up = True
        run = job.run._replace(stopped_at=self.now)
        self.snapshot.put(job._replace(state=JobState.PAUSED, run=run))
        self._release_at(self.now + self._grace_us(job), job.id)

    def _keeps_trying(self, job: Job, ran_us: int) -> bool:
        """Books the progress of an attempt that was cut short. A job that can never make any is given up."""
        kept_us = ran_us - ran_us % (self._checkpoint_every_us or 1)
        if kept_us and job.id in self._work_left_us:
            self._work_left_us[job.id] -= kept_us
            self._fruitless.clear()
        elif not ran_us or job.time_left_us is None:
            self._fruitless[job.id] += 1
        # It is given every opening of a week, as only one of them may be long enough.
        openings = sum(len(window.days) for window in self.snapshot.config.series[job.demand.series].windows)
        return self._fruitless[job.id] < _FRUITLESS_ATTEMPTS + openings

    def _release_at(self, instant: Instant, id: int) -> None:
        self._release_times[id] = at = max(instant, self.now)
        heappush(self._releases, (at, id))

    def _release(self, job: Job) -> None:
        if job.run is None:
            return
        del self._release_times[job.id]
        self.last_change_at = self.now
        end = self.now if job.run.stopped_at is None else job.run.stopped_at
        start = end if job.run.started_at is None else job.run.started_at
        self.snapshot.meter.add(self.snapshot.config, job.demand, start, end)
        if job.run.stopped_at is None:
            self.attempts[job.id].append(Attempt(start, end, EndedBy.FINISHED))
            self._fruitless.clear()
            job = job._replace(state=JobState.SUCCEEDED)
        elif job.id in self._resuming:
            self._resuming.remove(job.id)
            time_left_us = None if job.time_left_us is None else max(0, job.time_left_us - (end - start))
            job = job._replace(state=JobState.QUEUED, requeued_at=self.now, time_left_us=time_left_us)
        self.snapshot.put(job._replace(run=None))

    def _grace_us(self, job: Job) -> int:
        return self.snapshot.config.settings.grace_period_us if job.grace_us is None else job.grace_us
