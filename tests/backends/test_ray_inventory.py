"""Node histories that would take a real cluster days to go through."""

import pytest

from backends.ray.inventory import read_nodes
from policy.units import DAY, HOUR

NOW = 10 * DAY


def node(id, address, started=0, died=None, gpus=8):
    return {
        "node_id": id,
        "node_name": address,
        "labels": {},
        "resources_total": {"GPU": gpus} if gpus else {},
        "state": "ALIVE" if died is None else "DEAD",
        "start_time_ms": started // 1000,
        "end_time_ms": (died or 0) // 1000,
    }


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        (
            [node("b", "10.0.0.2"), node("a", "10.0.0.1"), node("h", "10.0.0.9", gpus=0)],
            {"10.0.0.1": "a", "10.0.0.2": "b"},
        ),
        ([node("new", "10.0.0.1", NOW - HOUR), node("old", "10.0.0.1", died=NOW - 2 * HOUR)], {"10.0.0.1": "new"}),
        ([node("a", "host"), node("b", "host", HOUR)], {"host": "a", "host-b": "b"}),
        ([node("a", "host", died=NOW - HOUR), node("b", "host", HOUR)], {"host": "a", "host-b": "b"}),
        ([node("a", "host", died=NOW - 2 * DAY)], {}),
    ],
    ids=["in order", "restarted", "two on a host", "one of two dies", "long dead"],
)
def test_a_node_keeps_its_name(rows, names):
    assert [(name, found.id) for name, found in read_nodes(rows, NOW).items()] == list(names.items())


def test_a_node_that_restarts_before_ray_has_missed_it_takes_its_name_back():
    rows = [node("old", "host", died=NOW - HOUR + 30_000_000), node("new", "host", NOW - HOUR)]
    assert [(name, found.id) for name, found in read_nodes(rows, NOW).items()] == [("host", "new")]
