"""Bills, usage and prices, on real PostgreSQL. The clock is faked, and the test plays the backend."""

import re

import pytest

from backends.interface import Phase
from policy.model.units import HOUR
from services.jobs.control import JobAction
from tests.support.books import HEADER

MARCH = HEADER + (
    "1,ada,detector,test,2,2026-03-02 10:00,3600\n"
    "2,bo,asr,test,4,2026-02-28 23:00,7200\n"
    "3,bo,detector,test,1,2026-03-03 10:00,3600\n"
    "4,ada,sandbox,test,1,2026-03-04 10:00,1800\n"
    "5,ada,detector,old,1,2026-03-05 10:00,60\n"
)
BILL = """query($period: String, $by: GroupBy! = TEAM, $team: String) {
  bill(period: $period, groupBy: $by, team: $team) {
    total unfinishedAmount carriedInAmount partial notes periods unpricedSeries { series gpuSeconds }
    lines { key amount partial } tree: lines(includeParents: true) { key amount subtreeAmount costCentre }
    days { date amount } } }"""
RATE = "(series: $series, pricePerHour: $price, effectiveFrom: $from)"
ARGUMENTS = "($series: String!, $price: Micros!, $from: DateTime)"
ADD_RATE = f"mutation{ARGUMENTS} {{ addRate{RATE} {{ effectiveFrom }} }}"
PREVIEW = f"query{ARGUMENTS} {{ previewRate{RATE} {{ previousPricePerHour months {{ period amount }} }} }}"


def amounts(bill):
    return {line["key"]: int(line["amount"]) for line in bill["lines"]}


async def test_a_line_is_a_teams_own_jobs_with_its_subtree_beside_it(books):
    await books.load(MARCH)
    bill = await books.ask("admin", BILL)
    assert [tuple(line.values()) for line in bill["tree"]] == [
        ("research", "0", "11000000", "CC-1"),
        ("speech", "8000000", "8000000", None),
        ("vision", "3000000", "3000000", None),
        (None, "500000", None, None),
    ]
    assert list(amounts(bill)) == ["speech", "vision", None]
    assert (bill["total"], bill["carriedInAmount"], bill["periods"]) == ("11500000", "4000000", ["2026-03"])
    assert bill["unpricedSeries"] == [{"series": "old", "gpuSeconds": 60}]
    assert [day["amount"] for day in bill["days"]] == ["4000000", "2000000", "1000000", "500000"] + ["0"] * 27
    assert amounts(await books.ask("admin", BILL, by="USER")) == {"ada": 2_500_000, "bo": 9_000_000}
    assert (await books.ask("admin", BILL, period="2026-02"))["total"] == "0"
    assert (await books.ask("admin", BILL, period="2026-04"))["days"] == []


async def test_a_reorganisation_changes_no_bill(books):
    await books.load(MARCH)
    before = await books.ask("admin", BILL)
    await books.desk.apply("teams: [{key: vision, parent: null}, {key: speech, projects: [detector]}]")
    assert await books.ask("admin", BILL) == before


async def test_money_is_for_the_team_the_owners_above_it_and_whoever_ran_the_job(books):
    await books.load(MARCH)
    seen = {user: await books.ask(user, BILL) for user in ("ada", "bo", "dean", "clerk")}
    assert {user: amounts(bill) for user, bill in seen.items()} == {
        "ada": {"vision": 3_000_000, None: 500_000},
        "bo": {"speech": 8_000_000, "vision": 1_000_000},
        "dean": {"speech": 8_000_000, "vision": 3_000_000},
        "clerk": {},
    }
    assert [line["partial"] for line in seen["bo"]["lines"]] == [False, True]
    assert [day["amount"] for day in seen["bo"]["days"][:4]] == ["4000000", "0", "1000000", "0"]
    assert (await books.error("bo", BILL, team="vision")).startswith("FORBIDDEN")
    assert (await books.error("bo", '{ teamSpend(team: "vision") { spent } }')).startswith("FORBIDDEN")
    jobs = "jobs { nodes { amount job { importedId } } }"
    usage = await books.ask("bo", f"{{ usage {{ gpuSeconds {jobs} }} }}")
    costs = {each["job"]["importedId"]: each["amount"] for each in usage["jobs"]["nodes"]}
    assert (usage["gpuSeconds"], costs) == (41_460, {"1": None, "2": "8000000", "3": "1000000", "4": None, "5": None})
    billed = await books.ask("bo", f"{{ bill {{ {jobs} }} }}")
    assert [each["job"]["importedId"] for each in billed["jobs"]["nodes"]] == ["2", "3"]


