"""The clock starts on 31 March 2026, so February is over."""

import asyncio

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from backends.interface import Phase
from policy.model.units import HOUR
from services.jobs.control import JobAction
from tests.support.books import HEADER

FEBRUARY = HEADER + "a,ada,detector,test,2,2026-02-10T00:00:00,3600\nb,bo,asr,old,1,2026-02-11T00:00:00,10800\n"
LATE = HEADER + "late,bo,asr,test,4,2026-02-20T00:00:00,3600\n"
CLOSE = "mutation($p: String!, $total: SignedMicros) { closeMonth(period: $p, expectedTotal: $total) { number } }"
BILL = """query($p: String) { bill(period: $p) { total carriedInAmount jobCount closed notes
    lateLines { origin key jobCount amount } unpricedSeries { series }
    jobs { totalCount nodes { origin amount } } } }"""
ADD_CHARGE = """INSERT INTO charges
    (job_id, priced_late, month, username, project, team_path, series, gpu_us, amount_micros)
    VALUES (1, true, '2026-02', 'ada', 'detector', '{}', 'test', 0, 5)"""
ADD_CLOSE = "INSERT INTO closed_months VALUES ('{}', {}, now(), 'admin', {}, '{{}}')".format


async def run(books, statement):
    async with books.desk.database.transaction() as connection:
        await connection.execute(text(statement))


async def until_a_lock_is_awaited(books):
    async with asyncio.timeout(30):
        while not await books.desk.database.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")):
            await asyncio.sleep(0.01)


async def test_the_preview_names_unpriced_hours_and_a_close_is_refused_if_the_total_has_changed_since(books):
    await books.load(FEBRUARY + "j,ada,detector,test,1,2026-01-10T00:00:00,60\n")
    query = """{ previewMonthClose(period: "2026-02") {
        number earlierOpenMonths bill { total unpricedSeries { series gpuSeconds } } } }"""
    bill = {"total": "2000000", "unpricedSeries": [{"series": "old", "gpuSeconds": 10800}]}
    assert await books.ask("admin", query) == {"number": 1, "earlierOpenMonths": ["2026-01"], "bill": bill}
    await books.load(LATE)
    assert "CONFLICT: The total of 2026-02 is now 6.00" in await books.error(
        "admin", CLOSE, p="2026-02", total="2000000"
    )
    assert await books.ask("admin", CLOSE, p="2026-02", total="6000000") == {"number": 1}
    assert await books.error("admin", CLOSE, p="2026-02") == "CONFLICT: 2026-02 is already closed, as statement 1."
    assert await books.error("admin", CLOSE, p="2026-03") == "INVALID: 2026-03 is not over until 2026-04-01 00:00 UTC."
    assert "is not a month" in await books.error("admin", CLOSE, p="2025-Q4")
    assert sorted(await asyncio.gather(*map(books.close, ["2026-01", "2025-12", "2025-11"]))) == [2, 3, 4]


async def test_an_import_and_a_first_price_go_on_the_open_month_and_name_their_origin(books):
    await books.load(FEBRUARY)
    await books.close("2026-02")
    closed = await books.ask("admin", BILL, p="2026-02"), await books.workbook("2026-02"), await books.csv("2026-02")
    assert (await books.load(LATE)).months == [("2026-03", 1, 4 * HOUR, 4_000_000, "2026-02")]
    preview = '{ previewRate(series: "old", pricePerHour: "500000") { months { period origin amount } } }'
    assert (await books.ask("admin", preview))["months"] == [
        {"period": "2026-03", "origin": "2026-02", "amount": "1500000"}
    ]
    await books.desk.apply('rates: [{series: old, price: "0.50"}]')
    await books.desk.apply("teams: [{key: vision, display_name: Sight, cost_centre: CC-9}]")

    assert closed[0]["unpricedSeries"] == [{"series": "old"}]
    assert closed == (
        await books.ask("admin", BILL, p="2026-02"),
        await books.workbook("2026-02"),
        await books.csv("2026-02"),
    )
    march = await books.ask("admin", BILL)
    assert (march["total"], march["carriedInAmount"], march["jobCount"]) == ("5500000", "5500000", 1)
    assert march["lateLines"] == [{"origin": "2026-02", "key": "speech", "jobCount": 2, "amount": "5500000"}]
    assert march["jobs"] == {
        "totalCount": 2,
        "nodes": [{"origin": "2026-02", "amount": a} for a in ("4000000", "1500000")],
    }
    assert [(row["kind"], row["origin"]) for row in await books.csv("2026-03")] == [
        ("late-price", "2026-02"),
        ("late-job", "2026-02"),
    ]
    assert (await books.ask("admin", '{ teamSpend(team: "speech") { spent } }'))["spent"] == "0"


