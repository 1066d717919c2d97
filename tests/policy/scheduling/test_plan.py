"""One round of scheduling: drains, shrinking capacity, holds, and what a waiting job is told."""

from dataclasses import replace

import pytest

from policy.model.config import Drain
from policy.model.jobs import EndedBy, JobState
from policy.model.observed import Observed
from policy.model.reasons import GateCode
from policy.model.units import GB, MINUTE
from policy.model.wording import describe, explain
from policy.scheduling.gates import MAX_UNFINISHED_JOBS, Gates
from policy.scheduling.plan import plan
from policy.scheduling.preemption.victims import reclaimable_from
from policy.scheduling.snapshot import Snapshot
from tests.support.stories import ZERO, cluster, unfinished

NOW = ZERO + 30 * MINUTE


def planned(config, rows):
    return plan(Snapshot(config, unfinished(config, rows)), NOW)


def decisions(decided):
    return [
        *(f"start {start.job.id} on {'+'.join(start.nodes)}" for start in decided.starts),
        *(f"stop {stop.job.id} {stop.ended_by}" for stop in decided.stops),
        *(f"hold {id} {'+'.join(nodes or ['nothing'])}" for id, nodes in decided.holds.items()),
    ]


def drained(config, **where):
    return replace(config, drains=(Drain("New fans.", ZERO, **where),))


def told(config, rows):
    """What the last job is told, less the causes."""
    reasons = planned(config, rows).reasons(unfinished(config, rows)[-1])
    plain = [reason._replace(causes=()) for reason in reasons]
    return [(inner.detail or inner.code, describe(r, config.settings)) for r in plain for inner in [r.inner or r]]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, ["stop 1 DRAINED", "stop 2 DRAINED", "stop 3 DRAINED"]),
        ({"series": "g"}, ["start 5 on t-1", "stop 1 DRAINED", "stop 2 DRAINED"]),
        ({"node": "g-1"}, ["start 4 on g-2", "start 5 on t-1", "stop 1 DRAINED", "stop 2 DRAINED"]),
        ({"node": "g-2"}, ["start 4 on g-1", "start 5 on t-1", "stop 2 DRAINED"]),
    ],
)
def test_a_drain_pauses_what_runs_there_and_starts_nothing_there(where, expected):
    config = drained(cluster("2x4 t=1x4 a:-"), **where)
    rows = "a 1 on=g-1, a 2 nodes=2 on=g-1+g-2, a 1 series=t on=t-1, a 1, a 1 series=t"
    assert decisions(planned(config, rows)) == expected


ROUNDS = {
    "a node that shrank under its jobs takes no more": "2x2 a:- | a 4 on=g-1, a 1, a 2 | start 2 on g-2",
    "a job on a node that has gone runs on": "1x4 a:- | a 4 on=g-2, a 4 | start 2 on g-1",
    "no victim is taken from a node that has gone": "1x4 a:4 b:0 c:4 | b 4 on=g-2, c 4 on=g-1, a 4 |",
    "an overfull node needs more victims": (
        "1x2 a:2 b:0 | b 2 on=g-1, b 2 on=g-1, a 2 | stop 1 RECLAIMED, stop 2 RECLAIMED, hold 3 g-1"
    ),
    "guarantees beyond the capacity reclaim nothing": "1x4 a:4 b:4 | b 4 on=g-1, a 4 |",
    "GPUs being released come before a victim": "2x2 a:2 b:0 | b 2 on=g-1, b 2 on=g-2 stopped=29, a 2 | hold 3 g-2",
    "a hold read back after a restart stands": "1x4 a:4 b:4 | b 2 on=g-1 stopped=29, b 2, a 4 hold=g-1 |",
    "a taker starts ahead of earlier jobs": "1x4 a:4 b:4 | b 4, a 4 hold=g-1 | start 2 on g-1",
    "a hold on a node that has gone is dropped": "1x4 a:4 b:4 | b 4 on=g-1, a 4 hold=g-2 | hold 2 nothing",
    "a hold outlasts borrowing": "1x4 a:4 b:0 preemption=false | b 4 on=g-1 stopped=29, a 4 hold=g-1 |",
    "a time limit stops a job": "1x4 a:- | a 1 on=g-1 limit=30, a 1 on=g-1 limit=31 | stop 1 TIME_LIMIT",
}


