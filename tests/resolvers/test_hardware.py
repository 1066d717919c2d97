"""The overview's figures and drains, through a real server with real processes."""

import pytest

from tests.support.server import Server
from tests.support.waiting import until


@pytest.fixture
def server():
    with Server() as server:
        yield server


def do(server, field):
    return server.ask("admin", f"mutation {{ {field} }}")


def test_the_overview_follows_a_borrower_a_drain_and_shrinking_capacity(server):
    server.apply(
        """
        settings: {enforce: true, preemption: true}
        series: [{id: pool, nodes: 2, gpus_per_node: 2}, {id: other, gpus_per_node: 1}]
        teams:
          - {key: greedy, quota: {series: {pool: {max_concurrent_gpus: 2}}}, projects: [greedy]}
          - {key: idle, quota: {series: {pool: {max_concurrent_gpus: 2}}}}
        """
    )

    def pool(fields):
        return next(each for each in server.ask("admin", f"{{ series {{ id {fields} }} }}") if each.pop("id") == "pool")

    def share(team):
        query = "query($key: String!) { team(key: $key) { shares { series guarantee inUse borrowed lent } } }"
        return tuple(server.ask("admin", query, key=team)["shares"][0].values())

    own, borrowed = (server.reach(server.submit("admin", "greedy", 2, profile="pool"), "RUNNING")["id"] for _ in "12")
    assert (share("greedy"), share("idle")) == (("pool", 2, 4, 2, 0), ("pool", 2, 0, 0, 2))
    assert [node["holdings"] for node in pool("nodes { holdings { jobId team { key } borrowedGpus } }")["nodes"]] == [
        [{"jobId": own, "team": {"key": "greedy"}, "borrowedGpus": 0}],
        [{"jobId": borrowed, "team": {"key": "greedy"}, "borrowedGpus": 2}],
    ]

    do(server, 'startDrain(node: "pool-2", note: "fan") { note }')
    until("the node is empty", lambda: server.ask("admin", "{ drains { empty } }") == [{"empty": True}])
    assert server.reach(borrowed, "QUEUED")["gateReasons"][0]["code"] == "MAINTENANCE"
    assert pool("total inUse free blocked askedFor") == {"total": 4, "inUse": 2, "free": 0, "blocked": 2, "askedFor": 2}
    do(server, 'endDrain(node: "pool-2")')
    server.reach(borrowed, "RUNNING")

    assert do(server, 'updateSeries(id: "pool", input: {nodes: 1}) { total inUse free }') == {
        "total": 2,
        "inUse": 4,
        "free": 0,
    }
    risks = server.ask("admin", "{ guaranteeRisks { code series guaranteed available } }")
    assert {"code": "OVER_CAPACITY", "series": "pool", "guaranteed": 4, "available": 2} in risks
