"""A full cluster: the promises that always hold, and the bargain that a site and a job may choose."""

import pytest

from policy.model.units import MINUTE
from policy.model.wording import describe
from policy.scheduling.plan import plan
from policy.scheduling.snapshot import Snapshot
from tests.support.stories import ZERO, check, cluster, unfinished

STORIES = {
    "victims are found by node where the youngest would use up the excess": (
        "2x2 a:2 b:2 | w b 1 0 99, x b 1 0 3, y b 1 1 99, z b 1 2 99, v b 1 4 99, t a 2 20 10"
        "| t 20-30, y 1-20R 30-110, z 2-20R 30-111, w 0-99, v 4-103"
    ),
    "no borrower starts in the way of a job that waits for a minimum runtime": (
        "1x4 a:4 b:0 | x b 2 0 99, t a 4 1 10, y b 2 5 10 | t 10-20, y 20-30"
    ),
    "a job that never borrows is passed over": (
        "1x4 a:2 b:2 | x b 2 0 99, n b 2 1 99 no-borrow, t a 2 20 10 | x 0-99, n 99-198, t 20-30"
    ),
    "its team's older job goes in its place": (
        "1x4 a:2 b:2 | n b 2 0 99 no-borrow, x b 2 0 99, t a 2 20 10 | n 0-99, x 0-20R 30-109"
    ),
    "a large job holds room under its team's limit": (
        "1x8 a:2 preemption=false reserve_after=5m | x a 1 0 10, big a 2 1 10, y a 1 2 10, z a 1 11 10"
        "| y 2-12, big 12-22, z 22-32"
    ),
    "while a long job keeps it out anyway, later jobs share only what it will leave": (
        "1x8 a:4 preemption=false reserve_after=5m | x a 2 0 99, big a 3 1 10, y a 1 10 999, z a 1 11 9"
        "| y 10-1009, big 99-109, z 109-118"
    ),
    "a stream of long jobs does not keep it out either": (
        "1x8 a:4 preemption=false reserve_after=5m | x a 2 0 999, y a 1 0 90, big a 2 1 10, z a 1 70 90,"
        "v a 1 140 90 | z 70-160, big 160-170, v 170-260"
    ),
    "one that can never fit holds nothing": (
        "1x8 a:2 preemption=false reserve_after=5m | big a 3 0 10, z a 1 11 10 | big waits, z 11-21"
    ),
    "a borrower gives way after its turn, and the next turn is twice as long": (
        "1x4 a:0 turn=20m | x a 4 0 99 resumable, y a 4 5 10 resumable, z a 4 31 10 limit=15"
        "| x 0-20Y 30-70Y 80-119, y 20-30, z 70-80"
    ),
    "a job that would not give way takes no turn": "1x4 a:0 turn=20m | x a 4 0 99 resumable, y a 4 5 10 | y 99-109",
    "work within a guarantee never yields": "1x4 a:4 b:0 turn=20m | x a 4 0 99 resumable, y b 4 5 9 resumable | x 0-99",
    "with no minimum runtime, a job that waits out a grace is not waited for without end": (
        "1x4 a:0 b:2 turn=20m min_runtime=0s grace_period=1m | x a 4 0 30 resumable, y a 4 5 10 resumable, t b 4 6 1"
        "| y 21-31"
    ),
    "a short job runs on reserved GPUs if it will be gone in time": (
        "1x4 a:- reserve_after=5m | x a 2 0 30 limit=30, big a 4 1 10, s a 2 10 5 limit=20, l a 2 10 5 limit=21"
        "| s 10-15, big 30-40, l 40-45"
    ),
    "a resumable guest yields as soon as that lets the holder start": (
        "1x4 a:- reserve_after=5m | x a 2 0 30, big a 4 1 10, g a 2 10 50 resumable | big 30-40, g 10-30Y 40-70"
    ),
    "it does so even if its team has come within its guarantee": (
        "1x4 t=1x4 a:2 b:0 c:- reserve_after=5m | x c 2 0 30, big c 4 1 10, f a 1 9 3 series=t, g a 2 10 50 resumable"
        "| big 30-40, g 10-30Y 40-70"
    ),
    "one guest's time limit does not let in the next": (
        "1x4 a:- reserve_after=5m | x a 2 0 20 limit=900, big a 4 1 10, g a 2 10 20 limit=800, h a 2 21 20 limit=700"
        "| g 10-30, big 30-40"
    ),
    "nor does a time limit of days make a guest": (
        "1x4 a:- reserve_after=5m | x a 2 0 20 limit=9000, big a 4 1 10, g a 2 10 20 limit=8000 | big 20-30"
    ),
    "a resumable job moves so that scattered GPUs come together": (
        "2x2 a:2 b:4 | w b 1 0 99, x b 1 0 5, y b 1 1 99 resumable, t a 2 20 10 | t 20-30, y 1-20M 20-100"
    ),
    "fair share puts the team that has used less of its guarantee first": (
        "1x4 a:1 b:1 queue_policy=fair-share | x a 4 0 10, y a 4 1 10, z b 4 2 10 | z 10-20, y 20-30"
    ),
    "a job that has waited long is not passed for ever by lighter users": (
        "1x4 t=1x8 a:99 queue_policy=fair-share reserve_after=5m | own a 8 0 999 series=t, x a 2 0 20 user=bo,"
        "big a 4 1 10, y a 2 10 20 user=bo | big 20-30, y 30-50"
    ),
    "but a backlog does not go first as a whole": (
        "1x4 a:1 b:1 queue_policy=fair-share reserve_after=15m min_runtime=1h | w a 2 0 20, x a 2 0 25, y a 2 0 99,"
        "z a 2 0 99, n b 2 24 10 | y 20-119, n 25-35"
    ),
    "and within a team the person who has used less": (
        "1x4 a:1 queue_policy=fair-share | x a 4 0 10, y a 4 1 10, z a 4 2 10 user=bo | z 10-20, y 20-30"
    ),
}


