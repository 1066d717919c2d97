from policy.model.units import SECOND
from policy.scheduling.plan import plan


async def test_a_plan_that_was_slow_to_make_still_serves_for_a_second(desk, monkeypatch):
    def slowly(snapshot, now):
        desk.now += 3 * SECOND
        return plan(snapshot, now)

    await desk.submit()
    monkeypatch.setattr("services.core.cluster.plan", slowly)
    made = desk.cluster.current_plan(fresh=True)
    assert desk.cluster.current_plan() is made
    desk.now += SECOND
    assert desk.cluster.current_plan() is not made
