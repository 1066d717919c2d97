import os
import subprocess

import pytest

from tests.support.ports import free_port
from tests.support.server import ALLOT


def refusal(*words, **env):
    run = subprocess.run(
        [*ALLOT, "serve", *map(str, words)], env=os.environ | env, capture_output=True, text=True, timeout=100
    )
    assert run.returncode == 1
    (line,) = run.stderr.splitlines()
    return line


def test_a_second_server_on_a_data_directory_is_refused_and_harms_nothing(two_teams):
    assert "is using the data directory" in refusal("--data-dir", two_teams.data_dir, "--port", 0)
    assert two_teams.ask("ada", "{ me { username } }") == {"username": "ada"}


def test_a_port_in_use_is_named(two_teams, tmp_path):
    assert f"port {two_teams.port}: Address already in use" in refusal("--data-dir", tmp_path, "--port", two_teams.port)


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    line = refusal(
        "--data-dir", tmp_path, "--port", 0, ALLOT_DATABASE_URL=f"postgresql://a:hunter2@127.0.0.1:{free_port()}/a"
    )
    assert "database is unavailable" in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    "variable", ["ALLOT_SCHED_MIN_RUNTIME", "ALLOT_TIMEZONE", "ALLOT_BACKEND", "ALLOT_DATABASE_URL"]
)
def test_a_bad_variable_is_named(tmp_path, variable):
    assert variable in refusal("--data-dir", tmp_path, "--port", 0, **{variable: "nonsense"})


def test_the_first_token_is_for_its_owner_alone(two_teams):
    assert (two_teams.data_dir / "admin-token").stat().st_mode & 0o777 == 0o600
