"""Expected starts, held against what then happens."""

from random import Random

import pytest

from policy.model.jobs import JobState
from policy.model.units import MINUTE
from policy.scheduling.snapshot import Snapshot
from policy.simulation.forecast import Assumption, Forecast, ForecastStatus, describe
from policy.simulation.replay import Replay
from tests.support.random_clusters import BEGINS, random_arrivals, random_config
from tests.support.stories import ZERO, cluster, rebuilt, unfinished


def forecast_of(snapshot, now):
    forecast = Forecast(rebuilt(snapshot), now)
    while forecast.step():
        pass
    return forecast


def test_with_true_time_limits_and_no_new_submissions_each_expected_start_is_the_actual_one():
    compared = resumed = 0
    for seed in range(200):
        random = Random(seed)
        config = random_config(random)
        # What happens is driven by each job's work. The forecast sees only the snapshot, and so only the limits.
        arrivals = [
            a._replace(job=a.job._replace(time_limit_us=a.work_us)) for a in random_arrivals(random, config, 14)
        ]
        world = Replay(Snapshot(config), BEGINS, arrivals)
        while world.next_at is not None and world.next_at <= arrivals[-1].job.submitted_at:
            world.step()
        for _ in range(random.randrange(4)):
            world.step()
        jobs = dict(world.snapshot.jobs)
        paused = [id for id, job in jobs.items() if job.state is JobState.PAUSED]
        waiting = paused + [id for id, job in jobs.items() if job.state is JobState.QUEUED]
        forecast = forecast_of(world.snapshot, world.now)

        actual = {}
        while decided := world.step():
            for start in decided.starts:
                actual.setdefault(start.job.id, world.now)
        for id in waiting:
            assert forecast.start_of(id) == actual.get(id), f"seed {seed}, job {id}"
            assert forecast.status(jobs[id]) is (ForecastStatus.KNOWN if id in actual else ForecastStatus.BLOCKED)
        compared += len(actual.keys() & waiting)
        resumed += len(paused)
    assert compared > 300
    assert resumed > 10


WINDOW = "series: [{id: g, windows: [{from: '00:00', to: '01:00'}]}]"
TEAM = "{rates: [{series: g, price: '1'}], teams: [{key: a, %s}]}"
CASES = {
    "a time limit": ("1x4 a:- | a 4 on=g-1 limit=50, a 1", "{}", 50),
    "the limits of jobs that have yet to start": ("1x4 a:- | a 4 on=g-1 limit=50, a 4 limit=5, a 1", "{}", 55),
    "a minimum runtime and a grace": ("1x4 a:4 b:0 grace_period=2m | b 4 on=g-1 since=25, a 1", "{}", 37),
    "GPUs being released": ("1x4 a:- grace_period=3m | a 4 on=g-1 stopped=29, a 1", "{}", 32),
    "a window": ("1x4 a:- | a 4 on=g-1 limit=70, a 1", WINDOW, 1450),
    "midnight": ("1x4 a:- | a 2 on=g-1, a 1", TEAM % "quota: {daily_gpu_hours: 1}", 1440),
    "the month's turn": ("1x4 a:- | a 2 on=g-1, a 1", TEAM % "monthly_budget: '1'", 29 * 1440),
    "a job with no time limit": ("1x4 a:- | a 4 on=g-1, a 1", "{}", ForecastStatus.NO_TIME_LIMIT),
    "one that has yet to start": ("1x4 a:- | a 4 on=g-1 limit=50, a 4, a 1", "{}", ForecastStatus.NO_TIME_LIMIT),
    "one that each window resumes": (
        "1x4 a:- reserve_after=off | a 4 on=g-1, a 1",
        WINDOW,
        ForecastStatus.NO_TIME_LIMIT,
    ),
    "a limit that it can never pass": ("1x4 a:1+0 | a 2", "{}", ForecastStatus.BLOCKED),
}


@pytest.mark.parametrize(("row", "changes", "expected"), CASES.values(), ids=CASES)
def test_the_last_jobs_start_follows_from(row, changes, expected):
    words, rows = row.split("|")
    config = cluster(words, changes)
    jobs = unfinished(config, rows)
    forecast = forecast_of(Snapshot(config, jobs), ZERO + 30 * MINUTE)
    start = forecast.start_of(jobs[-1].id)
    assert (forecast.status(jobs[-1]) if start is None else (start - ZERO) / MINUTE) == expected


def test_a_forecast_that_was_cut_short_says_so():
    config = cluster("1x4 a:-")
    jobs = unfinished(config, "a 4 limit=5, a 4 limit=5, a 4")
    forecast = Forecast(Snapshot(config, jobs), ZERO)
    forecast.step()
    forecast.close()
    assert [forecast.status(job) for job in jobs] == ["KNOWN", "TOO_FAR", "TOO_FAR"]


def test_a_start_names_what_it_assumes():
    config = cluster("1x4 a:4 b:0")
    forecast = forecast_of(Snapshot(config, unfinished(config, "b 4 on=g-1, a 1")), ZERO)
    start = forecast.start_of(2)
    assert Assumption.TIME_LIMITS not in forecast.assumptions(start)
    assert describe(ForecastStatus.KNOWN, start, forecast.assumptions(start), config.settings) == (
        "Expected to start at 2027-05-03 00:10 UTC, if nothing new is submitted, no quota, setting or hardware changes,"
        " and jobs with no time limit go on running."
    )
