from dataclasses import replace

from policy.model.config import Config, Drain
from policy.model.jobs import Demand, Job, JobState, Run
from policy.reports.occupancy import Occupancy
from policy.scheduling.snapshot import Snapshot
from services.config.cluster_file import merge_cluster_file


def configured(nodes, *changes, **limits):
    teams = ", ".join(f"{{key: {key}, quota: {{max_concurrent_gpus: {gpus}}}}}" for key, gpus in limits.items())
    first = f"""
    settings: {{enforce: true, preemption: true}}
    series: [{{id: h, nodes: {nodes}, gpus_per_node: 4}}]
    teams: [{teams}]
    """
    config = Config()
    for text in first, *changes:
        config = merge_cluster_file(config, text)
    return config


def occupancy(config, *rows):
    """Each row is a team, its GPUs and its nodes; with no nodes the job waits."""
    jobs = [
        Job(
            id, Demand("ada", config.path(team), "h", gpus), 0, state=JobState.RUNNING if nodes else JobState.QUEUED
        )._replace(run=Run(tuple(nodes), started_at=id) if nodes else None)
        for id, (team, gpus, *nodes) in enumerate(rows, 1)
    ]
    return Occupancy(Snapshot(config, jobs), now=100)


def standing(picture, series="h"):
    """Each team's GPUs in use, borrowed and lent."""
    return {key: picture.share(team, series)[2:] for key, team in picture.config.teams.items()}


def test_the_youngest_gpus_are_the_borrowed_ones_and_idle_teams_lend_in_proportion():
    picture = occupancy(configured(3, a=3, b=3, c=6), ("a", 2, "h-1"), ("a", 4, "h-2"))
    assert standing(picture) == standing(picture, None) == {"a": (6, 3, 0), "b": (0, 0, 1), "c": (0, 0, 2)}
    assert [[(h.job.id, h.gpus, h.borrowed_gpus) for h in use.holdings] for use in picture.nodes["h"]] == [
        [(1, 2, 0)],
        [(2, 4, 3)],
        [],
    ]


def test_nobody_lends_while_gpus_that_are_no_ones_cover_the_borrowing():
    assert standing(occupancy(configured(3, a=4, b=4), ("a", 8, "h-1", "h-2"))) == {"a": (8, 4, 0), "b": (0, 0, 0)}


def test_borrowing_between_siblings_stays_inside_their_parent():
    config = configured(3, "teams: [{key: x, parent: p}, {key: y, parent: p}]", p=8, x=4, y=4, other=4)
    assert standing(occupancy(config, ("x", 8, "h-1", "h-2"))) == {
        "p": (8, 0, 0),
        "x": (8, 4, 0),
        "y": (0, 0, 4),
        "other": (0, 0, 0),
    }


def test_nothing_is_borrowed_while_lending_is_off():
    config = configured(2, "settings: {enforce: false}", a=4, b=4)
    assert standing(occupancy(config, ("a", 8, "h-1", "h-2"))) == {"a": (8, 0, 0), "b": (0, 0, 0)}


def test_idle_gpus_of_a_drained_node_are_blocked_and_waiting_gpus_are_asked_for():
    drain = Drain("fan", 0, node="h-1")
    picture = occupancy(replace(configured(2, a=8), drains=(drain,)), ("a", 1, "h-1"), ("a", 8), ("a", 8))
    assert [(use.in_use, use.free, use.blocked) for use in picture.nodes["h"]] == [(1, 0, 3), (0, 4, 0)]
    assert picture.asked_for == {"h": 16}
    assert [job.id for job in picture.jobs_under(drain)] == [1]
