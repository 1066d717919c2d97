"""Exceptions and quota changes. The clock is faked, and the test plays the backend."""

import asyncio

import pytest

from policy.model.config import SeriesLimit
from policy.model.units import HOUR
from services.approvals.decisions import sweep_approvals
from services.jobs.control import JobAction

FIELDS = "id state team { key } deciders { username } costPerHour timeLimitSeconds limits { teamKey inner { code } }"
REQUEST = (
    f'mutation($id: ID!, $why: String! = "deadline") {{ requestException(jobId: $id, reason: $why) {{ {FIELDS} }} }}'
)
DECIDE = """mutation($id: ID!, $yes: Boolean! = true, $note: String) {
    decideApproval(id: $id, approve: $yes, note: $note) { state } }"""
READ = "query($id: ID!) { approval(id: $id) { state } }"
INBOX = "{ approvals(filter: {toDecide: true}) { totalCount } }"
QUOTA = """mutation($quota: QuotaInput!, $team: String) { requestQuota(quota: $quota, team: $team, reason: "more") {
    id currentQuota { maxConcurrentGpus } requestedQuota { maxConcurrentGpus } } }"""
NO_MONEY = '{key: vision, monthly_budget: "0"}'


async def blocked(books, teams=NO_MONEY, user="ada", project="detector", **job):
    await books.desk.apply(f"teams: [{teams}]")
    id = await books.desk.submit(user, project, **job)
    return id, await books.ask(user, REQUEST, id=id)


async def test_an_exception_takes_exactly_one_job_past_the_limit(books):
    id, request = await blocked(books, gpus=2, time_limit_us=HOUR)
    twin = await books.desk.submit(gpus=2, time_limit_us=HOUR)
    assert (request["costPerHour"], request["timeLimitSeconds"]) == ("2000000", 3600)
    assert [await books.ask(user, INBOX) for user in ("olga", "ada", "admin")] == [{"totalCount": n} for n in (1, 0, 0)]
    assert (await books.notices("omar"))[0]["message"] == f"ada asks for an exception for job {id}: deadline"
    assert await books.ask("olga", DECIDE, id=request["id"], note="go") == {"state": "APPROVED"}
    assert await books.desk.schedule() == [id]
    assert (await books.desk.job(twin)).state == "QUEUED"
    (told,) = await books.notices("ada")
    assert (told["kind"], told["data"]["state"], told["data"]["note"]) == ("APPROVAL_CLOSED", "APPROVED", "go")
    assert await books.ask("ada", READ, id=request["id"]) == {"state": "APPROVED"}


@pytest.mark.parametrize(
    ("teams", "user", "project", "asked_of", "deciders"),
    [
        (NO_MONEY, "ada", "detector", "vision", ["olga", "omar"]),
        (NO_MONEY, "olga", "detector", "vision", ["omar"]),
        (NO_MONEY + ', {key: research, monthly_budget: "0"}', "ada", "detector", "research", ["dean"]),
        ('{key: speech, monthly_budget: "0"}', "bo", "asr", "speech", ["admin", "root"]),
        ("{key: vision, quota: {max_concurrent_gpus: 0}}", "ada", "detector", "vision", ["admin", "root"]),
        ("{key: vision, quota: {max_concurrent_jobs: 0}}", "admin", "detector", "vision", ["root"]),
    ],
)
async def test_who_decides(books, teams, user, project, asked_of, deciders):
    id, request = await blocked(books, teams, user, project)
    assert (request["team"]["key"], [each["username"] for each in request["deciders"]]) == (asked_of, deciders)
    for other in books.desk.cluster.config.users.keys() - deciders:
        assert (await books.error(other, DECIDE, id=request["id"])).startswith("FORBIDDEN")
    await books.ask(deciders[0], DECIDE, id=request["id"])
    assert await books.desk.schedule() == [id]


async def test_admins_decide_once_no_owner_is_enabled(books):
    _, request = await blocked(books)
    await books.desk.apply("users: [{username: olga, enabled: false}, {username: omar, enabled: false}]")
    assert await books.ask("admin", DECIDE, id=request["id"]) == {"state": "APPROVED"}


@pytest.mark.parametrize(
    "later",
    [
        "teams: [{key: vision, quota: {max_concurrent_gpus: 0}}]",
        'teams: [{key: research, monthly_budget: "0"}]',
        "users: [{username: ada, quota: {max_concurrent_gpus: 0}}]",
        'series: [{id: test, windows: [{from: "01:00", to: "02:00"}]}]',
    ],
)
async def test_an_exception_passes_nothing_else(books, later):
    _, request = await blocked(books)
    await books.desk.apply(later)
    await books.ask("olga", DECIDE, id=request["id"])
    assert await books.desk.schedule() == []


async def test_two_owners_deciding_at_once_on_two_servers_release_one_job_once(books):
    id, request = await blocked(books)
    servers = {"olga": books.desk.cluster, "omar": await books.desk.another_server()}
    results = await asyncio.gather(
        *(books.execute(owner, DECIDE, cluster=server, id=request["id"]) for owner, server in servers.items())
    )
    assert sorted(result.errors[0].extensions["code"] if result.errors else "OK" for result in results) == [
        "CONFLICT",
        "OK",
    ]
    assert (await books.desk.schedule(), await books.desk.schedule()) == ([id], [])
    assert (len((await books.desk.job(id)).attempts), len(await books.notices("ada"))) == (1, 1)