async def test_an_unfinished_job_moves_with_the_month_until_it_ends(books):
    desk = books.desk
    running, paused = await desk.run(gpus=2), await desk.run(gpus=1)
    desk.now += HOUR
    await desk.act(JobAction.PAUSE, paused)
    await desk.report(paused, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    desk.now += HOUR
    march = await books.ask("admin", BILL)
    assert (march["total"], march["unfinishedAmount"]) == ("5000000", "5000000")
    assert "5.00 USD for 2 unfinished jobs" in march["notes"][0]
    await books.finish(running, 3 * HOUR)
    april = await books.ask("admin", BILL)
    assert (april["total"], april["unfinishedAmount"], april["carriedInAmount"]) == ("11000000", "1000000", "9000000")
    assert (await books.ask("admin", BILL, period="2026-03"))["total"] == "0"
    spend = 'query($p: String) { teamSpend(team: "research", period: $p) { spent partial days { spent } } }'
    assert await books.ask("dean", spend) == {"spent": "2000000", "partial": False, "days": [{"spent": "2000000"}]}
    assert (await books.ask("dean", spend, p="2026-03"))["spent"] == "9000000"
    assert await books.ask("clerk", spend) == {"spent": "0", "partial": True, "days": [{"spent": "0"}]}


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "America/Los_Angeles"])
async def test_a_bills_days_add_up_after_the_time_zone_has_changed(books, zone):
    await books.finish(await books.desk.run(gpus=2), 3 * HOUR)
    await books.finish(await books.desk.run(gpus=1), 3 * HOUR)
    books.desk.now += 72 * HOUR
    await books.desk.apply(f"settings: {{timezone: {zone}}}")
    query = "query($p: String) { bill(period: $p) { total carriedInAmount days { amount } } }"
    for period, total in ("2026-03", 6_000_000), ("2026-04", 3_000_000):
        bill = await books.ask("admin", query, p=period)
        assert (
            int(bill["total"])
            == int(bill["carriedInAmount"]) + sum(int(day["amount"]) for day in bill["days"])
            == total
        )


async def test_a_job_that_is_cancelled_and_still_stopping_is_on_the_bill_once(books):
    id = await books.desk.run(gpus=2)
    books.desk.now += HOUR
    await books.desk.act(JobAction.CANCEL, id)
    stopping = await books.ask("admin", BILL)
    await books.finish(id, HOUR)
    gone = await books.ask("admin", BILL)
    assert (stopping["total"], gone["total"], gone["unfinishedAmount"]) == ("2000000", "4000000", "0")


async def test_a_job_that_is_cancelled_as_it_starts_again_stays_on_the_bill(books):
    desk = books.desk
    id = await desk.run(gpus=2)
    desk.now += HOUR
    await desk.act(JobAction.PAUSE, id)
    await desk.report(id, Phase.ENDED, ended_at=desk.now, stopped=True)
    await desk.act(JobAction.RESUME, id)
    assert await desk.schedule() == [id]
    await desk.act(JobAction.CANCEL, id)
    assert (await books.ask("admin", BILL))["total"] == "2000000"


async def test_a_lines_jobs_come_in_pages_unfinished_first(books):
    await books.load(MARCH)
    await books.desk.run(name="live")
    query = """query($line: LineInput, $after: String) { bill { jobs(line: $line, first: 1, after: $after) {
        totalCount nodes { job { name } } pageInfo { hasNextPage endCursor } } } }"""
    for line, wanted in ({"key": "vision"}, ["live", "1", "3", "5"]), ({"key": None}, ["4"]):
        names, page = [], {"pageInfo": {"hasNextPage": True, "endCursor": None}}
        while page["pageInfo"]["hasNextPage"]:
            page = (await books.ask("admin", query, line=line, after=page["pageInfo"]["endCursor"]))["jobs"]
            names += (each["job"]["name"] for each in page["nodes"])
        assert (names, page["totalCount"]) == (wanted, len(wanted))


