"""What a release stored opens whole: its data directory, its running jobs and its backups."""

from random import Random

import pytest
import yaml

from policy.config.settings import settings_as_text
from policy.model.config import Settings
from tests.support.server import ALLOT, CHECKPOINTING, JOB, Server
from tests.support.slurm_history import as_sacct, gpu_seconds, overlapping_exports, random_runs
from tests.support.two_teams import TWO_TEAMS
from tests.support.waiting import until

HISTORY = """id,user,project,series,gpus,submitted_at,duration_seconds
old-1,ada,detector,test,2,2020-09-01T00:00:00Z,5400
"""
RUNS = random_runs(Random(2), 150)
IMPORT = "mutation($text: String!) { importJobs(text: $text) { differingCount months { gpuSeconds } } }"
STORED = f"""{{
    bill(period: "2020-09") {{ total gpuSeconds lines {{ key amount }} }}
    rates {{ series pricePerHour }}
    auditLog(filter: {{action: "job.submitted"}}) {{ nodes {{ id at actor summary }} }}
    jobs(filter: {{states: [SUCCEEDED, PAUSED]}}) {{ nodes {{
        {JOB} amount labels timeLimitSeconds graceSeconds noBorrow launch {{ command envNames workdir mode }}
    }} }}
}}"""


def stored(server):
    answer = server.post("admin", STORED).json()
    assert "errors" not in answer
    exported = yaml.safe_load(server.cli("export").stdout)
    # A setting that a release lacks must come to it at its default.
    return answer["data"], exported | {"settings": settings_as_text(Settings()) | exported["settings"]}


@pytest.fixture
def server(release):
    with Server([*release.python, "-m", "allotment"]) as started:
        started.apply(TWO_TEAMS)
        started.apply("series: [{id: old, nodes: 1, gpus_per_node: 8}]")
        (started.folder / "history.csv").write_text(HISTORY)
        started.cli("import", started.folder / "history.csv")
        yield started


def import_runs(server, runs):
    """Returns the GPU-seconds that it added."""
    report = server.ask("admin", IMPORT, text=as_sacct(runs))
    assert report["differingCount"] == 0
    return sum(month["gpuSeconds"] for month in report["months"])


def test_a_data_directory_opens_with_its_jobs_still_running_and_so_does_its_backup(server):
    exports = overlapping_exports(Random(3), RUNS)
    imported = import_runs(server, max(exports, key=len))
    more = {"env": [{"name": "WORD", "value": "算法"}], "labels": ["kept"], "timeLimit": "1h", "gracePeriod": "45s"}
    done = server.submit("ada", "detector", 1, ["sh", "-c", "echo $WORD"], workdir="/", noBorrow=True, **more)
    server.reach(done, "SUCCEEDED")
    paused = server.submit("ada", "detector", 1, CHECKPOINTING)
    server.await_output(paused, "ready")
    server.act("ada", "pause", paused)
    until("it has let go", lambda: server.job(paused)["attempts"][0]["releasedAt"])
    server.cli("backup", "--data-dir", server.data_dir, server.folder / "backup")
    backed_up, go = stored(server), server.folder / "go"
    running = server.submit(
        "ada", "detector", 2, ["sh", "-c", f"until [ -e {go} ]; do sleep 0.1; done; echo end; exit 3"]
    )
    began = server.reach(running, "RUNNING")["attempts"][0]["startedAt"]
    before = stored(server)
    assert len(before[0]["jobs"]["nodes"]) > 3
    server.stop()

    server.allot = ALLOT
    server.start()
    assert stored(server) == before
    assert server.job(running)["state"] == "RUNNING"
    assert 0 < imported < imported + sum(import_runs(server, each) for each in exports) == gpu_seconds(RUNS)
    go.touch()
    ended = server.reach(running, "FAILED")
    assert (ended["exitCode"], ended["logs"], [each["startedAt"] for each in ended["attempts"]]) == (
        3,
        "end\n",
        [began],
    )
    server.act("ada", "resume", paused)
    assert server.reach(paused, "SUCCEEDED")["logs"].endswith("resumed\n")
    assert server.reach(server.act("ada", "retry", done)["id"], "SUCCEEDED")["logs"] == "算法\n"

    server.stop()
    server.env["ALLOT_RUN_ROOT"] = str(server.data_dir / "runs")
    server.data_dir = server.folder / "restored"
    restore = server.run("restore", "--data-dir", server.data_dir, server.folder / "backup")
    assert restore.returncode == 0, restore.stderr
    server.start()
    assert stored(server) == backed_up
