from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.config.settings import SETTINGS, settings_as_text, with_settings
from policy.model.calendar import Window
from policy.model.config import (
    Config,
    Node,
    Project,
    Quota,
    Rate,
    Series,
    SeriesLimit,
    Settings,
    Team,
    TeamRole,
    User,
    WatchdogMode,
)
from policy.model.errors import Invalid, OverLimit
from policy.model.units import HOUR, SECOND
from services.config.cluster_file import MAX_FILE_BYTES, export_cluster_file, merge_cluster_file
from services.config.edits.hardware import keeping_nodes_of

FILE = """\
settings: {timezone: Asia/Shanghai, enforce: yes, reserve_after: off, watchdog: off}
series:
  - id: h100
    nodes: 2
    gpus_per_node: 4
    windows: [{days: [tue, Monday], from: 20:00, to: 08:00}]
  - id: mig
    k8s_resource: nvidia.com/mig-3g.40gb
    node_labels: {pool: 007}
    nodes: [{name: big, gpus: 2}, {name: small, gpus: 1, devices: [40]}]
profiles: [{id: large, series: h100, gpus: 8, nodes: 2, cpus: 0.5, memory_gb: 64, image: "ray:2"}]
rates:
  - {series: h100, price: 2.50, effective_from: 2030-01-01}
  - {series: h100, price: 1.10}
teams:
  - key: no
    display_name: 算法,一部
    parent: research
    quota: {max_concurrent_gpus: 0, daily_gpu_hours: 100, series: {h100: {max_concurrent_gpus: 4}}}
    monthly_budget: 0
    cost_centre: 007
    sso_groups: [/org/vision]
    members: {ada@example.org: owner, 007: member, null: viewer}
    projects: ["=1+1", {name: old, archived: true}]
  - {key: research, quota: {}, archived: true}
projects: [1.10]
users:
  - {username: ada@example.org, role: admin, sso: true, quota: {max_concurrent_gpus: 8, max_concurrent_jobs: 4}}
  - {username: bo, enabled: false}
"""
NEW_YEAR_2030_UTC = 1_893_456_000 * SECOND


def merged(*texts, base=None):
    config = base or Config()
    for text in texts:
        config = merge_cluster_file(config, text)
    return config


def devices(config):
    return {node.name: node.devices for series in config.series.values() for node in series.nodes}


def test_values_are_read_as_their_author_meant_them():
    config = merged(FILE)
    assert (config.settings.reserve_after_us, config.settings.watchdog) == (None, WatchdogMode.OFF)
    assert config.series["h100"].windows == (Window(1200, 480, (0, 1)),)
    assert config.rates["h100"] == (Rate(1_100_000), Rate(2_500_000, NEW_YEAR_2030_UTC - 8 * HOUR))
    assert config.teams["no"].cost_centre == "007"
    assert set(config.users) == {"ada@example.org", "bo", "007", "null"}
    assert {project.name: project.team for project in config.projects.values()} == {
        "=1+1": "no",
        "old": "no",
        "1.10": None,
    }


@pytest.mark.parametrize(
    "saved", ["\ufeff" + FILE, FILE.replace("\n", "\r\n"), f"---\n{FILE}---\n", FILE.replace("key: no", "key:\tno")]
)
def test_the_way_a_file_was_saved_makes_no_difference(saved):
    assert merged(saved) == merged(FILE)


def test_applying_twice_or_applying_an_export_changes_nothing():
    config = merged(FILE, "settings: {default_quota: {max_concurrent_gpus: 2}}")
    assert merged(FILE, base=config) == config
    assert merged(export_cluster_file(config), base=config) == config
    assert merged(export_cluster_file(config)) == config


AWKWARD = st.sampled_from(
    [*"~#:,-*&!%@`'\"\\[]{}|>?=. 01", "null", "<<", "no", "\ufeff", "\xa0", "算", "👩‍🔬", "x" * 40]
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(AWKWARD, max_size=3).map("".join).map(str.strip).filter(bool))
def test_any_name_survives_an_export(name):
    team = Team("a", name, cost_centre=name, members={name: TeamRole.OWNER})
    config = Config(users={name: User(name)}, teams={"a": team}, projects={name: Project(name, "a")})
    assert merged(export_cluster_file(config)) == config


