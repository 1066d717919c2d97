import asyncio
from contextlib import suppress

from allotment.server.assembly import cancel_until_done


async def test_a_task_that_loses_a_cancellation_is_still_stopped():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    task = asyncio.create_task(stubborn())
    await asyncio.sleep(0)
    await cancel_until_done([task], retry_seconds=0.01)
    assert task.cancelled()
