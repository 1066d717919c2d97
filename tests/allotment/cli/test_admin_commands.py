"""`allot admin`, `apply`, `export` and `quota`, against a real server."""

import json
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from allotment.cli import api, make_app
from allotment.client import AllotmentError
from policy.model.errors import Expected
from tests.support.server import Server


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def allot(server):
    """Runs a command line in this process, which spares each one the start of an interpreter."""

    def run(line, user="admin"):
        env = {"ALLOT_URL": server.url, "ALLOT_TOKEN": server.token(user)}
        try:
            result = CliRunner().invoke(make_app(line.split()[0]), shlex.split(line), env=env, catch_exceptions=False)
        finally:
            api.client.cache_clear()
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def exported(allot, section, name_key, name):
    return next(each for each in yaml.safe_load(allot("export"))[section] if each[name_key] == name)


def words(output):
    return [line.split() for line in output.splitlines()]


def test_an_organisation_is_set_up_and_runs_a_job_by_commands_alone(server, allot):
    for line in """
        series-add test --nodes 2 --gpus-per-node 4
        user-add alice --display-name "[bold]Alice"
        set-role alice operator
        set-quota alice --max-concurrent-gpus 8 --max-concurrent-jobs 4
        team-add research
        team-add vision --display-name 算法,一部 --parent research
        team-set vision --cost-centre 007 --sso-group a --sso-group b
        member-add vision alice --role owner
        set-team-quota vision --max-concurrent-gpus 2 --borrow-limit 4
        set-budget vision 5000.10
        set enforce=true preemption=on
    """.strip().splitlines():
        allot(f"admin {line}")
    allot("admin project-add detector --team vision", "alice")
    assert exported(allot, "teams", "key", "vision") == {
        "key": "vision",
        "display_name": "算法,一部",
        "parent": "research",
        "cost_centre": "007",
        "quota": {"max_concurrent_gpus": 2, "borrow_limit": 4},
        "monthly_budget": "5000.10",
        "sso_groups": ["a", "b"],
        "members": {"alice": "owner"},
        "projects": ["detector"],
    }
    job = server.submit("alice", "detector", 3)
    server.reach(job, "RUNNING")
    assert ["alice", "GPUs", "3", "8"] in words(allot("quota", "alice"))
    assert ["team", "vision", "GPUs", "3", "2", "1", "borrowed"] in words(allot("quota --team vision"))
    assert "vision 算法,一部 2 3 1 0 5,000.10" in " ".join(allot("admin teams").split())
    assert f"job {job} of vision: 3 (1 borrowed)" in allot("admin nodes")
    assert ["test", "8", "3", "5", "0", "0", "always", "open"] in words(allot("admin series"))
    assert ["alice", "[bold]Alice", "owner", "enabled", "3", "-"] in words(allot("admin members vision"))
    assert "vision (owner)  8 GPUs, 4 jobs" in allot("admin users ALI")
    assert ["detector", "vision", "open"] in words(allot("admin projects"))
    assert ["preemption", "true"] in words(allot("admin settings"))
    assert "Project default has no team" in allot("admin warnings")
    assert "monthly_budget: none -> 5000.10" in allot("admin audit budget --subject vision")

    assert allot("admin drain --series test --note fans --wait") == "Drained series test: empty.\n"
    assert server.job(job)["attempts"][0]["releasedAt"]
    assert words(allot("admin drains"))[1][-2:] == ["empty", "fans"]
    allot("admin undrain --series test")
    server.reach(job, "RUNNING")
    server.cancel_all()


def test_set_quota_changes_only_the_flags_given(server, allot):
    server.apply("series: [{id: a}, {id: b}]\nusers: [{username: bo}]")
    for flags in (
        "--max-concurrent-gpus 8 --max-concurrent-jobs 4 --priority -1",
        "--series a --max-concurrent-gpus 2",
        "--series b --daily-gpu-hours 1.5",
        "--max-concurrent-jobs none --allowed-profiles a,b",
    ):
        allot(f"admin set-quota bo {flags}")
    assert exported(allot, "users", "username", "bo")["quota"] == {
        "max_concurrent_gpus": 8,
        "series": {"a": {"max_concurrent_gpus": 2}, "b": {"daily_gpu_hours": 1.5}},
        "allowed_profiles": ["a", "b"],
        "priority": -1,
    }
    allot("admin set-quota bo --series a --max-concurrent-gpus none")
    assert list(exported(allot, "users", "username", "bo")["quota"]["series"]) == ["b"]
    assert allot("admin set-quota bo --remove") == "Quota of bo: none\n"
    assert allot("admin set-default-quota --max-concurrent-gpus 1") == "Default quota: 1 GPU\n"
    assert allot("admin set-default-quota --remove") == "Default quota: none\n"


