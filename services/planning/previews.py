"""What a change of the configuration would do to the live queue at once. Nothing is saved."""

from bisect import insort
from dataclasses import dataclass, field
from typing import NamedTuple

from policy.model.config import Config
from policy.model.jobs import Job, JobState
from policy.model.reasons import GateCode, Reason
from policy.scheduling.plan import plan
from policy.scheduling.plan_state import Stop
from policy.scheduling.snapshot import Snapshot
from policy.simulation.replay import Replay
from services.config.administration import Edit, as_admin
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.metering import load_meter
from services.core.pacing import Pace, copy_of_queue
from services.jobs.queue import reasons_for

MAX_LISTED = 100


class Wait(NamedTuple):
    job_id: int
    reasons: list[Reason]
    is_new: bool


@dataclass
class Preview:
    starts: dict[int, bool] = field(default_factory=dict)
    """For each job, whether it must first wait for paused jobs to release their GPUs."""
    pauses: list[Stop] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    """Only the first few, and of those first the ones that the change gives a new reason."""
    waiting: int = 0
    newly_held: int = 0


async def preview_change(caller: Caller, edit: Edit) -> Preview:
    cluster, proposals = caller.cluster, []

    def noted(config: Config) -> Config:
        proposals.append(edit(config))
        return proposals[0]

    await as_admin(caller, noted, dry_run=True)
    config, pace, now = proposals[0], Pace(), cluster.now()
    snapshot = await copy_of_queue(cluster, config, pace)
    if (config.rates, config.settings.timezone) != (cluster.config.rates, cluster.config.settings.timezone):
        async with cluster.database.consistent_read() as connection:
            snapshot.meter = await load_meter(connection, config, now)
    preview, already_held = Preview(), set(snapshot.takers)
    replay = Replay(snapshot, now)
    while replay.next_at == now and (decided := replay.step()):
        preview.starts |= {start.job.id: False for start in decided.starts}
        preview.pauses += decided.stops
        await pace.breathe()
    preview.starts |= {id: True for id in snapshot.takers if id not in already_held}
    await _add_waits(preview, cluster, snapshot, pace)
    return preview


async def _add_waits(preview: Preview, cluster: Cluster, snapshot: Snapshot, pace: Pace) -> None:
    decided = plan(snapshot, cluster.now())
    alike: list[list[Job]] = [job_class.jobs for by_key in snapshot.classes.values() for job_class in by_key.values()]
    alike += ([job] for job in snapshot.takers.values() if job.id not in preview.starts)
    first: list[tuple[tuple[bool, int, int], Wait]] = []
    for jobs in alike:
        live = cluster.snapshot.jobs.get(jobs[-1].id)
        if live is None or live.state is not JobState.QUEUED:
            continue
        reasons, present = decided.reasons(jobs[0]), {reason.kind for reason in reasons_for(cluster, live.id)}
        is_new = any(reason.kind not in present and reason.code is not GateCode.CAPACITY for reason in reasons)
        preview.waiting += len(jobs)
        preview.newly_held += len(jobs) * is_new
        for job in jobs:
            order = not is_new, *snapshot.order(job)
            if len(first) == MAX_LISTED and order > first[-1][0]:
                break
            insort(first, (order, Wait(job.id, reasons, is_new)))
            del first[MAX_LISTED:]
        await pace.breathe()
    preview.waits = [wait for _, wait in first]
