"""Scheduling cases in one row of text each.

A row is `cluster | jobs | expected`. The cluster is words:

    2x8, t4=1x4     nodes x GPUs of the series `g`, or of a named one
    a:4             a team with a GPU limit; `a:-` has none, `a:4+2` has a borrow limit, `p/a:4` has the parent p
    grace_period=1m a setting; the defaults here are enforce, preemption, a minimum runtime of 10m and no grace

A job is `id team GPUs minute-submitted minutes-of-work`, then perhaps `user=`, `series=`, `nodes=`, `grace=`,
`limit=`, `cpus=`, `gb=`, `no-borrow`, `resumable` or `wait`. Times are minutes. Expected are its attempts, marked
R (reclaimed), Y (yielded), M (moved), W (window closed), B (booked), D (drained) or T (time limit).
"""

import re
from dataclasses import replace
from datetime import datetime

import yaml

from policy.model.config import Config
from policy.model.jobs import EndedBy, Job, JobState, Run
from policy.model.specs import Submission
from policy.model.units import MINUTE, format_instant, to_instant
from policy.scheduling.snapshot import Snapshot
from scheduler.simulation.results import Outcome
from scheduler.simulation.simulator import Workload, simulate
from services.config.cluster_file import merge_cluster_file

ZERO = to_instant(datetime.fromisoformat("2027-05-03T00:00:00Z"))
"""A Monday."""


def cluster(words, *changes):
    settings = {"enforce": True, "preemption": True, "min_runtime": "10m", "grace_period": "0s"}
    series, teams = [], []
    for word in words.split():
        if found := re.fullmatch(r"(?:(\w+)=)?(\d+)x(\d+)", word):
            series.append({"id": found[1] or "g", "nodes": int(found[2]), "gpus_per_node": int(found[3])})
        elif found := re.fullmatch(r"(?:(\w+)/)?(\w+):(?:-|(\d+)(?:\+(\d+))?)", word):
            quota = found[3] and {"max_concurrent_gpus": found[3], "borrow_limit": found[4]}
            teams.append({"key": found[2], "parent": found[1], "quota": quota, "projects": [found[2]]})
        else:
            key, settings[key] = word.split("=")
    config = Config()
    for text in yaml.safe_dump({"settings": settings, "series": series, "teams": teams}), *changes:
        config = merge_cluster_file(config, text)
    return config


def at(minute):
    return format_instant(ZERO + minute * MINUTE)


def booked(*rows):
    """A cluster file of bookings, each `team GPUs minute-from minute-to`, then perhaps the series."""
    fields = ((*row.split(), "g") for row in rows)
    listed = [{"team": f[0], "gpus": f[1], "from": at(int(f[2])), "to": at(int(f[3])), "series": f[4]} for f in fields]
    return yaml.safe_dump({"bookings": listed})


def _spec(config, team, gpus, at, options):
    return Submission(
        project=team,
        profile=options.get("series", "g"),
        series=options.get("series", "g"),
        gpus=int(gpus),
        nodes=int(options["nodes"]) if "nodes" in options else None,
        time_limit_us=_minutes(options, "limit"),
        grace_us=_minutes(options, "grace"),
        no_borrow="no-borrow" in options,
        cpus=float(options["cpus"]) if "cpus" in options else None,
        memory_gb=float(options["gb"]) if "gb" in options else None,
        resumable="resumable" in options,
        wait_for_quota="wait" in options,
        username=options.get("user", "ada"),
        team_path=config.path(None if team == "-" else team),
        submitted_at=at,
    )


def _options(words):
    return {key: value for key, _, value in (word.partition("=") for word in words)}


def _minutes(options, key):
    return int(options[key]) * MINUTE if key in options else None


def submissions(config, rows, zero=ZERO):
    found = []
    for row in rows.split(","):
        id, team, gpus, at, work, *rest = row.split()
        spec = _spec(config, team, gpus, zero + int(at) * MINUTE, _options(rest))
        found.append(Workload(id, spec, int(work) * MINUTE))
    return found


def unfinished(config, rows):
    """Jobs with ids from 1, each `team GPUs`, then perhaps `on=node+node`, `since=`, `stopped=` and `limit=` in
    minutes, and `hold=node`."""
    jobs = []
    for id, row in enumerate(rows.split(","), 1):
        team, gpus, *rest = row.split()
        options = _options(rest)
        since = ZERO + (_minutes(options, "since") or 0)
        job = Job.of(id, _spec(config, team, gpus, since, options))
        if "hold" in options:
            job = job._replace(hold=tuple(options["hold"].split("+")))
        if "on" in options:
            stopped_at = ZERO + _minutes(options, "stopped") if "stopped" in options else None
            state = JobState.PAUSED if stopped_at else JobState.RUNNING
            run = Run(tuple(options["on"].split("+")), since, stopped_at, stopped_at and EndedBy.DRAINED)
            job = job._replace(state=state, run=run._replace(ended_at=stopped_at))
        jobs.append(job)
    return jobs


def rebuilt(snapshot):
    """The same state, with nothing remembered."""
    return Snapshot(snapshot.config, snapshot.jobs.values(), snapshot.meter.copy(), snapshot.observed)


def told(job, zero):
    spans = [
        f"{(a.start - zero) / MINUTE:g}-{(a.end - zero) / MINUTE:g}{a.ended_by[0].strip('F')}" for a in job.attempts
    ]
    return job.refusal or " ".join(spans + ["waits"] * (job.outcome is Outcome.WAITING))


def check(row, *changes, zero=ZERO, closed=None, **options):
    words, jobs, expected = row.split("|")
    config = replace(cluster(words, *changes), **closed or {})
    simulation = simulate(config, submissions(config, jobs, zero), **options)
    wanted = dict(part.strip().split(" ", 1) for part in expected.split(","))
    assert {job.id: told(job, zero) for job in simulation.jobs if job.id in wanted} == wanted
