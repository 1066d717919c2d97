"""Budgets and their notices. The clock is faked, and the test plays the backend."""

from policy.model.units import HOUR, MINUTE
from services.billing.notices import send_budget_notices


async def test_a_spent_budget_holds_new_jobs_until_the_month_turns(books):
    desk = books.desk
    await desk.apply('teams: [{key: research, monthly_budget: "2"}]')
    await books.finish(await desk.run(gpus=2), HOUR)
    held = await desk.submit()
    assert await desk.schedule() == []
    assert desk.cluster.current_plan(fresh=True).wake_at == desk.now + 3 * HOUR
    desk.now += 3 * HOUR
    assert await desk.schedule() == [held]


async def test_owners_hear_once_at_80_and_once_at_100_percent(books):
    desk = books.desk

    async def heard_after(minutes, cluster=desk.cluster):
        desk.now += minutes * MINUTE
        await send_budget_notices(cluster, None)
        return [notice["data"]["percent"] for notice in await books.notices("olga")]

    await desk.apply('teams: [{key: vision, monthly_budget: "10"}]')
    await desk.run(gpus=6)
    assert await heard_after(79) == []
    assert await heard_after(1) == [80]
    assert await heard_after(19) == [80]
    assert await heard_after(1) == [80, 100]
    assert await heard_after(1, await desk.another_server()) == [80, 100]
    last = (await books.notices("omar"))[-1]
    assert (last["kind"], last["data"]["spent"], last["data"]["budget"]) == ("BUDGET_SPENT", "10000000", "10000000")
    assert await books.notices("ada") == []

    await desk.apply('teams: [{key: vision, monthly_budget: "11"}]')
    assert await heard_after(0) == [80, 100]
    assert await heard_after(9) == [80, 100, 100]
    assert await heard_after(131) == [80, 100, 100]
    assert await heard_after(88) == [80, 100, 100, 80]
