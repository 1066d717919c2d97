"""Worked cases on the virtual clock. `tests.support.stories` explains the rows."""

from datetime import datetime

import pytest

from policy.model.units import MINUTE, to_instant
from tests.support.stories import check


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


QUEUE = {
    "first come, first served": "1x4 a:- | x a 4 0 5, y a 4 1 5, z a 4 1 5 | x 0-5, y 5-10, z 10-15",
    "an ending frees GPUs for a submission of the same instant": "1x4 a:- | x a 4 0 5, y a 4 5 5 | y 5-10",
    "a file need not be in order of time": "1x4 a:- | late a 4 3 5, early a 4 0 5 | early 0-5, late 5-10",
    "a job of no length frees its GPUs at once": "1x4 a:- | x a 4 0 0, y a 4 0 5 | x 0-0, y 0-5",
    "small jobs pass a large one": "1x4 a:- | x a 3 0 20, big a 4 1 5, s a 1 2 5 | s 2-7, big 20-25",
    "the fullest node is chosen": "2x4 a:- | x a 3 0 9, y a 2 0 9, s a 1 1 8, two a 2 2 5 | two 2-7",
    "six GPUs are three on each of two nodes": "2x4 a:- | x a 6 0 9, y a 2 1 5, z a 1 2 3 | y 9-14, z 2-5",
    "a job may ask to be spread": "2x4 a:- | x a 2 0 9 nodes=2, y a 4 1 5 | y 9-14",
    "five GPUs cannot be shared by two nodes": "2x4 a:- | x a 5 0 5, y a 4 0 5 nodes=3 | x TOO_LARGE, y TOO_LARGE",
    "a cap holds a job while GPUs idle": "1x8 a:3 preemption=false | x a 2 0 9, y a 2 1 5, z a 1 2 5 | y 9-14, z 2-7",
    "a cap spans series": "1x4 t=1x4 a:4 preemption=false | x a 3 0 9, y a 2 1 5 series=t | y 9-14",
    "a grandparent's cap binds": "1x8 r:4 r/p:- p/a:8 r/b:8 preemption=false | x a 3 0 9, y b 2 1 5 | y 9-14",
    "a project with no team meets no team gate": "1x8 a:0 preemption=false | x - 8 0 5, y a 1 0 5 | x 0-5, y waits",
    "soft mode neither caps nor reclaims": "1x4 a:4 b:0 enforce=false | x b 4 0 50, y a 4 20 5 | x 0-50, y 50-55",
    "a starving job reserves": "1x4 a:- reserve_after=5m | x a 2 0 20, big a 4 1 5, s a 2 6 30 | big 20-25, s 25-55",
    "not before it has starved": "1x4 a:- reserve_after=5m | x a 2 0 20, big a 4 1 5, s a 2 5 30 | s 5-35, big 35-40",
    "nor with reserve_after off": "1x4 a:- reserve_after=off | x a 2 0 900, big a 4 1 5, s a 2 800 9 | s 800-809",
    "it holds only the emptiest node": (
        "2x4 a:- reserve_after=1m | x a 3 0 30, y a 2 0 20, big a 4 1 5, s a 1 5 9, t a 1 6 9"
        "| s 5-14, t 14-23, big 20-25"
    ),
    "a job that a cap holds reserves nothing": (
        "1x4 a:2 b:- reserve_after=1m preemption=false | x a 2 0 30, big a 2 1 5, s b 2 9 5 | s 9-14"
    ),
    "only the first starving job reserves": (
        "3x2 a:- reserve_after=1m | x a 3 0 30 nodes=3, p a 2 1 5, q a 2 1 5, s a 2 9 5 nodes=2 | s 9-14"
    ),
}

