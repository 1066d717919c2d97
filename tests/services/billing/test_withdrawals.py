import pytest

from policy.model.config import Rate
from policy.model.errors import Invalid
from policy.model.units import DAY

WITHDRAW = """mutation($series: String = "test", $from: DateTime!) {
    withdrawRate(series: $series, effectiveFrom: $from) { withdrawnBy } }"""
ADD = 'mutation($series: String = "test") { addRate(series: $series, pricePerHour: "3000000") { series } }'
LIST = """query($all: Boolean!) { rates(series: "test", includeWithdrawn: $all) {
    pricePerHour effectiveUntil inForce withdrawnBy } }"""
TYPO = {"from": "2062-01-01T00:00:00Z"}
FILE = 'rates: [{series: %s, price: "2.00", effective_from: "2062-01-01T00:00:00Z"}]'


async def test_a_withdrawn_price_blocks_nothing_stays_listed_and_is_not_added_again_by_its_file(books):
    await books.desk.apply(FILE % "test")
    assert "must be after 2062" in await books.error("admin", ADD)
    assert "Those to come are from 2062-01-01" in await books.error(
        "admin", WITHDRAW, **{"from": "2026-01-01T00:00:00Z"}
    )
    assert await books.ask("admin", WITHDRAW, **TYPO) == {"withdrawnBy": "admin"}
    assert "already been withdrawn" in await books.error("admin", WITHDRAW, **TYPO)
    await books.ask("admin", ADD)
    with pytest.raises(Invalid, match="was withdrawn"):
        await books.desk.apply(FILE % "test")
    assert "2062" not in await books.ask("admin", "{ clusterFile }")
    books.desk.now += 40 * 365 * DAY
    *standing, withdrawn = await books.ask("ada", LIST, all=True)
    assert withdrawn == {"pricePerHour": "2000000", "effectiveUntil": None, "inForce": False, "withdrawnBy": "admin"}
    assert (standing[1]["effectiveUntil"], standing[1]["inForce"]) == (None, True)
    assert await books.ask("ada", LIST, all=False) == standing
    assert [rate.price_micros for rate in (await books.desk.another_server()).config.rates["test"]] == [
        10**6,
        3 * 10**6,
    ]


async def test_a_price_in_force_cannot_be_withdrawn(books):
    await books.ask("admin", ADD)
    assert "CONFLICT: That price has come" in await books.error("admin", WITHDRAW, **{"from": "2026-03-31T20:00:00Z"})


async def test_a_first_price_loses_only_its_mistyped_date(books):
    await books.desk.apply(FILE % "old")
    assert "must be after 2062" in await books.error("admin", ADD, series="old")
    assert await books.ask("admin", WITHDRAW, series="old", **TYPO) == {"withdrawnBy": None}
    await books.ask("admin", ADD, series="old")
    assert books.desk.cluster.config.rates["old"] == (Rate(2_000_000), Rate(3_000_000, books.desk.now))