async def test_a_first_price_covers_all_history_as_its_preview_says(books):
    await books.load(MARCH + "6,ada,detector,old,1,2026-01-31 23:00,7200\n")
    rate = {"series": "old", "price": "1000000"}
    assert await books.ask("admin", PREVIEW, **rate) == {
        "previousPricePerHour": None,
        "months": [{"period": "2026-02", "amount": "2000000"}, {"period": "2026-03", "amount": "16667"}],
    }
    assert (await books.ask("admin", BILL))["total"] == "11500000"
    await books.ask("admin", ADD_RATE, **rate)
    march, february = await books.ask("admin", BILL), await books.ask("admin", BILL, period="2026-02")
    assert (march["total"], march["unpricedSeries"]) == ("11516667", [])
    assert (february["total"], february["carriedInAmount"]) == ("2000000", "1000000")


async def test_each_second_has_the_price_then_in_force(books):
    id = await books.desk.run(gpus=1)
    books.desk.now += HOUR
    await books.ask("admin", ADD_RATE, series="test", price="3000000")
    await books.finish(id, HOUR)
    bill = await books.ask("admin", BILL)
    assert (bill["total"], bill["days"][-1]["amount"]) == ("4000000", "4000000")
    listed = await books.ask("bo", "{ rates { effectiveFrom effectiveUntil inForce } }")
    changed = "2026-03-31T21:00:00.000000+00:00"
    assert [tuple(rate.values()) for rate in listed] == [(None, changed, False), (changed, None, True)]


async def test_bad_prices_and_periods_are_refused_and_change_nothing(books):
    await books.load(MARCH)
    revision, good = books.desk.cluster.mirror.revision, {"series": "test", "price": "1"}
    for user, changes, expected in (
        ("admin", {"from": "2026-03-01T00:00:00Z"}, "INVALID: .*is in the past"),
        ("admin", {"price": "-1"}, "INVALID: .*string of digits"),
        ("admin", {"price": 2.5}, "INVALID: .*string of digits"),
        ("admin", {"price": "0.5"}, "INVALID: .*string of digits"),
        ("admin", {"series": "tset"}, "NOT_FOUND: .*Did you mean 'test'"),
        ("olga", {}, "FORBIDDEN"),
    ):
        for operation in ADD_RATE, PREVIEW:
            assert re.match(expected, await books.error(user, operation, **good | changes))
    for period in "2026-13", "2026-3", "March", "":
        assert re.match("INVALID: period", await books.error("admin", BILL, period=period))
    assert books.desk.cluster.mirror.revision == revision


async def test_every_line_and_subtree_opens_into_its_own_amount_after_a_team_has_moved(books):
    await books.load(MARCH)
    await books.desk.apply("teams: [{key: vision, parent: speech}, {key: research, projects: [top]}]")
    await books.load(HEADER + "6,ada,detector,test,1,2026-03-20 10:00,1260\n7,ada,top,test,1,2026-03-20 10:00,20\n")
    tree = "lines(includeParents: true, byPlace: true) { path amount subtreeAmount }"
    bill = await books.ask("admin", f"{{ bill {{ notes {tree} }} }}")
    assert [("/".join(line["path"]), line["amount"], line["subtreeAmount"]) for line in bill["lines"]] == [
        ("research", "5556", "11355556"),
        ("research/speech", "8000000", "8350000"),
        ("research/speech/vision", "350000", "350000"),
        ("research/vision", "3000000", "3000000"),
        ("", "500000", None),
    ]
    assert any("vision has moved" in note for note in bill["notes"])
    opened = "query($branch: BranchInput) { bill(groupBy: USER, branch: $branch) { total } }"
    for line in bill["lines"]:
        for below, amount in (False, line["amount"]), (True, line["subtreeAmount"]):
            found = await books.ask("admin", opened, branch={"path": line["path"], "below": below})
            assert amount in (None, found["total"])


async def test_rounding_is_noted_and_the_current_month_is_always_offered(books):
    await books.load(HEADER + "".join(f"{n},ada,p{n},test,1,2020-03-02,1251\n" for n in range(4)))
    bill = await books.ask("admin", BILL, period="2020-03", by="PROJECT")
    assert (bill["total"], bill["periods"]) == ("1390000", ["2026-03", "2020-03"])
    assert "rounded to the cent" in bill["notes"][0]
