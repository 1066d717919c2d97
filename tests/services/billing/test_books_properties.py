"""Random month ends. The ledger is reckoned from the attempts, by code that the product does not share."""

import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from math import floor

import pytest
from sqlalchemy import select

from policy.model.calendar import month_name
from policy.model.units import DAY, HOUR, SECOND, to_datetime
from services.billing import day_sums, days
from store.tables import attempts, jobs
from tests.support.books import HEADER, REVERSE

ALL = "2025-12..2026-12"
GROUPINGS = "TEAM", "PROJECT", "USER", "COST_CENTRE"
ZONES = "UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"
STATEMENT = """query($p: String, $by: GroupBy!) { bill(period: $p, groupBy: $by) {
    total currency closed closedMonths { number closedAt } notes jobCount gpuSeconds carriedInAmount adjustedAmount
    unpricedSeries { series gpuSeconds } lateLines { origin key amount } days { date amount lines { key amount } }
    lines(includeParents: true) { key displayName parent costCentre amount subtreeAmount gpuSeconds }
    jobs(first: 500) { nodes { amount origin job { id } } }
    adjustments(first: 500) { nodes { id amount reason } } } }"""
LINES = "query($p: String, $by: GroupBy!) { bill(period: $p, groupBy: $by) { total lines { amount } } }"
CREDIT = """mutation($price: Micros!, $from: DateTime!) {
    creditPrice(series: "test", pricePerHour: $price, from: $from, reason: "Mistyped") { amount } }"""


