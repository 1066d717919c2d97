"""Seeded random clusters, every decision judged by an auditor that shares no code with the policy."""

import os
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from random import Random

import pytest

from policy.model.config import Node, Series
from policy.model.jobs import EndedBy, Job, JobState
from policy.model.observed import NodeState, Observed
from policy.model.reasons import GateCode
from policy.model.units import DAY, HOUR, MINUTE
from policy.scheduling import decisions, gates
from policy.scheduling import snapshot as snapshot_module
from policy.scheduling.decisions import Decisions
from policy.scheduling.feasibility import Feasibility
from policy.scheduling.held_room import HeldRoom
from policy.scheduling.order import Order
from policy.scheduling.placement import Pool
from policy.scheduling.plan import Plan, plan
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import PlanState
from policy.scheduling.preemption import search, victims, youngest_first
from policy.scheduling.preemption.moving import Moves
from policy.scheduling.preemption.picks import Picks
from policy.scheduling.recent_use import RecentUse
from policy.scheduling.snapshot import Snapshot
from policy.simulation import replay
from policy.simulation.replay import Replay
from tests.support.auditor import Auditor, Breach
from tests.support.random_clusters import BEGINS, lending, random_change, random_cluster
from tests.support.stories import ZERO, cluster, rebuilt, unfinished

SEEDS = range(int(os.environ.get("ALLOT_TEST_SEEDS", "300")))


@contextmanager
def audited(auditor, arrivals):
    """Tells the auditor of each decision as the policy makes it. Nothing is changed."""
    pending, causes, takers = list(arrivals), {}, set()

    class Watched(PlanState):
        def stop(self, job, ended_by, taker=None):
            pauses = {EndedBy.WINDOW: auditor.close_window, EndedBy.DRAINED: auditor.drain}
            causes.update({job.id: ended_by}) if taker else pauses[ended_by](job.id)
            super().stop(job, ended_by, taker)

        def hold(self, job, nodes):
            if job.id in self.stops:
                auditor.move(job.id, nodes)
            else:
                auditor.hold(job.id, nodes) if job.hold else auditor.take(job.id, causes, nodes)
            causes.clear()
            super().hold(job, nodes)

        def begin_pass(self):
            auditor.begin_pass()
            super().begin_pass()

        def reserve(self, job, nodes):
            auditor.reserve(job.id, nodes)
            super().reserve(job, nodes)

        def release_hold(self, job):
            auditor.release_hold(job.id)
            super().release_hold(job)

        def start(self, job, nodes, *, is_guest=False):
            auditor.start(job.id, nodes, was_taker=bool(job.hold), is_guest=is_guest)
            super().start(job, nodes, is_guest=is_guest)

    def watched_plan(snapshot, now):
        auditor.advance(now)
        while pending and pending[0].job.submitted_at <= now:
            job, work_us, *_ = pending.pop(0)
            if job.id in snapshot.jobs:
                auditor.submit(job.id, job.demand, now, work_us, job.grace_us, job.time_limit_us)
        auditor.begin_plan()
        takers.update(job.id for job in auditor.jobs.values() if job.hold)
        while takers:
            auditor.release_hold(takers.pop())
        decided = plan(snapshot, now)
        if decided.wake_at != now:
            reasons = {job.id: decided.reasons(snapshot.jobs[job.id]) for job in auditor.waiting()}
            auditor.settle(snapshot.jobs, reasons)
        return decided

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("policy.scheduling.plan.PlanState", Watched)
        patch.setattr(replay, "plan", watched_plan)
        yield


def change_something(random, run, arrivals, auditor):
    config, unavailable = random_change(random, run.snapshot.config)
    states = {node: NodeState(gpus) for node, gpus in unavailable.items()}
    run.snapshot.reconfigure(config, Observed(dict.fromkeys(config.series, states)))
    run.snapshot.meter.recent_use = RecentUse()  # As a server reads it again from the ledger.
    for id, attempts in run.attempts.items():
        for start, end, _ in attempts:
            run.snapshot.meter.recent_use.add(arrivals[id].job.demand, start, end, HOUR)
    auditor.configure(config, unavailable)
    auditor.seen["changes"] += 1
    for job in auditor.waiting():
        if random.random() < 0.3:
            job.waivers |= {(team, limit) for team, limit in auditor.limits(job, auditor.counted()) if team}
            waivers = frozenset((team, GateCode(limit)) for team, limit in job.waivers)
            run.snapshot.put(run.snapshot.jobs[job.id]._replace(waivers=waivers))


def audit(seed):
    random = Random(seed)
    config, arrivals = random_cluster(random)
    run, auditor = Replay(Snapshot(config), BEGINS, arrivals), Auditor(config)
    changes = sorted(BEGINS + random.randint(1, 150) * MINUTE for _ in range(random.choice((0, 2, 4))))
    try:
        with audited(auditor, arrivals):
            while run.step() and run.now < BEGINS + 2 * DAY:
                if changes and (run.next_at is None or changes[0] <= run.next_at):
                    run.next_at = changes.pop(0)
                    change_something(random, run, arrivals, auditor)
    except Breach as breach:
        raise Breach(f"seed {seed}: {breach}") from breach
    return auditor.seen


def test_no_rule_is_broken_on_random_clusters():
    seen = sum(map(audit, SEEDS), Counter())
    kinds = "starts", "waits", "RECLAIMED", "pauses of several", "pauses of relatives", "window pauses"
    kinds += "drain pauses", "time limits", "changes", "starts by exception", "starts beside unavailable GPUs"
    kinds += "reservations", "starts beside a reservation", "YIELDED", "GUEST", "MOVED", "guests by time limit"
    kinds += "waits for what is held", "borrowers beside a claim", "places by recent use"
    assert min(seen[kind] for kind in kinds) > 2, seen


