import gc
from collections.abc import AsyncGenerator

import strawberry

from resolvers.executor import CountingExecutor


@strawberry.type
class Tick:
    number: int


@strawberry.type
class Clock:
    @strawberry.subscription
    async def ticks(self) -> AsyncGenerator[Tick, None]:
        for number in range(2001):
            yield Tick(number=number)


async def test_a_subscription_keeps_nothing_of_the_events_that_it_has_sent():
    schema = strawberry.Schema(Tick, subscription=Clock, execution_context_class=CountingExecutor)
    objects = []
    async for result in await schema.subscribe("subscription { ticks { number } }"):
        if result.data["ticks"]["number"] in (1000, 2000):
            gc.collect()
            objects.append(len(gc.get_objects()))
    assert objects[1] - objects[0] < 500
