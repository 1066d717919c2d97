"""The outbox's back-off. The clock is faked."""

import asyncio
from dataclasses import replace

import pytest

from policy.model.units import HOUR, SECOND
from services.core.change import Topic
from services.core.outbox import Webhook
from services.notifications.webhook.delivery import deliver_due, read_backlog


async def test_tries_grow_apart_up_to_an_hour_and_a_failed_change_posts_nothing(books, monkeypatch):
    desk, cluster, heard_at, status = books.desk, books.desk.cluster, [], 500

    async def receive(reader, writer):
        await reader.readuntil(b"}}")
        heard_at.append(desk.now)
        writer.write(f"HTTP/1.1 {status} Whatever\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
        writer.close()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with await asyncio.start_server(receive, "127.0.0.1", 0) as listener:
        webhook = Webhook(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}", (b"k" * 32,))
        cluster.site = replace(cluster.site, webhook=webhook)
        with pytest.raises(ZeroDivisionError):
            async with cluster.change(None) as change:
                change.post("undone", {})
                raise ZeroDivisionError
        async with cluster.change(None) as change:
            change.post("kept", {})
            change.touch(Topic.APPROVALS)
        await deliver_due(cluster, webhook)
        for pause in [*(2**n * SECOND for n in range(1, 12)), HOUR, HOUR]:
            tries = len(heard_at)
            for step, expected in (pause - 1, tries), (1, tries + 1):
                desk.now += step
                assert (await deliver_due(cluster, webhook), len(heard_at)) == (0, expected)
        assert await read_backlog(cluster) == (1, heard_at[0], "the receiver answered HTTP 500")
        status, desk.now = 200, desk.now + HOUR
        assert (await deliver_due(cluster, webhook), (await read_backlog(cluster)).waiting) == (1, 0)
