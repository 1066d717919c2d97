import asyncio
from decimal import Decimal

from backends.interface import Phase
from policy.model.units import DAY, HOUR
from policy.scheduling import metered
from services.billing.adjustments import adjust
from services.billing.selection import GroupBy
from tests.support.books import ADJUST, HEADER, REVERSE

TWO_JOBS = HEADER + "a,ada,detector,test,2,2026-03-10T00:00:00,7200\nb,bo,asr,test,1,2026-02-11T00:00:00,3600\n"
LINES = """query($by: GroupBy!, $p: String) { bill(groupBy: $by, period: $p) {
    total partial lines { key amount } adjustments { totalCount nodes { reason } } } }"""
CREDIT = "{ number jobCount amount runningJobCount stillWrong }"
PRICE = 'series: "test", pricePerHour: $price, from: $from, to: $to'
ARGUMENTS = "$price: Micros!, $from: DateTime!, $to: DateTime"
PREVIEW_PRICE = f"query({ARGUMENTS}) {{ previewPriceCredit({PRICE}) {CREDIT} }}"
CREDIT_PRICE = f"""mutation({ARGUMENTS}, $expected: SignedMicros) {{
    creditPrice({PRICE}, reason: "Mistyped", expectedAmount: $expected) {CREDIT} }}"""
CREDIT_LOSSES = f"""mutation($node: String) {{
    creditLosses(from: "2026-03-01T00:00:00Z", node: $node, reason: "The node failed") {CREDIT} }}"""
REVERSE_CREDIT = f'mutation {{ reverseCredit(number: 1, reason: "Wrong again") {CREDIT} }}'


async def lines(books, by, user="admin", period=None):
    return {line["key"]: int(line["amount"]) for line in (await books.ask(user, LINES, by=by, p=period))["lines"]}


async def credit(books, price, since="2026-01-01T00:00:00Z", until=None):
    made = await books.ask("admin", CREDIT_PRICE, price=str(price), to=until, **{"from": since})
    return made["jobCount"], int(made["amount"])


async def test_adjustments_are_on_every_grouping_and_one_to_a_team_has_no_project_or_user(books):
    await books.load(TWO_JOBS)
    await books.adjust(-12_500_000, team="research")
    await books.adjust(500_000, job="2")
    assert await lines(books, "TEAM") == {"research": -12_500_000, "vision": 4_000_000, "speech": 500_000}
    assert await lines(books, "PROJECT") == {"detector": 4_000_000, "asr": 500_000, None: -12_500_000}
    assert await lines(books, "USER") == {"ada": 4_000_000, "bo": 500_000, None: -12_500_000}
    assert await lines(books, "COST_CENTRE") == {"CC-1": -12_500_000, None: 4_500_000}
    assert await books.total("2026-02") == 1_000_000
    sheets = await books.workbook("2026-Q1", GroupBy.USER)
    assert sheets["Bill 2026-Q1"][3:5] == [("(no user)", 0, 0, -12.5, 0, 0, -12.5), ("Total", 2, 5, -7, 0, 0, -12)]
    assert [(row[3], row[9]) for row in sheets["Adjustments"][1:]] == [(None, -12.5), ("2026-02", 0.5)]


async def test_an_adjustment_is_seen_only_by_those_who_may_see_that_money(books):
    await books.adjust(-1, "For vision", team="vision")
    await books.adjust(-2, "For speech", team="speech")
    await books.desk.apply("users: [{username: audrey, role: auditor}]")
    for user, reasons in ("ada", ["For vision"]), ("clerk", []), ("audrey", ["For speech", "For vision"]):
        bill = await books.ask(user, LINES, by="TEAM")
        assert [each["reason"] for each in bill["adjustments"]["nodes"]] == reasons
        assert [row["reason"] for row in await books.csv(None, user)] == reasons[::-1]
        assert bill["partial"] == (user != "audrey")
    assert await books.ask("audrey", '{ previewMonthClose(period: "2026-02") { number } }') == {"number": 1}
    assert "FORBIDDEN" in await books.error("audrey", ADJUST, amount="1", reason="r", team="vision")


