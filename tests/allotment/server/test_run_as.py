"""Jobs as their submitters on the local backend, with real accounts."""

import grp
import os

import pytest

from tests.support.researcher import upload_reach_and_copy_back
from tests.support.server import Server
from tests.support.two_teams import TWO_TEAMS
from tests.support.unix_accounts import start_victim, unix_accounts, what_a_spy_can_do

WHO = ["sh", "-c", 'echo "$(id -u) $(id -G | tr " " ,) $USER $HOME"; touch "$HOME/seen"']
ISOLATION = "{ isolation { runsAsSubmitter sharesSecrets nodesElsewhere } }"


@pytest.fixture(scope="module")
def accounts():
    with unix_accounts(2) as made:
        yield made


@pytest.fixture(scope="module")
def server(accounts):
    with Server(ALLOT_RUN_AS="submitter") as started:
        started.apply(TWO_TEAMS)
        for user, account in zip(("ada", "bo"), accounts, strict=True):
            started.cli("admin", "user-set", user, "--unix-user", account.pw_name)
        yield started


def who(server, user, project):
    return server.reach(server.submit(user, project, 1, WHO), "SUCCEEDED")["logs"].split()


def test_a_job_has_its_submitters_account_groups_and_home(server, accounts):
    uid, groups, name, home = who(server, "ada", "detector")
    shared = grp.getgrnam(accounts[0].pw_name.rpartition("-")[0]).gr_gid
    assert (int(uid), name, home) == (accounts[0].pw_uid, accounts[0].pw_name, accounts[0].pw_dir)
    assert set(map(int, groups.split(","))) == {accounts[0].pw_gid, shared}


def test_an_upload_and_all_that_a_shell_writes_are_the_submitters(server, accounts, tmp_path):
    run_dir = server.data_dir / "runs/jobs" / upload_reach_and_copy_back(server, "ada", "detector", "test", tmp_path)
    server.cancel_all()
    names = ".", "notes", "logs", "results/seen"
    assert {(run_dir / name).stat().st_uid for name in names} == {accounts[0].pw_uid}
    assert run_dir.stat().st_mode & 0o777 == 0o700


def test_someone_with_no_account_keeps_an_id_of_their_own(server):
    first, other, again = (who(server, *each) for each in (("vip", "detector"), ("few", "asr"), ("vip", "detector")))
    assert 1_900_000_000 < int(first[0]) == int(first[1]) == int(again[0]) != int(other[0])


@pytest.mark.parametrize(("victim", "spy"), [("ada", "bo"), ("vip", "few")])
def test_one_persons_job_can_reach_nothing_of_anothers_or_of_the_servers(server, victim, spy):
    running = start_victim(server, victim, "detector", "test")
    assert what_a_spy_can_do(server, spy, "asr", "test", running, server.data_dir / "runs") == {"its own run directory"}
    server.cancel_all()


def test_where_jobs_share_the_servers_account_the_same_tries_succeed_and_admins_are_told(two_teams):
    running, root = start_victim(two_teams, "ada", "detector", "test"), two_teams.data_dir / "runs"
    assert len(what_a_spy_can_do(two_teams, "bo", "asr", "test", running, root)) == 11
    assert two_teams.ask("admin", ISOLATION)["sharesSecrets"]
    doctor = two_teams.run("doctor", "--data-dir", two_teams.data_dir, ALLOT_PUBLIC_URL="https://allotment.test")
    assert doctor.returncode == 1
    assert "share an account that can read the server's secrets" in doctor.stdout


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("root", "root or a system account"),
        ("0", "root or a system account"),
        ("daemon", "root or a system account"),
        ("nobody", "root or a system account"),
        ("4294967295", "root or a system account"),
        ("54321:0", "root's or the system's"),
        ("54321:998", "root's or the system's"),
        ("64030", "root or a system account"),
        ("1900000001", "kept for people with no account"),
        ("no-such-account", "has no account 'no-such-account'"),
        ("a b", "an account's name"),
    ],
)
def test_an_account_that_jobs_may_not_have_is_refused(server, name, complaint):
    assert complaint in server.cli("admin", "user-set", "olga", "--unix-user", name, check=False).stderr


def test_nobody_chooses_their_own_account_or_shares_one(server, accounts):
    assert server.cli("admin", "user-set", "olga", "--unix-user", "54321", user="olga", check=False).returncode
    taken = server.cli("admin", "user-set", "olga", "--unix-user", str(accounts[0].pw_uid), check=False)
    assert "The jobs of ada run as" in taken.stderr


def test_two_people_cannot_be_given_one_account_in_advance_either(two_teams):
    both = "users: [{username: ada, unix_user: later}, {username: bo, unix_user: later}]"
    assert "run as 'later' already" in two_teams.cli("apply", "-", input=both, check=False).stderr


def test_a_job_whose_account_has_gone_fails_and_says_why_as_does_the_doctor(server):
    with unix_accounts(1) as (leaving,):
        server.cli("admin", "user-set", "admin", "--unix-user", leaving.pw_name)
    failed = server.reach(server.submit("admin", "detector", 1, ["true"]), "FAILED")
    assert f"has no account '{leaving.pw_name}'" in failed["message"]
    assert "The jobs of admin cannot start" in server.run("doctor", "--data-dir", server.data_dir).stdout
    server.cli("admin", "user-set", "admin", "--unix-user", "none")
    assert server.run("doctor", "--data-dir", server.data_dir).returncode == 0


def test_root_opens_no_path_of_a_users_and_follows_no_link(server):
    (private := server.folder / "private").mkdir(0o700)
    (private / "kept").touch()
    failed = server.reach(server.submit("ada", "detector", 1, ["true"], workdir=str(private)), "FAILED")
    assert "Permission denied" in failed["message"]
    linking = server.submit("ada", "detector", 1, ["ln", "-s", str(private), "link"])
    server.reach(linking, "SUCCEEDED")
    server.cli("clean", "--yes", linking, user="ada")
    assert (private / "kept").exists()


def test_a_node_named_like_another_host_brings_a_warning(server):
    applied = server.cli("apply", "-", input="series: [{id: far, nodes: [{name: gpu-07, gpus: 1}]}]")
    assert "runs all jobs on the server's host, even those of gpu-07" in applied.stderr
    assert server.ask("admin", ISOLATION)["nodesElsewhere"] == ["gpu-07"]


def test_a_run_root_in_which_others_may_write_is_refused(server):
    (root := server.folder / "open").mkdir()
    root.chmod(0o777)
    refused = server.run("serve", "--data-dir", server.folder / "other", "--port", "0", ALLOT_RUN_ROOT=str(root))
    assert f"chmod go-w {root}" in refused.stderr


def test_so_is_one_whose_records_belong_to_an_earlier_servers_account(server, accounts):
    (state := server.folder / "earlier/state").mkdir(0o700, parents=True)
    os.chown(state, accounts[0].pw_uid, -1)
    words = "serve", "--data-dir", server.folder / "other", "--port", "0"
    assert f"chown root {state}" in server.run(*words, ALLOT_RUN_ROOT=str(state.parent)).stderr