RECLAIM = {
    "idle GPUs are lent": "1x8 a:6 b:2 | x b 8 0 30 | x 0-30",
    "the youngest goes": "1x4 a:2 b:2 | old b 2 0 60, new b 2 1 60, t a 2 15 5 | old 0-60, new 1-15R 20-66, t 15-20",
    "of equal age, the later submitted": "1x4 a:2 b:2 | p b 2 0 60, q b 2 0 60, t a 2 15 5 | p 0-60, q 0-15R 20-65",
    "age is that of the attempt": (
        "1x4 a:2 b:0 c:2 | p b 2 0 99, k c 2 0 30, t a 2 11 30, q b 2 12 99, u a 2 55 5"
        "| p 0-11R 30-118, q 41-55R 60-145"
    ),
    "protection ends to the minute": "1x4 a:4 b:0 | x b 4 2 60, t a 1 3 5 | x 2-12R 17-67, t 12-17",
    "each attempt is protected anew": "1x4 a:4 b:0 | x b 4 0 40, t a 4 10 5, u a 4 16 5 | x 0-10R 15-25R 30-50",
    "a taker that would borrow takes nothing": "1x4 a:2 b:0 | x b 4 0 60, t a 3 15 5 | x 0-60, t 60-65",
    "a team does not take from itself": "1x4 a:2 b:4 | x a 4 0 60, t a 1 15 5 | x 0-60, t 60-65",
    "one victim may exceed its team's excess": "1x8 a:1 b:7 | x b 8 0 60, t a 1 15 5 | x 0-15R 20-65",
    "borrowing in one series exposes jobs in another": (
        "1x4 t=1x4 a:4 b:4 | x b 4 0 60, y b 4 1 60 series=t, k a 4 15 5 | x 0-15R 20-65, y 1-61"
    ),
    "a reclaimed job keeps its place": "1x4 a:4 b:0 | x b 4 0 20, y b 4 1 5, t a 4 15 5 | x 0-15R 20-25, y 25-30",
    "no-borrow waits though GPUs idle": "1x8 a:2 | x a 2 0 20, y a 2 1 5 no-borrow, z a 2 2 5 | y 20-25, z 2-7",
    "a job's own grace is waited for": "1x4 a:4 b:0 grace_period=1m | x b 4 0 30 grace=4, t a 4 15 5 | t 19-24",
    "a taker starts elsewhere if it can do so sooner": (
        "2x2 a:2 b:0 c:2 grace_period=5m | k c 2 0 16, x b 2 0 60, t a 2 15 30 | t 16-46, x 0-15R 20-65"
    ),
    "several nodes are cleared for one job": (
        "3x2 a:4 b:0 c:2 | x b 2 0 60, k c 2 0 60, y b 2 1 60, t a 4 15 5 | x 0-15R 20-65, y 1-15R 20-66, k 0-60"
    ),
    "the manual's example, in a full department": (
        "2x8 p:8 p/a:4 p/b:4 c:4 | x b 4 0 60, y b 4 1 60, z c 8 2 60, t a 4 15 5 | x 0-60, y 1-15R 20-66, z 2-62"
    ),
    "the manual's example, in a department with room": (
        "2x8 p:12 p/a:4 p/b:4 c:4 | x b 4 0 60, y b 4 1 60, z c 8 2 60, t a 4 15 5 | y 1-61, z 2-15R 20-67"
    ),
    "siblings lend to each other": "1x4 p:4 p/a:2 p/b:2 | x b 4 0 60, t a 2 15 5 | x 0-15R 20-65",
    "a department within its guarantee shields its teams": "1x4 p:4 p/b:1 a:2 | x b 4 0 60, t a 2 15 5 | x 0-60",
    "a team within its guarantee is safe in a borrowing department": (
        "1x4 p:2 p/b:2 p/c:0 a:2 | y c 2 0 60, x b 2 1 60, t a 2 15 5 | x 1-61, y 0-15R 20-65"
    ),
    "teams under one limit do not take from each other": "1x4 p:2 p/a:- p/b:- | x b 4 0 60, t a 1 15 5 | x 0-60",
    "a full department takes nothing from outside": (
        "1x4 p:2 p/a:2 p/b:2 c:0 | x b 2 0 60, y c 2 1 60, t a 2 15 5 | x 0-60, y 1-61, t 60-65"
    ),
    "pausing a sibling entitles the taker to an outsider's GPUs": (
        "1x4 p:4 p/a:4 p/b:0 c:0 | x b 2 0 60, y c 2 1 60, t a 4 15 5 | x 0-15R 20-65, y 1-15R 20-66, t 15-20"
    ),
    "a parent's ceiling is made room under, with no wait for the grace": (
        "1x8 p:2+2 p/a:2 p/b:2 grace_period=3m | x b 4 0 60, t a 2 15 5 | x 0-15R 20-65, t 15-20"
    ),
}

