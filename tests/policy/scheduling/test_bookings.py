from random import Random

import pytest

from policy.model.jobs import EndedBy
from policy.model.reasons import GateCode
from policy.model.units import MINUTE
from policy.model.wording import explain
from policy.reports.clashes import clash_of
from policy.scheduling.plan import plan
from policy.scheduling.preemption.victims import reclaimable_from
from policy.scheduling.snapshot import Snapshot
from policy.simulation.forecast import Forecast
from scheduler.simulation.simulator import simulate
from tests.support.stories import ZERO, booked, check, cluster, submissions, unfinished

STORIES = {
    "booked GPUs are cleared at the start, and kept although the team runs nothing": (
        "1x8 a:0 b:0 | x b 8 0 100 | x 0-60B 120-160",
        "a 8 60 120",
    ),
    "the team's job has them within one grace period, past its own limit": (
        "1x8 a:0+0 b:0 grace_period=1m | x b 8 0 100, y a 8 5 30 | x 0-60B 120-160, y 61-91",
        "a 8 60 120",
    ),
    "a job on booked GPUs is not reclaimed before the booking ends": (
        "1x8 a:0 b:8 | y a 8 0 100, x b 8 20 10 | y 0-60R 70-110, x 60-70",
        "a 8 0 60",
    ),
    "only what is lacking is paused, and borrowers before work within a guarantee": (
        "1x8 a:0 b:4 c:0 | x c 2 0 100, z c 2 0 100, w b 4 1 100 | w 1-101, x 0-100, z 0-60B 70-110",
        "a 2 60 70",
    ),
    "what the team already runs counts as its use": (
        "1x8 a:4 b:0 | y a 4 0 100, x b 4 0 100 | y 0-100, x 0-100",
        "a 4 60 90",
    ),
    "GPUs that the team gives up during its booking stay its own": (
        "1x8 a:0 b:0 | y a 8 0 10, x b 8 5 10, z a 8 30 10 | y 0-10, z 30-40, x 60-70",
        "a 8 0 60",
    ),
    "a borrower that could not run its minimum does not start, unless its time limit ends first": (
        "1x8 a:0 b:0 | x b 4 55 20, y b 4 55 4 limit=5 | x 70-90, y 55-59",
        "a 8 60 70",
    ),
    "a resumable job runs up to the start": ("1x8 a:0 b:0 | x b 8 55 20 resumable | x 55-60B 70-85", "a 8 60 70"),
    "where nothing is reclaimed, a job that cannot resume keeps off booked GPUs for a day before": (
        "1x8 a:- b:- preemption=false | x b 4 0 3000, y b 4 100 50, z b 4 1000 50 | x 0-3000, y 100-150, z 2010-2060",
        "a 4 2000 2010",
    ),
    "it holds with nothing enforced": (
        "1x8 a:- b:- enforce=false | x b 8 0 100 resumable, y a 8 60 5 | x 0-60B 70-110, y 60-65",
        "a 8 60 70",
    ),
    "work within a guarantee starts right up to a booking that leaves room for it": (
        "1x8 a:0 b:4 c:0 | x c 4 0 100, w b 4 59 30 | w 59-89, x 0-60B 70-110",
        "a 4 60 70",
    ),
    "a long grace begins early, so that it ends in time": (
        "1x8 a:0 b:0 grace_period=1m | x b 8 0 100 grace=6 resumable, y a 8 60 5 | y 61-66, x 0-60B 70-115",
        "a 8 60 70",
    ),
    "scattered GPUs are gathered for the team's job": (
        "2x4 a:0 b:0 | p b 2 0 99, q b 2 0 5, r b 2 1 99, y a 4 60 5 | y 60-65, p 0-99, r 1-60B 60-100",
        "a 4 60 70",
    ),
    "a job larger than the booking has it, and other GPUs too": (
        "1x8 a:8 b:0 | x b 4 0 100, y a 8 20 10 | y 20-30, x 0-20R 30-110",
        "a 4 0 60",
    ),
    "a department's booking is for its teams, whose own limits still bind": (
        "1x8 p:0+0 p/a:2+0 b:0 | y a 2 0 10, z a 2 0 10 | y 0-10, z 10-20",
        "p 8 0 60",
    ),
    "a job that a booking keeps out reserves nothing meanwhile": (
        "1x8 a:0 b:0 reserve_after=1m | x b 8 0 10, z b 4 5 10 | z 5-15, x 60-70",
        "a 4 0 60",
    ),
    "a job that is partly on booked GPUs does not yield to one that could not have them": (
        "1x8 a:0 b:0 reserve_after=5m grace_period=1m turn=5m | x b 8 0 60 resumable, y a 8 35 60 resumable"
        " | x 0-30B 200-230, y 35-95",
        "a 4 30 200",
    ),
    "scattered booked GPUs are gathered where they keep another team from reclaiming": (
        "2x8 a:8 b:8 c:0 | p c 4 0 900, f c 4 0 5, q c 4 1 900, w b 8 70 10 | w 70-80",
        "a 8 60 500",
    ),
    "a long grace on one booking's GPUs does not delay the next booking": (
        "1x8 a:0 b:0 grace_period=1m | y a 8 5 500 grace=10, z b 8 60 5 | z 61-66",
        "a 8 0 60",
        "b 8 60 120",
    ),
    "two teams' bookings at once": (
        "1x8 a:0 b:0 c:0 | x c 8 0 100, y a 4 0 5 limit=5 no-borrow, z b 4 62 5 | x 0-60B 80-120, y 60-65, z 62-67",
        "a 4 60 70",
        "b 4 60 80",
    ),
}


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_story(story):
    check(story[0], booked(*story[1:]))