@pytest.mark.parametrize("row", ROUNDS.values(), ids=ROUNDS)
def test_one_round(row):
    words, rows, expected = row.split("|")
    assert sorted(decisions(planned(cluster(words), rows))) == sorted(filter(None, expected.strip().split(", ")))


def test_a_team_that_was_moved_reclaims_from_its_siblings_older_jobs():
    before, after = cluster("1x4 r:8 p:4 p/a:2 p/b:2"), cluster("1x4 r:8 r/p:4 p/a:2 p/b:2")
    jobs = unfinished(before, "b 4 on=g-1") + unfinished(after, "b 4, a 2")[1:]
    assert decisions(plan(Snapshot(after, jobs), NOW)) == ["stop 1 RECLAIMED", "hold 2 g-1"]


def test_a_team_that_was_moved_does_not_reclaim_from_itself():
    before, after = cluster("1x4 p:0 q:4 p/a:-"), cluster("1x4 p:0 q:4 q/a:8")
    jobs = unfinished(before, "a 4 on=g-1") + unfinished(after, "a 4, a 2")[1:]
    assert plan(Snapshot(after, jobs), NOW).is_empty


def test_an_exception_takes_one_job_past_its_limit_but_not_past_capacity():
    config = cluster("1x4 a:1 preemption=false")
    jobs, waivers = unfinished(config, "a 3, a 3, a 3"), frozenset({("a", GateCode.CONCURRENT_GPUS)})
    jobs[1:] = [job._replace(waivers=waivers) for job in jobs[1:]]
    assert decisions(plan(Snapshot(config, jobs), NOW)) == ["start 2 on g-1"]


def test_soft_mode_notes_the_limits_that_it_overlooked():
    (start,) = planned(cluster("1x4 a:1 enforce=false preemption=false"), "a 2").starts
    assert [(reason.team, reason.inner.code) for reason in start.overlooked] == [("a", GateCode.CONCURRENT_GPUS)]


def test_a_running_job_shows_from_when_it_can_be_reclaimed():
    config = cluster("1x8 a:2 b:2 c:-")
    jobs = unfinished(config, "a 2 on=g-1, b 3 on=g-1 since=25, c 3 on=g-1")
    assert [reclaimable_from(Snapshot(config, jobs), job, NOW) for job in jobs] == [None, ZERO + 35 * MINUTE, None]


def test_a_flood_of_takers_is_served_over_several_rounds_and_each_has_its_own_victim():
    config = cluster("250x4 a:1000 b:0")
    rows = [f"b 1 on=g-{1 + gpu // 4}" for gpu in range(1000)] + ["a 1"] * 1000
    snapshot, rounds = Snapshot(config, unfinished(config, ",".join(rows))), 0
    while not (decided := plan(snapshot, NOW)).is_empty:
        rounds += 1
        assert len(decided.stops) == len(decided.holds)
        for stop in decided.stops:
            snapshot.put(stop.job._replace(state=JobState.PAUSED, run=stop.job.run._replace(stopped_at=NOW)))
        for id, nodes in decided.holds.items():
            snapshot.put(snapshot.jobs[id]._replace(hold=nodes))
        assert decided.wake_at == NOW or len(snapshot.takers) == 1000
    assert rounds > 1
    assert len(snapshot.takers) == snapshot.states[JobState.PAUSED] == 1000