async def test_a_job_whose_end_is_reported_after_the_close_is_billed_on_the_open_month(books):
    desk = books.desk
    job = await desk.run(gpus=2)
    ended_at, desk.now = desk.now + HOUR, desk.now + 5 * HOUR
    await books.close("2026-03")
    await desk.report(job, Phase.ENDED, ended_at=ended_at, exit_code=0)
    assert await books.total("2026-03") == 0
    late = [{"origin": "2026-03", "key": "vision", "jobCount": 1, "amount": "2000000"}]
    assert (await books.ask("admin", BILL))["lateLines"] == late


async def test_a_job_that_is_still_stopping_at_the_close_loses_no_money(books):
    desk = books.desk
    job = await desk.run()
    desk.now += HOUR
    await desk.act(JobAction.CANCEL, job)
    ended_at, desk.now = desk.now, desk.now + 4 * HOUR
    await books.close("2026-03")
    await desk.report(job, Phase.ENDED, ended_at=ended_at, exit_code=143, stopped=True)
    assert [await books.total(month) for month in ("2026-03", "2026-04")] == [0, 1_000_000]


async def test_when_a_change_of_zone_puts_the_present_in_a_closed_month_the_next_takes_everything(books):
    desk = books.desk
    desk.now += 5 * HOUR
    await books.close("2026-03")
    await desk.apply("settings: {timezone: America/Los_Angeles}")
    done, _running = await desk.run(), await desk.run()
    await books.finish(done, HOUR)
    await books.adjust(-250_000, team="vision")
    assert [await books.total(month) for month in ("2026-03", "2026-04")] == [0, 1_750_000]
    assert (await books.ask("admin", '{ teamSpend(team: "vision") { spent } }'))["spent"] == "1750000"


async def test_the_database_refuses_every_write_to_a_closed_month(books):
    await books.load(FEBRUARY + "m,ada,detector,old,1,2026-03-10T00:00:00,60\n")
    await books.close("2026-02")
    await books.adjust(1, team="vision")
    for statement in (
        ADD_CHARGE,
        "UPDATE charges SET amount_micros = 1 WHERE job_id = 2",
        "UPDATE charges SET month = '2026-03' WHERE job_id = 2",
        "UPDATE charges SET month = '2026-02' WHERE job_id = 3",
        "DELETE FROM charges WHERE job_id = 2",
        "UPDATE charge_totals SET amount_micros = 1 WHERE month = '2026-02'",
        "DELETE FROM charge_totals",
        "TRUNCATE charge_totals",
        "INSERT INTO adjustments (at, month, kind, amount_micros, reason, author, team_path)"
        " VALUES (now(), '2026-02', 'adjustment', 1, 'r', 'a', '{}')",
        "UPDATE adjustments SET month = '2026-02'",
        "DELETE FROM adjustments",
        "UPDATE closed_months SET terms = '{}'",
        "DELETE FROM closed_months",
        ADD_CLOSE("2026-01", 3, 0),
        ADD_CLOSE("2026-01", 2, 7),
    ):
        with pytest.raises(DBAPIError, match=r"can no longer be changed|without gaps|not the total"):
            await run(books, statement)


async def test_the_database_makes_a_write_and_a_close_take_turns(books):
    await books.load(FEBRUARY)
    for first, second, refusal in (
        (ADD_CHARGE, ADD_CLOSE("2026-02", 1, 2_000_000), "not the total"),
        (ADD_CLOSE("2026-02", 1, 2_000_005), ADD_CHARGE.replace("(1,", "(2,"), "is closed"),
    ):
        async with books.desk.database.transaction() as connection:
            await connection.execute(text(first))
            waiting = asyncio.create_task(run(books, second))
            await until_a_lock_is_awaited(books)
        with pytest.raises(DBAPIError, match=refusal):
            await waiting


async def test_a_close_waits_for_an_import_that_is_under_way_and_then_includes_it(books):
    async with books.desk.database.transaction() as connection:
        await connection.execute(text("LOCK TABLE attempts"))
        importing = asyncio.create_task(books.load(FEBRUARY))
        await until_a_lock_is_awaited(books)
        closing = asyncio.create_task(books.close("2026-02"))
    await asyncio.gather(importing, closing)
    assert (await books.total("2026-02"), await books.total("2026-03")) == (2_000_000, 0)


async def test_a_close_is_refused_if_unpriced_hours_or_a_cost_centre_have_changed_since_its_preview(books):
    close = 'mutation($seen: String) { closeMonth(period: "2026-02", fingerprint: $seen) { number } }'

    async def previewed():
        return (await books.ask("admin", '{ previewMonthClose(period: "2026-02") { fingerprint } }'))["fingerprint"]

    seen = await previewed()
    await books.load(HEADER + "u,ada,detector,old,8,2026-02-10T00:00:00,3600\n")
    assert "have changed since the preview" in await books.error("admin", close, seen=seen)
    seen = await previewed()
    await books.desk.apply("teams: [{key: vision, cost_centre: TYPO}]")
    assert "have changed since the preview" in await books.error("admin", close, seen=seen)
    assert await books.ask("admin", close, seen=await previewed()) == {"number": 1}
