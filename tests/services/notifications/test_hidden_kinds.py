from backends.interface import AttemptId
from services.core.access import Caller
from services.hardware.findings import FindingKind, Sighting, list_findings, record_findings
from services.notifications.inbox import count_unread, list_notices, notices_after
from tests.support.desk import open_desk
from tests.support.postgres import new_database

CLUSTER = """
series: [{id: test, nodes: 1, gpus_per_node: 4}]
users: [{username: ada}]
teams: [{key: vision, members: {ada: member}, projects: [detector]}]
"""


async def test_what_the_watchdog_says_of_their_programs_is_kept_from_an_auditor(postgres_url, tmp_path):
    async def find(kind):
        sighting = Sighting(AttemptId(job, 1), 2, "2 in actor Secret", certain=True)
        await record_findings(desk.cluster, desk.term, {}, {(kind, "attempt"): sighting}, ())

    async def seen():
        notices = await list_notices(ada, 10, None, unread_only=False)
        findings = await list_findings(ada, None, 10, None, open_only=False)
        return len(notices.items), await count_unread(ada), len(findings.items)

    async with new_database(postgres_url) as database:
        desk = await open_desk(database, tmp_path, CLUSTER)
        ada, job = Caller(desk.cluster, "ada"), await desk.run()
        await find(FindingKind.OVERUSE)
        assert await seen() == (1, 1, 1)
        await desk.apply("users: [{username: ada, role: auditor}]")
        await find(FindingKind.IDLE)
        assert await seen() == (0, 0, 0)
        assert len(await notices_after(database, 0, "ada")) == 1