def test_an_export_leaves_discovered_nodes_and_imported_users_alone():
    nodes = (Node("gpu-a", 8), Node("gpu-b", 4))
    config = Config(series={"h100": Series("h100", nodes)}, users={"old": User("old", enabled=False, imported=True)})
    assert merged(export_cluster_file(config), base=config) == config


def test_a_partial_file_keeps_what_it_leaves_out_and_clears_what_it_nulls():
    before = merged(FILE)
    after = merged(
        "teams: [{key: no, monthly_budget: null, members: {007: none, bo: member}, quota: {daily_gpu_hours: null}}]",
        base=before,
    )
    assert after.teams["no"] == replace(
        before.teams["no"],
        monthly_budget_micros=None,
        members={"ada@example.org": TeamRole.OWNER, "null": TeamRole.VIEWER, "bo": TeamRole.MEMBER},
        quota=Quota(max_concurrent_gpus=0, series={"h100": SeriesLimit(4)}),
    )
    assert replace(after, teams=before.teams) == before


def test_new_and_imported_users_get_the_default_quota_unless_they_have_their_own():
    config = merged(
        """
        settings: {default_quota: {max_concurrent_gpus: 2, priority: 1}}
        teams: [{key: a, members: {member: member}}]
        users: [{username: new}, {username: own, quota: {max_concurrent_gpus: 8}}, {username: known}, {username: old}]
        """,
        base=Config(users={"known": User("known"), "old": User("old", enabled=False, imported=True)}),
    )
    default = Quota(max_concurrent_gpus=2, priority=1)
    assert {name: user.quota for name, user in config.users.items()} == {
        "member": default,
        "new": default,
        "old": default,
        "own": Quota(max_concurrent_gpus=8),
        "known": None,
    }
    assert config.users["old"].enabled


def test_declared_nodes_keep_their_gpus_and_new_gpus_take_the_lowest_free_indexes():
    config = merged("series: [{id: a, nodes: 2, gpus_per_node: 2}, {id: b, gpus_per_node: 2}]")
    assert devices(config) == {"a-1": (0, 1), "a-2": (2, 3), "b-1": (4, 5)}
    config = merged("series: [{id: b, nodes: 2}, {id: a, nodes: 1, gpus_per_node: 3}]", base=config)
    assert devices(config) == {"a-1": (0, 1, 6), "b-1": (4, 5), "b-2": (2, 3)}


def test_declared_nodes_avoid_the_gpus_of_a_detected_one():
    detected = Config(series={"real": Series("real", (Node("host", 2),))})
    assert devices(merged("series: [{id: a, gpus_per_node: 1}]", base=detected)) == {"host": (), "a-1": (2,)}


