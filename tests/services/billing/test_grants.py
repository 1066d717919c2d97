"""Grants. The clock is faked, and the test plays the backend."""

import pytest
import yaml

from policy.model.units import DAY, HOUR
from services.billing.adjustments import adjust
from services.billing.notices import send_budget_notices
from tests.support.books import HEADER

GRANT = 'grants: [{name: eu, %s, amount: "10", from: 2026-03-31, to: 2026-04-30}]'
LIST = "{ grants(includePast: true) { name spent inForce runRate { perHour runsOutAt } } }"
APPLY = "mutation($text: String!) { applyClusterFile(text: $text) { summary } }"


@pytest.mark.parametrize("holder", ["team: research", "project: detector"])
async def test_a_grant_counts_its_seconds_across_months_prices_and_restarts(books, holder):
    desk = books.desk
    await books.load(HEADER + "old,ada,detector,test,1,2026-03-30T23:00:00Z,7200\n")
    await desk.apply(GRANT % holder)
    await desk.apply('rates: [{series: test, price: "2", effective_from: "2026-03-31T23:00:00Z"}]')
    await books.finish(await desk.run("bo", "sandbox"))
    id = await desk.run()
    desk.now += 4 * HOUR
    rate = {"perHour": "2000000", "runsOutAt": "2026-04-01T02:00:00.000000+00:00"}
    assert await books.ask("admin", LIST) == [{"name": "eu", "spent": "6000000", "inForce": True, "runRate": rate}]

    await books.finish(id, 2 * HOUR)
    held = await desk.submit()
    assert await desk.schedule() == []
    for cluster in desk.cluster, await desk.another_server():
        assert (await books.ask("admin", LIST, cluster=cluster))[0]["spent"] == "10000000"
    assert await send_budget_notices(desk.cluster, None) == 2
    assert await send_budget_notices(desk.cluster, None) == 0
    told = await books.notices("dean" if "team" in holder else "olga")
    assert [each["kind"] for each in told] == ["GRANT_WARNING", "GRANT_SPENT"]

    await books.ask("admin", 'mutation { updateGrant(name: "eu", input: {amount: "11000000"}) { name } }')
    await desk.start_running(held)
    desk.now += 60 * DAY
    (over,) = await books.ask("admin", LIST, cluster=await desk.another_server())
    assert (over["inForce"], over["spent"]) == (False, str(10_000_000 + 2_000_000 * (30 * 24 - 2)))


async def test_a_spent_grant_shows_its_numbers_only_to_those_who_may_see_them_and_an_owner_can_pass_it(books):
    await books.desk.apply((GRANT % "project: detector").replace('"10"', '"0"'))
    id = await books.desk.submit()
    why = "query($id: ID!) { job(id: $id) { gateReasons { message inner { code note budget } } } }"
    (ours,), (theirs,) = [(await books.ask(user, why, id=id))["gateReasons"] for user in ("ada", "bo")]
    assert ours["inner"] == {"code": "GRANT", "note": "eu", "budget": "0"}
    assert theirs["message"].startswith("The grant eu is spent. It binds until 2026-05-01 00:00 UTC.")
    assert (theirs["inner"]["budget"], await books.ask("bo", LIST)) == (None, [])

    asked = await books.ask("ada", 'mutation($id: ID!) { requestException(jobId: $id, reason: "Why") { id } }', id=id)
    await books.ask("olga", "mutation($id: ID!) { decideApproval(id: $id, approve: true) { id } }", id=asked["id"])
    assert await books.desk.schedule() == [id]


async def test_a_grant_is_exported_and_keeps_its_holder_from_being_deleted(books):
    await books.desk.apply(GRANT % "project: sandbox")
    exported = await books.ask("admin", "{ clusterFile }")
    entry = {"name": "eu", "project": "sandbox", "amount": "10.00", "from": "2026-03-31", "to": "2026-04-30"}
    assert yaml.safe_load(exported)["grants"] == [entry]
    assert await books.ask("admin", APPLY, text=exported) == []
    assert "has the grant 'eu'" in await books.error("admin", 'mutation { deleteProject(project: "sandbox") }')


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("team: vision, amount: 1, from: 2026-04-30, to: 2026-05-31", "line 1: grant 'us': from: its dates overlap"),
        ("team: vision, project: asr, amount: 1, from: 2027-01-01, to: 2027-01-01", "for a team or for a project"),
        ("team: speech, amount: 1, from: 2027-01-02, to: 2027-01-01", "on or after its first day"),
        ("team: speech, amount: 1, from: 2026-01-01, to: 2062-01-01", "within 10 years"),
        ("team: speech, amount: 1, from: 31.1.2027, to: 2027-01-01", "is not a date"),
        ("team: speech, from: 2027-01-01, to: 2027-01-01", "the key 'amount' is missing"),
    ],
)
async def test_a_mistyped_grant_is_refused(books, entry, complaint):
    await books.desk.apply(GRANT % "team: vision")
    assert complaint in await books.error("admin", APPLY, text=f"grants: [{{name: us, {entry}}}]")


async def test_adjustments_count_in_the_grants_that_are_in_force_when_they_are_made(books):
    desk = books.desk
    await desk.apply(GRANT % "team: research")
    await desk.apply(GRANT.replace("eu", "us") % "project: detector")
    await books.finish(id := await desk.run(), 10 * HOUR)
    held = await desk.submit()
    assert await desk.schedule() == []
    await adjust(books.caller(), "vision", None, -3_000_000, "Goodwill", None)
    await adjust(books.caller(), None, id, -1_000_000, "A slow node", None)
    assert await desk.schedule() == [held]
    desk.now += 60 * DAY
    await adjust(books.caller(), None, id, -1_000_000, "Too late to count", None)
    assert [each["spent"] for each in await books.ask("admin", LIST)] == ["6000000", "9000000"]
