"""Order only. What it comes to in seconds is for the benchmark of a noisy neighbour."""

import asyncio
import time

from services.core.turns import Turns, at_most, take_large_turn


async def as_people(*work):
    turns = Turns()
    turns.install()

    async def run(person, duty):
        turns.begin(person)
        await asyncio.sleep(0)
        await duty()

    try:
        await asyncio.gather(*(run(*each) for each in work))
    finally:
        asyncio.get_running_loop().set_task_factory(None)


async def test_one_persons_many_tasks_do_not_all_go_before_anothers_next_step():
    done = []

    async def busy():
        time.sleep(0.006)
        done.append("ada")

    async def small():
        for _ in range(3):
            await asyncio.sleep(0)
        done.append("bo")

    await as_people(*[("ada", busy)] * 40, ("bo", small))
    assert done.index("bo") < 10


async def test_a_person_has_one_large_operation_and_only_so_many_of_a_kind_at_once():
    active, most = {"large": 0, "read": 0}, {"large": 0, "read": 0}

    async def counted(kind):
        active[kind] += 1
        most[kind] = max(most[kind], active[kind])
        await asyncio.sleep(0.01)
        active[kind] -= 1

    async def large():
        await take_large_turn()
        await counted("large")

    async def read():
        async with at_most("read", 2):
            await counted("read")

    await as_people(*[(person, duty) for person in ("ada", "bo") for duty in [large, read] * 5])
    assert most == {"large": 2, "read": 4}