class Site:
    """Each step is something that an admin or a job does."""

    def __init__(self, books, seed):
        self.books, self.desk, self.chance = books, books.desk, random.Random(seed)
        self.began = self.desk.now - 80 * DAY
        self.closed, self.running, self.reversible = {}, [], []
        self.adjusted = self.imported = 0

    def some_time(self):
        return to_datetime(self.chance.randrange(self.began, self.desk.now - 2 * DAY, SECOND)).isoformat()

    async def import_jobs(self):
        pick, rows = self.chance.choice, []
        for _ in range(4):
            self.imported += 1
            who = pick(["ada", "bo"]), pick(["detector", "asr", "sandbox"]), pick(["test", "old"])
            rows.append(
                f"{self.imported},{','.join(who)},{pick([1, 8])},{self.some_time()},{self.chance.randint(1, 170_000)}\n"
            )
        await self.books.load(HEADER + "".join(rows))

    async def add_price(self):
        self.desk.now += SECOND
        series = self.chance.choice(["test", "old"]) if self.closed else "test"
        add = "mutation($s: String!, $p: Micros!) { addRate(series: $s, pricePerHour: $p) { series } }"
        await self.books.ask("admin", add, s=series, p=str(self.chance.randint(1, 9_999_999)))

    async def move(self):
        pick, number = self.chance.choice, self.chance.randrange(1000)
        await self.desk.apply(f"""
            settings: {{timezone: {pick(ZONES)}}}
            users: [{{username: {pick(["ada", "bo"])}, display_name: Person {number}}}]
            teams:
              - {{key: vision, parent: {pick(["research", "speech", "null"])}, display_name: Vision {number}}}
              - {{key: speech, cost_centre: CC-{number % 3}}}
        """)
        assign = 'mutation($team: String) { assignProject(project: "asr", team: $team) { name } }'
        await self.books.ask("admin", assign, team=pick(["vision", "speech", "research"]))

    async def adjust(self):
        amount = self.chance.choice([-1, 1]) * self.chance.randint(1, 10**8)
        target = self.chance.choice([{"team": "vision"}, {"team": "research"}, {"job": str(self.chance.randint(1, 4))}])
        self.reversible.append(await self.books.adjust(amount, **target))
        self.adjusted += amount

    async def reverse(self):
        if self.reversible:
            self.adjusted += int((await self.books.ask("admin", REVERSE, id=self.reversible.pop(0)))["amount"])

    async def credit(self):
        wrong = {"price": str(self.chance.randint(0, 10**6)), "from": self.some_time()}
        self.adjusted += int((await self.books.ask("admin", CREDIT, **wrong))["amount"])

    async def run_job(self):
        self.running.append(await self.desk.run(profile=self.chance.choice(["test", "old"])))
        if len(self.running) > 1:
            await self.books.finish(self.running.pop(0), HOUR)

    async def turn_month(self):
        """To within hours of the turn, where a change of zone can take the present back into it."""
        month = self.month()
        while self.month() == month:
            self.desk.now += 3 * HOUR
        await self.close(month)

    async def close(self, month=None):
        month = month or self.chance.choice(["2026-01", "2026-02"])
        if month not in self.closed:
            assert await self.books.close(month) == len(self.closed) + 1
            self.closed[month] = await self.shown(month)

    def month(self):
        return month_name(self.desk.now, self.desk.cluster.config.settings.zone)

    async def shown(self, month):
        bills = [await self.books.ask("admin", STATEMENT, p=month, by=by) for by in GROUPINGS]
        return bills, await self.books.csv(month)

    async def ledger(self):
        total, rates = 0, self.desk.cluster.config.rates
        ran = select(jobs.c.series, jobs.c.gpus, attempts.c.started_at, attempts.c.ended_at).join_from(jobs, attempts)
        for series, gpus, start, end in await self.desk.database.rows(ran):
            prices, end = rates.get(series, ()), end or self.desk.now
            edges = [0, *(rate.effective_at for rate in prices[1:]), end]
            times = (max(0, min(end, edges[n + 1]) - max(start, edges[n])) for n in range(len(prices)))
            exact = sum(Fraction(gpus * us * rate.price_micros, HOUR) for us, rate in zip(times, prices, strict=True))
            total += floor(exact + Fraction(1, 2))
        return total


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_changes_a_closed_statement_and_all_statements_sum_to_the_ledger_and_adjustments(books, seed):
    site = Site(books, seed)
    steps = [site.import_jobs, site.add_price, site.move, site.adjust, site.run_job] * 4
    steps += [site.reverse, site.credit, site.close, site.turn_month] * 2
    site.chance.shuffle(steps)
    for step in site.import_jobs, *steps:
        await step()
        assert await books.total(ALL) == await site.ledger() + site.adjusted, step.__name__

    assert site.closed
    assert {month: await site.shown(month) for month in site.closed} == site.closed
    whole = await site.ledger() + site.adjusted
    months = (await books.ask("admin", "query($p: String) { bill(period: $p) { months } }", p=ALL))["months"]
    assert sum([await books.total(month) for month in months]) == whole
    assert sum(Decimal(row["amount"]) for row in await books.csv(ALL)) * 10**6 == whole
    for by in GROUPINGS:
        assert sum(int(line["amount"]) for line in (await books.ask("admin", LINES, p=ALL, by=by))["lines"]) == whole


@pytest.mark.parametrize("seed", range(2))
async def test_the_days_are_the_same_from_their_sums_as_from_the_jobs(books, seed, monkeypatch):
    site, used = Site(books, seed), Counter()
    query = """query($p: String, $by: GroupBy!) {
        bill(period: $p, groupBy: $by) { days { date amount gpuSeconds lines { key amount } } } }"""

    async def counted(*arguments):
        until = await day_sums.summed_until(*arguments)
        used[until is not None] += 1
        return until

    async def never(*_):
        return None

    monkeypatch.setattr(day_sums, "JOBS_WORTH_SUMMING", 1)
    steps = [site.import_jobs, site.add_price, site.move, site.run_job] * 4 + [site.close, site.turn_month] * 2
    site.chance.shuffle(steps)
    for step in site.import_jobs, *steps:
        await day_sums.renew_day_sums(books.desk.cluster)
        await step()
        who, by, shown = site.chance.choice(["admin", "bo"]), site.chance.choice(GROUPINGS), []
        for way in counted, never:
            monkeypatch.setattr(days, "summed_until", way)
            shown.append(await books.ask(who, query, p="2026-01..2026-06", by=by))
        assert shown[0] == shown[1], step.__name__
    assert used[True] > 10 and used[False] > 2
