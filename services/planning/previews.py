"""What a change of the configuration would do to the live queue, at once and later. Nothing is saved."""

from bisect import insort
from dataclasses import dataclass, field
from typing import NamedTuple

from policy.model.config import Config
from policy.model.jobs import SYSTEM_PAUSES, Job, JobState
from policy.model.reasons import GateCode, Reason
from policy.model.units import DAY, Instant
from policy.scheduling.gates import Gates
from policy.scheduling.meter import meters_alike
from policy.scheduling.order import Rank
from policy.scheduling.plan import plan
from policy.scheduling.plan_state import Stop
from policy.scheduling.preemption.victims import reclaimable_from
from policy.scheduling.snapshot import Snapshot
from policy.simulation.replay import Replay
from services.config.administration import Edit, as_admin
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.metering import load_meter
from services.core.pacing import Pace, copy_of_queue
from services.jobs.queue import reasons_for

MAX_LISTED = 100
_LOOK_AHEAD_US = 7 * DAY
"""Every time window closes within it."""
_LOOK_AHEAD_WORK_SECONDS = 0.5
_RUNNING = JobState.STARTING, JobState.RUNNING


class Wait(NamedTuple):
    job_id: int
    reasons: list[Reason]
    is_new: bool


class LaterPause(NamedTuple):
    stop: Stop
    at: Instant


@dataclass
class Preview:
    starts: dict[int, bool] = field(default_factory=dict)
    """For each job, whether it must first wait for paused jobs to release their GPUs."""
    pauses: list[Stop] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    """Only the first few, and of those first the ones that the change gives a new reason."""
    waiting: int = 0
    newly_held: int = 0
    later_pauses: list[LaterPause] = field(default_factory=list)
    """Of jobs that run now, and that would otherwise be paused later still, or never."""
    looked_ahead_to: Instant | None = None
    """Set where there was too much work to look the whole week ahead."""
    over_limit: dict[int, bool] = field(default_factory=dict)
    """Jobs that run on although the change puts them over a limit. For each, whether it can then be reclaimed."""


async def preview_change(caller: Caller, edit: Edit) -> Preview:
    cluster, proposals = caller.cluster, []

    def noted(config: Config) -> Config:
        proposals.append(edit(config))
        return proposals[0]

    await as_admin(caller, noted, dry_run=True)
    config, pace, now = proposals[0], Pace(), cluster.now()
    snapshot = await copy_of_queue(cluster, config, pace)
    if not meters_alike(config, cluster.config):
        async with cluster.database.consistent_read() as connection:
            snapshot.meter = await load_meter(connection, config, now)
    preview, already_held = Preview(), set(snapshot.takers)
    replay = Replay(snapshot, now)
    while replay.next_at == now and (decided := replay.step()):
        preview.starts |= {start.job.id: False for start in decided.starts}
        preview.pauses += decided.stops
        await pace.breathe()
    preview.starts |= {id: True for id, job in snapshot.takers.items() if id not in already_held and not job.run}
    await _add_waits(preview, cluster, snapshot, pace)
    running = {id for jobs in cluster.snapshot.placed.values() for id, job in jobs.items() if job.state in _RUNNING}
    running -= {stop.job.id for stop in preview.pauses}
    await _add_over_limit(preview, cluster, snapshot, running, pace)
    await _add_later_pauses(preview, cluster, replay, running, pace)
    return preview


async def _add_later_pauses(preview: Preview, cluster: Cluster, replay: Replay, running: set[int], pace: Pace) -> None:
    now = replay.now
    until = now + max(_LOOK_AHEAD_US, replay.snapshot.config.settings.min_runtime_us)
    proposed, preview.looked_ahead_to = await _first_pauses(replay, running, until, pace)
    if proposed:
        unchanged = Replay(await copy_of_queue(cluster, cluster.config, pace), now)
        anyway, _ = await _first_pauses(unchanged, set(proposed), max(pause.at for pause in proposed.values()), pace)
        preview.later_pauses = [pause for id, pause in proposed.items() if id not in anyway or pause.at < anyway[id].at]
    for pause in preview.later_pauses:
        preview.over_limit.pop(pause.stop.job.id, None)


async def _first_pauses(
    replay: Replay, ids: set[int], until: Instant, pace: Pace
) -> tuple[dict[int, LaterPause], Instant | None]:
    """And how far it came, if it had to stop short."""
    found: dict[int, LaterPause] = {}
    enough = pace.worked_seconds + _LOOK_AHEAD_WORK_SECONDS
    while len(found) < len(ids) and replay.next_at is not None and replay.next_at <= until:
        if pace.worked_seconds > enough:
            return found, replay.now
        for stop in decided.stops if (decided := replay.step()) else ():
            if stop.job.id in ids and stop.ended_by in SYSTEM_PAUSES:
                found.setdefault(stop.job.id, LaterPause(stop, replay.now))
        await pace.breathe()
    return found, None


async def _add_over_limit(
    preview: Preview, cluster: Cluster, snapshot: Snapshot, running: set[int], pace: Pace
) -> None:
    now = cluster.now()
    for id in sorted(running):
        job, live = snapshot.jobs.get(id), cluster.snapshot.jobs.get(id)
        if job and live:
            if reclaimable_from(snapshot, job, now) and not reclaimable_from(cluster.snapshot, live, now):
                preview.over_limit[id] = True
            elif _is_over_a_limit(snapshot, job, now) and not _is_over_a_limit(cluster.snapshot, live, now):
                preview.over_limit[id] = False
        await pace.breathe()


def _is_over_a_limit(snapshot: Snapshot, job: Job, now: Instant) -> bool:
    """On GPUs or jobs at once. Its own GPUs are among those used."""
    return snapshot.config.settings.enforce and any(
        (limit := reason.inner or reason).requested and (limit.used or 0) > (limit.limit or 0)
        for reason in Gates(snapshot, now).limits(job._replace(may_finish=True))
    )


async def _add_waits(preview: Preview, cluster: Cluster, snapshot: Snapshot, pace: Pace) -> None:
    decided = plan(snapshot, cluster.now())
    alike = [jobs for series in snapshot.queues for jobs in snapshot.queued(series) if jobs[0].id not in preview.starts]
    first: list[tuple[tuple[bool, Rank, int], Wait]] = []
    for jobs in alike:
        live = cluster.snapshot.jobs.get(jobs[-1].id)
        if live is None or live.state is not JobState.QUEUED:
            continue
        reasons, present = decided.reasons(jobs[0]), {reason.kind for reason in reasons_for(cluster, live.id)}
        is_new = any(reason.kind not in present and reason.code is not GateCode.CAPACITY for reason in reasons)
        preview.waiting += len(jobs)
        preview.newly_held += len(jobs) * is_new
        for job in jobs:
            order = not is_new, *decided.order.key(job)
            if len(first) == MAX_LISTED and order > first[-1][0]:
                break
            insort(first, (order, Wait(job.id, reasons, is_new)))
            del first[MAX_LISTED:]
        await pace.breathe()
    preview.waits = [wait for _, wait in first]
