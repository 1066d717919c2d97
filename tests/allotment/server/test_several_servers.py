"""Two servers on one PostgreSQL. The tests share them, and each leaves both running."""

import asyncio
import os
import signal
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from sqlalchemy import text

from services.core.cluster import Cluster, Site
from services.core.errors import LeadershipLost
from services.core.leadership import LEASE_SECONDS
from store.database import Database
from store.private_postgres import PrivatePostgres
from tests.support.server import Server
from tests.support.visitor import sql
from tests.support.waiting import until

ORGANISATION = {"series": [{"id": "test", "nodes": 1, "gpus_per_node": 4}], "users": [{"username": "ada"}]}
UPDATES = "subscription { jobUpdates { id state } }"
# Each start adds a line, so a job that was started twice shows it.
UNTIL_TOLD = ["sh", "-c", "echo started; until [ -f done ]; do sleep 0.1; done; exit 7"]


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    postgres = PrivatePostgres(tmp_path_factory.mktemp("shared"))
    postgres.start()
    yield postgres
    postgres.stop()


@pytest.fixture(scope="module")
def servers(postgres):
    """Started together on an empty database."""
    pair = [Server(ALLOT_DATABASE_URL=postgres.running_url()) for _ in range(2)]
    with ExitStack() as stack:
        for server in pair:
            server.launch()
            stack.push(server)
        for server in pair:
            server.wait_until_ready()
        pair[0].tokens = pair[1].tokens = pair[0].tokens | pair[1].tokens
        pair[0].apply(ORGANISATION)
        yield pair


def readiness(server):
    return server.http.get("/readyz").json()


def roles(servers):
    """The leader and the other, once they have settled."""

    def settled():
        states = [readiness(server) for server in servers]
        leading = [state["leading"] for state in states]
        return all(state["status"] == "ready" for state in states) and sum(leading) == 1 and leading

    return servers if until("exactly one server leads", settled)[0] else servers[::-1]


def finish(server, id):
    run_dir = server.job(id, fields="launch { runDir }")["launch"]["runDir"]
    open(f"{run_dir}/done", "w").close()
    job = server.reach(id, "FAILED")
    assert (job["exitCode"], len(job["attempts"]), job["logs"]) == (7, 1, "started\n")


@contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_two_that_start_together_migrate_and_set_up_once(servers):
    assert sum((server.data_dir / "admin-token").exists() for server in servers) == 1
    assert (
        sql(servers[0], "select count(*) from cluster") == sql(servers[0], "select count(*) from alembic_version") == 1
    )
    for server in servers:
        assert "Traceback" not in server.log(), server.log()


def test_either_serves_the_api_and_subscriptions(servers):
    leader, other = roles(servers)
    with other.subscribe("ada", UPDATES) as updates:
        id = other.submit("ada", "default", command=["echo", "hello"])
        updates.until(lambda job: job == {"id": id, "state": "SUCCEEDED"})
    assert leader.job(id)["logs"] == other.job(id)["logs"] == "hello\n"


def test_the_other_takes_over_when_the_leader_dies(servers):
    leader, other = roles(servers)
    survivor = other.submit("ada", "default", command=UNTIL_TOLD)
    other.await_output(survivor, "started")
    leader.kill()
    # What bounds the wait is the lease that the dead leader left, whatever the load on this machine.
    left = sql(other, "select extract(epoch from expires_at - clock_timestamp()) from leadership")
    assert left <= LEASE_SECONDS <= 7
    other.reach(other.submit("ada", "default", command=["true"]), "SUCCEEDED")
    assert readiness(other)["leading"]
    finish(other, survivor)
    leader.start()


def test_a_leader_that_was_frozen_commits_nothing_when_it_wakes(servers):
    leader, other = roles(servers)
    old_term = sql(other, "select term from cluster")
    with frozen(leader):
        id = other.submit("ada", "default", command=UNTIL_TOLD)
        other.await_output(id, "started")
    until("it learns that it was deposed", lambda: "Another server leads now" in leader.log())
    assert roles(servers) == [other, leader]
    finish(leader, id)

    async def commit_in_the_old_term():
        database = Database(leader.env["ALLOT_DATABASE_URL"])
        try:
            async with Cluster(database, Site(leader.folder, None)).change(None, term=old_term) as change:
                change.audit("job.started", None, "By a deposed leader")
        finally:
            await database.close()

    with pytest.raises(LeadershipLost):
        asyncio.run(commit_in_the_old_term())


async def test_a_server_frozen_inside_a_change_loses_the_lock(servers, postgres):
    """It stands in for one frozen in the midst of long work, which PostgreSQL's own time-out does not end."""
    database = Database(postgres.running_url())
    with suppress(Exception):
        async with database.transaction() as stalled:
            await stalled.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            await stalled.execute(text("SELECT FROM cluster FOR UPDATE"))
            id = await asyncio.to_thread(servers[0].submit, "ada", "default", command=["true"])
    await database.close()
    servers[1].reach(id, "SUCCEEDED")


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_servers_and_subscriptions_recover_from_a_restart_of_postgresql(servers, postgres, how):
    leader, other = roles(servers)
    survivor = other.submit("ada", "default", command=UNTIL_TOLD)
    other.await_output(survivor, "started")
    with other.subscribe("ada", UPDATES) as updates:
        if how == "killed":
            os.kill(int(sql(other, "select pg_read_file('postmaster.pid')").split()[0]), signal.SIGKILL)
        else:
            postgres.stop()
        for server in servers:
            until("it says so", lambda server=server: server.http.get("/readyz").status_code == 503)
            assert server.error("ada", "{ me { username } }").items() >= {"status": 503, "code": "UNAVAILABLE"}.items()
            assert server.http.get("/healthz").status_code == 200
            assert "allot_database_up 0.0" in server.http.get("/metrics").text
        postgres.start()
        roles(servers)
        id = leader.submit("ada", "default", command=["true"])
        updates.until(lambda job: job == {"id": id, "state": "SUCCEEDED"})
    finish(other, survivor)
    for server in servers:
        assert "Traceback" not in server.log(), server.log()


def test_a_token_revoked_on_one_server_is_refused_by_the_other(servers):
    made = servers[0].ask("ada", 'mutation { createToken(name: "brief") { id secret } }')
    servers[0].tokens["brief"] = made["secret"]
    with servers[1].subscribe("brief", UPDATES) as updates:
        servers[0].ask("ada", "mutation($id: ID!) { revokeToken(id: $id) { id } }", id=made["id"])
        assert servers[1].post("brief", "{ me { username } }").status_code == httpx.codes.UNAUTHORIZED
        assert updates.message()["payload"][0]["extensions"]["code"] == "UNAUTHENTICATED"
