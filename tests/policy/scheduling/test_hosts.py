"""CPUs and memory. Unless a case says otherwise, each node has 16 CPUs and 64 GB."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from policy.model.jobs import Size
from policy.model.units import MINUTE
from policy.model.wording import describe
from policy.scheduling.plan import plan
from policy.scheduling.snapshot import Snapshot
from policy.simulation import replay
from tests.support.random_clusters import BEGINS, maybe, random_cluster
from tests.support.stories import ZERO, check, cluster, rebuilt, unfinished

SIZED = "series: [{id: g, cpus_per_node: 16, memory_gb_per_node: 64}]"
STORIES = {
    "CPUs are not given twice": "1x4 a:- | x a 1 0 10 cpus=12, y a 1 1 10 cpus=12 | y 10-20",
    "nor is memory": "1x4 a:- | x a 1 0 10 gb=40, y a 1 1 10 gb=40 | y 10-20",
    "jobs that state nothing fill the GPUs": "1x4 a:- | x a 1 0 10, y a 2 0 10, z a 1 0 10 | z 0-10",
    "a job goes where the CPUs are": "2x4 a:- | x a 1 0 10 cpus=15, y a 1 1 10 cpus=8 | y 1-11",
    "more than a node has is refused": "1x4 a:- | x a 1 0 10 cpus=640 | x TOO_LARGE",
    "a job with no GPU leaves each idle GPU enough to start": (
        "1x4 a:- | c a 0 0 99 cpus=8, d a 0 0 10 cpus=1, x a 4 1 10 | c 0-99, x 1-11, d 99-109"
    ),
    "and so may take half a node at most": "1x4 a:- | c a 0 0 10 cpus=9 | c TOO_LARGE",
    "nor may several, while the GPUs are in use": (
        "1x4 a:4 b:0 | x a 4 0 10 cpus=1 gb=4, c b 0 1 99 cpus=8, d b 0 1 99 cpus=7, t a 4 20 10 | t 20-30, d 100-199"
    ),
    "a stream of them does not starve a job with no guarantee": (
        "1x4 a:- reserve_after=5m | c a 0 0 10, big a 4 1 10 cpus=16, d a 0 4 10, e a 0 9 10, f a 0 13 10 | big 14-24"
    ),
    "no GPU limit binds it": "1x4 a:0 preemption=false | c a 0 0 99 | c 0-99",
    "and it is never reclaimed": "1x4 a:0 b:4 | c a 0 0 99 cpus=8, x a 1 0 99, t b 4 20 5 cpus=16 | c 0-99",
    "a borrower that holds the CPUs is reclaimed although GPUs are free": (
        "1x4 a:2 b:0 | x b 1 0 99 cpus=15, t a 2 20 10 | t 20-30, x 0-20R 30-109"
    ),
    "only the one that holds them": (
        "1x4 a:2 b:0 victim_order=least-loss | x b 1 0 99 cpus=13, y b 1 1 99 cpus=1, t a 2 20 10 | y 1-100, t 20-30"
    ),
    "a reservation keeps CPUs too": (
        "1x4 a:- reserve_after=5m | x a 1 0 20 cpus=8, big a 1 1 10 cpus=16, y a 1 10 20 cpus=8 | big 20-30"
    ),
}


@pytest.mark.parametrize("row", STORIES.values(), ids=STORIES)
def test_story(row):
    check(row, SIZED)


def test_nodes_that_declare_none_count_none():
    check("1x4 a:- | x a 1 0 10 cpus=640, y a 1 1 10 cpus=640, c a 0 2 10 | y 1-11, c 2-12")


def test_a_job_with_no_gpu_is_bound_by_the_job_limits():
    limit = "teams: [{key: a, quota: {max_concurrent_jobs: 1}, monthly_budget: '0'}]"
    check("1x4 a:0 | c a 0 0 10, d a 0 0 10 | c 0-10, d 10-20", SIZED, limit)


def test_a_node_that_serves_two_series_has_its_cpus_once():
    both = "series: [{id: g, nodes: [{name: n, gpus: 2, cpus: 16}]}, {id: t, nodes: [{name: n, gpus: 2}]}]"
    check("a:- | x a 1 0 10 cpus=12, y a 1 0 10 cpus=12 series=t | x 0-10, y 10-20", both)
    config = cluster("a:-", both)
    starts = plan(Snapshot(config, unfinished(config, "a 2, a 1 series=t")), ZERO).starts
    assert [start.sizes[0].cpus for start in starts] == [8, 4]


def test_a_job_is_given_its_gpus_share_or_its_part_of_what_is_left():
    config = cluster("1x4 a:- preemption=false", SIZED)
    starts = plan(Snapshot(config, unfinished(config, "a 1, a 0 cpus=3, a 2, a 1")), ZERO).starts
    assert [(each.sizes[0].cpus, each.sizes[0].memory_gb) for each in starts] == [(4, 16), (3, 12), (6, 24), (3, 12)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a 1 on=g-1 cpus=15, a 1", "It needs 1 g GPU; 3 of 4 are free, but on nodes with too few CPUs free."),
        ("a 1 on=g-1 gb=60, a 1", "It needs 1 g GPU; 3 of 4 are free, but on nodes with too little memory free."),
        ("a 1 on=g-1 cpus=9, a 0 cpus=2", "The g nodes have too few CPUs to spare for a job with no GPU."),
        ("a 1 gb=65", "The nodes of g can give it at most 64 GB of memory each."),
        ("a 0 cpus=9", "The nodes of g can give it at most 8 CPUs each. A job with no GPU may take half of a node."),
    ],
)
def test_a_reason_says_which_is_short(rows, message):
    jobs = unfinished(config := cluster("1x4 a:- preemption=false", SIZED), rows)
    (reason,) = plan(Snapshot(config, jobs), ZERO + MINUTE).reasons(jobs[-1])
    assert describe(reason, config.settings) == message


def with_sizes(random, config, arrivals):
    """Nodes of 16 CPUs and 64 GB, some of which serve two series, and jobs that ask for any part of one."""
    series = {}
    for id, one in config.series.items():
        names = (maybe(random, 0.5, f"both-{at}", node.name) for at, node in enumerate(one.nodes))
        nodes = (replace(node, name=name, cpus=16, memory_gb=64) for node, name in zip(one.nodes, names, strict=True))
        series[id] = replace(one, nodes=tuple(nodes))

    def sized(job):
        asked = Size.of(maybe(random, 0.5, random.randint(1, 14)), maybe(random, 0.3, random.randint(1, 60)))
        demand = job.demand._replace(asked=asked)
        return job._replace(demand=maybe(random, 0.15, demand._replace(gpus=0, nodes=None), demand))

    return replace(config, series=series), [each._replace(job=sized(each.job)) for each in arrivals]


def test_on_random_clusters_no_node_is_overfilled_and_no_job_waits_for_an_idle_one(monkeypatch):
    def compared(snapshot, now):
        kept, fresh = plan(snapshot, now), plan(rebuilt(snapshot), now)
        assert (kept.starts, kept.holds, set(kept.stops)) == (fresh.starts, fresh.holds, set(fresh.stops)), seed
        waiting = [job for job in snapshot.jobs.values() if job.state == "QUEUED"]
        if kept.wake_at != now and not kept.starts:
            assert all(kept.reasons(job) for job in waiting), seed
            seen.update(reason.detail for job in waiting for reason in kept.reasons(job))
        return kept

    monkeypatch.setattr(replay, "plan", compared)
    seen = Counter()
    for seed in range(100):
        random = Random(seed)
        config, arrivals = with_sizes(random, *random_cluster(random, timed=False))
        run = replay.Replay(Snapshot(config), BEGINS, arrivals)
        while run.step():
            taken = Counter()
            for job in (job for job in run.snapshot.jobs.values() if job.run):
                for node, size in zip(job.run.nodes, job.run.sizes, strict=True):
                    assert all(given >= asked for given, asked in zip(size, job.demand.asked, strict=True)), seed
                    taken.update({(node, 16_000): size.millicpus, (node, 64_000): size.memory_mb})
            assert all(amount <= most for (_, most), amount in taken.items()), seed
        left = plan(run.snapshot, run.now)
        for job in (job for job in run.snapshot.jobs.values() if job.state == "QUEUED"):
            assert any(reason.code != "CAPACITY" for reason in left.reasons(job)), seed
        seen.update(attempt.ended_by for attempts in run.attempts.values() for attempt in attempts)
    assert min(seen[kind] for kind in ("CPUS", "MEMORY", "RECLAIMED", "YIELDED")) > 10, seen
