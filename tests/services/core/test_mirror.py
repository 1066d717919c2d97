import random
from types import SimpleNamespace

import pytest

from backends.interface import Phase
from policy.model.jobs import JobState
from policy.model.units import MINUTE
from policy.scheduling import metered
from services.billing import day_sums
from services.core.errors import Conflict, Refused
from services.core.pacing import Pace, copy_of_queue
from services.jobs.control import JobAction

SECOND_PRICE = 'rates: [{series: test, price: "7.000001", effective_from: "2026-04-01T02:30:00Z"}]'


def seen_by(cluster, now):
    snapshot, mirror = cluster.snapshot, cluster.mirror
    return {
        "jobs": list(snapshot.jobs.values()),
        "queue": snapshot.queues["test"],
        "classes": {key: each.jobs for key, each in snapshot.classes["test"].items()},
        "counts": (+snapshot.unfinished, +snapshot.states),
        "finished": mirror.finished,
        "listings": mirror.listings,
        "attempts": mirror.open_attempts,
        "devices": {node: gpus for node, gpus in mirror.taken_devices.items() if gpus},
        "free": snapshot.pools["test"].free,
        "hours": [metered.gpu_us_today(snapshot, (scope, None), now) for scope in ("@ada", "@bo", "vision", "speech")],
        "spent": [metered.spent_micros(snapshot, team, now) for team in ("vision", "speech")],
    }


async def do_something(desk, chance):
    jobs = list(desk.cluster.snapshot.jobs.values())
    placed = [job for job in jobs if job.run]
    roll = chance.random()
    if roll < 0.3 or not jobs:
        await desk.submit(
            *chance.choice([("ada", "detector"), ("bo", "asr")]), gpus=chance.randint(1, 4), wait_for_quota=True
        )
    elif roll < 0.45:
        await desk.act(chance.choice([JobAction.PAUSE, JobAction.RESUME, JobAction.CANCEL]), chance.choice(jobs).id)
    elif placed and (job := chance.choice(placed)).state is JobState.STARTING:
        await desk.report(job.id, Phase.RUNNING, started_at=desk.now)
    elif placed:
        await desk.report(job.id, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=job.run.stopped_at is not None)


@pytest.mark.parametrize("seed", range(3))
async def test_a_mirror_that_follows_changes_equals_one_loaded_afresh(desk, seed, monkeypatch):
    """Across midnight, the month's turn and a change of price, however many revisions it reads at a time."""
    chance = random.Random(seed)
    monkeypatch.setattr(day_sums, "JOBS_WORTH_SUMMING", 1 if seed else 10_000)
    await desk.apply("settings: {preemption: true}\n" + SECOND_PRICE)
    follower = await desk.another_server()
    for _ in range(120):
        desk.now += chance.randrange(10 * MINUTE)
        try:
            await do_something(desk, chance)
        except (Conflict, Refused):
            continue
        await desk.schedule()
        if chance.random() < 0.15:
            await day_sums.renew_day_sums(desk.cluster)
            await follower.mirror.sync()
            copy = await copy_of_queue(follower, follower.config, Pace())
            afresh = seen_by(await desk.another_server(), desk.now)
            assert seen_by(follower, desk.now) == afresh
            assert seen_by(desk.cluster, desk.now) == afresh
            assert seen_by(SimpleNamespace(snapshot=copy, mirror=follower.mirror), desk.now) == afresh
    assert all(afresh["spent"])
