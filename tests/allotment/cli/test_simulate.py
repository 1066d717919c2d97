"""`allot simulate`, from files to what it prints."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from allotment.cli import make_app
from policy.model.errors import Expected

CLUSTER = """
settings: {enforce: true, preemption: true, grace_period: 1m, timezone: Asia/Tokyo}
series: [{id: g, nodes: 1, gpus_per_node: 4}]
rates: [{series: g, price: "1.50"}]
teams:
  - {key: a, quota: {max_concurrent_gpus: 4}, projects: [a]}
  - {key: b, quota: {max_concurrent_gpus: 0}, projects: [b]}
"""
HEADER = "id,user,project,series,gpus,submitted_at,duration_seconds\n"
JOBS = f"""{HEADER}own,ada,a,g,2,2027-05-31T23:30:00,600
lent,bo,b,g,4,2027-05-31T23:00:00,3600
huge,bo,elsewhere,g,5,2027-05-31T23:00:00,60
"""


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, cluster=CLUSTER, jobs=JOBS, encoding="utf-8"):
        (tmp_path / "cluster.yaml").write_text(cluster, encoding)
        if jobs is not None:
            (tmp_path / "jobs.csv").write_text(jobs, encoding)
        command = ["simulate", "cluster.yaml", "jobs.csv", *options]
        return CliRunner().invoke(make_app("simulate"), command, catch_exceptions=False).stdout

    return run


def test_a_project_that_the_cluster_file_lacks_is_named_since_it_may_be_misspelt(simulate):
    simulate()
    result = CliRunner().invoke(make_app("simulate"), ["simulate", "cluster.yaml", "jobs.csv"])
    assert result.stderr == "Projects that cluster.yaml does not name have no team: 'elsewhere'\n"


def test_json_has_every_job_in_the_files_order_and_bills_by_the_services_months(simulate):
    result = json.loads(simulate("--json"))
    assert result["summary"] == {
        "finished": 2,
        "refused": 1,
        "waiting": 0,
        "gpu_seconds": 15_600,
        "reclaims": 1,
        "repeated_gpu_seconds": 0,
        "pauses": {"BOOKED": 0, "DRAINED": 0, "MOVED": 0, "RECLAIMED": 1, "WINDOW": 0, "YIELDED": 0},
        "amount_micros": 6_500_000,
        "mean_wait_seconds": 360,
        "p99_wait_seconds": 660,
        "max_wait_seconds": 660,
    }
    own, lent, huge = result["jobs"]
    assert (own["id"], own["outcome"], own["amount_micros"]) == ("own", "FINISHED", 500_000)
    assert lent["attempts"] == [
        {"start": "2027-05-31T14:00:00Z", "end": "2027-05-31T14:30:00Z", "ended_by": "RECLAIMED"},
        {"start": "2027-05-31T14:41:00Z", "end": "2027-05-31T15:11:00Z", "ended_by": "FINISHED"},
    ]
    assert huge == {"id": "huge", "outcome": "REFUSED", "refusal": "TOO_LARGE", "amount_micros": 0, "attempts": []}
    assert result["bills"] == [
        {"period": "2027-05", "team": "a", "amount_micros": 500_000},
        {"period": "2027-06", "team": "b", "amount_micros": 6_000_000},
    ]


def test_the_table_has_a_line_for_each_team_and_a_total(simulate):
    assert [" ".join(line.split()) for line in simulate("--set", "preemption=false").splitlines()[1:]] == [
        "a 1 0 0 0.3 0s 0s 0 0.50",
        "b 0 0 1 0.0 0s 0s 0 0.00",
        "(no team) 0 1 0 0.0 0s 0s 0 0.00",
        "(all) 1 1 1 0.3 0s 0s 0 0.50",
    ]


def test_files_saved_on_windows_give_the_same_result(simulate):
    saved = {"cluster": CLUSTER.replace("\n", "\r\n"), "jobs": JOBS.replace("\n", "\r\n")}
    assert simulate("--json", **saved, encoding="utf-8-sig") == simulate("--json")


def test_a_job_that_never_reaches_a_checkpoint_is_given_up(simulate):
    cluster = CLUSTER.replace("gpus_per_node: 4", "gpus_per_node: 4, windows: [{from: '09:00', to: '09:20'}]")
    own, lent, _ = json.loads(simulate("--json", "--checkpoint-every", "30m", cluster=cluster))["jobs"]
    assert (own["outcome"], lent["outcome"]) == ("FINISHED", "WAITING")
    assert {attempt["ended_by"] for attempt in lent["attempts"]} == {"WINDOW"}


@pytest.mark.parametrize(
    ("options", "files", "words"),
    [
        (["--set", "preemption"], {}, "--set: 'preemption' is not KEY=VALUE"),
        (["--set", "premption=true"], {}, "--set: .*preemption"),
        (["--set", "grace_period=1h"], {}, "--set: .*grace_period"),
        (["--checkpoint-every", "0s"], {}, "--checkpoint-every"),
        ([], {"cluster": "teams: [{key: a, qota: {}}]"}, "cluster.yaml: line 1.*quota"),
        ([], {"jobs": JOBS.replace(",g,4", ",h,4")}, "jobs.csv: line 3: there is no series"),
        ([], {"jobs": None}, "Cannot read jobs.csv"),
    ],
)
def test_bad_input_is_named(simulate, options, files, words):
    with pytest.raises(Expected, match=words):
        simulate(*options, **files)


def test_it_loads_no_database_or_server(simulate):
    simulate()
    command = [sys.executable, "-X", "importtime", "-m", "allotment", "simulate", "cluster.yaml", "jobs.csv"]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert "scheduler.simulation.simulator" in imports
    assert not [name for name in ("sqlalchemy", "asyncpg", "strawberry", "starlette") if name in imports]


@pytest.mark.parametrize(("cell", "repeated", "yields"), [("TRUE", 0, 1), ("", 0, 0), ("no", 4 * 1800, 0)])
def test_the_resumable_column_decides_what_is_kept_and_who_gives_way(simulate, cell, repeated, yields):
    jobs = f"""{HEADER.strip()},Resumable,time_limit_seconds
own,ada,a,g,2,2027-05-31T23:30:00,600,,
lent,bo,b,g,4,2027-05-31T23:00:00,7200,{cell},
short,bo,b,g,4,2027-06-01T00:00:00,60,,120
"""
    summary = json.loads(simulate("--json", "--set", "turn=15m", jobs=jobs))["summary"]
    assert (summary["repeated_gpu_seconds"], summary["pauses"]["YIELDED"]) == (repeated, yields)


def test_cpus_and_memory_are_counted_and_a_job_with_no_gpu_that_states_them_is_simulated(simulate):
    jobs = f"""{HEADER.strip()},cpus,memory_gb
first,ada,a,g,1,2027-05-31T23:00:00,600,12,
second,ada,a,g,1,2027-05-31T23:00:00,600,12,0
prepare,ada,a,g,0,2027-05-31T23:30:00,60,,1.5
elsewhere,ada,a,,0,2027-05-31T23:30:00,60,4,
"""
    sized = CLUSTER.replace("gpus_per_node: 4", "gpus_per_node: 4, cpus_per_node: 16")
    for cluster, wait in (CLUSTER, 0), (sized, 600):
        summary = json.loads(simulate("--json", jobs=jobs, cluster=cluster))["summary"]
        assert (summary["finished"], summary["gpu_seconds"], summary["max_wait_seconds"]) == (3, 1200, wait)
