import re
import subprocess
import sys
from pathlib import Path
from select import select

from policy.config.validation import check_config
from policy.model.config import Config
from services.config.cluster_file import merge_cluster_file
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


def script(server, name):
    env = server.env | {"ALLOT_URL": server.url, "ALLOT_TOKEN": server.token("bo")}
    return subprocess.Popen([sys.executable, EXAMPLES / name], env=env, stdout=subprocess.PIPE, text=True)


def test_the_query_lists_waiting_jobs_with_their_reasons(two_teams):
    id = two_teams.submit("ada", "detector", 5, name="large")
    assert script(two_teams, "list_queue.py").communicate()[0].startswith(f"{id}\tlarge\tTeam vision may use 4 GPUs")


def test_the_subscription_prints_changes(two_teams):
    with script(two_teams, "watch_jobs.py") as watcher:
        try:
            until(
                "it hears of a job",
                lambda: (
                    two_teams.submit("ada", "detector", 5, name="seen") and select([watcher.stdout], [], [], 0.5)[0]
                ),
            )
            assert watcher.stdout.readline().split()[1:] == ["seen", "QUEUED"]
        finally:
            watcher.terminate()


def test_the_training_script_repeats_no_step_after_a_pause(two_teams):
    id = two_teams.submit("ada", "detector", 1, [sys.executable, str(EXAMPLES / "train.py"), "--steps", "1000"])
    two_teams.await_output(id, "step 1/")
    two_teams.act("ada", "pause", id)
    two_teams.act("ada", "resume", id)
    logs = until("it has gone on", lambda: re.search(r".*Resumed.*loss", two_teams.job(id)["logs"], re.DOTALL))[0]
    steps = [int(step) for step in re.findall(r"step (\d+)/", logs)]
    assert steps == list(range(1, len(steps) + 1))


def test_the_cluster_file_is_valid():
    config = merge_cluster_file(Config(), (EXAMPLES / "cluster.yaml").read_text())
    check_config(config)
    assert config.projects["detector"].team == "vision"
