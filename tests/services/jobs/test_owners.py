"""Owners cap their members and order their team's jobs. The clock is faked, and the test plays the backend."""

MOVE = "mutation($ids: [ID!]!, $last: Boolean! = false) { moveJobs(ids: $ids, last: $last) { queuePlace } }"
PAGE = "query($after: String) { jobs(first: 2, after: $after) { nodes { id } pageInfo { endCursor } } }"
CAP = (
    'mutation($gpus: Int) { capMember(team: "vision", username: "ada", gpus: $gpus) { members { maxGpus gpusInUse } } }'
)


async def listed(books, **options):
    found, after = [], None
    while (page := await books.ask("bo", PAGE, after=after, **options))["nodes"]:
        found, after = found + [int(job["id"]) for job in page["nodes"]], page["pageInfo"]["endCursor"]
    return found


async def test_an_owner_orders_the_teams_jobs_among_its_own_places(books):
    desk = books.desk
    await desk.apply("users: [{username: olga, quota: {priority: 1}}]")
    senders = ("ada", "detector"), ("bo", "asr"), ("ada", "detector"), ("olga", "detector"), ("bo", "asr")
    a, b, c, d, e = [await desk.submit(*sender, gpus=16) for sender in senders]
    assert await listed(books) == [d, a, b, c, e]
    for _ in range(2):
        assert await books.ask("omar", MOVE, ids=[c]) == [{"queuePlace": 1}]
    assert await listed(books) == await listed(books, cluster=await desk.another_server()) == [c, d, b, a, e]
    await books.ask("dean", MOVE, ids=[c, d], last=True)
    assert await listed(books) == [a, c, b, d, e]

    assert "not all of one team" in await books.error("dean", MOVE, ids=[a, b])
    assert (await books.error("olga", MOVE, ids=[b])).startswith("FORBIDDEN")
    assert await desk.schedule() == [a]
    assert "has no place in the queue" in await books.error("olga", MOVE, ids=[d, a])


async def test_a_cap_holds_new_jobs_and_lifting_it_starts_them(books):
    desk = books.desk
    await desk.run(gpus=4)
    assert (await books.ask("olga", CAP, gpus=2))["members"][0] == {"maxGpus": 2, "gpusInUse": 4}
    held = await desk.submit()
    assert await desk.schedule() == []
    await desk.run(project="sandbox")
    assert "must be from 0" in await books.error("olga", CAP, gpus=-1)
    await books.ask("olga", CAP, gpus=None)
    assert await desk.schedule() == [held]
