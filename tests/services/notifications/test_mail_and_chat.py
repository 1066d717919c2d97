"""Choices, destinations and delivery, to real receivers. The clock is faked."""

import asyncio
import logging
from dataclasses import replace

import pytest

from allotment.server.settings.mail import configured_mail
from backends.interface import Phase
from policy.model.errors import Invalid
from policy.model.units import DAY, MINUTE, SECOND
from services.core.change import NotificationKind as Kind
from services.core.outbox import MailServer
from services.notifications.messages.delivery import Courier
from tests.support.chat import SECRET, ChatRoom
from tests.support.mail import Mailbox

SET_CHAT = """mutation($team: String!, $url: String, $kinds: [NotificationKind!]) {
    setTeamChat(team: $team, url: $url, kinds: $kinds) { chat { service kinds } } }"""
SET_ADDRESS = 'mutation($to: String) { setMailAddress(username: "ada", address: $to) { mailAddress } }'
AUDIT = "{ auditLog { nodes { action summary before after } } }"
ADA = "ada@example.com"


@pytest.fixture
def mailbox(books):
    with Mailbox() as mailbox:
        cluster = books.desk.cluster
        cluster.site = replace(cluster.site, mail=MailServer(mailbox.url, "example.com"), public_url="http://console")
        yield mailbox


