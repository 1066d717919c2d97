import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path
from random import Random

import pytest
from sqlalchemy import func, select

from policy.model.errors import Invalid
from policy.model.units import HOUR
from services.core.access import Caller
from services.core.errors import Conflict
from services.history.imports import importer
from services.history.imports.staging import ImportOptions
from services.history.jobs_file import LeftOut
from store.tables import charges, jobs
from tests.support.books import HEADER
from tests.support.slurm_history import SACCT_HEADER, as_sacct, gpu_seconds, overlapping_exports, random_runs

TWO = HEADER + "a,ada,detector,test,2,2026-02-02 10:00,3600\nb,newcomer,legacy,old,1,2026-03-02 10:00,3600\n"
SACCT = Path(__file__).parent / "data/sacct-sample-steps.txt"


async def job_count(books):
    return await books.desk.database.scalar(select(func.count()).select_from(jobs))


async def test_a_dry_run_reports_what_the_import_then_does(books):
    config, dry = books.desk.cluster.config, await books.load(TWO, dry_run=True)
    assert (await job_count(books), books.desk.cluster.config) == (0, config)
    real = await books.load(TWO)
    assert vars(dry) == vars(real) | {"dry_run": True}
    assert real.months == [("2026-02", 1, 2 * HOUR, 2_000_000, None), ("2026-03", 1, HOUR, 0, None)]
    assert (real.new_users, real.new_projects, real.unpriced_series) == (["newcomer"], ["legacy"], ["old"])
    config = books.desk.cluster.config
    assert not config.users["newcomer"].enabled
    assert (config.projects["legacy"].archived, config.projects["legacy"].team) == (True, None)
    latest = await books.ask("admin", "{ auditLog(first: 1) { nodes { summary } } }")
    assert latest["nodes"] == [{"summary": "Imported 2 jobs, adding 2.00 USD to the bills of 2026-02, 2026-03"}]


async def test_known_ids_are_skipped_even_by_two_imports_at_once(books):
    reports = await asyncio.gather(books.load(TWO), books.load(TWO))
    assert sorted((report.jobs, report.skipped, report.differing) for report in reports) == [(0, 2, 0), (2, 0, 0)]
    other = TWO.replace("test,2", "test,4")
    clash = await books.load(other)
    assert (clash.jobs, clash.differing, clash.first_differing_line) == (0, 1, 2)
    assert ((await books.load(other, id_prefix="east-")).jobs, await job_count(books)) == (2, 4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,ada,detector,h900,1,2026-03-02,1", "line 4: there is no series 'h900'"),
        ("c,ada,detector,test,1,2026-03-31 19:00,3601", "line 4: the job ends in the future"),
        ("c,ada,detector,test,999999,2020-01-01,99999999", "line 4: the job has more than 9,000,000 GPU-hours"),
    ],
)
async def test_one_bad_row_imports_nothing(books, row, message):
    with pytest.raises(Invalid, match=message):
        await books.load(TWO + row)
    assert (await job_count(books), "newcomer" in books.desk.cluster.config.users) == (0, False)


async def test_only_admins_import(books):
    mutation = "mutation($text: String!) { importJobs(text: $text) { jobCount } }"
    assert (await books.error("olga", mutation, text=TWO)).startswith("FORBIDDEN")
    assert await books.ask("root", mutation, text=TWO) == {"jobCount": 2}


async def test_slurms_history_is_billed_with_each_run_of_a_requeued_job(books):
    await books.desk.apply(
        '{series: [{id: h100, nodes: 1, gpus_per_node: 64}], rates: [{series: h100, price: "3600"}]}'
    )
    books.desk.now += 365 * 24 * HOUR
    report = await books.load(SACCT.read_text())
    assert report.left_out == {LeftOut.STEPS: 46, LeftOut.CPU_ONLY: 1, LeftOut.UNFINISHED: 5}
    query = """{ bill(period: "2026-12", groupBy: PROJECT, user: "farid") { total
        jobs { nodes { job { importedId gpuSeconds } } } } }"""
    bill = await books.ask("admin", query)
    runs = sorted(tuple(each["job"].values()) for each in bill["jobs"]["nodes"])
    assert (bill["total"], runs) == ("384000000", [("30", 64), ("30", 128), ("31", 64), ("31", 128)])


