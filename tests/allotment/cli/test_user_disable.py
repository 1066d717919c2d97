"""Disabling an account, with the jobs and teams that it leaves behind."""

import pytest

from tests.support.server import Server
from tests.support.terminal import Terminal

CLUSTER = """
series: [{id: test, nodes: 1, gpus_per_node: 1}]
users: [{username: ada}, {username: bo}, {username: fin, role: auditor}]
teams:
  - {key: alone, members: {ada: owner, bo: member, fin: owner}, projects: [detector]}
  - {key: shared, members: {ada: owner, bo: owner}}
  - {key: old, members: {ada: owner}, archived: true}
"""


@pytest.fixture(scope="module")
def module_server():
    with Server() as server:
        server.apply(CLUSTER)
        yield server


@pytest.fixture
def server(module_server):
    module_server.cli("admin", "user-enable", "ada")
    yield module_server
    module_server.cancel_all()


def is_enabled(server, name="ada"):
    return server.ask("admin", "query($name: String!) { user(username: $name) { enabled } }", name=name)["enabled"]


def on_a_terminal(server, *words):
    env = server.env | {"ALLOT_URL": server.url, "ALLOT_TOKEN": server.token("admin")}
    return Terminal([*server.allot, "admin", "user-disable", *words], env)


def test_a_script_is_told_what_is_left_and_not_asked(server):
    running, waiting = server.submit("ada", "detector"), server.submit("ada", "detector")
    server.reach(running, "RUNNING")
    listed = server.cli("admin", "user-disable", "ada", "--dry-run").stdout
    assert "ada has 2 unfinished jobs, 1 of them running" in listed
    assert "Teams left with no owner: alone." in listed
    assert is_enabled(server)

    run = server.cli("admin", "user-disable", "ada", input="y\n")
    assert run.stdout == "ada is disabled.\n"
    assert "2 unfinished jobs" in run.stderr
    assert [server.job(id)["state"] for id in (running, waiting)] == ["RUNNING", "QUEUED"]
    for cancelled in 2, 0:
        assert f"Cancelled {cancelled} jobs." in server.cli("admin", "user-disable", "ada", "--cancel-jobs").stdout


@pytest.mark.parametrize(
    ("keys", "enabled", "cancelled"), [("y\n", False, True), ("\n", False, False), ("\x03", True, False)]
)
def test_a_terminal_is_asked_and_the_answer_covers_jobs_submitted_meanwhile(server, keys, enabled, cancelled):
    others, listed = server.submit("bo", "detector"), server.submit("ada", "detector")
    with on_a_terminal(server, "ada") as terminal:
        terminal.shows("Cancel all their jobs")
        late = server.submit("ada", "detector")
        terminal.type(keys)
        terminal.exit_code()
    assert is_enabled(server) == enabled
    assert [server.job(id)["state"] == "CANCELLED" for id in (others, listed, late)] == [False, cancelled, cancelled]


def test_more_jobs_than_one_batch_are_all_cancelled(server):
    server.cli(
        "submit", "--project", "detector", "--profile", "test", "--array", "1-2100", "--", "sleep", "600", user="ada"
    )
    run = server.cli("admin", "user-disable", "ada", "--cancel-jobs")
    assert "And 2,080 more." in run.stderr
    assert "Cancelled 2,100 jobs." in run.stdout
    assert server.ask("admin", '{ previewDisable(username: "ada") { jobs { totalCount } } }') == {
        "jobs": {"totalCount": 0}
    }


def test_the_last_admin_keeps_their_jobs_and_another_may_cancel_their_own(server):
    job = server.submit("admin", "detector")
    disable = "mutation($name: String!) { disableUser(username: $name, cancelJobs: true) { cancelledJobs } }"
    assert "last enabled admin" in server.error("admin", disable, name="admin")["message"]
    assert server.error("admin", disable, name="nobody")["code"] == "NOT_FOUND"
    assert server.job(job)["state"] != "CANCELLED"
    server.apply("users: [{username: second, role: admin}]")
    server.submit("second", "detector")
    assert server.ask("second", disable, name="second") == {"cancelledJobs": 1}