def test_what_is_added_can_be_changed_and_taken_away_again(allot):
    before = allot("export")
    allot('admin series-add night --gpus-per-node 2 --window "Sat, sunday 00:00-24:00" --node-label pool=n')
    allot("admin profile-add pair --series night --gpus 2 --cpus 1.5 --image x:1")
    allot("admin profile-set pair --image none")
    assert exported(allot, "series", "id", "night")["windows"] == [
        {"days": ["sat", "sun"], "from": "00:00", "to": "24:00"}
    ]
    assert exported(allot, "profiles", "id", "pair") == {"id": "pair", "series": "night", "gpus": 2, "cpus": 1.5}
    allot("admin series-set night --no-windows")
    assert "windows" not in exported(allot, "series", "id", "night")
    for line in "team-add brief", "project-add p --team brief", "project-archive p", "team-archive brief":
        allot(f"admin {line}")
    assert "brief" not in allot("admin teams")
    assert "brief (archived)" in allot("admin teams --all")
    for line in "project-move p --no-team", "project-delete p", "team-delete brief", "profile-delete pair":
        allot(f"admin {line}")
    allot("admin series-delete night")
    assert allot("export") == before


@pytest.mark.parametrize(
    "listing", ["users", "teams", "projects", "series", "nodes", "profiles", "drains", "warnings", "audit"]
)
def test_a_listing_has_an_entry_in_json_for_each_row_of_its_table(allot, listing):
    entries, lines = json.loads(allot(f"admin {listing} --json")), allot(f"admin {listing}").splitlines()
    assert len(lines) == (max(len(entries), 1) if listing == "warnings" else len(entries) + 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("admin set-quota admin", "Nothing to change"),
        ("admin set-quota admin --max-concurrent-gpus 99999999999", "--max-concurrent-gpus: 99999999999 is far too"),
        ("admin set-quota admin --daily-gpu-hours nan", "--daily-gpu-hours: 'nan' is not a number"),
        ("admin set-quota ghost --series a --max-concurrent-gpus 1", "There is no user 'ghost'"),
        ("admin set-budget vision 1,000", "amount: '1,000' is not an amount"),
        ("admin set enforse=true", "unknown key 'enforse'. Did you mean 'enforce'?"),
        ("admin series-add x --window 'mon,fun 1:00-2:00'", "'fun' is not one of mon"),
        ("admin project-move default", "either a team or --no-team"),
        ("admin user-disable admin", "last enabled admin"),
        ("quota --team ghost", "There is no team 'ghost'"),
        ("apply /no/such.yaml", "Cannot read /no/such.yaml"),
    ],
)
def test_a_mistake_is_named(allot, line, message):
    with pytest.raises((Expected, AllotmentError)) as error:
        allot(line)
    assert message in str(error.value)


def test_apply_prints_the_difference_and_a_bad_file_is_one_line_on_standard_error(server, allot, tmp_path):
    server.apply("teams: [{key: diff, quota: {max_concurrent_gpus: 4}, members: {admin: owner}}]")
    file = tmp_path / "cluster.yaml"
    file.write_text("teams: [{key: diff, quota: {max_concurrent_gpus: 0}, members: {admin: none}}]", "utf-8-sig")
    difference = "~ team diff\n    quota.max_concurrent_gpus: 4 -> 0\n    members.admin: owner -> none\n"
    assert allot(f"apply {file} --dry-run") == f"{difference}1 change would be made (dry run).\n"
    assert allot(f"apply {file}") == f"{difference}1 change made.\n"
    assert server.cli("apply", "-", input=allot("export")).stdout == "No changes.\n"
    server.env["PYTHONIOENCODING"] = "ascii"
    assert server.cli("apply", "-", input="projects: [café]").stdout.startswith("+ project caf\\xe9")
    del server.env["PYTHONIOENCODING"]
    file.write_text("projects: []\nteams: [{key: a, display_name: 算法}]", "gbk")
    failed = server.cli("apply", file, check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert failed.stderr == f"allot: {file}: line 2 is not UTF-8. Save the file as UTF-8.\n"