def test_anchors_and_merge_keys_are_followed():
    config = merged("teams: [{key: a, quota: &q {max_concurrent_gpus: 4}}, {key: b, quota: {<<: *q, borrow_limit: 1}}]")
    assert config.teams["b"].quota == Quota(max_concurrent_gpus=4, borrow_limit=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "The file is empty."),
        ("team: []", "line 1: unknown key 'team'. Did you mean 'teams'?"),
        (
            "teams:\n- key: a\n  quota: {max_gpus: 1}",
            "line 3: teams[0].quota: unknown key 'max_gpus'. Did you mean 'max_c",
        ),
        ("teams: []\nusers: []\nteams: []", "line 3: the key 'teams' is already on line 1."),
        ("teams:\n- key: a\n- key: a", "line 3: teams[1].key: 'a' is already on line 2."),
        ("teams:\n\t- key: a", "line 2: is indented with a tab."),
        ("teams: [{key: a}\nusers: []", "line 2: not valid YAML"),
        ("teams:\n- key:\xa0a\n  parent: b", "line 2: not valid YAML, probably because of a no-break space"),
        ("```yaml\nteams: []\n```", "line 1: not valid YAML at '```yaml'"),
        ("teams: {key: a}", "line 1: teams: expected a list"),
        ("teams: [{parent: a}]", "teams[0]: the key 'key' is missing."),
        ("teams: [{key: a, members: {ada, bo}}]", "members.ada: needs a role"),
        ("teams: [{key: a, members: {ada: boss}}]", "members.ada: 'boss' is not one of viewer, member, owner."),
        ("teams: [{key: a, projects: [p]}]\nprojects: [p]", "'p' is already in teams[0].projects."),
        ("teams: [{key: a, monthly_budget: '5,000'}]", "monthly_budget: '5,000' is not an amount"),
        ("teams: [{key: a, quota: {daily_gpu_hours: .nan}}]", "daily_gpu_hours: '.nan' is not a number"),
        ("teams: [{key: a, quota: {max_concurrent_gpus: 1.5}}]", "'1.5' is not a whole number."),
        ("users: []\nprojects: [a\0b]", "line 2: holds an unprintable character"),
        ("projects: [a\ud800b]", "line 1: holds an unprintable character"),
        ('projects: ["a\\0b"]', "unprintable character U+0000"),
        ("projects: !!python/object:os.system [a]", "the tag"),
        ("projects: &a [*a]", "no anchor 'a'"),
        ("projects: []\n---\nusers: []", "line 3: a second document"),
        pytest.param("projects: " + "[" * 100 + "]" * 100, "nested more than", id="deep"),
        ("settings:\n  timezone: ../etc/passwd", "line 2: settings.timezone: there is no time zone"),
        ("settings: {timezone: Factory}", "there is no time zone 'Factory'"),
        ("settings: {currency: euro}", "line 1: settings.currency: 'EURO' is not a three-letter code"),
        ("settings: {approval_ttl: 0s}", "line 1: settings.approval_ttl: must be longer than 0s"),
        ("settings: {enforce: maybe}", "line 1: settings.enforce: 'maybe' is neither true nor false"),
        ("teams: [{key: a, quota: {daily_gpu_hours: nan}}]", "daily_gpu_hours: 'nan' is not a number"),
        ("settings: {min_runtime: 10}", "settings.min_runtime: '10' is not a duration"),
        ("settings: {timezone: Mars}\nrates: [{series: a, price: 1, effective_from: 2030-01-01}]", "no time zone"),
        ("series: [{id: a, nodes: 2}]", "line 1: series[0]: gpus_per_node: is needed"),
        ("series: [{id: a, nodes: 99999999999, gpus_per_node: 8}]", "nodes: must be from 0 to 10,000"),
        ("series: [{id: a, nodes: 10000, gpus_per_node: 1000}]", "the limit is 200,000"),
        ("series: [{id: a, windows: [{from: 25:00, to: 08:00}]}]", "windows[0].from: '25:00' is not a time"),
        ("series: [{id: a, windows: [{days: [fun], from: 1:00, to: 2:00}]}]", "days[0]: 'fun' is not one of mon"),
        ("series: [{id: a}]\nrates: [{series: a, price: 1}, {series: a, price: 2}]", "already has 1.00 as its first"),
        ("series: [{id: a}]\nrates: [{series: a, price: 1, effective_from: 01/02/2030}]", "is not a time such as"),
        ("rates: [{series: a, price: 1}]", "there is no series 'a'"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(text, message):
    with pytest.raises(Invalid) as refusal:
        merged(text)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_files_past_the_limits_are_refused():
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    for text in bomb, "#" * (MAX_FILE_BYTES + 1):
        with pytest.raises(OverLimit):
            merged(text)


def test_settings_survive_being_written_and_read():
    values = {"enforce": "TRUE", "currency": "eur", "grace_period": "1m30s", "reserve_after": False}
    settings = with_settings(Settings(), values | {"default_quota": {"max_concurrent_gpus": 2}})
    assert settings == Settings(
        enforce=True, currency="EUR", grace_period_us=90 * SECOND, reserve_after_us=None, default_quota=Quota(2)
    )
    assert with_settings(Settings(), settings_as_text(settings)) == settings
    assert set(settings_as_text(settings)) == {*SETTINGS, "default_quota"}


def test_a_backend_that_discovers_nodes_ignores_declared_ones():
    found = Config(series={"h100": Series("h100", (Node("gpu-a", 8),))})
    applied = keeping_nodes_of(found, merged(FILE, base=found))
    assert [series.nodes for series in applied.series.values()] == [(Node("gpu-a", 8),), ()]
    assert applied.series["h100"].windows
    assert keeping_nodes_of(applied, merged(FILE, base=applied)) == applied
