"""Services and the applier in this process, on real PostgreSQL. The clock is faked; the test plays the backend."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime
from uuid import uuid4

from sqlalchemy import make_url

from backends.interface import AttemptId, Phase, Report
from backends.local.backend import LocalBackend
from policy.model.specs import JobSpec
from policy.model.units import to_instant
from scheduler.applier import apply_plan
from scheduler.recorder import record_reports
from services.config.cluster_file import merge_cluster_file
from services.config.reconfigure import reconfigure
from services.core.access import Caller
from services.core.cluster import Cluster, Site
from services.core.job_records import load_jobs
from services.core.leadership import take_lead
from services.hardware.node_health import NodeHealth
from services.identity.first_start import set_up
from services.jobs.control import control
from services.jobs.requests import JobRequest
from services.jobs.submissions import Submissions
from store.database import Database
from store.migrate import migrate

_migrated = {}


class Desk:
    def __init__(self, database, run_root):
        self.database, self._run_root = database, run_root
        self.now = to_instant(datetime(2026, 3, 31, 20, tzinfo=UTC))

    async def another_server(self):
        cluster = Cluster(self.database, Site(self._run_root, LocalBackend), lambda: self.now)
        await cluster.mirror.load()
        return cluster

    async def apply(self, text):
        await reconfigure(Caller(self.cluster, "admin"), lambda config: merge_cluster_file(config, text))

    async def submit(self, user="ada", project="detector", **more):
        request = JobRequest(JobSpec(project=project, command=("true",), **{"profile": "test"} | more))
        return (await Submissions(self.cluster).submit(Caller(self.cluster, user), [request]))[0].id

    async def schedule(self):
        return [job.id for job in await apply_plan(self.cluster, self.term)]

    async def run(self, user="ada", project="detector", **more):
        id = await self.submit(user, project, **more)
        await self.start_running(id)
        return id

    async def start_running(self, id):
        assert await self.schedule() == [id]
        await self.report(id, Phase.RUNNING, started_at=self.now)

    async def report(self, id, phase, **more):
        attempt = AttemptId(id, self.cluster.mirror.open_attempts[id].number)
        await record_reports(self.cluster, self.term, [Report(attempt, phase, **more)], self.health)

    async def act(self, action, id):
        await control(Caller(self.cluster, "admin"), action, [id], skip_others=False)

    async def job(self, id):
        return (await load_jobs(self.database, [id], programs=True))[id]


@asynccontextmanager
async def empty_database(postgres_url):
    """A copy of one that is migrated once, which is much quicker than migrating each."""
    if postgres_url not in _migrated:
        async with copy_of(postgres_url, "template1") as first:
            await migrate(first)
        _migrated[postgres_url] = first.url.options["dbname"]
    async with copy_of(postgres_url, _migrated[postgres_url]) as database:
        yield database


@asynccontextmanager
async def copy_of(postgres_url, template):
    server, name = Database(postgres_url), f"test_{uuid4().hex}"
    async with server._readers.connect() as connection:
        await connection.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE {template}")
    await server.close()
    database = Database(make_url(postgres_url).set(database=name).render_as_string(hide_password=False))
    try:
        yield database
    finally:
        await database.close()


async def open_desk(database, run_root, cluster_file):
    desk = Desk(database, run_root)
    desk.cluster = await desk.another_server()
    await set_up(desk.cluster, [], lambda token: None)
    await desk.apply(cluster_file)
    desk.health = NodeHealth(desk.cluster)
    desk.term = await take_lead(desk.cluster, "test", None)
    return desk
