"""An organisation with nested teams, and short ways to fill and read its ledger in this process."""

import csv
import io
from contextlib import asynccontextmanager
from types import SimpleNamespace

from openpyxl import load_workbook

from backends.interface import Phase
from resolvers.root import schema
from schema.context import Context
from services.billing.export import Exports
from services.billing.selection import GroupBy, select_jobs
from services.core.access import Caller
from services.history.imports.importer import import_jobs
from services.history.imports.staging import ImportOptions
from tests.support.desk import open_desk
from tests.support.postgres import new_database

HEADER = "id,user,project,series,gpus,submitted_at,duration_seconds\n"
ADJUST = """mutation($team: String, $job: ID, $amount: SignedMicros!, $reason: String!, $key: String) {
    addAdjustment(team: $team, jobId: $job, amount: $amount, reason: $reason, idempotencyKey: $key) { id } }"""
REVERSE = 'mutation($id: ID!) { reverseAdjustment(id: $id, reason: "A slip") { id amount origin } }'
DEPARTMENT = """
settings: {enforce: true}
series: [{id: test, nodes: 2, gpus_per_node: 8}, {id: old, nodes: 1, gpus_per_node: 8}]
rates: [{series: test, price: "1.00"}]
teams:
  - {key: research, cost_centre: CC-1, members: {dean: owner, clerk: viewer}}
  - {key: vision, parent: research, members: {ada: member, olga: owner, omar: owner}, projects: [detector]}
  - {key: speech, parent: research, members: {bo: member}, projects: [asr]}
projects: [sandbox]
users:
  - {username: ada, quota: {max_concurrent_gpus: 16}}
  - {username: bo, quota: {max_concurrent_gpus: 16}}
  - {username: olga, quota: {max_concurrent_gpus: 16}}
  - {username: omar}
  - {username: dean}
  - {username: clerk}
  - {username: root, role: admin}
"""


class Books:
    def __init__(self, desk):
        self.desk = desk

    def caller(self, user="admin"):
        return Caller(self.desk.cluster, user)

    async def execute(self, user, query, /, *, cluster=None, **variables):
        cluster = cluster or self.desk.cluster
        context = Context(SimpleNamespace(cluster=cluster), Caller(cluster, user))
        return await schema.execute(query, variables, context)

    async def ask(self, user, query, /, **variables):
        result = await self.execute(user, query, **variables)
        assert not result.errors, result.errors
        return next(iter(result.data.values()))

    async def error(self, user, query, /, **variables):
        """`CODE: message` of the first error."""
        result = await self.execute(user, query, **variables)
        assert result.errors, result.data
        return f"{result.errors[0].extensions['code']}: {result.errors[0].message}"

    async def load(self, text, **options):
        async def content():
            yield text.encode()

        return await import_jobs(self.caller(), content(), ImportOptions(**options))

    async def finish(self, id, after_us=0):
        self.desk.now += after_us
        await self.desk.report(id, Phase.ENDED, ended_at=self.desk.now, exit_code=0)

    async def close(self, month):
        """Gives its statement's number."""
        return (await self.ask("admin", f'mutation {{ closeMonth(period: "{month}") {{ number }} }}'))["number"]

    async def adjust(self, amount, reason="Agreed", **target):
        """`target` is team or job, and may have a key. Gives its id."""
        return (await self.ask("admin", ADJUST, amount=str(amount), reason=reason, **target))["id"]

    async def total(self, period=None):
        return int((await self.ask("admin", "query($p: String) { bill(period: $p) { total } }", p=period))["total"])

    async def csv(self, period, user="admin", **only):
        selection = select_jobs(self.caller(user), period, GroupBy.TEAM, is_bill=True, **only)
        content = b"".join([chunk async for chunk in Exports().csv(selection)])
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))

    async def workbook(self, period, by=GroupBy.TEAM):
        """The rows of each sheet."""
        selection = select_jobs(self.caller(), period, by, is_bill=True)
        content = b"".join([chunk async for chunk in Exports().workbook(selection)])
        return {sheet.title: list(sheet.values) for sheet in load_workbook(io.BytesIO(content))}

    async def notices(self, user):
        """Oldest first."""
        return (await self.ask(user, "{ myNotifications { nodes { kind message data } } }"))["nodes"][::-1]


@asynccontextmanager
async def open_books(postgres_url, folder, cluster_file=DEPARTMENT):
    """The clock starts at 20:00 UTC on 31 March 2026."""
    async with new_database(postgres_url) as database:
        yield Books(await open_desk(database, folder, cluster_file))