def test_a_long_search_that_failed_is_tried_again_within_a_minute_of_a_change():
    # Each team is one GPU over, and no two teams' victims ever share a node.
    teams = " ".join(f"b{n}:7" for n in range(750))
    config = cluster(f"750x8 a:8 {teams}")
    rows = [f"b{gpu // 8} 1 on=g-{1 + gpu // 8}" for gpu in range(6000)] + ["a 2"]
    jobs = unfinished(config, ",".join(rows))
    snapshot = Snapshot(config, jobs)
    assert plan(snapshot, NOW).is_empty
    assert snapshot.failed_searches == {}, "asking must change nothing"
    plan(snapshot, NOW).remember_searches()
    assert plan(snapshot, NOW).wake_at is None
    snapshot.put(jobs[0]._replace(demand=jobs[0].demand._replace(path=("b1",))))
    snapshot.put(jobs[1]._replace(demand=jobs[1].demand._replace(path=("b1",))))
    assert plan(snapshot, NOW).wake_at == NOW + MINUTE
    assert [stop.ended_by for stop in plan(snapshot, NOW + MINUTE).stops] == [EndedBy.RECLAIMED] * 2


WAITS = {
    "NO_FREE_CARDS": "1x4 a:- | a 3 on=g-1, a 2 | It needs 2 g GPUs; 1 of 4 are free.",
    "SCATTERED": (
        "2x4 a:- | a 3 on=g-1, a 3 on=g-2, a 2| It needs 2 g GPUs; 2 of 8 are free, but scattered over too many nodes."
    ),
    "HELD": (
        "1x4 a:- reserve_after=1m | a 2 on=g-1, a 4, a 1"
        "| It needs 1 g GPU; those that are free are held for another job."
    ),
    "RECLAIMING": "1x4 a:4 b:0 | b 4 on=g-1, a 2 | It needs 2 g GPUs, held for it while the jobs on them stop.",
    "PROTECTED": (
        "1x4 a:4 b:0 reserve_after=1m | b 1 on=g-1 since=22, b 2 on=g-1 since=24, b 1 on=g-1 since=28, a 3"
        "| It needs 3 g GPUs; the jobs that borrowed them cannot be reclaimed until 2027-05-03 00:34 UTC."
    ),
    "NO_BORROW": (
        "1x4 a:2 | a 1 on=g-1, a 2 no-borrow"
        "| Team a is guaranteed 2 GPUs and is using 1; this job needs 2 and may not borrow."
    ),
    "BORROW_LIMIT": (
        "1x8 a:2+1 | a 2 on=g-1, a 2"
        "| Team a may use 3 GPUs with borrowing and is using 2; this job needs 2. It clears when a job ends."
    ),
    "CONCURRENT_GPUS": "1x8 p:1 p/a:- preemption=false | a 2 | Team p may use 1 GPU and is using 0; this job needs 2.",
    "TOO_LARGE": "1x4 a:- | a 8 | The nodes of g (4 GPUs in all) cannot hold 8 GPUs in equal shares as asked.",
}


@pytest.mark.parametrize(("kind", "row"), WAITS.items(), ids=WAITS)
def test_a_waiting_job_says_why(kind, row):
    words, rows, message = row.split("|")
    assert told(cluster(words), rows) == [(kind, message.strip())]


def test_every_gate_that_blocks_is_named():
    changes = """
    rates: [{series: g, price: '4'}]
    series: [{id: g, windows: [{from: '09:00', to: '17:00'}]}]
    teams: [{key: a, monthly_budget: '1.50', quota: {daily_gpu_hours: 0.25, max_concurrent_jobs: 0}}]
    users: [{username: ada, enabled: false}]
    """
    assert told(drained(cluster("1x4 a:-", changes)), "a 1 on=g-1, a 1") == [
        ("NO_QUOTA", "The submitter has no quota."),
        ("CONCURRENT_JOBS", "Team a may have 0 jobs at once and has 0."),
        (
            "DAILY_GPU_HOURS",
            "Team a has used 0.5 GPU-hours today, of 0.25 hours a day. It clears at 2027-05-04 00:00 UTC.",
        ),
        (
            "MONTHLY_BUDGET",
            "Team a has spent its monthly budget (2.00 of 1.50 USD). It clears at 2027-06-01 00:00 UTC.",
        ),
        ("ACCOUNT_DISABLED", "The submitter's account is disabled."),
        ("NOT_A_MEMBER", "The submitter may no longer submit for team a, which would pay."),
        ("TIME_WINDOW", "g is outside its time windows, and opens at 2027-05-03 09:00 UTC."),
        ("MAINTENANCE", "The g nodes that it needs are drained, and it waits until that ends: New fans."),
    ]


