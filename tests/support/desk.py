"""Services and the applier in this process, on real PostgreSQL. The clock is faked; the test plays the backend."""

from datetime import UTC, datetime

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


async def open_desk(database, run_root, cluster_file):
    desk = Desk(database, run_root)
    desk.cluster = await desk.another_server()
    await set_up(desk.cluster, [], lambda token: None)
    await desk.apply(cluster_file)
    desk.health = NodeHealth(desk.cluster)
    desk.term = await take_lead(desk.cluster, "test", None)
    return desk
