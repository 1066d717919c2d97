import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import create_async_engine

from policy.model.errors import Expected
from store.data_dir import lock_data_dir
from store.postgres_programs import find_program
from store.private_postgres import PrivatePostgres


def sql(url, statement):
    async def run():
        async with create_async_engine(url, poolclass=NullPool).begin() as connection:
            result = await connection.execute(text(statement))
            return result.scalar() if result.returns_rows else None

    return asyncio.run(run())


def postmaster(data_dir):
    return int((data_dir / "postgres/postmaster.pid").read_text().split()[0])


def socket_dir(url):
    return Path(parse_qs(urlsplit(url).query)["host"][0])


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Below a closed folder, under umask 077, with spaces in a path too long for a socket."""
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    data_dir = closed / ("a long, long name " * 6) / "données"
    umask = os.umask(0o077)
    try:
        with lock_data_dir(data_dir):
            postgres = PrivatePostgres(data_dir)
            url = postgres.start()
    finally:
        os.umask(umask)
    yield data_dir, postgres, url
    postgres.stop()


def test_it_runs_in_an_awkward_place_and_loosens_nothing_above(awkward):
    data_dir, _, url = awkward
    assert [sql(url, f"show {name}") for name in ("fsync", "listen_addresses", "server_encoding")] == ["on", "", "UTF8"]
    assert data_dir.parent.parent.stat().st_mode & 0o777 == 0o700
    assert data_dir.stat().st_mode & 0o777 == 0o711


def test_ctrl_c_in_the_servers_terminal_does_not_reach_it(awkward):
    assert os.getsid(postmaster(awkward[0])) != os.getsid(0)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
def test_other_accounts_cannot_connect(awkward):
    command = [find_program("psql"), "-h", socket_dir(awkward[2]), "-U", "allot", "postgres", "-c", "select 1"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert "Permission denied" in subprocess.run(command, capture_output=True, text=True, user="nobody", cwd="/").stderr


def test_a_survivor_is_adopted(awkward):
    data_dir, _, url = awkward
    before = postmaster(data_dir)
    assert PrivatePostgres(data_dir).running_url() == url
    assert PrivatePostgres(data_dir).start() == url
    assert postmaster(data_dir) == before


def test_a_killed_one_comes_back_with_its_data(awkward):
    data_dir, postgres, url = awkward
    sql(url, "create table kept as select 7 as number")
    killed = psutil.Process(postmaster(data_dir))
    killed.send_signal(signal.SIGKILL)
    os.waitid(os.P_PID, killed.pid, os.WEXITED | os.WNOWAIT)
    postgres.ensure_running()
    assert sql(url, "select number from kept") == 7


def test_an_adopted_one_stops_and_stays_stopped(awkward):
    data_dir, postgres, url = awkward
    adopter = PrivatePostgres(data_dir)
    adopter.start()
    adopter.stop()
    adopter.ensure_running()
    assert adopter.running_url() is None
    assert not socket_dir(url).exists()
    assert postgres.start() == url


def test_a_broken_setting_is_one_clear_line(tmp_path):
    postgres = PrivatePostgres(tmp_path)
    assert sql(postgres.start(), "select 1") == 1
    postgres.stop()
    with (tmp_path / "postgres/postgresql.conf").open("a") as settings:
        settings.write("shared_buffers = plenty\n")
    with pytest.raises(Expected, match=r"^PostgreSQL did not start: .*contains errors.*postgres\.log\)$"):
        postgres.start()


def test_a_second_server_is_refused_until_the_first_has_gone(tmp_path):
    hold = "import sys, pathlib, store.data_dir as d\nwith d.lock_data_dir(pathlib.Path(sys.argv[1])): input('held\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", hold, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdout.readline()
        with pytest.raises(Expected, match=f"Another server \\(process {first.pid}\\)"), lock_data_dir(tmp_path):
            pass
        first.kill()
    with lock_data_dir(tmp_path):
        assert (tmp_path / "server.lock").read_text() == f"{os.getpid()}\n"


def test_a_file_is_no_data_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Expected, match="Not a directory"), lock_data_dir(tmp_path / "file"):
        pass