async def test_a_budget_counts_this_months_adjustments_even_below_zero(books):
    desk, query = books.desk, '{ teamSpend(team: "research") { spent days { spent } } }'
    await desk.apply('teams: [{key: research, monthly_budget: "10"}]')
    charge = await books.adjust(10_000_000, team="vision")
    job = await desk.submit()
    assert await desk.schedule() == []
    await books.ask("admin", REVERSE, id=charge)
    await books.adjust(-3_000_000, team="speech")
    assert await desk.schedule() == [job]
    spend = await books.ask("dean", query)
    assert [spend["spent"], *(day["spent"] for day in spend["days"][-2:])] == ["-3000000", "0", "-3000000"]
    assert metered.spent_micros((await desk.another_server()).snapshot, "research", desk.now) == -3_000_000
    desk.now += DAY
    assert (await books.ask("dean", query))["spent"] == "0"


async def test_doing_it_twice_does_it_once(books):
    first, again = await asyncio.gather(*(books.adjust(-5, team="vision", key="ticket-7") for _ in range(2)))
    assert first == again
    assert "CONFLICT" in await books.error("admin", ADJUST, amount="-6", reason="Agreed", team="vision", key="ticket-7")
    books.desk.now += DAY
    await books.close("2026-03")
    reversal = await books.ask("admin", REVERSE, id=first)
    assert (reversal["amount"], reversal["origin"]) == ("5", "2026-03")
    assert "has already been reversed" in await books.error("admin", REVERSE, id=first)
    assert "is itself a reversal" in await books.error("admin", REVERSE, id=reversal["id"])
    assert [await books.total(month) for month in ("2026-03", "2026-04")] == [-5, 5]
    log = await books.ask("admin", "{ auditLog(first: 3) { nodes { action } } }")
    assert [each["action"] for each in log["nodes"]] == ["adjustment.reversed", "month.closed", "adjustment.created"]


async def test_bad_adjustments_are_refused_and_prices_still_take_no_minus_sign(books):
    for wrong, complaint in (
        ({"team": "vision", "amount": "0"}, "INVALID: amount"),
        ({"team": "vision", "reason": " "}, "INVALID: reason"),
        ({"team": "vision", "job": "1"}, "INVALID: Name either"),
        ({"team": "vison"}, "Did you mean 'vision'"),
        ({"job": "9"}, "NOT_FOUND"),
    ):
        assert complaint in await books.error("admin", ADJUST, **{"amount": "1", "reason": "r"} | wrong)
    assert (await books.execute("admin", 'mutation { addRate(series: "old", pricePerHour: "-1") { series } }')).errors
    await books.desk.apply("teams: [{key: empty}]")
    await books.adjust(1, team="empty")
    assert "has adjustments" in await books.error("admin", 'mutation { deleteTeam(team: "empty") }')


async def test_a_wrong_price_is_credited_once_however_the_spans_overlap(books):
    await books.load(TWO_JOBS)
    await books.close("2026-02")
    assert await credit(books, 250_000, "2026-03-10T00:30:00Z", "2026-03-10T01:00:00Z") == (1, -750_000)
    whole = {"price": "250000", "from": "2026-01-01T00:00:00Z"}
    assert (await books.ask("admin", PREVIEW_PRICE, **whole))["amount"] == "-3000000"
    assert "CONFLICT" in await books.error("admin", CREDIT_PRICE, **whole, expected="-1")
    assert sorted(await asyncio.gather(credit(books, 250_000), credit(books, 250_000))) == [(0, 0), (2, -3_000_000)]
    assert await credit(books, 0) == (0, 0)
    assert (await books.total("2026-02"), await books.total("2026-Q1")) == (1_000_000, 1_250_000)
    assert {row["origin"] for row in await books.csv("2026-03") if row["team"] == "speech"} == {"2026-02"}

    assert (await books.ask("admin", REVERSE_CREDIT))["amount"] == "750000"
    assert "already been reversed" in await books.error("admin", REVERSE_CREDIT)
    assert await credit(books, 2_000_000) == (1, 1_000_000)


async def test_a_credit_ends_with_the_wrong_price_and_says_that_a_job_is_still_running(books):
    desk, since = books.desk, "2026-03-31T21:00:00Z"
    await desk.apply(f'rates: [{{series: test, price: "100", effective_from: "{since}"}}]')
    done, running = await desk.run(), await desk.run()
    await books.finish(done, 2 * HOUR)
    preview = await books.ask("admin", PREVIEW_PRICE, price="1000000", **{"from": since})
    assert preview == {"number": None, "jobCount": 1, "amount": "-99000000", "runningJobCount": 1, "stillWrong": True}
    await desk.apply('rates: [{series: test, price: "2", effective_from: "2026-03-31T22:00:00Z"}]')
    assert await credit(books, 1_000_000, since) == (1, -99_000_000)
    await books.finish(running, HOUR)
    assert await credit(books, 1_000_000, since) == (1, -99_000_000)
    assert await books.total() == 6_000_000


