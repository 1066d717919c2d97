"""See and run background tasks, and read the watchdog's findings."""

from typing import Annotated

import strawberry

from schema.base import After, First, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.findings import Finding, FindingConnection
from schema.tasks import BackgroundTask
from services.core.paging import parse_id
from services.hardware import findings
from services.operations import background_tasks


@object_type
class MonitoringQueries:
    @resolver
    async def background_tasks(self, info: Info) -> list[BackgroundTask]:
        """Each task's last run, outcome and next run. For admins."""
        tasks = await background_tasks.list_tasks(info.context.caller)
        return [BackgroundTask.of(task, info.context.cluster.now()) for task in tasks]

    @resolver
    async def findings(
        self,
        info: Info,
        job_id: Annotated[strawberry.ID | None, arg("Only those about this job.")] = None,
        open_only: Annotated[bool, arg("Leave out those that have cleared.")] = False,
        first: First = 50,
        after: After = None,
    ) -> FindingConnection:
        """What the watchdog has found. Admins see all; others, what concerns their own and their teams' jobs."""
        id = None if job_id is None else parse_id(job_id, "jobId")
        page = await findings.list_findings(info.context.caller, id, first, after, open_only=open_only)
        return FindingConnection(nodes=[Finding.of(each) for each in page.items], page_info=PageInfo.of(page))


@object_type
class MonitoringMutations:
    @resolver
    async def run_background_task(self, info: Info, name: Annotated[str, arg("The task's name.")]) -> BackgroundTask:
        """Have the leading server run a task now. Its `requested` is true until that run has ended. For admins."""
        task = await background_tasks.request_run(info.context.caller, name)
        return BackgroundTask.of(task, info.context.cluster.now())
