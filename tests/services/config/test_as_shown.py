"""A change applies to what was shown, and does only what was asked."""

import pytest

from services.config.administration import apply_cluster_file
from services.core.access import Caller
from services.core.errors import ChangedMeanwhile

APPLY = "mutation($text: String!) { applyClusterFile(text: $text) { summary } }"
NODES = "{ series { nodes { name total drain { note } } } }"
NAMED = "series: [{id: old, nodes: [{name: left, gpus: 2}, {name: right, gpus: 2}]}]"


async def test_a_change_is_refused_only_where_someone_has_changed_the_same_field_since(books):
    seen = Caller(books.desk.cluster, "admin", seen_revision=int(await books.ask("admin", "{ revision }")))
    await books.ask(
        "root", APPLY, text="teams: [{key: vision, quota: {max_concurrent_gpus: 6}, members: {bo: member}}]"
    )

    with pytest.raises(ChangedMeanwhile, match="root has changed the team vision") as refused:
        await apply_cluster_file(seen, "teams: [{key: vision, quota: {max_concurrent_gpus: 2}}]", dry_run=False)
    assert refused.value.details["after"] == {"quota.max_concurrent_gpus": 6}
    await apply_cluster_file(seen, "teams: [{key: vision, members: {dean: viewer}, cost_centre: X}]", dry_run=False)
    vision = books.desk.cluster.config.teams["vision"]
    assert (vision.quota.max_concurrent_gpus, {"bo", "dean"} <= vision.members.keys()) == (6, True)
    assert (await books.ask("admin", "{ auditLog(first: 1) { nodes { source } } }"))["nodes"] == [
        {"source": "CLUSTER_FILE"}
    ]


async def test_a_complete_export_undoes_every_later_change_of_a_value(books):
    await books.desk.apply("""profiles: [{id: pair, series: test, gpus: 2}]
teams: [{key: speech, quota: {series: {test: {max_concurrent_gpus: 1}}}}]""")
    before, export = books.desk.cluster.config, await books.ask("admin", "{ clusterFile(complete: true) }")
    await books.desk.apply("""
settings: {default_quota: {max_concurrent_gpus: 1}}
series: [{id: old, display_name: Old, windows: [{from: "01:00", to: "02:00"}], node_labels: {a: b}}]
profiles: [{id: pair, nodes: 2, cpus: 4, memory_gb: 8, image: x}]
teams:
  - {key: research, parent: null, display_name: R, quota: {max_concurrent_gpus: 1}, monthly_budget: "1", archived: true}
  - key: speech
    cost_centre: X
    sso_groups: [g]
    quota: {borrow_limit: 1, series: {test: {daily_gpu_hours: 1}, old: {max_concurrent_gpus: 1}}}
projects: [{name: sandbox, archived: true}]
users:
  - {username: ada, display_name: A, sso: true, enabled: false}
  - {username: bo, quota: {priority: 1, storage_gb: 1, allowed_profiles: [old]}}
  - {username: omar, quota: {max_concurrent_gpus: 1}}
""")
    await books.ask("admin", APPLY, text=export)
    assert books.desk.cluster.config == before


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("teams:\n- key: speech\n- key: vision\n  quota:\n    max_concurrent_gpus: -1", "line 5: team 'vision': quota"),
        ("teams:\n- key: new\n  parent: reserch", "line 3: team 'new': parent: there is no team"),
        ("\nrates:\n- {series: tset, price: '1'}", "line 3: prices of 'tset'"),
        ("users:\n- {username: root, role: operator}\n- {username: admin,\n  role: operator}", "line 4: user 'admin'"),
        ("teams:\n- key: vision\n  projects:\n  - ' spaced'", "line 4: project ' spaced'"),
        ("teams:\n- key: vision\n  members:\n    ' eve': member", "line 4: user ' eve'"),
        ("settings:\n  enforce: true\n  grace_period: 1h", "line 3: settings: grace_period"),
        ("series:\n- id: old\n  nodes:\n  - {name: a, gpus: 2, devices: [90]}", "line 4: series 'old': node 'a'"),
    ],
)
async def test_a_fault_found_by_validation_has_its_line(books, text, start):
    assert (await books.error("admin", APPLY, text=text)).startswith(f"INVALID: {start}")


async def test_new_counts_keep_the_names_and_drains_of_nodes(books):
    await books.desk.apply(NAMED)
    await books.ask("admin", 'mutation { startDrain(node: "right", note: "Fan") { note } }')
    resize = 'mutation($input: SeriesInput!) { updateSeries(id: "old", input: $input) { id } }'
    await books.ask("admin", resize, input={"nodes": 3, "gpusPerNode": 4})
    nodes = (await books.ask("admin", NODES))[1]["nodes"]
    assert [tuple(node.values()) for node in nodes] == [
        ("left", 4, None),
        ("right", 4, {"note": "Fan"}),
        ("old-3", 4, None),
    ]
    assert "of right, which is drained" in await books.error("admin", resize, input={"nodes": 1, "gpusPerNode": 8})


async def test_what_could_only_be_a_slip_is_refused(books):
    await books.desk.apply("users: [{username: clerk, enabled: false}]")
    for user, mutation, words in (
        ("olga", 'addMember(team: "vision", username: "omar") { key }', "already in the team"),
        ("olga", 'setMember(team: "vision", username: "clerk") { key }', "is disabled"),
        ("admin", 'createProfile(id: "huge", input: {series: "old", gpus: 64}) { id }', "old has only 8"),
        ("olga", 'requestQuota(team: "vision", quota: {}, reason: "x") { id }', "what it already is"),
    ):
        assert words in await books.error(user, f"mutation {{ {mutation} }}")


async def test_the_request_of_a_deleted_team_closes(books):
    await books.desk.apply("teams: [{key: brief, members: {olga: owner}}]")
    await books.ask("olga", 'mutation { requestBudget(team: "brief", budget: "1", reason: "x") { id } }')
    await books.ask("admin", 'mutation { deleteTeam(team: "brief") }')
    assert (await books.ask("olga", "{ approvals { nodes { state } } }"))["nodes"] == [{"state": "MOOT"}]
