"""Grants, raises, members' caps, and the order within a team."""

from random import Random

import pytest

from policy.model.units import DAY, HOUR, MINUTE
from policy.model.wording import describe
from policy.reports.spending import budget_run_rate, grant_run_rate
from policy.scheduling.order import Order
from policy.scheduling.plan import plan
from policy.scheduling.snapshot import Snapshot
from tests.support.stories import ZERO, at, check, cluster, unfinished

PRICE = "rates: [{series: g, price: 60}]"
"""A GPU-minute costs 1."""
GRANT = "grants: [{name: eu, %s, amount: %d, from: 2027-05-03, to: 2027-05-04}]"
CAP = "teams: [{key: a, members: {ada: member, bo: member}, member_gpus: {ada: %d}}]"
ROOMY = "users: [{username: ada, role: admin}, {username: bo, role: admin}]"
RAISE = "teams: [{key: a, raises: [{until: '%s', quota: {max_concurrent_gpus: %d}}]}]"


@pytest.mark.parametrize("holder", ["team: p", "team: a", "project: a"])
def test_a_spent_grant_queues_new_jobs_until_it_is_over_and_stops_none(holder):
    row = "1x8 p:- p/a:- b:- | x a 2 0 60, y a 1 49 1, z a 1 50 1, w b 1 50 1 | x 0-60, y 49-50, z 2880-2881, w 50-51"
    check(row, PRICE, GRANT % (holder, 100))


def test_only_the_seconds_between_a_grants_dates_count():
    grant = "grants: [{name: eu, team: a, amount: 30, from: 2027-05-04, to: 2027-05-04}]"
    check("1x8 a:- | x a 1 0 1460, y a 1 1461 10, z a 1 1471 1 | y 1461-1471, z 2880-2881", PRICE, grant)


def test_budgets_and_grants_run_out_at_the_present_rate():
    config = cluster("1x8 a:-", PRICE, GRANT % ("project: a", 600), "teams: [{key: a, monthly_budget: 1200}]")
    snapshot, team, grant = Snapshot(config, unfinished(config, "a 2 on=g-1")), config.teams["a"], config.grants["eu"]
    assert grant_run_rate(snapshot, grant, ZERO + HOUR) == (120_000_000, ZERO + 5 * HOUR)
    assert budget_run_rate(snapshot, team, ZERO + HOUR) == (120_000_000, ZERO + 10 * HOUR)
    assert grant_run_rate(snapshot, grant, ZERO + DAY).runs_out_at is None
    assert budget_run_rate(Snapshot(config), team, ZERO) == (0, None)


@pytest.mark.parametrize(("usual", "minute"), [(10, 180), (600, 300)])
def test_a_raised_budget_runs_out_by_the_usual_one_after_the_raise(usual, minute):
    budget = f"teams: [{{key: a, monthly_budget: {usual}, raises: [{{until: '{at(180)}', monthly_budget: 999999}}]}}]"
    config = cluster("1x8 a:-", PRICE, budget)
    snapshot = Snapshot(config, unfinished(config, "a 2 on=g-1"))
    assert budget_run_rate(snapshot, config.teams["a"], ZERO + HOUR).runs_out_at == ZERO + minute * MINUTE


def test_a_raise_ends_and_what_started_under_it_runs_on():
    check(
        "1x8 a:2 preemption=false | x a 4 0 60, y a 2 29 5, z a 2 40 5 | x 0-60, y 29-34, z 60-65", RAISE % (at(30), 6)
    )


def test_gpus_beyond_the_usual_guarantee_can_be_reclaimed_once_a_raise_ends():
    check("1x8 a:2 b:4 | x a 8 0 60, y b 4 15 5 | x 0-30R 35-65, y 30-35", RAISE % (at(30), 8))


def test_a_cap_binds_one_member_in_one_team():
    row = "1x8 a:- b:- | x a 2 0 10, y a 2 0 10, z a 2 0 10 user=bo, w b 2 0 10 | x 0-10, y 10-20, z 0-10, w 0-10"
    check(row, ROOMY, CAP % 2)


def test_a_large_job_does_not_starve_under_its_own_members_cap():
    small = ", ".join(f"s{minute} a 1 {minute} 10" for minute in range(0, 200, 5))
    check(f"1x8 a:- reserve_after=30m | {small}, x a 3 1 5 | x 40-45", ROOMY, CAP % 3)


def test_a_capped_job_says_so():
    config = cluster("1x8 a:-", ROOMY, CAP % 2)
    jobs = unfinished(config, "a 2 on=g-1, a 1")
    (reason,) = plan(Snapshot(config, jobs), ZERO + MINUTE).reasons(jobs[1])
    assert describe(reason, config.settings) == (
        "Team a lets the submitter use 2 GPUs, and they are using 2; this job needs 1. It clears when a job ends."
    )


@pytest.mark.parametrize("seed", range(30))
def test_however_a_team_orders_its_jobs_no_other_teams_job_moves(seed):
    random, policy = Random(seed), ["priority-fifo", "fifo", "fair-share"][seed % 3]
    users = "users: [{username: ada, quota: {max_concurrent_gpus: 8, priority: 1}}]"
    config = cluster(f"1x1 a:- b:- enforce=false queue_policy={policy}", users)
    rows = (f"{team} 1 user={random.choice(['ada', 'bo', 'cy'])}" for team in "ab" * 8)
    snapshot = Snapshot(config, unfinished(config, ",".join(rows)))
    snapshot.checks_membership = False

    def queue():
        order = Order(snapshot, ZERO)
        jobs = sorted(snapshot.jobs.values(), key=order.key)
        assert [order.place(job) for job in jobs] == list(range(1, len(jobs) + 1))
        assert [start.job.id for start in plan(snapshot, ZERO).starts] == [jobs[0].id]
        return [job.id for job in jobs]

    for _ in range(5):
        before, last = queue(), random.random() < 0.5
        ours = [id for id in before if id % 2]
        chosen = random.sample(ours, random.randint(1, 3))
        for id, place in Order(snapshot, ZERO).moved("a", chosen, last=last).items():
            snapshot.put(snapshot.jobs[id]._replace(place=place))
        rest = [id for id in ours if id not in chosen]
        wanted = iter(rest + chosen if last else chosen + rest)
        assert queue() == [next(wanted) if id % 2 else id for id in before]