async def test_bad_requests_are_refused(books):
    free = await books.desk.submit("bo", "asr")
    id, request = await blocked(books)
    for user, variables, expected in (
        ("ada", {"id": id}, f"CONFLICT: Request {request['id']} for this is still open"),
        ("ada", {"id": id, "why": " "}, "INVALID: reason"),
        ("olga", {"id": id}, "FORBIDDEN"),
        ("bo", {"id": free}, "CONFLICT: No team limit holds"),
        ("bo", {"id": 999}, "NOT_FOUND"),
    ):
        assert (await books.error(user, REQUEST, **variables)).startswith(expected)
    assert (await books.error("bo", READ, id=request["id"])).startswith("FORBIDDEN")
    assert await books.ask("bo", "{ approvals { totalCount } }") == {"totalCount": 0}


async def test_a_requester_may_withdraw_and_ask_again(books):
    id, request = await blocked(books)
    assert await books.ask("ada", DECIDE, id=request["id"], yes=False) == {"state": "REJECTED"}
    assert "already been rejected by ada" in await books.error("olga", DECIDE, id=request["id"])
    assert (await books.ask("ada", REQUEST, id=id))["state"] == "PENDING"


async def test_an_unanswered_request_expires(books):
    id, request = await blocked(books)
    books.desk.now += 72 * HOUR - 1
    assert await sweep_approvals(books.desk.cluster, None) == 0
    books.desk.now += 1
    assert await books.error("olga", DECIDE, id=request["id"]) == f"CONFLICT: Request {request['id']} has expired."
    assert (await books.ask("ada", READ, id=request["id"]), await books.desk.schedule()) == ({"state": "EXPIRED"}, [])
    assert (await books.ask("ada", REQUEST, id=id))["state"] == "PENDING"
    assert [notice["data"]["state"] for notice in await books.notices("ada")] == ["EXPIRED"]


@pytest.mark.parametrize("starts", [True, False])
async def test_a_request_whose_job_starts_or_ends_is_moot(books, starts):
    id, request = await blocked(books)
    if starts:
        await books.desk.apply("teams: [{key: vision, monthly_budget: null}]")
        await books.desk.start_running(id)
    else:
        await books.desk.act(JobAction.CANCEL, id)
    assert await books.ask("ada", READ, id=request["id"]) == {"state": "MOOT"}
    assert "is no longer needed" in await books.error("olga", DECIDE, id=request["id"])
    assert [await sweep_approvals(books.desk.cluster, None) for _ in range(2)] == [1, 0]
    assert [data["state"] for notice in await books.notices("ada") if "state" in (data := notice["data"])] == ["MOOT"]


async def test_approval_applies_only_the_limits_that_were_asked_for(books):
    request = await books.ask("ada", QUOTA, quota={"maxConcurrentGpus": 32})
    assert (request["currentQuota"], request["requestedQuota"]) == (
        {"maxConcurrentGpus": 16},
        {"maxConcurrentGpus": 32},
    )
    await books.desk.apply("users: [{username: ada, quota: {max_concurrent_jobs: 3}}]")
    assert (await books.error("olga", DECIDE, id=request["id"])).startswith("FORBIDDEN")
    await books.ask("admin", DECIDE, id=request["id"])
    quota = books.desk.cluster.config.users["ada"].quota
    assert (quota.max_concurrent_gpus, quota.max_concurrent_jobs) == (32, 3)


async def test_approval_for_one_series_leaves_what_was_set_meanwhile_on_another(books):
    limits = "{test: {max_concurrent_gpus: 2, daily_gpu_hours: 9}, old: {max_concurrent_gpus: 8}}"
    await books.desk.apply(f"teams: [{{key: vision, quota: {{series: {limits}}}}}]")
    wish = [{"series": "test", "maxConcurrentGpus": 4}, {"series": "old", "maxConcurrentGpus": 8}]
    request = await books.ask("olga", QUOTA, team="vision", quota={"series": wish})
    await books.desk.apply("teams: [{key: vision, quota: {series: {old: {max_concurrent_gpus: 1}}}}]")
    await books.ask("admin", DECIDE, id=request["id"])
    assert books.desk.cluster.config.teams["vision"].quota.series == {"test": SeriesLimit(4), "old": SeriesLimit(1)}


async def test_a_teams_quota_and_budget_are_asked_by_its_owner_and_decided_by_admins(books):
    budget = 'mutation { requestBudget(team: "vision", budget: "5000000", reason: "growth") { id } }'
    assert (await books.error("ada", budget)).startswith("FORBIDDEN")
    for request in (
        await books.ask("olga", budget),
        await books.ask("olga", QUOTA, team="vision", quota={"borrowLimit": 2}),
    ):
        assert (await books.error("omar", DECIDE, id=request["id"])).startswith("FORBIDDEN")
        await books.ask("admin", DECIDE, id=request["id"])
    team = books.desk.cluster.config.teams["vision"]
    assert (team.monthly_budget_micros, team.quota.borrow_limit) == (5_000_000, 2)
    assert (await books.error("olga", budget)).startswith("INVALID: budget: that is what it already is")
    assert "must state it" in await books.error("dean", QUOTA, quota={"dailyGpuHours": 5})
