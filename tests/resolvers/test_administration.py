"""People, teams, settings and the audit log, through a real server. Each test has teams and users of its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import Server

ORGANISATION = """
settings: {enforce: true}
series: [{id: test, gpus_per_node: 8}]
teams:
  - {key: research, members: {rita: owner}}
  - key: vision
    parent: research
    monthly_budget: 5000
    cost_centre: CC-7
    sso_groups: [eyes]
    members: {olga: owner, ada: member, vic: viewer}
    projects: [detector, {name: old, archived: true}]
  - {key: speech, members: {bo: owner}, projects: [asr]}
users:
  - {username: ada, quota: {max_concurrent_gpus: 4, daily_gpu_hours: 10, series: {test: {max_concurrent_gpus: 3}}}}
"""
APPLY = "mutation($text: String!, $dry: Boolean! = false) { applyClusterFile(text: $text, dryRun: $dry) { %s } }"
AUDIT = "query($f: AuditFilter) { auditLog(filter: $f) { nodes { actor action subject before after } } }"
FORBIDDEN = "FORBIDDEN", 403


@pytest.fixture(scope="module")
def server():
    with Server(ALLOT_APPROVAL_TTL="1h") as server:
        server.apply(ORGANISATION)
        yield server


def do(server, field, user="admin"):
    return server.ask(user, f"mutation {{ {field} }}")


def refusal(server, field, user="admin"):
    return server.error(user, f"mutation {{ {field} }}")


def code_and_status(error):
    return error["code"], error["status"]


def exported(server):
    return server.ask("admin", "{ clusterFile }")


@pytest.mark.parametrize(
    "field",
    [
        'createUser(username: "x") { username }',
        'updateUser(username: "olga", input: {role: ADMIN}) { username }',
        'setUserQuota(username: "olga", quota: {maxConcurrentGpus: 99}) { username }',
        'createTeam(key: "x", parent: "vision") { key }',
        'updateTeam(team: "vision", input: {costCentre: "x"}) { key }',
        'deleteTeam(team: "vision")',
        'setTeamQuota(team: "vision", quota: null) { key }',
        'setTeamBudget(team: "vision") { key }',
        'setMember(team: "speech", username: "olga") { key }',
        'setMember(team: "research", username: "olga") { key }',
        'removeMember(team: "speech", username: "bo") { key }',
        'createProject(name: "x") { name }',
        'createProject(name: "x", team: "speech") { name }',
        'assignProject(project: "detector", team: "speech") { name }',
        'setProjectArchived(project: "asr", archived: true) { name }',
        'setProjectArchived(project: "default", archived: true) { name }',
        'deleteProject(project: "old")',
        'createSeries(id: "x", input: {}) { id }',
        'updateSeries(id: "test", input: {nodes: 9}) { id }',
        'deleteSeries(id: "test")',
        'createProfile(id: "x", input: {series: "test"}) { id }',
        'updateProfile(id: "x", input: {}) { id }',
        'deleteProfile(id: "x")',
        'startDrain(note: "x") { note }',
        "endDrain",
        "updateSettings(input: {enforce: false}) { enforce }",
        'applyClusterFile(text: "projects: [x]", dryRun: true) { name }',
    ],
)
def test_an_owner_may_do_nothing_beyond_their_own_teams_members_and_projects(server, field):
    assert code_and_status(refusal(server, field, "olga")) == FORBIDDEN


@pytest.mark.parametrize("user", ["ada", "vic", "rita"])
def test_members_viewers_and_ancestors_owners_do_not_manage_a_team(server, user):
    for field in (
        'setMember(team: "vision", username: "bo") { key }',
        'createProject(name: "x", team: "vision") { name }',
    ):
        assert code_and_status(refusal(server, field, user)) == FORBIDDEN


def test_an_owner_manages_members_and_projects_and_the_rights_follow_at_once(server):
    server.apply("teams: [{key: lab, members: {lea: owner}}]\nusers: [{username: new}]")
    mine = '{ projects(team: "lab", canSubmit: true) { nodes { name } } }'
    do(server, 'createProject(name: "=1+1", team: "lab") { name }', "lea")
    assert server.ask("new", mine)["nodes"] == []
    do(server, 'setMember(team: "lab", username: "new") { key }', "lea")
    assert server.ask("new", mine)["nodes"] == [{"name": "=1+1"}]
    do(server, 'removeMember(team: "lab", username: "new") { key }', "lea")
    assert server.ask("new", mine)["nodes"] == []
    do(server, 'setProjectArchived(project: "=1+1", archived: true) { name }', "lea")
    assert server.ask("lea", mine)["nodes"] == []


@pytest.mark.parametrize(("user", "sees"), [("vic", True), ("rita", True), ("admin", True), ("bo", False)])
def test_a_teams_money_is_for_the_team_its_ancestors_owners_and_admins(server, user, sees):
    assert server.ask(user, '{ team(key: "vision") { monthlyBudget costCentre canSeeMoney ssoGroups } }') == {
        "monthlyBudget": "5000000000" if sees else None,
        "costCentre": "CC-7" if sees else None,
        "canSeeMoney": sees,
        "ssoGroups": ["eyes"] if user == "admin" else None,
    }


def test_accounts_and_the_configuration_are_not_for_everyone(server):
    for field in "users { totalCount }", 'user(username: "bo") { role }', "clusterFile", "guaranteeRisks { code }":
        assert code_and_status(server.error("ada", f"{{ {field} }}")) == FORBIDDEN
    assert code_and_status(server.error("olga", AUDIT)) == FORBIDDEN
    seen_by_owner = server.ask("olga", '{ user(username: "ada") { quota { priority } meters { used } } }')
    assert seen_by_owner == {"quota": None, "meters": None}


def test_meters_show_each_limit_beside_its_use(server):
    job = server.submit("ada", "detector", 2)
    server.reach(job, "RUNNING")
    meters = server.ask("ada", "{ me { meters { code series limit used } } }")["meters"]
    server.cancel_all()
    assert [(meter["code"], meter["series"], meter["limit"], round(meter["used"])) for meter in meters] == [
        ("CONCURRENT_GPUS", None, 4, 2),
        ("CONCURRENT_GPUS", "test", 3, 2),
        ("CONCURRENT_JOBS", None, None, 1),
        ("DAILY_GPU_HOURS", None, 10, 0),
        ("STORAGE", None, None, 0),
    ]


def test_disabling_stops_a_token_and_leaves_its_jobs_waiting_until_enabled(server):
    server.apply(
        """
        teams: [{key: slow, quota: {max_concurrent_gpus: 0}, members: {dee: member}, projects: [slow]}]
        users: [{username: dee, quota: {max_concurrent_gpus: 1}}]
        """
    )
    job = server.submit("dee", "slow", command=["true"])
    do(server, 'updateUser(username: "dee", input: {enabled: false}) { username }')
    assert code_and_status(server.error("dee", "{ me { username } }")) == ("UNAUTHENTICATED", 401)
    do(server, 'setTeamQuota(team: "slow", quota: null) { key }')
    assert [reason["code"] for reason in server.job(job)["gateReasons"]] == ["ACCOUNT_DISABLED"]
    do(server, 'updateUser(username: "dee", input: {enabled: true}) { username }')
    server.reach(job, "SUCCEEDED")
    assert server.ask("dee", "{ me { enabled } }") == {"enabled": True}


def test_of_two_admins_demoting_each_other_at_once_one_remains(server):
    do(server, 'createUser(username: "second", role: ADMIN) { username }')
    server.token("second")
    change = "mutation($name: String!, $role: Role) { updateUser(username: $name, input: {role: $role}) { role } }"
    with ThreadPoolExecutor() as pool:
        replies = pool.map(
            lambda who, whom: server.post(who, change, name=whom, role="OPERATOR"),
            ["admin", "second"],
            ["second", "admin"],
        )
    statuses = [reply.status_code for reply in replies]
    if statuses[0] != 200:
        server.ask("second", change, name="admin", role="ADMIN")
        server.ask("admin", change, name="second", role="OPERATOR")
    assert sorted(statuses) == [200, 403]


@pytest.mark.parametrize(
    ("field", "code", "words"),
    [
        ('updateUser(username: "admin", input: {enabled: false}) { role }', "INVALID", "last enabled admin"),
        ('updateUser(username: "admin", input: {role: OPERATOR}) { role }', "INVALID", "last enabled admin"),
        ('createUser(username: "ada") { role }', "CONFLICT", "already exists"),
        ('createUser(username: "a\\u0000b") { role }', "INVALID", "U+0000"),
        ('setUserQuota(username: "bo", quota: {maxConcurrentJobs: 1}) { role }', "INVALID", "max_concurrent_gpus"),
        ('setUserQuota(username: "ada", quota: {dailyGpuHours: -1}) { role }', "INVALID", "daily_gpu_hours"),
        ('createTeam(key: "Bad Key") { key }', "INVALID", "key: 'Bad Key'"),
        ('createTeam(key: "x", parent: "reserch") { key }', "NOT_FOUND", "Did you mean 'research'?"),
        ('updateTeam(team: "research", input: {parent: "vision"}) { key }', "INVALID", "is a cycle"),
        ('deleteTeam(team: "research")', "CONFLICT", "still holds the team vision"),
        ('setMember(team: "vision", username: "ghost") { key }', "NOT_FOUND", "no user 'ghost'"),
        ('deleteProject(project: "a\\u0000")', "NOT_FOUND", "no project"),
        ('deleteSeries(id: "test")', "CONFLICT", "the quota of user ada"),
        (
            'createSeries(id: "mig", input: {k8sResource: "nvidia.com/mig-1g.5gb"}) { id }',
            "INVALID",
            "only the kuberay",
        ),
        ('updateSeries(id: "test", input: {windows: [{from: "24:30", to: "1:00"}]}) { id }', "INVALID", "'24:30'"),
        ('createProfile(id: "p", input: {gpus: 2}) { id }', "INVALID", "series"),
        ('startDrain(note: "x", node: "test-9") { note }', "NOT_FOUND", "no node 'test-9'"),
        ("endDrain", "NOT_FOUND", "no such drain"),
        ('updateSettings(input: {gracePeriod: "1h"}) { enforce }', "INVALID", "above max_grace_period"),
        ('updateSettings(input: {approvalTtl: "2h"}) { enforce }', "CONFLICT", "ALLOT_APPROVAL_TTL"),
        ('applyClusterFile(text: "projects: [fine]\\nteams: [{key: BAD}]") { name }', "INVALID", "'BAD'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(server, field, code, words):
    before = exported(server)
    error = refusal(server, field)
    assert error["code"] == code
    assert words in error["message"]
    assert exported(server) == before


def test_a_team_with_history_is_archived_and_one_without_is_deleted(server):
    server.apply("teams: [{key: top}, {key: used, parent: top, projects: [ran]}, {key: unused}]")
    job = server.submit("admin", "ran", command=["true"])
    server.reach(job, "SUCCEEDED")
    do(server, 'assignProject(project: "ran") { name }')
    do(server, 'updateTeam(team: "used", input: {parent: null, archived: true}) { key }')
    for field in 'deleteTeam(team: "used")', 'deleteTeam(team: "top")', 'deleteProject(project: "ran")':
        assert "Archive it instead" in refusal(server, field)["message"]
    assert refusal(server, 'assignProject(project: "ran", team: "used") { name }')["code"] == "CONFLICT"
    assert do(server, 'deleteTeam(team: "unused")')
    assert {"top", "used", "unused"} & {team["key"] for team in server.ask("ada", "{ teams { key } }")} == {"top"}
    assert server.job(job)["team"] == {"key": "used"}


def test_a_quota_changes_only_in_the_fields_given_and_the_log_has_before_and_after(server):
    server.apply("teams: [{key: q, quota: {max_concurrent_gpus: 4, max_concurrent_jobs: 2, borrow_limit: 1}}]")
    saved = do(
        server,
        """setTeamQuota(team: "q", quota: {maxConcurrentGpus: 6, borrowLimit: null}) {
            quota { maxConcurrentGpus maxConcurrentJobs borrowLimit } }""",
    )
    assert saved["quota"] == {"maxConcurrentGpus": 6, "maxConcurrentJobs": 2, "borrowLimit": None}
    changed, created = server.ask("admin", AUDIT, f={"subject": "q", "action": "team"})["nodes"]
    assert (changed["actor"], changed["action"], created["action"]) == ("admin", "team.changed", "team.created")
    assert [changed[side]["quota"]["max_concurrent_gpus"] for side in ("before", "after")] == [4, 6]


def test_the_log_is_searched_by_words_taken_literally(server):
    server.apply("teams: [{key: s1, display_name: '100% 算法'}, {key: s2, display_name: '1000 算法'}]")

    def found(search):
        return [entry["subject"] for entry in server.ask("admin", AUDIT, f={"search": search})["nodes"]]

    assert found("算法 TEAM") == ["s2", "s1"]
    assert found("100%") == ["s1"]
    assert server.error("admin", AUDIT, f={"search": "a\0"})["code"] == "INVALID"


@pytest.mark.parametrize(("connection", "name"), [("auditLog", "id"), ("users", "username"), ("projects", "name")])
def test_pages_join_up_to_the_whole_list(server, connection, name):
    query = "query($n: Int!, $after: String) { %s(first: $n, after: $after) { nodes { %s } pageInfo { %s } } }"
    query %= connection, name, "hasNextPage endCursor"
    page = server.ask("admin", query, n=2)
    paged = page["nodes"]
    while page["pageInfo"]["hasNextPage"]:
        page = server.ask("admin", query, n=2, after=page["pageInfo"]["endCursor"])
        paged += page["nodes"]
    assert len(paged) > 2
    assert paged == server.ask("admin", query, n=500)["nodes"]


def test_new_accounts_get_the_default_quota_and_pinned_settings_are_named(server):
    saved = do(server, "updateSettings(input: {defaultQuota: {maxConcurrentGpus: 2}}) { approvalTtl pinned { key } }")
    made = do(server, 'createUser(username: "fresh") { role quota { maxConcurrentGpus } }')
    cleared = do(server, "updateSettings(input: {defaultQuota: null}) { defaultQuota { priority } }")
    assert saved == {"approvalTtl": "1h", "pinned": [{"key": "approval_ttl"}]}
    assert made == {"role": "OPERATOR", "quota": {"maxConcurrentGpus": 2}}
    assert cleared == {"defaultQuota": None}


def test_a_dry_run_lists_what_applying_then_does_once(server):
    text = "series: [{id: extra, gpus_per_node: 1}]\nrates: [{series: extra, price: 1.10}]\nteams: [{key: dry}]"
    apply, before = APPLY % "kind entity name", exported(server)
    listed = server.ask("admin", apply, text=text, dry=True)
    assert exported(server) == before
    assert [tuple(each.values()) for each in listed] == [
        ("CREATED", "team", "dry"),
        ("CREATED", "series", "extra"),
        ("CREATED", "rate", "extra"),
    ]
    assert server.ask("admin", apply, text=text) == listed
    assert server.ask("admin", apply, text=text) == []
    assert server.ask("admin", apply, text=exported(server)) == []
