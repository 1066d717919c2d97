"""What keeps a plan short on a large cluster changes no outcome."""

from policy.model.reasons import GateCode
from policy.model.transitions import Released, transition
from policy.model.units import MINUTE, SECOND
from policy.scheduling.plan import plan
from policy.scheduling.snapshot import Snapshot
from policy.simulation.replay import Replay
from tests.support.stories import ZERO, cluster, unfinished

NOW = ZERO + 30 * MINUTE


def test_the_next_plan_starts_at_the_same_instant_what_one_leaves_and_no_false_reason_is_given_meanwhile():
    config = cluster("60x8 a:480")
    snapshot = Snapshot(config, unfinished(config, ",".join(["a 1"] * 450)))
    first = plan(snapshot, NOW)
    assert ([start.job.id for start in first.starts], first.wake_at) == (list(range(1, 201)), NOW)
    assert first.reasons(snapshot.jobs[450]) == []
    replay = Replay(snapshot, NOW)
    while replay.step():
        pass
    assert {job.run.started_at for job in snapshot.jobs.values()} == {NOW}


def test_many_reclaims_are_spread_over_plans_and_no_borrower_gets_in_between():
    config = cluster("60x8 a:472 b:0 grace_period=30s")
    rows = [*(f"b 8 on=g-{node}" for node in range(1, 61)), "b 8", *["a 8"] * 59]
    replay, stops = Replay(Snapshot(config, unfinished(config, ",".join(rows))), NOW), []
    while decided := replay.step():
        stops.append(len(decided.stops))
    assert stops[:3] == [25, 25, 9] and sum(stops) == 59
    starts = {job.run.started_at for job in replay.snapshot.jobs.values() if job.demand.path == ("a",)}
    assert starts == {NOW + 30 * SECOND}


def test_a_budget_that_seemed_spent_frees_its_queue_when_an_attempt_turns_out_to_have_ended_earlier():
    config = cluster("1x8 a:8", 'rates: [{series: g, price: "60"}]\nteams: [{key: a, monthly_budget: "20"}]')
    snapshot = Snapshot(config, unfinished(config, "a 1 on=g-1, a 1"))
    assert not any(plan(snapshot, NOW).starts for _ in range(3))
    job, run = transition(snapshot.jobs[1], Released(ZERO + 10 * MINUTE, exit_code=0), NOW)
    snapshot.put(job)
    snapshot.meter.add(config, job.demand, run.started_at, run.ended_at)
    assert [start.job.id for start in plan(snapshot, NOW).starts] == [2]


def test_jobs_that_wait_for_cheaper_victims_do_not_use_up_a_plan():
    config = cluster("2x8 t4=1x4 a:16 b:0 victim_order=least-loss")
    takers = (f"a 8 user=u{number} since=2999" for number in range(30))
    rows = ["b 8 on=g-1", "b 8 on=g-2 since=2998", *takers, "b 1 series=t4 since=2999"]
    decided = plan(Snapshot(config, unfinished(config, ",".join(rows))), ZERO + 3000 * MINUTE)
    assert ([start.job.id for start in decided.starts], decided.wake_at) == ([33], ZERO + 3008 * MINUTE)


def test_a_check_looks_past_all_the_jobs_that_are_about_to_start():
    config = cluster("60x8 a:480")
    *queued, checked = unfinished(config, ",".join(["a 1"] * 601))
    assert GateCode.CAPACITY in [
        reason.code for reason in plan(Snapshot(config, queued), NOW, checked).reasons(checked)
    ]