FAULTS = {
    "many evicted where one would do": (
        "2x4 a:4 b:0 c:4 | k c 1 0 99, s1 b 1 2 99, s2 b 1 3 99, s3 b 1 4 99, big b 4 1 99, t a 4 20 5"
        "| big 1-20R 25-105, s1 2-101, s2 3-102, s3 4-103"
    ),
    "evictions after which the taker cannot start": "1x4 a:4 b:0 c:1 | k c 1 0 50, x b 3 0 40, t a 4 15 5 | x 0-40",
    "the victim readmitted before the taker": (
        "1x4 a:4 b:0 grace_period=1m | x b 2 0 30, y b 2 0 30 grace=5, t a 4 15 5 | x 0-15R 25-40, t 20-25"
    ),
    "a third job taking GPUs while victims stop one by one": (
        "1x4 a:4 b:0 c:2 grace_period=1m | x b 2 0 30, y b 2 0 30 grace=5, t a 4 15 5, s c 2 17 5 | t 20-25, s 25-30"
    ),
    "two takers counting the same GPUs": (
        "1x4 a:2 c:2 b:0 grace_period=2m | x b 2 0 60, y b 2 1 60, t a 2 15 9, u c 2 16 9 | t 17-26, u 18-27"
    ),
    "a later taker starting on the free GPUs that are held for an earlier one": (
        "1x6 a:4 c:2 b:0 grace_period=2m | x b 2 0 60, y b 2 1 60, u c 2 16 9, t a 4 15 9 | t 17-26, u 18-27"
    ),
    "a second victim although the first frees enough for both": (
        "1x6 a:2 c:2 b:0 grace_period=2m | x b 2 0 60, y b 4 1 60, t a 2 15 9, u c 2 16 9 | x 0-60, t 17-26, u 17-26"
    ),
    "scattered GPUs freed for a whole-node job": (
        "2x4 a:4 b:0 c:4 | k c 4 0 50 nodes=2, x b 2 0 40, y b 2 0 40, t a 4 15 5 | x 0-40, y 0-40, t 50-55"
    ),
    "a hold lost because the taker's team began to borrow": (
        "1x4 t=1x4 a:4 b:0 grace_period=5m | x b 4 0 60, k a 4 15 9, o a 2 16 30 series=t | k 20-29, o 16-46"
    ),
    "two takers passing their guarantee together": (
        "1x4 a:2 b:0 grace_period=2m | x b 2 0 60, y b 2 1 60, t a 2 15 9, u a 2 15 9 | x 0-60, t 17-26"
    ),
}

ADA = "users: [{username: ada, quota: {max_concurrent_gpus: 4, %s}}]"
TEAM = "{rates: [{series: g, price: '1'}], teams: [{key: a, %s}]}"
LIMITS = {
    "a personal limit refuses": ("1x8 a:- | x a 3 0 9, y a 2 1 5 | y CONCURRENT_GPUS", ADA % ""),
    "unless the job waits for quota": ("1x8 a:- | x a 3 0 9, y a 2 1 5 wait | y 9-14", ADA % ""),
    "but not for what will never clear": ("1x8 a:- | x a 5 0 9 wait | x CONCURRENT_GPUS", ADA % ""),
    "a sweep runs at the job limit": (
        "1x8 a:- | x a 1 0 5 wait, y a 1 0 5 wait, z a 1 0 5 wait | x 0-5, y 0-5, z 5-10",
        ADA % "max_concurrent_jobs: 2",
    ),
    "daily hours count a running job": (
        "1x8 a:- | x a 2 0 99, y a 1 30 5, z a 1 30 5 wait | y DAILY_GPU_HOURS, z 1440-1445",
        ADA % "daily_gpu_hours: 1",
    ),
    "priority passes earlier jobs": (
        "1x4 a:- | x a 4 0 5 user=bo, y a 4 1 5 user=bo, z a 4 2 5 | z 5-10, y 10-15",
        ADA % "priority: 1",
    ),
    "a guarantee passes priority": (
        "1x4 a:0 b:8 | x b 4 0 5 user=bo, z a 4 1 5, y b 4 2 5 user=bo | y 5-10, z 10-15",
        ADA % "priority: 1",
    ),
    "a team's job limit is not lent": (
        "1x8 a:8 | x a 1 0 9, y a 1 1 5 | y 9-14",
        TEAM % "quota: {max_concurrent_jobs: 1}",
    ),
    "a taker that another limit holds pauses nobody": (
        "1x4 a:4 b:0 | k a 1 0 30, x b 3 0 25, t a 2 15 5 | x 0-25, t 30-35",
        TEAM % "quota: {max_concurrent_jobs: 1}",
    ),
    "a series' own limit is a guarantee": (
        "1x4 a:- b:0 | x b 4 0 60, big a 3 12 5, t a 2 15 5 | x 0-15R 20-65, t 15-20",
        TEAM % "quota: {series: {g: {max_concurrent_gpus: 2}}}",
    ),
    "a budget holds until June": ("1x4 a:- | x a 1 0 60, y a 1 60 5 | y 41760-41765", TEAM % "monthly_budget: '1'"),
    "a budget of nothing holds for ever": ("1x4 a:- | x a 1 0 5 | x waits", TEAM % "monthly_budget: '0'"),
    "spent hours do not hold a paused job again": (
        "1x4 a:0 b:4 | x a 4 0 60, t b 4 30 5 | x 0-30R 35-65",
        TEAM % "quota: {daily_gpu_hours: 1}",
    ),
}


