"""Import, bills, exports and a credit at scale, on a real server."""

import asyncio
import csv
import random
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import asyncpg
import psutil

from store.private_postgres import PrivatePostgres
from tests.support.server import ALLOT, Server
from tests.support.waiting import until

MONTH = "2020-09"
TEAMS, USERS = 15, 120
CLUSTER = {
    "series": [{"id": id, "nodes": 1, "gpus_per_node": 8} for id in ("a100", "h100")],
    "rates": [{"series": "a100", "price": "1.10"}, {"series": "h100", "price": "2.35"}],
    "teams": [
        {"key": "institute"},
        *({"key": f"team-{n}", "parent": "institute", "projects": [f"p{n}a", f"p{n}b"]} for n in range(TEAMS)),
    ],
}
BILL = """query($period: String, $by: GroupBy!) { bill(period: $period, groupBy: $by) {
    total gpuSeconds unpricedSeries { series } lines { key gpuSeconds amount unfinishedAmount subtreeAmount } } }"""
DAYS = "query($period: String) { bill(period: $period) { days { amount } } }"
CLOSE = "mutation($period: String!) { closeMonth(period: $period) { number } }"
TASKS = "{ backgroundTasks { outcome } }"
BARE_SUM = f"SELECT sum(amount_micros) FROM charges WHERE month = '{MONTH}'"
REPEATS = 9


def ledger(jobs: int = 1_000_000) -> dict[str, float]:
    """All the jobs end in one month. The workbook holds those of one series, which is half of them.

    The credit is for the first fifth of that series' jobs.
    """
    with TemporaryDirectory(prefix="allot-bench-") as name:
        folder = Path(name)
        folder.chmod(0o711)
        postgres = PrivatePostgres(folder)
        try:
            url = postgres.start()
            with redirect_stdout(sys.stderr), Server(ALLOT_DATABASE_URL=url) as server:
                server.apply(CLUSTER)
                return _measure(server, url, folder, jobs)
        finally:
            postgres.stop()


def _measure(server: Server, url: str, folder: Path, jobs: int) -> dict[str, float]:
    _write_history(folder / "jobs.csv", jobs)
    found: dict[str, float] = {"jobs": jobs, **_watch(server, "import", "import", folder / "jobs.csv")}
    found["unsummed_days_ms"] = _median_ms(1, server.ask, "admin", DAYS, period=MONTH)
    total, found["bare_sum_ms"] = asyncio.run(_bare_sum(url))
    for by in "TEAM", "PROJECT", "USER":
        if int(server.ask("admin", BILL, period=MONTH, by=by)["total"]) != total:
            raise AssertionError(f"The bill by {by} is not the ledger's sum.")
        found[f"bill_by_{by.lower()}_ms"] = _median_ms(REPEATS, server.ask, "admin", BILL, period=MONTH, by=by)
    slowest = max(milliseconds for name, milliseconds in found.items() if name.startswith("bill_by"))
    found["slowest_bill_ms"] = slowest
    until("the month is summed", lambda: {"outcome": "Summed 0 months by day."} not in server.ask("admin", TASKS))
    found["days_ms"] = _median_ms(REPEATS, server.ask, "admin", DAYS, period=MONTH)
    export = "bill", "--period", MONTH, "--series", "h100", "--xlsx", folder / "bill.xlsx"
    found |= {"workbook_rows": jobs // 2, **_watch(server, "workbook", *export)}
    found |= _watch(server, "csv", "bill", "--period", MONTH, "--csv", folder / "bill.csv")
    with (folder / "bill.csv").open(encoding="utf-8-sig", newline="") as file:
        if sum(Decimal(row["amount"]) for row in csv.DictReader(file)) * 10**6 != total:
            raise AssertionError("The CSV does not add up to the bill.")
    found["close_ms"] = _median_ms(1, server.ask, "admin", CLOSE, period=MONTH)
    # A site has made a few adjustments by hand before its first credit, and the planner knows the table as tiny.
    server.ask("admin", 'mutation { addAdjustment(team: "institute", amount: "1", reason: "A benchmark") { id } }')
    asyncio.run(_execute(url, "ANALYZE adjustments"))
    credit = "admin", "credit-price", "h100", "2.00", "--reason", "A benchmark", "--from", f"{MONTH}-01"
    found |= _watch(server, "credit", *credit, "--to", f"{MONTH}-06T14:24")
    found["adjustments"] = server.ask("admin", "{ bill { adjustments { totalCount } } }")["adjustments"]["totalCount"]
    return {name: round(value, 2) for name, value in found.items()}


def _write_history(path: Path, jobs: int) -> None:
    chance, first = random.Random(1), int(datetime(2020, 9, 1, tzinfo=UTC).timestamp())
    with path.open("w") as file:
        file.write("id,user,project,series,gpus,submitted_at,duration_seconds\n")
        for id in range(jobs):
            user, at = chance.randrange(USERS), datetime.fromtimestamp(first + id * 28 * 86_400 // jobs, UTC)
            project, series = f"p{user % TEAMS}{chance.choice('ab')}", ("a100", "h100")[id % 2]
            gpus, seconds = chance.choice((1, 1, 2, 4, 8)), int(10 ** chance.uniform(1, 5))
            file.write(f"{id},user-{user},{project},{series},{gpus},{at.isoformat()},{seconds}\n")


def _watch(server: Server, label: str, *words: object) -> dict[str, float]:
    """Runs a command while timing a small write, and sampling the memory of the server and its helper processes."""
    environment = server.env | {"ALLOT_URL": server.url, "ALLOT_TOKEN": server.token("admin")}
    process, waits, peak, began = psutil.Process(server.process.pid), [], 0, time.perf_counter()
    with subprocess.Popen(
        [*ALLOT, *map(str, words)], env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as command:
        while command.poll() is None:
            waits.append(_median_ms(1, server.ask, "admin", "mutation { markNotificationsRead }"))
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.2)
    if command.returncode:
        raise AssertionError(f"allot {words[0]} failed.")
    return {
        f"{label}_seconds": time.perf_counter() - began,
        f"{label}_peak_mb": peak / 10**6,
        f"{label}_median_write_ms": median(waits),
        f"{label}_slowest_write_ms": max(waits),
    }


async def _execute(url: str, statement: str) -> None:
    connection = await asyncpg.connect(url.replace("+asyncpg", ""))
    try:
        await connection.execute(statement)
    finally:
        await connection.close()


async def _bare_sum(url: str) -> tuple[int, float]:
    """After a vacuum, so that the sum is as quick as it can be."""
    connection = await asyncpg.connect(url.replace("+asyncpg", ""), server_settings={"jit": "off"})
    try:
        await connection.execute("VACUUM ANALYZE charges")
        times = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            total = await connection.fetchval(BARE_SUM)
            times.append(time.perf_counter() - began)
        return int(total), 1000 * median(times)
    finally:
        await connection.close()


def _median_ms(repeats: int, work: Callable[..., Any], /, *arguments: object, **options: object) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - began)
    return 1000 * median(times)