@pytest.fixture
async def room(books, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ChatRoom() as room:
        await books.ask("admin", SET_CHAT, team="vision", url=room.url)
        yield room


async def tell(books, *people, kind=Kind.JOB_FAILED, message="It failed.", job=None, times=1, **data):
    async with books.desk.cluster.change(None) as change:
        for _ in range(times):
            change.notify(people, kind, message, data, job)


async def deliver(books):
    return await Courier().deliver_due(books.desk.cluster, books.desk.term)


async def test_each_person_hears_what_they_chose(books, mailbox):
    async def shown(user):
        return [each["kind"] for each in (await books.ask(user, "{ myNotifications { nodes { kind } } }"))["nodes"]]

    for choice in "{kind: JOB_ENDED, mail: true}", "{kind: JOB_ENDED, console: false} {kind: JOB_FAILED, mail: false}":
        await books.ask("ada", f"mutation {{ setNotificationChoices(choices: [{choice}]) {{ mailAddress }} }}")
    await tell(books, "ada", "bo", kind=Kind.JOB_ENDED, message="It ended.", job=7)
    await tell(books, "ada", "bo", "omar")
    await books.ask("admin", 'mutation { updateUser(username: "omar", input: {enabled: false}) { enabled } }')
    await deliver(books)
    assert (await shown("ada"), await shown("bo")) == (["JOB_FAILED"], ["JOB_FAILED", "JOB_ENDED"])
    subjects = sorted((address, mail["Subject"]) for address, mail in mailbox.received)
    assert subjects == [(ADA, "[Allotment] It ended."), ("bo@example.com", "[Allotment] It failed.")]
    assert "It ended.\nhttp://console/jobs/7\n" in mailbox.to(ADA)[0].get_content()


async def test_an_address_is_the_one_set_or_comes_from_the_username(books, mailbox):
    await books.desk.apply('users: [{username: "eve@example.org"}, {username: "two words"}]')
    assert await books.ask("admin", SET_ADDRESS, to="o'hara@example.net") == {"mailAddress": "o'hara@example.net"}
    for bad in "", "ada", "a@example.com,b@example.com", "a@example.com\nBcc: b@example.com":
        assert "is not one mail address" in await books.error("admin", SET_ADDRESS, to=bad)
    await tell(books, "ada", "eve@example.org", "two words")
    assert await deliver(books) == (2, (0, None, None))
    assert sorted(address for address, _ in mailbox.received) == ["eve@example.org", "o'hara@example.net"]
    assert await books.ask("olga", '{ user(username: "ada") { mailAddress } }') == {"mailAddress": None}
    assert await books.ask("admin", SET_ADDRESS, to=None) == {"mailAddress": ADA}


async def test_a_flood_is_one_mail_and_after_a_burst_there_is_one_a_minute(books, mailbox):
    await tell(books, "ada", times=1000)
    await deliver(books)
    (mail,) = mailbox.to(ADA)
    assert mail["Subject"].endswith("(and 999 more)") and "And 980 more" in mail.get_content()
    sent = []
    for step in 0, 0, 0, 0, 0, MINUTE - 1, 1, 0:
        books.desk.now += step
        await tell(books, "ada")
        sent.append((await deliver(books))[0])
    assert sent == [1, 1, 1, 1, 0, 0, 1, 0]
    assert mailbox.to(ADA)[-1]["Subject"].endswith("(and 2 more)")


async def test_a_chat_hears_once_of_its_own_teams_jobs_and_budget(books, room):
    ours, theirs = await books.desk.run(), await books.desk.submit("bo", "asr")
    await books.desk.report(ours, Phase.ENDED, ended_at=books.desk.now, exit_code=0)
    await tell(books, "ada", "olga", message="Ours failed.", job=ours, team="speech")
    await tell(books, "bo", message="Theirs failed.", job=theirs, team="vision")
    await tell(books, "ada", kind=Kind.JOB_LOST, message="Not chosen.", job=ours)
    await tell(books, "olga", "omar", kind=Kind.BUDGET_SPENT, message="Spent.", team="vision")
    await deliver(books)
    assert [post["message"].split() for post in room.posts] == [["ada:", "Ours", "failed.", f"/jobs/{ours}", "Spent."]]


async def test_what_people_wrote_stays_text(books, mailbox, room):
    text = "lr_3 <!channel> @here [a](b) *c* _d_ =?utf-8?q?=0A?=\r\nBcc: eve@example.com"
    await tell(books, "ada", message=text, team="vision")
    await deliver(books)
    ((_, mail),) = mailbox.received
    assert (mail["Bcc"], mail.get_content_type()) == (None, "text/plain")
    assert mail["Subject"].endswith("_d_ = ?utf-8?q?=0A?= Bcc: eve@example.com")
    line = room.posts[0]["message"].splitlines()[0]
    assert line.startswith("lr_3 ") and "Bcc" in line and not set(line[4:]) & set("<>@[]*_")


async def test_a_failure_is_explained_tried_again_and_at_last_given_up(books, mailbox, room, caplog):
    caplog.set_level(logging.DEBUG)
    room.status, mailbox.refused = 404, {ADA}
    await tell(books, "ada", "bo", team="vision")
    delivered, backlog = await deliver(books)
    assert (delivered, backlog.waiting) == (1, 2)
    assert "for the chat of team vision, the receiver answered HTTP 404" in backlog.last_error
    assert "for the mail of ada, the mail server answered 550" in backlog.last_error
    for step, tries in (2 * SECOND - 1, 1), (1, 2), (2 * SECOND, 2):
        books.desk.now += step
        await deliver(books)
        assert len(room.posts) == tries
    books.desk.now, mailbox.refused = books.desk.now + 3 * DAY, set()
    assert await deliver(books) == (1, (0, None, None))
    audit = await books.ask("admin", AUDIT)
    said = "Gave up 1 notification for the chat of team vision, as the receiver answered HTTP 404"
    assert audit["nodes"][0]["summary"] == said
    assert "HTTP 404" in await books.error("admin", 'mutation { sendTestChat(team: "vision") }')
    # The server silences urllib3, which logs each request's path.
    logged = [record.getMessage() for record in caplog.records if not record.name.startswith("urllib3")]
    assert SECRET not in f"{audit} {logged} {await books.ask('admin', '{ clusterFile }')}"


async def test_a_receiver_that_hangs_holds_up_nobody_else(books, mailbox, room):
    room.answering.clear()
    await tell(books, team="vision")
    async with asyncio.timeout(60):
        run = asyncio.create_task(deliver(books))
        while not room.posts:
            await asyncio.sleep(0.01)
        await tell(books, "ada")
        await asyncio.to_thread(mailbox.wait_for, ADA)
        room.answering.set()
        assert (await run)[0] == 2
    assert len(room.posts) == 1


async def test_only_a_chats_url_is_taken_and_only_what_is_given_changes(books, room, tmp_path):
    template = f"slack://T1/B2/{'c' * 24}?template={tmp_path}/{SECRET}"
    for url in SECRET, f"syslog://{SECRET}", f"http://127.0.0.1/{SECRET}", "json://", template:
        error = await books.error("admin", SET_CHAT, team="vision", url=url)
        assert "is not the Apprise URL" in error and SECRET not in error
    assert "has no chat yet" in await books.error("admin", SET_CHAT, team="speech", kinds=["JOB_ENDED"])
    for change in {"kinds": ["JOB_ENDED"]}, {"url": room.url}:
        changed = await books.ask("admin", SET_CHAT, team="vision", **change)
        assert changed == {"chat": {"service": "JSON", "kinds": ["JOB_ENDED"]}}
    assert await books.ask("olga", '{ team(key: "vision") { chat { service } } }') == {"chat": None}
    await tell(books, kind=Kind.JOB_ENDED, team="vision")
    assert await books.ask("admin", SET_CHAT, team="vision", url=None) == {"chat": None}
    assert (await deliver(books), room.posts) == ((0, (0, None, None)), [])


@pytest.mark.parametrize("url", [SECRET, f"json://127.0.0.1/{SECRET}", f"mailto://127.0.0.1?pass={SECRET}"])
def test_a_bad_mail_url_is_refused_and_not_repeated(url, monkeypatch, caplog):
    monkeypatch.setenv("ALLOT_MAIL_URL", url)
    with pytest.raises(Invalid, match="ALLOT_MAIL_URL: must be") as refusal:
        configured_mail()
    assert SECRET not in f"{refusal.value} {caplog.text}"