@pytest.mark.parametrize("row", STORIES.values(), ids=STORIES)
def test_story(row):
    check(row)


@pytest.mark.parametrize(("order", "paused"), [("youngest", "y 5-60R 70-114"), ("least-loss", "x 0-60R 70-109")])
def test_least_loss_spares_the_job_that_would_start_over(order, paused):
    check(f"1x4 a:2 b:2 victim_order={order} | x b 2 0 99 resumable, y b 2 5 99, t a 2 60 10 | {paused}")


def test_least_loss_waits_for_a_young_borrower_rather_than_lose_days_of_work():
    jobs = "x b 6 0 9999, y b 2 2000 99, t a 2 2004 10"
    check(f"1x8 a:2 b:6 victim_order=least-loss | {jobs} | x 0-9999, t 2010-2020")


def test_a_departments_own_job_is_picked_while_the_department_is_still_over():
    config = cluster("1x4 t=1x8 p:8 p/b:1 turn=5m")
    rows = "p 1 on=g-1 resumable, b 3 on=g-1 since=5 resumable, b 5 series=t on=t-1, b 4 resumable"
    assert {stop.job.id for stop in plan(Snapshot(config, unfinished(config, rows)), ZERO + 30 * MINUTE).stops} == {
        1,
        2,
    }


CAUSES = {
    "1x4 a:- reserve_after=1m preemption=false | a 2 on=g-1, a 4, a 1": "Job 2 has waited long, and has reserved them.",
    "1x4 a:4 b:0 | b 2 on=g-1 since=25, a 4, b 1": "Job 2 is within its guarantee and will soon reclaim",
    "1x4 a:2 b:4 | b 4 on=g-1, a 4": "Its team would be over its guarantee with this job, so it cannot reclaim.",
    "1x4 a:- b:0 | b 4 on=g-1, a 4": "No guarantee covers it",
    "1x4 a:4 b:4 | b 4 on=g-1, a 4": "pausing the borrowers that it may would not make room",
    "2x2 a:2 b:2 | b 1 on=g-1 no-borrow, b 1 on=g-1, b 1 on=g-2 no-borrow, b 1 on=g-2, a 2": "never borrow",
    "1x8 a:2 preemption=false reserve_after=1m | a 1 on=g-1, a 2, a 1": "the room that is left is held for job 2",
    "1x4 a:0 turn=1h | a 4 on=g-1 resumable, a 4 resumable": "It can take a turn at 2027-05-03 01:00 UTC",
    "1x4 a:0 turn=1h reserve_after=1m | a 4 on=g-1 resumable, a 4 resumable": "It can take a turn at 2027-05-03 01:00",
    "1x4 a:0 turn=1h | a 4 on=g-1 resumable, a 4": "It could take a turn if it were resumable",
    "1x4 a:2 b:0 reserve_after=1m | b 4 on=g-1 since=25, a 4, a 1 since=30": "Job 2 has waited long",
}


@pytest.mark.parametrize(("row", "sentence"), CAUSES.items())
def test_a_reason_says_what_is_in_the_way(row, sentence):
    words, rows = row.split("|")
    jobs = unfinished(config := cluster(words), rows)
    (reason,) = plan(Snapshot(config, jobs), ZERO + 30 * MINUTE).reasons(jobs[-1])
    assert sentence in describe(reason, config.settings)