@cases(QUEUE)
def test_the_queue(case):
    check(case)


@cases(RECLAIM)
def test_borrowing_and_reclaim(case):
    check(case)


@cases(FAULTS)
def test_never_happens(case):
    check(case)


@cases(LIMITS)
def test_limits(case):
    check(*case)


def windows(opens, closes, days="mon, tue, wed, thu, fri, sat, sun", series="g"):
    return f"series: [{{id: {series}, windows: [{{days: [{days}], from: '{opens}', to: '{closes}'}}]}}]"


WINDOWS = {
    "a job waits, runs, and is paused": ("1x4 a:- | x a 1 0 90 | x 60-120W 1500-1530", windows("01:00", "02:00")),
    "one that ends at the close has finished": ("1x4 a:- | x a 1 0 60 | x 60-120", windows("01:00", "02:00")),
    "Sunday's window is open early on Monday": (
        "1x4 a:- | x a 1 0 70 | x 0-60W 9960-9970",
        windows("22:00", "01:00", "sun"),
    ),
    "whole days join up": ("1x4 a:- | x a 1 0 2900 | x 0-2880W 10080-10100", windows("00:00", "00:00", "mon, tue")),
    "other series stay open": ("1x4 t=1x4 a:- | x a 1 0 5 series=t | x 0-5", windows("01:00", "02:00")),
}


@cases(WINDOWS)
def test_windows(case):
    check(*case)


CLOCK_CHANGES = {
    "a night of 23 hours": ("2027-03-28T00:00+01:00", "x a 1 0 400 | x 0-300W 1380-1480", "00:00", "06:00"),
    "a night of 25 hours": ("2027-10-31T00:00+02:00", "x a 1 0 430 | x 0-420W 1500-1510", "00:00", "06:00"),
    "an opening that the clock skips": (
        "2027-03-28T00:00+01:00",
        "x a 1 0 70 | x 120-180W 1530-1540",
        "02:30",
        "04:00",
    ),
    "a window that the clock skips": ("2027-03-28T00:00+01:00", "x a 1 0 5 | x 1510-1515", "02:10", "02:50"),
    "an opening that comes twice": ("2027-10-31T00:00+02:00", "x a 1 0 160 | x 150-300W 1650-1660", "02:30", "04:00"),
}


@cases(CLOCK_CHANGES)
def test_windows_follow_the_wall_clock_when_it_changes(case):
    midnight, row, opens, closes = case
    zero = to_instant(datetime.fromisoformat(midnight))
    check(f"1x4 a:- timezone=Europe/Berlin | {row}", windows(opens, closes), zero=zero)


def test_daily_hours_clear_after_25_hours_when_the_clocks_go_back():
    zero = to_instant(datetime.fromisoformat("2027-10-31T00:00+02:00"))
    row = "1x4 a:- timezone=Europe/Berlin | x a 1 0 60, y a 1 60 5 | y 1500-1505"
    check(row, TEAM % "quota: {daily_gpu_hours: 1}", zero=zero)


def test_a_pause_loses_the_work_since_the_last_checkpoint():
    check("1x4 a:4 b:0 | x b 4 0 60, t a 4 27 3 | x 0-27R 30-70", checkpoint_every_us=10 * MINUTE)


def test_a_job_gets_through_the_one_opening_that_is_long_enough():
    week = "series: [{id: g, windows: [{from: '01:00', to: '01:10'}, {days: [wed], from: '03:00', to: '05:00'}]}]"
    row = "1x4 a:- | x a 1 0 90 | x 60-70W 1500-1510W 2940-2950W 3060-3150"
    check(row, week, checkpoint_every_us=60 * MINUTE)


def test_a_simulation_ends_although_windows_go_on_opening_for_jobs_that_never_start():
    row = "1x4 t=1x4 a:0 preemption=false | x a 1 0 5, y a 1 0 5 series=t | x waits, y waits"
    check(row, windows("01:00", "02:00"), windows("03:00", "04:00", series="t"))
