"""Small random clusters with nested teams, several series and uneven nodes, and jobs that crowd them."""

from dataclasses import replace

from policy.model.calendar import Window
from policy.model.config import (
    Config,
    Drain,
    Node,
    QueuePolicy,
    Quota,
    Rate,
    Series,
    SeriesLimit,
    Settings,
    Team,
    TeamRole,
    User,
    VictimOrder,
)
from policy.model.jobs import Demand, Job
from policy.model.units import HOUR, MICROS, MINUTE
from policy.simulation.replay import Arrival
from tests.support.stories import ZERO

BEGINS = ZERO + 28 * 24 * HOUR + 23 * HOUR
"""An hour before midnight and the turn of the month."""


def maybe(random, chance, value, otherwise=None):
    return value if random.random() < chance else otherwise


def random_config(random, *, timed=True):
    """Without `timed` there are no windows, daily hours or budgets."""
    series = {}
    for id in ("g", "t")[: random.choice((1, 1, 2))]:
        nodes = tuple(Node(f"{id}-{n}", random.choice((2, 4, 4, 8))) for n in range(random.randint(1, 3)))
        window = Window(random.choice((22, 23)) * 60 + 20, random.choice((0, 1)) * 60 + 10)
        series[id] = Series(id, nodes, windows=maybe(random, 0.15 * timed, (window,), ()))
    teams = {}
    for key in "abcdef"[: random.randint(2, 6)]:
        parent = maybe(random, 0.45, random.choice(list(teams))) if teams else None
        teams[key] = Team(key, key, parent, *_team_limits(random, series, timed))
    limited = Quota(random.randint(4, 8), random.randint(2, 4), maybe(random, 0.3 * timed, 1, 0), priority=1)
    rates = dict.fromkeys(series, (Rate(MICROS),))
    teams = {key: replace(team, members={"ada": TeamRole.MEMBER}) for key, team in teams.items()}
    return Config(_settings(random), {"ada": User("ada", quota=limited)}, teams, series=series, rates=rates)