async def test_other_spellings_are_the_known_name_and_near_ones_are_named_first(books):
    await books.desk.apply("users: [{username: amélie}]")
    row = "{},{},{},test,1,2026-03-02,60\n".format
    report = await books.load(
        HEADER
        + row(1, "ADA", "Detector")
        + row(2, "AME\u0301LIE", "ａｓｒ")
        + row(3, "Cy", "asr")
        + row(4, "CY", "asr")
    )
    assert (report.new_users, report.new_projects) == (["Cy"], [])
    slips = HEADER + row(5, "ada.", "detectro") + row(6, "olga@example.org", "asr") + row(7, "ida", "asr")
    assert (await books.load(slips, dry_run=True)).similar_names == [
        ("user", "ada.", "ada"),
        ("user", "olga@example.org", "olga"),
        ("project", "detectro", "detector"),
    ]
    with pytest.raises(Invalid, match=r"Nothing was imported, because the user 'ada\.' is like 'ada'"):
        await books.load(slips)
    assert (await books.load(slips, accept_similar_names=True)).jobs == 3


async def test_an_export_made_in_another_time_zone_is_refused(books):
    row = "7|ada|asr|2026-03-02T{0}:00:00|2026-03-02T{0}:30:00|gres/gpu:test=1|COMPLETED\n"
    await books.load(SACCT_HEADER + row.format("10"))
    with pytest.raises(Invalid, match="line 2: the ledger has job '7' 8h earlier"):
        await books.load(SACCT_HEADER + row.format("18"))


async def test_overlapping_exports_in_any_order_give_the_same_ledger(books):
    """Each prefix stands for one site, which imports other exports of one history in an order of its own."""
    ledger = select(
        *jobs.c["imported_id", "username", "series", "gpus", "state", "used_us", "ended_at"],
        charges.c.month,
        charges.c.amount_micros,
    ).join(charges)
    runs, found = random_runs(Random(1), 150), []
    for site in "abcd":
        for export in [runs] if site == "a" else overlapping_exports(Random(site), runs):
            assert (await books.load(as_sacct(export), id_prefix=site)).differing == 0
        rows = await books.desk.database.rows(ledger.where(jobs.c.imported_id.startswith(site)))
        found.append(Counter((id[1:], *rest) for id, *rest in rows))
    assert found[1:] == [found[0]] * 3
    assert sum(gpus * used_us for _, _, _, gpus, _, used_us, *_ in found[0].elements()) == gpu_seconds(runs) * 10**6


async def test_imported_hours_of_this_month_count_against_the_budget(books):
    await books.load(HEADER + "a,ada,detector,test,2,2026-02-28 23:00,7200\n")
    assert await books.ask("ada", '{ teamSpend(team: "vision") { spent } }') == {"spent": "2000000"}


async def test_jobs_go_on_during_an_import_and_a_new_price_undoes_it(books, monkeypatch):
    """Runs the other changes at the worst moment: the rows are written, and the lock is about to be taken."""
    desk, cluster = books.desk, books.desk.cluster
    running, change = await desk.run(gpus=2), cluster.change
    importing = await desk.another_server()
    written, go_on = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def late_change(actor, *, joining):
        written.set()
        await go_on.wait()
        async with change(actor, joining=joining) as opened:
            yield opened

    async def content():
        yield (HEADER + "a,ada,detector,test,2,2026-03-02 10:00,3600\n").encode()

    monkeypatch.setattr(importing, "change", late_change)
    task = asyncio.create_task(importer.import_jobs(Caller(importing, "admin"), content(), ImportOptions()))
    await written.wait()
    await books.finish(running, HOUR)
    with pytest.raises(Conflict, match="is under way"):
        await desk.apply('rates: [{series: old, price: "1"}]')
    await books.ask("admin", 'mutation { addRate(series: "test", pricePerHour: "5") { series } }')
    go_on.set()
    with pytest.raises(Conflict, match="Nothing was imported"):
        await task
    assert (await job_count(books), await books.ask("admin", "{ bill { total } }")) == (1, {"total": "2000000"})
