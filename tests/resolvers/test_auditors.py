"""Someone with jobs, a request and a team of their own becomes an auditor."""

import json

import pytest

from tests.support.company import SECRETS, company
from tests.support.waiting import until

JOB = "actions launch { command } logs logPath filesPath message attempts { message }"


def make(server, user, role):
    server.cli("admin", "set-role", user, role)


@pytest.fixture
def scene():
    with company() as scene:
        yield scene


def test_their_own_jobs_are_closed_to_them_and_wait_until_the_role_changes_back(scene):
    server, ids = scene
    shell = 'subscription($id: ID!) { jobShell(id: $id, command: ["cat"]) { channel } }'
    logs = "subscription($id: ID!) { jobLogs(id: $id) }"
    with (
        server.subscribe("submitter", shell, id=ids["running"]) as opened,
        server.subscribe("submitter", logs, id=ids["running"]) as followed,
    ):
        assert opened.next()["channel"] and SECRETS["output"] in followed.next()
        make(server, "submitter", "auditor")
        assert all('"FORBIDDEN"' in json.dumps(each.message()) for each in (opened, followed))

    nothing = {"actions": [], "attempts": [{"message": None}]}
    nothing |= dict.fromkeys(["launch", "logs", "logPath", "filesPath", "message"])
    assert server.job(ids["running"], "submitter", JOB) == nothing
    headers = {"Authorization": f"Bearer {server.token('submitter')}"}
    for part in "log", "files":
        assert server.http.get(f"/files/jobs/{ids['running']}/{part}", headers=headers).status_code == 403
    assert server.ask("submitter", "{ projects(canSubmit: true) { nodes { name } } }") == {"nodes": []}
    assert server.ask("submitter", "{ approvals { nodes { canWithdraw } } }") == {"nodes": [{"canWithdraw": False}]}
    retried = server.error("admin", "mutation($id: ID!) { retryJob(id: $id) { id } }", id=ids["finished"])
    assert "is now an auditor" in retried["message"]

    server.apply("{teams: [{key: vision, monthly_budget: null}], grants: [{name: long, amount: 1000000000}]}")
    (reason,) = server.job(ids["waiting"], fields="gateReasons { code message }")["gateReasons"]
    assert (reason["code"], "is now an auditor" in reason["message"]) == ("SUBMITTER_IS_AUDITOR", True)
    assert server.job(ids["running"])["state"] == "RUNNING"
    make(server, "submitter", "operator")
    server.reach(ids["waiting"], "RUNNING")


def test_they_are_no_owner_of_a_team_that_they_own(scene):
    def deciders():
        asked = server.ask("auditor", "query($id: ID!) { approval(id: $id) { deciders { username } } }", id=approval)
        return [each["username"] for each in asked["deciders"]]

    server, approval = scene[0], scene[1]["approval"]
    assert deciders() == ["owner"]
    make(server, "owner", "auditor")
    until("admins decide", lambda: deciders() == ["admin"])
    team = server.ask("owner", '{ team(key: "vision") { myRole canManage canSeeMoney } }')
    assert team == {"myRole": None, "canManage": False, "canSeeMoney": True}


def test_the_command_knows_the_role(scene):
    server, _ = scene
    assert server.cli("admin", "user-add", "fin", "--role", "auditor").stdout == "Added the auditor fin.\n"
    assert "Auditors submit no jobs" in server.cli("quota", user="fin").stdout
    assert json.loads(server.cli("quota", "submitter", "--json", user="fin").stdout)["quota"]["maxConcurrentGpus"] == 4
    assert "submits nothing" in server.cli("admin", "users", "fin", user="fin").stdout
    assert "role: auditor" in server.ask("admin", "{ clusterFile }")
    refused = server.cli("submit", "--project", "default", "--profile", "test", "--", "true", user="fin", check=False)
    assert refused.returncode != 0
    assert "An auditor changes nothing" in refused.stderr
