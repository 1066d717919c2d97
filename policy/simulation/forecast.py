"""When waiting jobs will start, if nothing is submitted or changed and every job runs to its time limit."""

from collections.abc import Hashable
from enum import StrEnum

from policy.model.config import Settings
from policy.model.jobs import Job, JobState
from policy.model.units import Instant
from policy.model.wording import local_time
from policy.scheduling.job_classes import class_of
from policy.scheduling.plan import plan
from policy.scheduling.snapshot import Snapshot
from policy.simulation.replay import Replay


class ForecastStatus(StrEnum):
    KNOWN = "KNOWN"
    NO_TIME_LIMIT = "NO_TIME_LIMIT"
    BLOCKED = "BLOCKED"
    TOO_FAR = "TOO_FAR"
    PENDING = "PENDING"


class Assumption(StrEnum):
    NO_NEW_JOBS = "NO_NEW_JOBS"
    NO_CHANGES = "NO_CHANGES"
    TIME_LIMITS = "TIME_LIMITS"
    UNLIMITED_JOBS_GO_ON = "UNLIMITED_JOBS_GO_ON"
    FULL_GRACE = "FULL_GRACE"
    DEPENDENCIES_SUCCEED = "DEPENDENCIES_SUCCEED"


_ASSUMED = {
    Assumption.NO_NEW_JOBS: "nothing new is submitted",
    Assumption.NO_CHANGES: "no quota, setting or hardware changes",
    Assumption.TIME_LIMITS: "jobs end at their time limits",
    Assumption.UNLIMITED_JOBS_GO_ON: "jobs with no time limit go on running",
    Assumption.FULL_GRACE: "paused jobs take their whole grace period",
    Assumption.DEPENDENCIES_SUCCEED: "jobs that others wait for succeed",
}
_UNKNOWN = {
    ForecastStatus.NO_TIME_LIMIT: "No start can be given: it depends on a job that has no time limit.",
    ForecastStatus.BLOCKED: "No start can be given: it needs more than time, such as a higher limit or a drain's end.",
    ForecastStatus.TOO_FAR: "No start can be given yet: too much has to happen before it.",
    ForecastStatus.PENDING: "Its start is still being worked out; ask again shortly.",
}


class Forecast:
    """Runs a snapshot of its own forward, a step at a time, so that the caller decides how far."""

    def __init__(self, snapshot: Snapshot, now: Instant) -> None:
        self.made_at = now
        self._empty = Snapshot(snapshot.config, observed=snapshot.observed)
        self._starts: dict[int, Instant] = {}
        self._waiting = {entry[-1] for queue in snapshot.queues.values() for entry in queue}
        self._assumed_from: dict[Assumption, Instant] = {}
        for deferral in snapshot.deferrals.by_ties.values():
            self._waiting.update(deferral.job_ids)
        for jobs in snapshot.placed.values():
            for job in jobs.values():
                self._note(job, now - 1)
                if job.auto_resume:
                    self._waiting.add(job.id)
        self._replay: Replay | None = Replay(snapshot, now)
        self._is_complete = False
        self._ended: set[int] = set()
        self._is_blocked: dict[Hashable, bool] = {}

    def step(self) -> bool:
        """Whether there is more to find out."""
        if (replay := self._replay) is None:
            return False
        # Once a replay has given up a job that never ends, what follows is no longer what would happen.
        if len(self._starts) == len(self._waiting) or replay.has_given_up or (decided := replay.step()) is None:
            self._is_complete, self._ended = True, self._waiting - replay.snapshot.jobs.keys()
            return False
        for start in decided.starts:
            self._note(start.job, replay.now)
            if start.job.ties and any(each.needs_success for each in start.job.ties.after):
                self._assumed_from.setdefault(Assumption.DEPENDENCIES_SUCCEED, replay.now - 1)
            if start.job.id in self._waiting:
                self._starts.setdefault(start.job.id, replay.now)
        if decided.stops:
            self._assumed_from.setdefault(Assumption.FULL_GRACE, replay.now)
        return True

    def close(self) -> None:
        """Keep the answers, and let the snapshot go."""
        self._replay = None

    def covers(self, job_id: int) -> bool:
        return job_id in self._waiting

    def _note(self, job: Job, at: Instant) -> None:
        if job.run and job.run.stopped_at is not None:
            self._assumed_from.setdefault(Assumption.FULL_GRACE, at)
        elif job.time_left_us is None:
            self._assumed_from.setdefault(Assumption.UNLIMITED_JOBS_GO_ON, at)
        else:
            self._assumed_from.setdefault(Assumption.TIME_LIMITS, at)

    def start_of(self, job_id: int) -> Instant | None:
        return self._starts.get(job_id)

    def assumptions(self, start: Instant) -> list[Assumption]:
        """Those that come into play before a start."""
        return [
            assumption
            for assumption in Assumption
            if assumption in (Assumption.NO_NEW_JOBS, Assumption.NO_CHANGES)
            or self._assumed_from.get(assumption, start) < start
        ]

    def status(self, job: Job) -> ForecastStatus:
        if job.id in self._starts:
            return ForecastStatus.KNOWN
        if job.id in self._ended:  # A long grace uses up the rest of its time limit.
            return ForecastStatus.BLOCKED
        alone = job._replace(state=JobState.QUEUED, hold=None, run=None, ties=None, is_deferred=False)
        if (kind := (class_of(alone), alone.time_left_us)) not in self._is_blocked:
            reasons = plan(self._empty, self.made_at, alone).reasons(alone)
            self._is_blocked[kind] = not all(reason.is_dated for reason in reasons)
        if self._is_blocked[kind]:
            return ForecastStatus.BLOCKED
        return ForecastStatus.NO_TIME_LIMIT if self._is_complete else ForecastStatus.TOO_FAR


def describe(status: ForecastStatus, start: Instant | None, assumptions: list[Assumption], settings: Settings) -> str:
    if start is None:
        return _UNKNOWN[status]
    *most, last = (_ASSUMED[assumption] for assumption in assumptions)
    return f"Expected to start at {local_time(start, settings)}, if {', '.join(most)}, and {last}."
