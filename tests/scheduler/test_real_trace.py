"""Jobs of the Venus trace, as real processes under their teams' real limits."""

import csv
from collections import Counter
from itertools import islice

import pytest
import yaml

from tests.support.require import venus_trace
from tests.support.server import Server
from tests.support.two_teams import SUBMIT_MANY
from tests.support.waiting import until

FINISHED = """{ jobs(first: 500, filter: {states: [SUCCEEDED]}) {
    nodes { gpus gpuSeconds team { key } attempts { startedAt endedAt } } } }"""


def test_jobs_from_the_trace_run_within_their_teams_limits_and_are_metered():
    cluster_path, jobs_path = venus_trace()
    cluster_file = yaml.safe_load(cluster_path.read_text())
    cluster_file["settings"]["preemption"] = False
    limits = {team["key"]: team["quota"]["max_concurrent_gpus"] for team in cluster_file["teams"]}
    with jobs_path.open() as file:
        rows = list(islice(csv.DictReader(file), 5000, 5200))
    asked = [
        {"project": r["project"], "profile": "v100", "gpus": int(r["gpus"]), "command": ["sleep", "0.2"]} for r in rows
    ]
    with Server() as server:
        server.apply(cluster_file)
        server.ask("admin", SUBMIT_MANY, jobs=asked)
        count = "{ jobs(first: 0, filter: {states: [SUCCEEDED]}) { totalCount } }"
        until("all have succeeded", lambda: server.ask("admin", count)["totalCount"] == len(asked), 180)
        jobs, usage = server.ask("admin", FINISHED)["nodes"], server.ask("admin", "{ usage { gpuSeconds } }")

    in_use, peaks = Counter(), Counter()
    edges = ("startedAt", 1), ("endedAt", -1)
    for _, gpus, team in sorted(
        (j["attempts"][0][edge], sign * j["gpus"], j["team"]["key"]) for j in jobs for edge, sign in edges
    ):
        in_use[team] += gpus
        peaks[team] = max(peaks[team], in_use[team])
    assert all(peak <= limits[team] for team, peak in peaks.items())
    assert any(sum(job["gpus"] for job in asked if job["project"] == team) > limit for team, limit in limits.items())
    assert all(job["gpuSeconds"] >= 0.2 * job["gpus"] for job in jobs)
    assert usage["gpuSeconds"] == pytest.approx(sum(job["gpuSeconds"] for job in jobs))
