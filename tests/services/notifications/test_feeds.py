import asyncio

import pytest

from policy.model.errors import OverLimit
from services.core.access import Caller
from services.jobs.queue import JobFilter
from services.notifications import feed, feeds
from services.notifications.inbox import mark_read
from tests.support.server import CHECKPOINTING

UPDATES = "subscription($filter: JobFilter) { jobUpdates(filter: $filter) { id state gateReasons { code } } }"
NOTICES = "subscription($after: ID) { notifications(after: $after) { id kind job { id } } }"


def reclaim_once(server):
    lent = server.submit("bo", "asr", 8, CHECKPOINTING)
    server.await_output(lent, "ready")
    server.submit("ada", "detector", 4, ["true"])
    server.reach(lent, "SUCCEEDED")
    return lent


def test_a_subscriber_hears_of_matching_jobs_until_their_end(two_teams):
    with two_teams.subscribe("bo", UPDATES, filter={"team": "vision"}) as updates:
        two_teams.reach(two_teams.submit("bo", "asr", 1, ["true"]), "SUCCEEDED")
        id = two_teams.submit("ada", "detector", 1, ["true"])
        assert updates.until(lambda job: job["state"] == "SUCCEEDED")["id"] == id


def test_a_subscriber_hears_when_only_a_jobs_reasons_change(two_teams):
    two_teams.reach(two_teams.submit("ada", "detector", 4), "RUNNING")
    waiting = two_teams.submit("vip", "detector", 4)
    with two_teams.subscribe("ada", UPDATES, filter={"id": waiting}) as updates:
        two_teams.submit("bo", "asr", 4)
        assert updates.next()["gateReasons"] == [{"code": "TEAM_QUOTA"}, {"code": "CAPACITY"}]


def test_missed_notifications_come_first_and_none_comes_twice(two_teams):
    two_teams.apply("settings: {preemption: true}")
    with two_teams.subscribe("bo", NOTICES) as notices:
        first = reclaim_once(two_teams)
        last_heard = notices.next()
    second = reclaim_once(two_teams)
    with two_teams.subscribe("bo", NOTICES, after=last_heard["id"]) as notices:
        third = reclaim_once(two_teams)
        heard = [last_heard, *(notices.next() for _ in range(8))]
    kinds = "JOB_RECLAIMED", "JOB_RESUMED", "JOB_ENDED"
    expected = [(kind, id) for id in (first, second, third) for kind in kinds]
    assert [(notice["kind"], notice["job"]["id"]) for notice in heard] == expected

    mark = "mutation($ids: [ID!]) { markNotificationsRead(ids: $ids) }"
    assert two_teams.ask("ada", mark, ids=[last_heard["id"]]) == 0
    assert two_teams.ask("bo", mark, ids=[last_heard["id"]]) == 1
    two_teams.ask("bo", mark)
    assert two_teams.ask("bo", "{ unreadNotificationCount }") == 0


async def test_marking_too_many_notifications_is_refused_as_a_fault_of_the_ids(desk):
    ada = Caller(desk.cluster, "ada")
    assert await mark_read(ada, range(500)) == 0
    with pytest.raises(OverLimit, match="At most 500 notifications") as refused:
        await mark_read(ada, range(501))
    assert refused.value.field == "ids"


def test_a_syntax_error_on_the_socket_is_reported(two_teams):
    with two_teams.subscribe("ada", "subscription { jobUpdates {") as broken:
        message = broken.message()
    assert (message["type"], message["payload"][0]["extensions"]["code"]) == ("error", "INVALID")


async def test_a_subscriber_that_falls_too_far_behind_is_told_so(desk, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BACKLOG", 3)
    monkeypatch.setattr(feed, "_AT_A_TIME", 1)
    hub = feeds.Feeds(desk.cluster)
    running = asyncio.create_task(hub.run())
    slow, quick = (hub.job_updates(Caller(desk.cluster, "ada"), JobFilter()) for _ in range(2))
    firsts = asyncio.gather(anext(slow), anext(quick))
    # These all wait for one reason that never changes, so each is sent once.
    await desk.submit("admin", gpus=5)
    await firsts
    for _ in range(8):
        id = await desk.submit("admin", gpus=5)
        assert (await anext(quick)).id == id
    with pytest.raises(OverLimit):
        await anext(slow)
    running.cancel()
