"""Random histories, price lists and time zones, against a reckoning that shares no code with the product."""

import io
import random
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction
from math import floor
from zoneinfo import ZoneInfo

import pytest
import yaml
from openpyxl import load_workbook

from policy.model.units import DAY, SECOND
from services.billing.export import Exports
from services.billing.selection import GroupBy, select_jobs
from tests.support.books import DEPARTMENT, open_books

ZONES = ["UTC", "Asia/Kathmandu", "America/Santiago", "Pacific/Kiritimati", "Australia/Lord_Howe", "America/St_Johns"]
PAYERS = {"detector": "vision", "asr": "speech", "sandbox": None, "=1+1": None, "007": None, "算法,一部": None}
MONTHS = ["2025-12", "2026-01", "2026-02", "2026-03", "2026-04"]
FIRST, LAST = (int(datetime(2026, month, day, tzinfo=UTC).timestamp()) for month, day in ((1, 1), (3, 31)))
ADD_RATE = "mutation($series: String!, $price: Micros!) { addRate(series: $series, pricePerHour: $price) { series } }"
FIELDS = """gpuSeconds carriedInGpuSeconds lines { key gpuSeconds } days { gpuSeconds }
    jobs(first: 500) { nodes { amount job { importedId } } }"""
QUERY = f"""query($period: String, $by: GroupBy!) {{ usage(period: $period, groupBy: $by) {{ {FIELDS} }}
    bill(period: $period, groupBy: $by) {{ {FIELDS} total money: lines {{ key amount }} }} }}"""


def iso(second):
    return datetime.fromtimestamp(second, UTC).isoformat()


def random_jobs(chance, zone):
    """Many begin or end within a second of a month's turn."""
    turns = [int(datetime(2026, month, 1, tzinfo=zone).timestamp()) for month in (2, 3)]

    def instant():
        return chance.choice([chance.randint(FIRST, LAST), chance.choice(turns) + chance.randint(-1, 1)])

    for number in range(80):
        start, end = sorted((instant(), instant()))
        who = chance.choice(["ada", "bo", "stranger"]), chance.choice(list(PAYERS))
        yield f"j{number}", *who, chance.choice(["test", "old"]), chance.randint(1, 64), start, end


def reckon(prices, gpus, start, end):
    """`prices` are (from, micros), the first from the beginning of time."""
    untils = [since for since, _ in prices[1:]] + [end]
    seconds = (max(0, min(end, until) - max(start, since)) for (since, _), until in zip(prices, untils, strict=True))
    exact = sum(Fraction(gpus * each * price, 3600) for each, (_, price) in zip(seconds, prices, strict=True))
    return floor(exact + Fraction(1, 2))


async def read_month(books, month, by):
    result = await books.execute("admin", QUERY, period=month, by=by)
    assert not result.errors, result.errors
    return result.data["usage"], result.data["bill"]


@pytest.mark.parametrize("seed", range(len(ZONES)))
async def test_every_view_of_the_ledger_agrees_and_no_later_price_changes_it(seed, postgres_url, tmp_path):
    chance, zone = random.Random(seed), ZoneInfo(ZONES[seed])
    changes = sorted(chance.sample(range(FIRST, LAST), chance.randint(1, 4)))
    prices = {
        "test": [(since, chance.randint(0, 9_999_999)) for since in (0, *changes)],
        "old": [(0, chance.randint(1, 9_999_999))],
    }
    rates = {
        series: [
            {"series": series, "price": f"{p // 10**6}.{p % 10**6:06}", "effective_from": iso(at)} for at, p in its
        ]
        for series, its in prices.items()
    }
    cluster_file = yaml.safe_load(DEPARTMENT) | {"settings": {"timezone": zone.key}, "rates": rates["test"]}
    jobs = list(random_jobs(chance, zone))
    rows = (
        f'{id},{user},"{project}",{series},{gpus},{iso(a)},{iso(b)}\n' for id, user, project, series, gpus, a, b in jobs
    )
    async with open_books(postgres_url, tmp_path, yaml.safe_dump(cluster_file)) as books:
        await books.load("id,user,project,series,gpus,submitted_at,ended_at\n" + "".join(rows))
        await books.desk.apply(yaml.safe_dump({"rates": rates["old"]}))
        books.desk.now += 40 * DAY
        billed, bills = Counter(), {}
        for month in MONTHS:
            own = [job for job in jobs if f"{datetime.fromtimestamp(job[-1], zone):%Y-%m}" == month]
            costs = {id: reckon(prices[series], *rest) for id, _, _, series, *rest in own}
            for by, key_of in (
                ("TEAM", lambda job: PAYERS[job[2]]),
                ("USER", lambda job: job[1]),
                ("PROJECT", lambda job: job[2]),
            ):
                usage, bill = await read_month(books, month, by)
                wanted = {key: sum(costs[j[0]] for j in own if key_of(j) == key) for key in map(key_of, own)}
                assert {line["key"]: int(line["amount"]) for line in bill["money"]} == wanted
                assert int(bill["total"]) == sum(costs.values())
                assert usage == {name: bill[name] for name in usage}
                assert usage["gpuSeconds"] == sum(gpus * (end - start) for *_, gpus, start, end in own)
                assert usage["gpuSeconds"] == usage["carriedInGpuSeconds"] + sum(d["gpuSeconds"] for d in usage["days"])
            assert {each["job"]["importedId"]: int(each["amount"]) for each in bill["jobs"]["nodes"]} == costs
            billed.update(each["job"]["importedId"] for each in bill["jobs"]["nodes"])
            bills[month] = bill
        assert billed == Counter(job[0] for job in jobs)

        month = chance.choice(["2026-02", "2026-03"])
        selection = select_jobs(books.caller(), month, GroupBy.PROJECT, is_bill=True)
        workbook = load_workbook(io.BytesIO(b"".join([chunk async for chunk in Exports().workbook(selection)])))
        lines = {row[0]: round(row[3] * 10**6) for row in list(workbook.worksheets[0].values)[1:] if row[3] is not None}
        money = {line["key"]: int(line["amount"]) for line in bills[month]["money"]}
        assert lines == money | {"Total": int(bills[month]["total"])}
        assert {row[2]: round(row[10] * 10**6) for row in list(workbook["Jobs"].values)[1:]} == {
            each["job"]["importedId"]: int(each["amount"]) for each in bills[month]["jobs"]["nodes"]
        }

        for series in prices:
            books.desk.now += SECOND
            await books.ask("admin", ADD_RATE, series=series, price=str(chance.randint(10**7, 10**8)))
        assert {month: (await read_month(books, month, "PROJECT"))[1] for month in MONTHS} == bills
