from dataclasses import replace

import pytest

from policy.config.change_checks import check_change
from policy.config.validation import check_config
from policy.model.calendar import Window
from policy.model.config import (
    Config,
    Node,
    Profile,
    Project,
    Quota,
    Rate,
    Role,
    Series,
    SeriesLimit,
    Settings,
    Team,
    User,
)
from policy.model.errors import Invalid
from policy.model.units import HOUR

NOW = 1000 * HOUR
BASE = Config(series={"h100": Series("h100")}, users={"root": User("root", Role.ADMIN)})


def teams(*listed):
    return {"teams": {team.key: team for team in listed}}


def team_quota(**limits):
    return teams(Team("a", "A", quota=Quota(**limits)))


def user_quota(**limits):
    return {"users": {"ada": User("ada", quota=Quota(**limits))}}


def series(**fields):
    return {"series": {"h100": Series("h100", **fields)}}


def project(name):
    return {"projects": {name: Project(name)}}


def prices(*rates):
    return {"rates": {"h100": rates}}


@pytest.mark.parametrize("name", ["=1+1", "007", "算法,一部", "ada@example.org", "O'Neil Jr", "<b>"])
def test_usernames_and_project_names_are_free_text(name):
    check_config(replace(BASE, users={name: User(name)}, **project(name)))


@pytest.mark.parametrize(
    ("change", "field", "message"),
    [
        (teams(Team("Vision", "V")), "key", "team 'Vision': key:"),
        (teams(Team("a\n", "V")), "key", r"team 'a\n': key:"),
        (teams(Team("a" * 65, "V")), "key", "1 to 64"),
        (teams(Team("a", "A", "b"), Team("b", "B", "a")), "parent", "a → b → a is a cycle"),
        (teams(*(Team(f"t{n}", "T", f"t{n - 1}" if n else None) for n in range(65))), "parent", "64 deep"),
        (teams(Team("a", "A", "reserch"), Team("research", "R")), "parent", "Did you mean 'research'?"),
        (teams(Team("a", "A", members={"ghost": "member"})), "members", "no user 'ghost'"),
        (teams(Team("a", "A", monthly_budget_micros=-1)), "monthly_budget", "team 'a'"),
        (team_quota(max_concurrent_gpus=-1), "max_concurrent_gpus", "team 'a': quota: max_concurrent_gpus"),
        (team_quota(max_concurrent_jobs=2**31), "max_concurrent_jobs", "to 1,000,000"),
        (team_quota(daily_gpu_hours=float("nan")), "daily_gpu_hours", "not nan"),
        (team_quota(priority=1), "priority", "only a personal quota"),
        (team_quota(series={"h200": SeriesLimit(1)}), "series", "no series 'h200'"),
        (team_quota(series={"h100": SeriesLimit(-1)}), "series", "series 'h100': max_concurrent_gpus"),
        (user_quota(max_concurrent_jobs=1), "max_concurrent_gpus", "user 'ada'"),
        (user_quota(max_concurrent_gpus=1, borrow_limit=1), "borrow_limit", "only a team's"),
        (user_quota(max_concurrent_gpus=1, allowed_profiles=("x",)), "allowed_profiles", "no profile 'x'"),
        (project("a\0b"), "name", "U+0000"),
        (project("a\ud800"), "name", "U+D800"),
        (project("a\x1b[2J"), "name", "U+001B"),
        (project(" "), "name", "empty"),
        (project("a "), "name", "space"),
        (project("a" * 129), "name", "the limit is 128"),
        (series(windows=(Window(1440, 0),)), "windows", "series 'h100'"),
        (series(windows=(Window(0, 60, ()),)), "windows", "at least one day"),
        (series(nodes=(Node("n", 1), Node("n", 1))), "nodes", "twice"),
        (series(nodes=(Node("m", 1, devices=(0,)), Node("n", 1, devices=(0,)))), "nodes", "GPU 0 already belongs"),
        ({"profiles": {"h100": Profile("h100", "h100")}}, "id", "already a profile"),
        ({"profiles": {"p": Profile("p", "h100", gpus=3, nodes=2)}}, "nodes", "evenly"),
        ({"settings": Settings(grace_period_us=HOUR)}, "grace_period", "1h is above max_grace_period, which is 10m"),
        ({"settings": Settings(default_quota=Quota())}, "max_concurrent_gpus", "default_quota"),
        (prices(Rate(1), Rate(2, NOW), Rate(3, NOW)), "effective_from", "must be after"),
        (prices(Rate(-1)), "price", "prices of 'h100'"),
    ],
)
def test_a_fault_is_refused_by_entity_and_field(change, field, message):
    with pytest.raises(Invalid) as refusal:
        check_config(replace(BASE, **change))
    assert refusal.value.field == field
    assert message in str(refusal.value)
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize(
    ("before", "after", "context", "refused_field"),
    [
        ({}, {"users": {"root": User("root")}}, {}, "role"),
        ({}, {"users": {"root": User("root", Role.ADMIN, enabled=False)}}, {}, "enabled"),
        ({}, {"users": {"root": User("root"), "ada": User("ada", Role.ADMIN)}}, {}, None),
        ({}, {"settings": Settings(currency="EUR"), **prices(Rate(1))}, {}, None),
        (prices(Rate(1)), {"settings": Settings(currency="EUR"), **prices(Rate(1))}, {}, "currency"),
        (prices(Rate(1)), prices(Rate(2)), {}, "price"),
        (prices(Rate(1)), {}, {}, "price"),
        ({}, prices(Rate(1, NOW - 1)), {}, None),
        (prices(Rate(1)), prices(Rate(1), Rate(2, NOW)), {}, None),
        (prices(Rate(1)), prices(Rate(1), Rate(2, NOW - 1)), {}, "effective_from"),
        ({}, prices(Rate(1), Rate(2, NOW - 1)), {}, "effective_from"),
        (prices(Rate(1)), prices(Rate(1), Rate(2, NOW - 1)), {"metered_series": ()}, None),
        ({}, series(k8s_resource="nvidia.com/gpu.shared"), {}, "k8s_resource"),
        ({}, series(k8s_resource="nvidia.com/gpu.shared"), {"places_slices": True}, None),
        ({}, series(k8s_resource="nvidia.com/gpu"), {}, None),
    ],
)
def test_a_change_is_judged_against_what_was_there(before, after, context, refused_field):
    context = {"now": NOW, "metered_series": ["h100"], "places_slices": False} | context
    try:
        check_change(replace(BASE, **before), replace(BASE, **after), **context)
    except Invalid as refusal:
        assert refusal.field == refused_field
    else:
        assert refused_field is None