def said(config, jobs, minute):
    snapshot = Snapshot(config, jobs)
    reasons = plan(snapshot, ZERO + minute * MINUTE).reasons(jobs[-1])
    return [explain(each, config.settings, can_wait=each.clears_by_itself) for each in reasons]


def test_a_job_that_waits_for_a_booking_says_so():
    config = cluster("1x8 a:4+0 b:0", booked("a 8 60 120"))
    theirs, ours = unfinished(config, "b 2"), unfinished(config, "a 8")
    assert said(config, theirs, 55) == [
        "Team a has booked 8 g GPUs from 2027-05-03 01:00 UTC until 2027-05-03 02:00 UTC, "
        "and this job could not be gone or paused in time. It will start by itself."
    ]
    assert said(config, theirs, 60) == [
        "Team a has booked 8 g GPUs until 2027-05-03 02:00 UTC, and those that are free are kept for it. "
        "It will start by itself."
    ]
    assert said(config, ours, 0) == [
        "Team a may use 4 GPUs with borrowing and is using 0; this job needs 8. "
        "From 2027-05-03 01:00 UTC, jobs that fit in its booking pass this limit. It will start by itself."
    ]


def test_a_booking_passes_no_budget_and_its_own_job_is_not_told_that_gpus_are_short():
    config = cluster("1x8 a:4+0", booked("a 8 0 60"), "teams: [{key: a, monthly_budget: 0}]")
    (job,) = jobs = unfinished(config, "a 8")
    assert [each.inner.code for each in plan(Snapshot(config, jobs), ZERO).reasons(job)] == [GateCode.MONTHLY_BUDGET]


def test_a_job_that_will_fit_in_its_booking_is_not_told_that_waiting_is_not_enough():
    config = cluster("2x8 a:4+0", booked("a 8 0 60"))
    (message,) = said(config, unfinished(config, "a 8 on=g-1, a 8"), 1)
    assert message.endswith("jobs that fit in its booking pass this limit. It will start by itself.")


def test_a_booking_keeps_no_cpus_and_its_job_says_when_those_are_short():
    config = cluster("1x8 a:0 b:0", booked("a 8 0 60"), "series: [{id: g, cpus_per_node: 32}]")
    (message,) = said(config, unfinished(config, "b 0 cpus=4 on=g-1, a 8 cpus=30"), 1)
    assert "on nodes with too few CPUs free" in message


def test_a_job_on_booked_gpus_can_be_reclaimed_from_the_end():
    config = cluster("1x8 a:0", booked("a 4 0 60"))
    jobs = unfinished(config, "a 4 on=g-1, a 4 on=g-1")
    assert [reclaimable_from(Snapshot(config, jobs), job, ZERO) - ZERO for job in jobs] == [60 * MINUTE, 10 * MINUTE]


def test_expected_starts_know_a_booking_that_is_months_away():
    start = 100 * 24 * 60
    config = cluster("1x8 a:4+0 b:0", booked(f"a 8 {start} {start + 60}"))
    forecast = Forecast(Snapshot(config, unfinished(config, "a 8")), ZERO)
    while forecast.step():
        pass
    assert forecast.start_of(1) == ZERO + start * MINUTE


@pytest.mark.parametrize("seed", range(60))
def test_on_any_busy_cluster_booked_gpus_are_free_in_time_and_are_the_teams_alone(seed):
    random = Random(seed)
    choices = ["turn=20m", "queue_policy=fair-share", "preemption=false", "enforce=false", "victim_order=least-loss"]
    settings = " ".join(["grace_period=1m", "reserve_after=40m", *random.sample(choices, 2)])
    gpus, start = random.choice([1, 2, 4, 8]), random.randrange(60, 120)
    config = cluster(f"3x4 a:2 p:4 p/b:2 p/c:2 d:0 {settings}", booked(f"a {gpus} {start} {start + 60}"))
    assert clash_of(config, config.bookings["1"], ZERO) is None
    rows = [
        f"j{number} {random.choice('bcd')} {random.choice([1, 1, 2, 4, 8])} "
        f"{random.randrange(200)} {random.randrange(1, 150)} "
        + random.choice(["", "", "resumable", "limit=30", "resumable grace=4"])
        for number in range(40)
    ]
    comes = random.choice([start, start + 20])
    result = simulate(config, submissions(config, ",".join([f"ours a {gpus} {comes} 10", *rows])))
    ours, *others = result.jobs

    (attempt,), late = ours.attempts, ZERO + (comes + 3) * MINUTE
    # Only to gather whole nodes for it may a job with a long grace be signalled as late as this.
    in_its_way = (job for job in others for each in job.attempts if (each.end, each.ended_by) == (late, EndedBy.BOOKED))
    assert attempt.start <= ZERO + (comes + (4 if gpus > 1 and any(in_its_way) else 1)) * MINUTE
    for minute in {*range(start + 1, start + 60)} - {*range(comes, (attempt.start - ZERO) // MINUTE)}:
        now = ZERO + minute * MINUTE
        assert (
            sum(job.spec.gpus for job in others for each in job.attempts if each.start <= now < each.end) <= 12 - gpus
        )
    for job in others:
        assert job.outcome == "FINISHED" or "preemption=false" in settings
        assert sum(each.ended_by is EndedBy.BOOKED for each in job.attempts) <= 2