def _team_limits(random, series, timed):
    total = sum(one.gpus for one in series.values())
    own = {random.choice(list(series)): SeriesLimit(random.randint(0, total // 2))}
    quota = Quota(
        max_concurrent_gpus=maybe(random, 0.9, random.choice((0, 1, total // 3, total // 2, total))),
        max_concurrent_jobs=maybe(random, 0.1, random.randint(1, 3)),
        daily_gpu_hours=maybe(random, 0.1 * timed, 1, 0),
        series=maybe(random, 0.2, own, {}),
        borrow_limit=maybe(random, 0.2, random.randint(0, 4)),
    )
    return maybe(random, 0.9, quota), maybe(random, 0.1 * timed, MICROS)


def _settings(random):
    return Settings(
        enforce=random.random() < 0.95,
        preemption=random.random() < 0.85,
        queue_policy=random.choice(list(QueuePolicy)),
        min_runtime_us=random.choice((0, 5, 10)) * MINUTE,
        grace_period_us=random.choice((0, 1, 3)) * MINUTE,
        reserve_after_us=random.choice((None, 15 * MINUTE, 12 * HOUR)),
        turn_us=random.choice((None, 5 * MINUTE, 20 * MINUTE)),
        victim_order=random.choice(list(VictimOrder)),
        fair_share_half_life_us=HOUR,
    )


def random_change(random, config):
    """What an admin or a fault might do: the new configuration, and the GPUs now unavailable on each node."""
    series = random.choice(list(config.series.values()))
    node, team = random.choice(series.nodes), random.choice(list(config.teams.values()))
    drain = Drain("", BEGINS, maybe(random, 0.8, series.id), maybe(random, 0.7, node.name))
    changed = Team(team.key, team.key, team.parent, *_team_limits(random, config.series, timed=True))
    changed = replace(changed, members=maybe(random, 0.8, {"ada": TeamRole.MEMBER}, {}))
    ada = config.users["ada"]
    ada = maybe(random, 0.3, replace(ada, quota=replace(ada.quota, priority=random.randint(-1, 1))), ada)
    config = replace(
        config,
        settings=maybe(random, 0.3, _settings(random), config.settings),
        teams=config.teams | maybe(random, 0.5, {team.key: changed}, {}),
        users={"ada": ada},
        drains=maybe(random, 0.2, (drain,), ()),
    )
    return config, maybe(random, 0.3, {node.name: random.randint(1, node.gpus)}, {})


def random_arrivals(random, config, count):
    arrivals, resumable = [], random.choice((0, 0.5, 0.9))
    for id, minute in enumerate(sorted(random.randint(0, 70) for _ in range(count))):
        # Teams with small guarantees tend to come first, so that there is something to reclaim.
        drawn = sorted(random.choices(list(config.teams.values()), k=2), key=_guarantee, reverse=id > count / 2)
        path = config.path(maybe(random, 0.97, drawn[0].key))
        series, gpus = (
            random.choice(list(config.series)),
            random.choice((1, 1, 2, 2, 3) if id < count / 2 else (1, 2, 3, 4, 4, 8)),
        )
        nodes = maybe(random, 0.1, 2) if gpus % 2 == 0 else None
        demand = Demand(maybe(random, 0.2, "ada", "bo"), path, series, gpus, nodes, random.random() < 0.1)
        demand = demand._replace(resumable=random.random() < resumable)
        time_limit_us = maybe(random, 0.2, random.randint(3, 90) * MINUTE)
        job = Job(id, demand, BEGINS + minute * MINUTE, time_limit_us, grace_us=maybe(random, 0.15, 6 * MINUTE))
        arrivals.append(Arrival(job, random.randint(15, 120) * MINUTE, series, random.random() < 0.7))
    return arrivals


def contested_cluster(random):
    """Guarantees that add up to the cluster, a stream of small borrowers, and now and then a large job."""
    nodes = tuple(Node(f"g-{n}", 4) for n in range(random.randint(2, 3)))
    shares = {"a": 4, "b": random.randint(0, 2), "c": 4 * len(nodes) - 6}
    teams = {
        key: Team(key, key, maybe(random, 0.25 * (key != "c"), "p"), Quota(gpus), members={"ada": TeamRole.MEMBER})
        for key, gpus in shares.items()
    }
    teams["p"] = Team("p", "p", None, maybe(random, 0.7, Quota(6, borrow_limit=maybe(random, 0.3, 4))))
    settings = replace(_settings(random), enforce=True, preemption=True, min_runtime_us=10 * MINUTE)
    config = replace(random_config(random), settings=settings, teams=teams, series={"g": Series("g", nodes)})
    arrivals, resumable, limited = [], random.choice((0, 0.5, 0.9)), random.choice((0.2, 1))
    for id, minute in enumerate(sorted(random.randint(0, 45) for _ in range(20))):
        team, gpus = maybe(random, 0.3 * (id > 4), ("a", random.randint(2, 4)), (random.choice("bbc"), 1 + id % 4 // 3))
        demand = Demand("bo", config.path(team), "g", gpus, None, random.random() < 0.1, random.random() < resumable)
        job = Job(id, demand, BEGINS + minute * MINUTE, maybe(random, limited, random.choice((2, 4, 30, 60)) * MINUTE))
        arrivals.append(Arrival(job, random.randint(5, 60) * MINUTE, "g"))
    return config, arrivals


def random_cluster(random, *, timed=True):
    if random.random() < 0.4:
        return contested_cluster(random)
    config = random_config(random, timed=timed)
    return config, random_arrivals(random, config, 14)


def _guarantee(team):
    return (team.quota and team.quota.max_concurrent_gpus) or 0


def lending(config):
    return replace(config, settings=replace(config.settings, enforce=True, preemption=True))
