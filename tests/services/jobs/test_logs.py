"""Logs are capped, counted and cleaned, and wherever output is missing a line says so."""

import re

import pytest

from tests.support.server import Server
from tests.support.two_teams import TWO_TEAMS
from tests.support.waiting import until

CLEAN = "mutation($ids: [ID!]!) { removeRunDirectories(jobIds: $ids) { freedBytes } }"


@pytest.fixture(scope="module")
def server():
    with Server(ALLOT_JOB_LOG_LIMIT_MB="4") as server:
        server.apply(TWO_TEAMS)
        yield server


def counted_to(server, last):
    id = server.submit("ada", "detector", 1, ["seq", str(last)])
    until("it has ended", lambda: server.job(id, fields="state")["state"] == "SUCCEEDED")
    return id


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1))


def test_a_long_log_can_be_read_whole_and_every_cut_is_said(server):
    id = counted_to(server, 450_000)
    assert server.cli("logs", id, "--all").stdout == numbers(1, 450_000)
    notice, rest = server.cli("logs", id).stdout.split("\n", 1)
    assert (f"`allot logs {id} --all`" in notice, rest) == (True, numbers(350_001, 450_000))
    assert server.job(id, fields="logs(tail: 2)")["logs"] == "449999\n450000\n"
    path = server.job(id, fields="logPath")["logPath"]
    assert server.http.get(path, headers={"Authorization": f"Bearer {server.token('bo')}"}).status_code == 403


def test_a_log_past_its_limit_keeps_its_beginning_and_end_counts_as_storage_and_is_cleaned(server):
    id = counted_to(server, 2_000_000)
    text = server.cli("logs", id, "--all").stdout
    head, tail = re.split(r"\[allotment\] .* of output are not kept here.*\n", text)
    assert (head[:6], tail[-16:]) == ("1\n2\n3\n", "1999999\n2000000\n")
    assert 3_000_000 < len(text) < 4_300_000

    server.apply("users: [{username: ada, quota: {storage_gb: 0.003}}]")
    server.ask("admin", 'mutation { runBackgroundTask(name: "storage") { name } }')
    check = '{ checkJob(input: {project: "detector", profile: "test", command: ["true"]}) { reasons { code } } }'
    until("it counts", lambda: server.ask("ada", check)["reasons"] == [{"code": "STORAGE"}])
    everything = [job["id"] for job in server.ask("ada", "{ jobs { nodes { id } } }")["nodes"]]
    assert server.ask("ada", CLEAN, ids=everything)["freedBytes"] > 2_900_000
    assert server.ask("ada", check)["reasons"] == []
    assert re.fullmatch(r"\[allotment\] .*\n[\d\n]{99992}2000000\n", server.job(id, fields="logs(tail: 99999)")["logs"])