def test_a_drained_node_is_blamed_only_if_the_job_would_fit_on_it():
    config = drained(cluster("2x4 a:-"), node="g-2")
    assert [kind for kind, _ in told(config, "a 4 on=g-1, a 1")] == ["MAINTENANCE", "NO_FREE_CARDS"]
    uneven = cluster("a:-", "series: [{id: g, nodes: [{name: g-1, gpus: 4}, {name: g-2, gpus: 1}]}]")
    assert [kind for kind, _ in told(drained(uneven, node="g-2"), "a 4 on=g-1, a 2")] == ["NO_FREE_CARDS"]


def test_a_refusal_names_each_limit_that_refuses_and_what_to_do():
    quota = "{max_concurrent_gpus: 2, max_concurrent_jobs: 9, storage_gb: 1, allowed_profiles: [t]}"
    config = cluster("1x4 t=1x4 a:-", f"users: [{{username: ada, quota: {quota}}}]")
    running, wanted = unfinished(config, "a 2 on=g-1, a 1")
    snapshot = Snapshot(config, [running], observed=Observed(storage_bytes={"ada": 3 * GB // 2}))
    refusals, _ = Gates(snapshot, NOW).admission(wanted.demand, "g", wait_for_quota=False)
    assert [explain(reason, config.settings) for reason in refusals] == [
        "The submitter may use 2 GPUs and is using 2; this job needs 1. It clears when a job ends. "
        "Try again then, or submit with --wait-for-quota to queue it.",
        "The submitter's run directories and logs hold 1.5 GB, and the limit is 1 GB. "
        "Free some space with `allot clean`.",
        "The submitter's quota does not allow the profile g. Submit it in another shape or on another profile.",
    ]


@pytest.mark.parametrize(("role", "refused"), [("operator", True), ("admin", False)])
def test_only_admins_may_have_any_number_of_unfinished_jobs(role, refused):
    config = cluster("1x4 a:- enforce=false", f"users: [{{username: ada, role: {role}}}]")
    gates, demand = Gates(Snapshot(config), NOW), unfinished(config, "a 1")[0].demand
    assert not gates.admission(demand, "g", wait_for_quota=True, ahead=MAX_UNFINISHED_JOBS - 1)[0]
    assert bool(gates.admission(demand, "g", wait_for_quota=True, ahead=MAX_UNFINISHED_JOBS)[0]) is refused


@pytest.mark.parametrize(
    "gate",
    [
        "monthly_budget: '0'",
        "quota: {daily_gpu_hours: 0.01}",
        "quota: {max_concurrent_jobs: 1}",
        "quota: {max_concurrent_gpus: 1}",
    ],
)
def test_a_plan_does_not_look_again_at_each_job_that_a_limit_holds(gate, monkeypatch):
    config = cluster("8x8 a:- b:- preemption=false", f"teams: [{{key: a, {gate}}}]")
    held = [
        f"a {nodes * each} nodes={nodes} user=u{n}" for n in range(20) for nodes in range(1, 9) for each in (1, 2, 3)
    ]
    snapshot = Snapshot(config, unfinished(config, ",".join(["a 1 on=g-1", *held, "b 1"])))
    plan(snapshot, NOW)
    looked_at, limits = [], Gates.limits
    monkeypatch.setattr(Gates, "limits", lambda self, job: looked_at.append(job) or limits(self, job))
    assert [start.job.demand.path for start in plan(snapshot, NOW).starts] == [("b",)]
    assert len(looked_at) < 5
