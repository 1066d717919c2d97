"""Monitoring, `allot doctor`, and backups."""

import json
import os
import signal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ports import free_port
from tests.support.server import CHECKPOINTING, Server
from tests.support.visitor import Visitor, sql
from tests.support.waiting import until

ORGANISATION = """
settings: {enforce: true, preemption: true, min_runtime: 0s, grace_period: 5s}
series: [{id: test, nodes: 1, gpus_per_node: 4}]
rates: [{series: test, price: "2.00"}]
teams:
  - {key: vision, quota: {max_concurrent_gpus: 2}, members: {ada: member}, projects: [detector]}
  - {key: speech, quota: {max_concurrent_gpus: 2}, members: {ada: member}, projects: [asr]}
users: [{username: ada, quota: {max_concurrent_gpus: 8}}]
"""


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.apply(ORGANISATION)
        yield server


def metrics(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def doctor(server, **env):
    run = server.run("doctor", "--json", "--data-dir", server.data_dir, **env)
    found = json.loads(run.stdout)
    failures = {each["subject"]: f"{each['detail']} {each['remedy']}" for each in found if not each["ok"]}
    assert run.returncode == bool(failures)
    failures.pop("Console", None)
    return failures


def test_metrics_follow_the_queue_the_gpus_reclaims_and_refusals(new_server):
    server = new_server
    server.apply(ORGANISATION)
    borrower = server.submit("ada", "detector", 4, CHECKPOINTING)
    server.await_output(borrower, "ready")
    server.reach(server.submit("ada", "asr", 2), "RUNNING")
    server.reach(borrower, "QUEUED")
    too_large = 'mutation { submitJob(input: {project: "asr", profile: "test", gpus: 9, command: ["true"]}) { id } }'
    assert server.error("ada", too_large)["code"] == "REFUSED"
    found = metrics(server)
    expected = {
        ("allot_queued_jobs", "test", "vision"): 1,
        ("allot_queued_jobs", "test", "speech"): 0,
        ("allot_gpus_in_use", "test", "speech"): 2,
        ("allot_gpus", "test"): 4,
        ("allot_jobs", "RUNNING"): 1,
        ("allot_job_wait_seconds_count", "test"): 2,
        ("allot_reclaims_total",): 1,
        ("allot_refusals_total",): 1,
        ("allot_backend_errors_total",): 0,
        ("allot_leading",): 1,
    }
    assert {key: found[key] for key in expected} == expected
    assert found["allot_longest_wait_seconds", "test"] > 0 < found["allot_scheduler_pass_seconds_count",]


@pytest.mark.parametrize("header", [{"X-Forwarded-For": "127.0.0.2"}, {"Host": "allotment.test"}])
def test_metrics_need_a_token_except_from_the_servers_own_host(server, header):
    assert server.http.get("/metrics", headers=header).status_code == 401
    token = {"Authorization": f"Bearer {server.token('ada')}"}
    assert server.http.get("/metrics", headers=header | token).status_code == 200


def test_readyz_notices_a_database_that_hangs_and_a_killed_one_comes_back(server):
    postmaster = int((server.data_dir / "postgres/postmaster.pid").read_text().split()[0])
    others = sql(server, "select array_agg(pid) from pg_stat_activity where pid <> pg_backend_pid()")
    for pid in others:
        os.kill(pid, signal.SIGSTOP)
    os.kill(postmaster, signal.SIGSTOP)
    try:
        assert server.http.get("/readyz").json()["status"] == "unavailable"
    finally:
        os.kill(postmaster, signal.SIGKILL)
        for pid in others:
            os.kill(pid, signal.SIGCONT)
    # Until they notice, the killed one's workers go on answering.
    until("it is started again", lambda: "automatic recovery" in (server.data_dir / "postgres.log").read_text())
    until("it is back", lambda: server.http.get("/readyz?strict").status_code == 200)
    server.reach(server.submit("ada", "asr", command=["true"]), "SUCCEEDED")


def test_the_doctor_names_each_fault_and_its_remedy(server, tmp_path):
    assert "Project default has no team" in doctor(server)["Guarantees"]
    server.ask("admin", 'mutation { setProjectArchived(project: "default", archived: true) { name } }')
    assert doctor(server).keys() == {"Jobs' accounts"}
    failures = doctor(
        server,
        ALLOT_QUOTA_ENFORCED="true",
        ALLOT_RUN_ROOT=str(tmp_path / "unmounted"),
        ALLOT_PUBLIC_URL="http://allotment.test",
        ALLOT_OIDC_ISSUER=f"http://127.0.0.1:{free_port()}",
        ALLOT_OIDC_CLIENT_ID="allotment",
    )
    assert failures.keys() == {"Environment", "Run root", "Address", "Single sign-on", "Jobs' accounts"}
    assert "Did you mean 'ALLOT_QUOTA_ENFORCE'?" in failures["Environment"]
    unreachable = doctor(server, ALLOT_DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/allot")
    assert unreachable.keys() == {"Database"}
    assert "hunter2" not in unreachable["Database"]


def test_a_backend_that_is_out_of_reach_is_told_by_readyz_metrics_and_the_doctor():
    with Server(ALLOT_BACKEND="ray", ALLOT_RAY_ADDRESS=f"http://127.0.0.1:{free_port()}") as server:
        until("it has tried", lambda: metrics(server)["allot_backend_errors_total",])
        state = server.http.get("/readyz").json()
        assert (state["status"], state["leader"], state["backend"]) == ("degraded", True, False)
        assert server.http.get("/readyz?strict").status_code == 503
        assert "cannot use the backend" in doctor(server)["Scheduler"]


def test_a_backup_brings_back_the_bill_and_the_accounts(server, tmp_path):
    def allot(*words):
        return server.run(*words, "--data-dir", server.data_dir)

    file, everything = tmp_path / "allot backup", "{ bill { total gpuSeconds jobCount } }"
    server.reach(server.submit("ada", "asr", command=["echo", "before"]), "SUCCEEDED")
    bill, configuration = server.ask("admin", everything), server.ask("admin", "{ clusterFile }")
    assert allot("backup", file).returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    later = server.submit("ada", "asr", command=["echo", "after"])
    server.reach(later, "SUCCEEDED")
    assert "Another server" in allot("restore", file, "--force").stderr
    server.stop()

    assert "--force" in allot("restore", file).stderr
    damaged = tmp_path / "damaged"
    damaged.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    refusal = allot("restore", damaged, "--force")
    assert (refusal.returncode, refusal.stderr.count("\n")) == (1, 1)
    assert allot("restore", file, "--force").returncode == 0
    link = allot("login-link", "ada").stdout.strip()

    server.start()
    assert (server.ask("admin", everything), server.ask("admin", "{ clusterFile }")) == (bill, configuration)
    assert Visitor(server).follow(link).json() == {"username": "ada"}
    fresh = server.submit("ada", "asr", command=["echo", "fresh"])
    assert int(fresh) > int(later)
    assert server.reach(fresh, "SUCCEEDED")["logs"] == "fresh\n"
    with pytest.raises(Exception, match="can no longer be changed"):
        sql(server, "delete from audit_log")


def test_a_file_that_is_no_backup_makes_nothing(server, tmp_path):
    (tmp_path / "notes").write_text("not a backup\n" * 100)
    run = server.run("restore", tmp_path / "notes", "--data-dir", tmp_path / "data")
    assert (run.returncode, "is not a backup" in run.stderr, (tmp_path / "data").exists()) == (1, True, False)
