"""What is said of a job is true of it. The clock is faked, and the test plays the backend."""

from policy.model.units import HOUR, MINUTE, to_datetime

PREVIEW = """query($change: ChangeInput!) { previewChange(input: $change) { pauseCount
    laterPauses { job { id } at pausedBy reclaimedFor } overLimit { job { id } reclaimable } } }"""
LENDING = """settings: {preemption: true, min_runtime: 10m}
teams: [{key: vision, quota: {max_concurrent_gpus: 16}}, {key: speech, quota: {max_concurrent_gpus: 8}}]"""


async def job(books, id, fields, user="admin"):
    return await books.ask(user, f"{{ job(id: {id}) {{ {fields} }} }}")


def after(books, us):
    return to_datetime(books.desk.now + us).isoformat(timespec="microseconds")


async def test_a_preview_names_the_pause_that_comes_when_the_minimum_runtime_ends(books):
    await books.desk.apply(LENDING)
    older, younger = [str(await books.desk.run(gpus=8)) for _ in range(2)]
    await books.desk.submit("bo", "asr", gpus=8)
    lower = {"teamQuota": {"team": "vision", "quota": {"maxConcurrentGpus": 0}}}
    assert await books.ask("admin", PREVIEW, change=lower) == {
        "pauseCount": 0,
        "laterPauses": [
            {"job": {"id": younger}, "at": after(books, 10 * MINUTE), "pausedBy": "RECLAIMED", "reclaimedFor": "speech"}
        ],
        "overLimit": [{"job": {"id": older}, "reclaimable": True}],
    }
    await books.desk.apply("teams: [{key: vision, quota: {max_concurrent_gpus: 0}}]")
    unrelated = await books.ask("admin", PREVIEW, change={"teamBudget": {"team": "vision", "budget": "9000000"}})
    assert unrelated == {"pauseCount": 0, "laterPauses": [], "overLimit": []}


async def test_a_preview_names_a_window_that_closes_later_and_a_job_left_over_its_limit(books):
    id = str(await books.desk.run(gpus=4))
    window = {"series": {"id": "test", "input": {"windows": [{"from": "19:00", "to": "22:00"}]}}}
    (pause,) = (await books.ask("admin", PREVIEW, change=window))["laterPauses"]
    assert pause == {"job": {"id": id}, "at": after(books, 2 * HOUR), "pausedBy": "WINDOW", "reclaimedFor": None}
    for gpus, expected in (4, []), (3, [{"job": {"id": id}, "reclaimable": False}]):
        lower = {"userQuota": {"username": "ada", "quota": {"maxConcurrentGpus": gpus}}}
        assert (await books.ask("admin", PREVIEW, change=lower))["overLimit"] == expected


async def test_a_job_that_can_never_start_is_not_told_to_wait(books):
    await books.desk.run("bo", "asr", gpus=16)
    await books.desk.apply("teams: [{key: vision, quota: {max_concurrent_gpus: 4}}]")
    never, later = await books.desk.submit(gpus=8), await books.desk.submit(gpus=4)
    limit, capacity = (await job(books, never, "gateReasons { message canWait }"))["gateReasons"]
    assert "Waiting is not enough" in limit["message"]
    assert capacity == {"message": "It needs 8 test GPUs; 0 of 16 are free.", "canWait": False}
    assert (await job(books, later, "gateReasons { canWait }"))["gateReasons"] == [{"canWait": True}]


async def test_whoever_has_jobs_stopped_by_another_is_told_once_and_sees_who(books):
    ids = [await books.desk.submit(user, name="run") for user in ("ada", "ada", "olga")]
    await books.ask("olga", "mutation($ids: [ID!]!) { controlJobs(action: CANCEL, ids: $ids) { id } }", ids=ids)
    (notice,) = await books.notices("ada")
    assert notice["message"] == f"Job {ids[0]} (run) was cancelled by olga, with 1 other job of yours."
    assert await books.notices("olga") == []
    assert await job(books, ids[1], "controls { action by }", "ada") == {
        "controls": [{"action": "CANCEL", "by": "olga"}]
    }


async def test_a_jobs_prices_add_up_to_its_cost(books):
    id = await books.desk.run(gpus=2)
    await books.desk.apply(f"rates: [{{series: test, price: '3', effective_from: '{after(books, HOUR)}'}}]")
    await books.finish(id, 3 * HOUR)
    assert await job(books, id, "amount pricedTime { pricePerHour seconds }") == {
        "amount": "14000000",
        "pricedTime": [{"pricePerHour": "2000000", "seconds": 3600}, {"pricePerHour": "6000000", "seconds": 7200}],
    }
    assert await job(books, id, "pricedTime { seconds }", "bo") == {"pricedTime": []}


async def test_search_finds_labels_and_ids_among_the_waiting_and_the_finished(books):
    finished = await books.desk.run(labels=("sweep-7",))
    await books.finish(finished)
    waiting, _ = await books.desk.submit(labels=("sweep-7",)), await books.desk.submit()
    for words, ids in ("SWEEP-7", [waiting, finished]), (f"#{finished}", [finished]), (f"#{waiting}", [waiting]):
        found = await books.ask("bo", "query($s: String) { jobs(filter: {search: $s}) { nodes { id } } }", s=words)
        assert [int(each["id"]) for each in found["nodes"]] == ids