SABOTAGE = {
    "a victim was needless": (Picks, "spare_unneeded", lambda self, first: None),
    "a victim was not borrowing": (victims, "never_borrows", lambda job, team: False),
    "a victim was still protected": (snapshot_module, "turn_us", lambda job, settings: settings.turn_us),
    "no right": (decisions, "may_take_turn", lambda job, settings, has_guarantee: True),
    "it is its turn": (decisions, "may_take_turn", lambda job, settings, has_guarantee: False),
    "protection was renewed": (Feasibility, "kept_from", lambda self, job, phase: None),
    "a starving job's room was taken": (HeldRoom, "under_a_limit", lambda self, job: None),
    "a guest would keep": (Feasibility, "guest_time_us", lambda self, job: DAY),
    "a guest keeps": (decisions, "yielding_guests", lambda state, series: []),
    "a moved job cannot": (
        Moves,
        "destinations",
        lambda self: [(v.job, v.job.run.nodes) for v in self.victims.values()],
    ),
    "a move was missed": (Decisions, "_move_for", lambda self, job, shape: False),
    "an earlier job was passed": (Order, "_use", lambda self, user, path: []),
    "a held GPU was given to another job": (Pool, "open_now", lambda self: self.free),
    "an earlier hold was broken": (
        Plan,
        "_oldest_hold_first",
        lambda self, taker: (-(taker.held_since or 0), taker.id),
    ),
    "a limit was passed": (PlanState, "limits", lambda self, job: []),
    "could reclaim": (search, "pick_by_node", lambda picks, candidates, cost: False),
    "a starving job was passed": (PlanQueue, "starving_by", property(lambda self: 0, lambda self, value: None)),
    "without the right": (PlanQueue, "starving_by", property(lambda self: 2**61, lambda self, value: None)),
    "an emptier node": (Pool, "emptiest", lambda self, room, shape: self.fullest(self.usable, shape)),
    "a GPU was given twice": (Observed, "available", lambda self, series, node: node.gpus),
    "on a drained node": (Plan, "_stop_for_time_limits_drains_and_windows", lambda self: None),
    "an ending was missed": (Job, "time_left_us", property(lambda self: self.time_limit_us)),
    "could start": (gates, "is_waived", lambda job, team, code: False),
}


def breach_on(seed):
    try:
        audit(seed)
    except Breach as breach:
        return str(breach)
    return ""


@pytest.mark.parametrize(("rule", "sabotage"), SABOTAGE.items(), ids=SABOTAGE)
def test_the_auditor_catches_a_broken_policy(rule, sabotage, monkeypatch):
    monkeypatch.setattr(*sabotage, raising=sabotage[1] != "starving_by")
    likeliest = 382, 80  # These show the two rarest at once.
    assert any(rule in breach_on(seed) for seed in (*likeliest, *range(3000)))


def test_jobs_that_never_end_stop_displacing_each_other():
    reclaims = 0
    for seed in SEEDS:
        random = Random(seed)
        config, timed = random_cluster(random, timed=False)
        arrivals = [a._replace(job=a.job._replace(time_limit_us=None), work_us=None) for a in timed]
        run = Replay(Snapshot(lending(config)), BEGINS, arrivals)
        while run.step():
            pass
        # A replay gives up a job that is paused time after time, and leaves it paused.
        assert run.snapshot.states[JobState.PAUSED] == 0, f"seed {seed}"
        reclaims += sum(map(len, run.attempts.values()))
    assert reclaims > 200


def test_what_a_snapshot_remembers_never_changes_a_plan():
    for seed in range(150):
        random = Random(seed)
        config, arrivals = random_cluster(random)

        def compared(snapshot, now, seed=seed):
            kept, fresh = plan(snapshot, now), plan(rebuilt(snapshot), now)
            assert (kept.starts, kept.holds) == (fresh.starts, fresh.holds), f"seed {seed}"
            assert set(kept.stops) == set(fresh.stops), f"seed {seed}"
            return kept

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(replay, "plan", compared)
            run = Replay(Snapshot(config), BEGINS, arrivals)
            for _ in range(60):
                if random.random() < 0.2:
                    change_something(random, run, arrivals, Auditor(config))
                run.step()


def test_among_flat_teams_the_quick_search_finds_the_victims_of_the_plain_one(monkeypatch):
    found = 0
    for seed in range(150):
        random = Random(seed)
        config = cluster("a:4 " + " ".join(f"b{n}:{random.randint(2, 5)}" for n in range(4)))
        config = replace(config, series={"g": Series("g", tuple(Node(f"g-{n}", 4) for n in range(5)))})
        sizes = [(node, gpus) for node in range(5) for gpus in random.choice(([1] * 4, [2, 1, 1], [2, 2], [3, 1]))]
        rows = [f"b{random.randrange(4)} {gpus} on=g-{node} since={random.randrange(20)}" for node, gpus in sizes]
        snapshot = Snapshot(config, unfinished(config, ",".join([*rows, f"a {random.randint(2, 4)}"])))
        stops = []
        for most in 1000, 0:
            monkeypatch.setattr(youngest_first, "RETRY_FROM_SCRATCH_UP_TO", most)
            stops.append({stop.job.id: stop.ended_by for stop in plan(snapshot, ZERO + 10**10).stops})
        assert stops[0] == stops[1], f"seed {seed}"
        found += EndedBy.RECLAIMED in stops[0].values()
    assert 25 < found < 150
