"""Nodes that come, go and fail. The clock is faked, and the test plays the backend."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import select

from backends.interface import AttemptId, Phase, Report
from policy.model.config import Node
from policy.model.units import MINUTE
from scheduler.recorder import record_reports
from scheduler.tasks.discovery import Discovery
from scheduler.tasks.runner import TaskContext
from store.tables import audit_log
from tests.support.desk import open_desk
from tests.support.postgres import new_database

CLUSTER = """
series: [{id: test, nodes: [{name: a, gpus: 4}, {name: b, gpus: 4}]}]
projects: [detector]
users: [{username: ada}]
"""
A, B = Node("a", 4), Node("b", 4)


@pytest.fixture
async def desk(postgres_url, tmp_path):
    async with new_database(postgres_url) as database:
        yield await open_desk(database, tmp_path, CLUSTER)


@pytest.fixture
def find(desk):
    discovery = Discovery()

    async def unavailable_after_finding(*found, busy=0):
        async def nodes(_):
            return {"test": {node: busy * (node == A) for node in found}}

        backend = SimpleNamespace(nodes=nodes, new_series=AsyncMock(return_value=[]))
        await discovery.run(TaskContext(desk.cluster, backend, desk.term))
        return {
            node.name: node.gpus - desk.cluster.snapshot.observed.available("test", node)
            for node in desk.cluster.config.series["test"].nodes
        }

    return unavailable_after_finding


async def audited(desk, action):
    return len(await desk.database.rows(select(audit_log).where(audit_log.c.action == action)))


async def test_a_node_on_which_a_job_could_not_start_rests_and_the_job_goes_to_another(desk, find):
    await find(A, B)
    id = await desk.submit()
    await desk.schedule()
    await desk.report(id, Phase.LOST, ended_at=desk.now, unfit_nodes=("a",))
    await desk.schedule()
    assert [attempt.shares[0].node for attempt in (await desk.job(id)).attempts] == ["a", "b"]
    assert await audited(desk, "series.node_rested") == 1

    desk.now += 4 * MINUTE
    assert await find(A, B) == {"a": 4, "b": 0}
    desk.now += MINUTE
    assert await find(A, B) == {"a": 0, "b": 0}


async def test_a_node_that_disappears_is_waited_for_but_not_for_ever(desk, find):
    await find(A, B)
    assert await find() == {"a": 4, "b": 4}
    await desk.submit(gpus=8)
    desk.now += 9 * MINUTE
    assert await find(B) == {"a": 4, "b": 0}
    desk.now += MINUTE
    assert await find(B) == {"b": 0}


async def test_new_labels_drop_a_node_at_once(desk, find):
    await find(A, B)
    await desk.apply("series: [{id: test, node_labels: {rack: two}}]")
    assert await find(B) == {"b": 0}


async def test_only_a_change_of_nodes_is_audited_and_not_who_else_uses_them(desk, find):
    await find(A, B)
    config, known = desk.cluster.config, await audited(desk, "series.changed")
    assert await find(A, B, busy=1) == {"a": 1, "b": 0}
    assert desk.cluster.config == config
    assert await audited(desk, "series.changed") == known
    await find(A, B, Node("c", 4))
    assert await audited(desk, "series.changed") == known + 1


async def test_two_nodes_that_fail_in_one_round_both_rest(desk):
    ids = [await desk.submit(gpus=4), await desk.submit(gpus=4)]
    await desk.schedule()
    lost = [Report(AttemptId(id, 1), Phase.LOST, unfit_nodes=(node,)) for id, node in zip(ids, "ab", strict=True)]
    await record_reports(desk.cluster, desk.term, lost, desk.health)
    assert await desk.schedule() == []