async def test_a_lost_attempt_is_credited_with_what_is_left_of_its_cost(books):
    desk = books.desk
    job = await desk.run(gpus=2)
    desk.now += HOUR
    await desk.report(job, Phase.LOST, ended_at=desk.now)
    await desk.start_running(job)
    await books.finish(job, HOUR)
    assert await credit(books, 750_000) == (1, -1_000_000)
    node = (await desk.job(job)).attempts[0].shares[0].node
    (other,) = {each.name for each in desk.cluster.config.series["test"].nodes} - {node}
    amounts = [(await books.ask("admin", CREDIT_LOSSES, node=name))["amount"] for name in (other, node, None)]
    assert amounts == ["0", "-1500000", "0"]
    assert await books.total() == 1_500_000
    assert "NOT_FOUND" in await books.error("admin", CREDIT_LOSSES, node="nowhere")


async def test_the_csv_keeps_text_from_becoming_a_formula_and_amounts_exact(books):
    await books.desk.apply('teams: [{key: vision, display_name: "@视觉, \\"一\\"", cost_centre: "+49"}]')
    await books.load(HEADER + "a,ada,=1+1,test,1,2026-03-10T00:00:00,1\n")
    await books.desk.run(name="-2+3")
    books.desk.now += HOUR
    await books.adjust(-999_999_999_999_999_999, " =HYPERLINK($1)", team="vision")
    imported, running, adjusted = rows = await books.csv("2026-Q1")
    assert (imported["project"], imported["amount"], imported["time"]) == ("'=1+1", "0.000278", "2026-03-10T00:00:01Z")
    assert (running["kind"], running["job_name"], running["gpu_hours"]) == ("unfinished", "'-2+3", "1.000000")
    assert (running["cost_centre"], running["team_name"]) == ("'+49", '\'@视觉, "一"')
    assert (adjusted["reason"], adjusted["amount"]) == ("' =HYPERLINK($1)", "-999999999999.999999")
    assert sum(Decimal(row["amount"]) for row in rows) * 10**6 == await books.total("2026-Q1")


async def test_a_credit_that_starts_just_before_the_wrong_price_does_not_reprice_the_right_one(books):
    desk = books.desk
    id = await desk.run()
    desk.now += HOUR + 123_456
    await books.ask("admin", 'mutation { addRate(series: "test", pricePerHour: "25000000") { series } }')
    await books.finish(id, HOUR)
    refusal = await books.error("admin", PREVIEW_PRICE, price="2500000", **{"from": "2026-03-31T00:00:00Z"})
    assert "another price began at 2026-03-31T21:00:00+00:00" in refusal
    assert await credit(books, 2_500_000, "2026-03-31T21:00:00+00:00") == (1, -22_500_000)


async def test_a_price_credit_is_not_reversed_from_under_the_credit_of_a_lost_attempt(books):
    desk = books.desk
    id = await desk.run(gpus=2)
    desk.now += HOUR
    await desk.report(id, Phase.LOST, ended_at=desk.now)
    await credit(books, 25_000_000)
    await books.ask("admin", CREDIT_LOSSES)
    assert "Credit 2, for lost attempts" in await books.error("admin", REVERSE_CREDIT)
    assert "Credit 2, for lost attempts" in await books.error("admin", REVERSE, id="1")
    await books.ask("admin", REVERSE_CREDIT.replace("number: 1", "number: 2"))
    await books.ask("admin", REVERSE_CREDIT)
    assert await books.total() == 2_000_000


async def test_a_key_makes_one_adjustment_whichever_admin_sends_it(books):
    made = [await adjust(books.caller(admin), "vision", None, -5, "Agreed", "T-7") for admin in ("admin", "root")]
    assert made[0] == made[1]


async def test_those_who_wait_to_change_the_books_keep_no_connection_from_other_changes(books):
    ids = [await books.adjust(-1, team="vision") for _ in range(20)]
    async with books.desk.cluster.history_transaction():
        reversals = asyncio.gather(*(books.ask("admin", REVERSE, id=id) for id in ids))
        for _ in range(3):
            await books.desk.submit()
        assert not reversals.done()
    await reversals
    assert await books.total() == 0


async def test_the_csv_guards_what_a_semicolon_would_make_a_cell(books):
    await books.adjust(-1, "x;=1+1; @y;z", team="vision")
    assert [row["reason"] for row in await books.csv(None)] == ["x;'=1+1;' @y;z"]
