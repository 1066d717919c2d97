"""See and run background tasks, read the watchdog's findings, and clean up run directories."""

from typing import Annotated

import strawberry

from schema.base import After, First, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.jobs import Job
from schema.upkeep import (
    BackgroundTask,
    Cleaning,
    Finding,
    FindingConnection,
    RunDirectory,
    RunDirectoryConnection,
    RunDirectoryFilter,
)
from services.core.paging import parse_id
from services.hardware import findings
from services.operations import background_tasks
from services.storage import run_dirs


@object_type
class UpkeepQueries:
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

    @resolver
    async def run_directories(
        self,
        info: Info,
        filter: Annotated[RunDirectoryFilter | None, arg("By default all of the caller's.")] = None,
        first: First = 50,
        after: After = None,
    ) -> RunDirectoryConnection:
        """The run directories of finished jobs, with their sizes."""
        given, site = filter or RunDirectoryFilter(), info.context.cluster.site
        ids = None if given.job_ids is None else [parse_id(id, "jobIds") for id in given.job_ids]
        wanted = run_dirs.RunDirectoryFilter(given.user, ids, given.label, given.ended_before)
        page = await run_dirs.list_run_directories(info.context.caller, wanted, first, after)
        nodes = [RunDirectory(job=Job.of(job), path=str(site.run_dir(job.id)), bytes=size) for job, size in page.items]
        return RunDirectoryConnection(nodes=nodes, page_info=PageInfo.of(page))


@object_type
class UpkeepMutations:
    @resolver
    async def run_background_task(self, info: Info, name: Annotated[str, arg("The task's name.")]) -> BackgroundTask:
        """Have the leading server run a task now. Its `requested` is true until that run has ended. For admins."""
        task = await background_tasks.request_run(info.context.caller, name)
        return BackgroundTask.of(task, info.context.cluster.now())

    @resolver
    async def remove_run_directories(
        self, info: Info, job_ids: Annotated[list[strawberry.ID], arg("Up to 1,000 finished jobs.")]
    ) -> Cleaning:
        """Delete these jobs' run directories for good; logs and bills stay. For their submitter and admins."""
        done = await run_dirs.remove_run_directories(info.context.caller, [parse_id(id, "jobIds") for id in job_ids])
        return Cleaning(
            removed_job_ids=[strawberry.ID(str(id)) for id in done.removed],
            remaining_job_ids=[strawberry.ID(str(id)) for id in done.remaining],
            freed_bytes=done.freed_bytes,
        )
