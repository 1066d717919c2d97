"""Bookings, raises, grants and owners' commands against a real server, on the real clock."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.server import Server
from tests.support.two_teams import TWO_TEAMS
from tests.support.waiting import until


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        started.apply(TWO_TEAMS)
        started.apply("settings: {preemption: true, grace_period: 1s}")
        yield started


@pytest.fixture(autouse=True)
def _empty_queue(server):
    yield
    server.cancel_all()


def test_a_booking_is_asked_for_approved_used_and_cancelled(server):
    borrower = server.submit("bo", "asr", 8)
    server.reach(borrower, "RUNNING")
    book = "book", "--team", "vision", "--series", "test", "--from", "now", "--to", "+2h", "--gpus"
    assert "At most 4 GPUs" in server.cli(*book, 6, "--dry-run", user="olga", check=False).stderr
    asked = json.loads(server.cli(*book, 4, "--reason", "=A demo", "--json", user="olga").stdout)
    assert "asks for a booking of 4 test GPUs for team vision" in server.cli("approvals").stdout
    server.cli("approvals", "approve", asked["id"])

    server.reach(borrower, "QUEUED")
    assert "Team vision has booked 4 test GPUs until" in server.cli("why", borrower, user="bo").stdout
    server.reach(server.submit("ada", "detector", 4), "RUNNING")
    (booking,) = json.loads(server.cli("bookings", "--json", user="bo").stdout)
    assert (booking["state"], booking["gpusInUse"]) == ("ACTIVE", 4)
    assert 0 < booking["unusedGpuHours"] < booking["bookedGpuHours"]
    assert "booking 1 of team vision: =A demo" in server.cli("calendar", user="bo").stdout
    assert "Cancelled booking 1" in server.cli("bookings", "cancel", 1, user="olga").stdout
    assert "cancelled" in server.cli("bookings", "--all").stdout


def test_the_scheduler_takes_a_raise_back_by_itself(server):
    said = server.cli("admin", "set-team-quota", "vision", "--max-concurrent-gpus", 24, "--until", "+1h").stdout
    assert "24 GPUs\nThe max_concurrent_gpus of team vision falls back to 4 at" in said
    assert "falls back to 4" in server.cli("quota", user="ada").stdout

    def shorten():
        words = "admin", "set-team-quota", "vision", "--max-concurrent-gpus", 24, "--until", "+3s"
        return server.cli(*words, check=False).returncode == 0

    until("it is shortened before that time has passed", shorten)
    until(
        "it has ended",
        lambda: {"kind": "RAISE_ENDED"} in server.ask("olga", "{ myNotifications { nodes { kind } } }")["nodes"],
    )
    assert json.loads(server.cli("quota", "--team", "vision", "--json").stdout)["quota"]["maxConcurrentGpus"] == 4


def test_grants_and_budgets_say_when_they_run_out(server):
    year = datetime.now(UTC).year
    dates = "--from", f"{year + 1}-01-01", "--to", f"{year + 2}-12-31"
    server.cli("admin", "grant-add", "eu", "--project", "detector", "--amount", "1000", *dates)
    server.cli("admin", "grant-set", "eu", "--first-day", f"{year - 1}-01-01", "--amount", "360000")
    server.cli("admin", "set-budget", "vision", "1000000")
    assert "falls back to 1000000.00" in server.cli("admin", "set-budget", "vision", "2000000", "--until", "+1h").stdout
    server.reach(server.submit("ada", "detector", 1), "RUNNING")
    (grant,) = json.loads(server.cli("budgets", "--json", user="ada").stdout)["grants"]
    hours_left = (datetime.fromisoformat(grant["runRate"]["runsOutAt"]) - datetime.now(UTC)).total_seconds() / 3600
    assert 99 < hours_left <= 100
    assert "grant eu" in server.cli("budgets", user="ada").stdout
    assert "no budgets or grants" in server.cli("budgets", user="bo").stdout
    server.cli("admin", "raise-end", "--team", "vision")
    server.cli("admin", "grant-delete", "eu")


def test_an_owner_caps_a_member_and_puts_a_job_first(server):
    server.cli("admin", "member-cap", "vision", "ada", 0, user="olga")
    first, second = (server.submit("ada", "detector", 1) for _ in range(2))
    assert "lets the submitter use 0 GPUs" in server.cli("why", first, user="ada").stdout
    assert f"Job {second} has place 1" in server.cli("top", second, user="olga").stdout
    server.cli("admin", "member-cap", "vision", "ada", 1, user="olga")
    server.reach(second, "RUNNING")
    assert server.job(first)["state"] == "QUEUED"
    server.cli("admin", "member-cap", "vision", "ada", "none", user="olga")


def test_a_planned_drain_is_called_off_by_its_minute(server):
    day = datetime.now(UTC).date() + timedelta(days=30)
    for start, end in ("08:00:30", "09:00"), ("10:00", "11:00"):
        server.cli("admin", "drain", "--reason", "Power", "--from", f"{day}T{start}Z", "--to", f"{day}T{end}Z")
    assert "Called off the drain" in server.cli("admin", "undrain", "--at", f"{day}T08:00Z").stdout
    (left,) = json.loads(server.cli("admin", "drains", "--all", "--json").stdout)
    assert left["since"].startswith(f"{day}T10:00:00")
    assert "Called off the drain" in server.cli("admin", "undrain", "--yes").stdout
