import json
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.server import CHECKPOINTING
from tests.support.waiting import until

SUBMIT = "submit", "--project", "detector", "--profile", "test"


def test_follow_shows_the_output_and_exits_as_the_job_does(two_teams):
    run = two_teams.cli(
        *SUBMIT, "--env", "A=b=c", "--follow", "--", "sh", "-c", "echo $A; exit 7", user="ada", check=False
    )
    assert (run.returncode, run.stdout.split()[1:]) == (7, ["b=c"])
    assert "failed with exit code 7" in run.stderr


def test_follow_shows_a_reclaim(two_teams):
    two_teams.apply("settings: {preemption: true}")
    with ThreadPoolExecutor() as pool:
        following = pool.submit(two_teams.cli, *SUBMIT, "--gpus", 8, "--follow", "--", *CHECKPOINTING, user="ada")
        running = "{ jobs(filter: {states: [RUNNING]}) { nodes { logs } } }"
        until("it is ready", lambda: two_teams.ask("ada", running)["nodes"] == [{"logs": "ready\n"}])
        two_teams.submit("bo", "asr", 4, ["true"])
        run = following.result()
    assert run.stdout.split()[1:] == ["ready", "resumed"]
    assert "team speech needed" in run.stderr


def test_a_sweep_as_an_editor_saved_it_is_queued_and_cancelled_by_label(two_teams, tmp_path):
    sweep = tmp_path / "commands.txt"
    sweep.write_bytes("\ufeff# rates\r\necho 'a b' 算法\r\n\r\n  echo c\r\n".encode())
    ids = two_teams.cli(*SUBMIT, "--gpus", 5, "--label", "lr", "--from", sweep, user="ada").stdout.split()
    commands = [two_teams.job(id, fields="launch { command }")["launch"]["command"] for id in ids]
    assert commands == [["echo", "a b", "算法"], ["echo", "c"]]
    assert "Team vision may use 4 GPUs" in two_teams.cli("why", ids[0]).stdout
    assert [job["id"] for job in json.loads(two_teams.cli("queue", "--json").stdout)] == ids
    two_teams.cli("cancel", "--label", "lr", user="ada")
    assert {two_teams.job(id)["state"] for id in ids} == {"CANCELLED"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"true\necho 'open\n", "line 2"),
        (b"a.py > out\n", "no shell"),
        (b"a.py --lr 1  # too high?\n", "a line of its own"),
        ("true".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_sweep_names_its_fault_and_submits_nothing(two_teams, tmp_path, content, complaint):
    (tmp_path / "sweep").write_bytes(content)
    run = two_teams.cli(*SUBMIT, "--from", tmp_path / "sweep", check=False)
    assert (run.returncode, run.stdout, complaint in run.stderr, run.stderr.count("\n")) == (1, "", True, 1)


def test_a_dry_run_says_what_would_happen(two_teams):
    assert two_teams.cli(*SUBMIT, "--dry-run", "--", "true", user="ada").stdout.startswith("It would start at once")
    refused = two_teams.cli(*SUBMIT, "--dry-run", "--", "true", user="olga", check=False)
    assert (refused.returncode, "has no quota" in refused.stdout) == (1, True)


def test_a_dry_run_shows_how_a_sweep_was_read(two_teams, tmp_path):
    (tmp_path / "sweep").write_text("echo 'a b'\necho '#' colour=#fff\n")
    run = two_teams.cli(*SUBMIT, "--from", tmp_path / "sweep", "--dry-run", "--json", user="ada")
    assert json.loads(run.stdout)["commands"] == [["echo", "a b"], ["echo", "#", "colour=#fff"]]


def test_json_is_valid_in_a_locale_that_lacks_its_letters(two_teams):
    env = {"ALLOT_URL": two_teams.url, "ALLOT_TOKEN": two_teams.token("ada"), "PYTHONIOENCODING": "ascii"}
    run = two_teams.run(*SUBMIT, "--dry-run", "--json", "--", "echo", "café", **env)
    assert json.loads(run.stdout)["commands"] == [["echo", "café"]]


def test_names_are_shown_as_text(two_teams):
    two_teams.submit("ada", "detector", 5, name="[bold]x[/bold]")
    assert "[bold]x[/bold]" in two_teams.cli("queue").stdout


def test_retrying_a_label_again_leaves_out_what_has_been_retried(two_teams):
    two_teams.reach(two_teams.submit("ada", "detector", 1, ["false"], labels=["flaky"]), "FAILED")
    for _ in range(2):
        (line,) = two_teams.cli("retry", "--label", "flaky", user="ada").stdout.splitlines()
        two_teams.reach(line.split()[1], "FAILED")


def test_a_job_is_retried_a_second_time_unless_once_is_asked_for(two_teams):
    first, other = (two_teams.submit("ada", "detector", 1, ["false"]) for _ in range(2))
    for id in first, other:
        two_teams.reach(id, "FAILED")
    second = two_teams.cli("retry", first, "--once", user="ada").stdout.split()[1]
    refused = two_teams.cli("retry", first, "--once", user="ada", check=False)
    assert f"Job {first} has been retried already, as job {second}." in refused.stderr
    both = two_teams.cli("retry", first, other, "--once", user="ada", check=False)
    assert (both.returncode, both.stdout.count("retry"), both.stdout.split()[-1]) == (1, 1, f"{other}.")
    assert two_teams.act("ada", "retry", first)["id"] != second


@pytest.mark.parametrize(("is_named_as_proxy", "status"), [(False, None), (True, None), (False, 502), (False, 504)])
def test_a_submission_whose_answer_was_lost_is_made_once(two_teams, is_named_as_proxy, status):
    class LosesTheFirstAnswer(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answers.append(two_teams.post("ada", request["query"], **request["variables"]))
            if len(answers) > 1:
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + answers[-1].content)
            elif status:
                self.send_error(status)

    answers = []
    with HTTPServer(("127.0.0.1", 0), LosesTheFirstAnswer) as proxy, ThreadPoolExecutor() as pool:
        pool.submit(proxy.serve_forever)
        url = f"http://127.0.0.1:{proxy.server_port}"
        way = (
            {"ALLOT_URL": two_teams.url, "http_proxy": url, "no_proxy": ""} if is_named_as_proxy else {"ALLOT_URL": url}
        )
        run = two_teams.run(*SUBMIT, "--", "true", ALLOT_TOKEN="x", **way)
        proxy.shutdown()
    assert [answer.json()["data"]["submitJobs"][0]["id"] for answer in answers] == [run.stdout.strip()] * 2
