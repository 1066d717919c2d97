import os

import pytest

from tests.support.ports import free_port
from tests.support.researcher import Researcher, upload_reach_and_copy_back
from tests.support.terminal import Terminal
from tests.support.waiting import until

NEW = "--project", "detector", "--profile", "test"
SHELL = "subscription($id: ID!) { jobShell(id: $id) { channel } }"


@pytest.fixture
def ada(two_teams, tmp_path):
    yield Researcher(two_teams, "ada", tmp_path)
    two_teams.apply("settings: {idle_timeout: 1h}")


def opened(ada, *words):
    terminal = Terminal(ada.command("shell", *words), ada.env, ada.folder)
    terminal.type('echo "in $((ALLOT_JOB_ID + 0))."\n')
    return terminal


def newest(server):
    return server.ask("ada", "{ jobs(first: 1) { nodes { id } } }")["nodes"][0]["id"]


def test_an_upload_is_reached_by_a_shell_and_a_port_and_copied_back(two_teams, tmp_path):
    upload_reach_and_copy_back(two_teams, "ada", "detector", "test", tmp_path)


def test_a_shell_is_warned_before_a_reclaim_works_on_meanwhile_and_does_not_restart(ada, two_teams):
    two_teams.apply("settings: {preemption: true, grace_period: 12s}")
    with opened(ada, *NEW, "--gpus", 8) as terminal:
        terminal.shows("can be reclaimed from")
        id, taker = newest(two_teams), two_teams.submit("bo", "asr", 4)
        terminal.shows(f"Save your work: job {id} ends in 8s. It had to stop, as team speech needed")
        terminal.type("echo saved $((6 * 7))\n")
        terminal.shows("saved 42")
        assert terminal.exit_code() == 255 and terminal.is_cooked()
    two_teams.reach(taker, "RUNNING")
    job = two_teams.job(id)
    assert (job["state"], [run["endedBy"] for run in job["attempts"]]) == ("CANCELLED", ["RECLAIMED"])


def test_idleness_ends_an_interactive_job_but_only_the_shell_in_another(ada, two_teams):
    two_teams.apply("settings: {idle_timeout: 30s}")
    batch, unused = two_teams.submit("ada", "detector"), two_teams.submit("ada", "detector", interactive=True)
    with opened(ada, batch) as inside, opened(ada, *NEW) as new:
        inside.shows(f"in {batch}.")
        new.shows(f"in {int(unused) + 1}.")
        two_teams.apply("settings: {idle_timeout: 2s}")
        inside.shows("Closed, as it was not used for 2s. The job goes on.")
        new.shows(f"Unless it is used, job {int(unused) + 1} ends in about 1s.")
        new.shows("No shell or forwarded port of it was used for 2s.")
        assert inside.exit_code() == new.exit_code() == 255
    assert two_teams.reach(unused, "CANCELLED")["attempts"][0]["endedBy"] == "IDLE"
    assert two_teams.job(batch)["state"] == "RUNNING"


def test_closing_the_window_gives_the_gpus_back_and_so_does_giving_up_the_wait(ada, two_teams):
    with opened(ada, *NEW, "--gpus", 4) as first:
        first.shows("It ends when you leave.")
        first.shows(f"in {(running := newest(two_teams))}.")
        with Terminal(ada.command("shell", *NEW), ada.env) as second:
            second.shows("Team vision may use 4 GPUs")
            second.type("\x03")
            assert second.exit_code() != 0
        assert two_teams.job(int(running) + 1)["state"] == "CANCELLED"
        first.hang_up()
        two_teams.reach(running, "SUCCEEDED")


def test_a_job_does_not_linger_for_a_shell_inside_it_and_a_dead_port_says_so(ada, two_teams):
    id = two_teams.submit("ada", "detector", 1, ["sh", "-c", "until [ -e done ]; do sleep 0.1; done"])
    with opened(ada, id) as terminal:
        terminal.shows(f"in {id}.")
        asking = "subscription($id: ID!, $port: Int!) { jobPort(id: $id, port: $port) { notice } }"
        with two_teams.subscribe("ada", asking, id=id, port=free_port()) as port:
            assert port.next()["notice"].startswith("Nothing listens on port")
        terminal.type("touch done\n")
        assert terminal.exit_code() == 255
    job = two_teams.reach(id, "SUCCEEDED")
    assert job["gpuSeconds"] < 60, "It waited out the grace"
    relays = two_teams.data_dir / f"runs/jobs/{id}/.allot-relays-{id}-1"
    until("nothing that was typed is left", lambda: not os.listdir(relays))


def test_nobody_else_can_type_into_a_channel(two_teams):
    two_teams.reach(id := two_teams.submit("ada", "detector"), "RUNNING")
    with two_teams.subscribe("ada", SHELL, id=id) as shell:
        typing, channel = 'mutation($c: String!) { sendToChannel(channel: $c, data: "Cg==") }', shell.next()["channel"]
        assert two_teams.error("admin", typing, c=channel)["code"] == "NOT_FOUND"
        assert two_teams.ask("ada", typing, c=channel) is True
