"""What it costs to do nothing, and to tell many people."""

import asyncio
import json
import time
from statistics import median

import psutil
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.rig import SUBMIT, Figures, Rig, organisation, rig

_TEAMS = [f"team{number}" for number in range(50)]
_CLUSTER = organisation(1, 64, dict.fromkeys(_TEAMS, 64))
_IDLE_SECONDS = 30


def idle() -> Figures:
    """The server and its PostgreSQL together, with one job running and a hundred waiting."""
    with rig(_CLUSTER) as bench:
        bench.flood([("team0", bench.job("team0", 64, "hold"))], 101, batch=101)
        time.sleep(5)
        server = psutil.Process(bench.server.process.pid)

        def cpu_seconds() -> float:
            return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))

        before = cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        return {"idle_percent": 100 * (cpu_seconds() - before) / _IDLE_SECONDS}


def subscribers() -> Figures:
    with rig(_CLUSTER) as bench:
        bench.started_at(bench.client("team0").ask(SUBMIT, job=bench.job("team0", 64, "hold"))["id"])
        return {"subscriber_ms": asyncio.run(_delay_ms(bench, 500))}


async def _delay_ms(bench: Rig, count: int) -> float:
    """From sending a submission to its arrival at the median subscriber."""
    sockets = [await _subscribe(bench, _TEAMS[number % len(_TEAMS)]) for number in range(count)]
    await asyncio.sleep(2)

    async def heard_at(socket: ClientConnection) -> float:
        if json.loads(message := await socket.recv())["type"] != "next":
            raise RuntimeError(message)
        return time.perf_counter()

    client, medians = bench.client("team1"), []
    for _ in range(20):
        hearing = asyncio.gather(*map(heard_at, sockets))
        await asyncio.sleep(0.5)
        sent_at = time.perf_counter()
        await asyncio.to_thread(client.ask, SUBMIT, job=bench.job("team1", 1, "hold"))
        medians.append(1000 * (median(await hearing) - sent_at))
    await asyncio.gather(*(socket.close() for socket in sockets))
    return median(medians)


async def _subscribe(bench: Rig, user: str) -> ClientConnection:
    socket = await connect(
        f"ws://127.0.0.1:{bench.server.port}/graphql", subprotocols=["graphql-transport-ws"], proxy=None
    )
    sign_in = {"authorization": f"Bearer {bench.server.token(user)}"}
    await socket.send(json.dumps({"type": "connection_init", "payload": sign_in}))
    await socket.recv()
    query = "subscription { jobUpdates { id name state gateReasons { code message } } }"
    await socket.send(json.dumps({"id": "1", "type": "subscribe", "payload": {"query": query}}))
    return socket
