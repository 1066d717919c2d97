"""List and remove run directories."""

from typing import Annotated

import strawberry

from schema.base import After, First, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.jobs import Job
from schema.storage import Cleaning, RunDirectory, RunDirectoryConnection, RunDirectoryFilter
from services.core.paging import parse_id
from services.storage import run_dirs


@object_type
class StorageQueries:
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
        wanted = run_dirs.RunDirectoryFilter(given.user, ids, given.label, given.ended_before, given.logs)
        page = await run_dirs.list_run_directories(info.context.caller, wanted, first, after)
        nodes = [
            RunDirectory(
                job=Job.of(job), path=str(site.run_dir(job.id)), bytes=size, log_bytes=logs, shared_with=others
            )
            for job, size, logs, others in page.items
        ]
        return RunDirectoryConnection(nodes=nodes, page_info=PageInfo.of(page))


@object_type
class StorageMutations:
    @resolver
    async def remove_run_directories(
        self,
        info: Info,
        job_ids: Annotated[list[strawberry.ID], arg("Up to 1,000 finished jobs.")],
        logs: Annotated[bool, arg("Remove their whole logs. By default the last 100 kB of each attempt stay.")] = False,
    ) -> Cleaning:
        """Delete these jobs' run directories for good, and shorten their logs. For their submitter and admins."""
        done = await run_dirs.remove_run_directories(
            info.context.caller, [parse_id(id, "jobIds") for id in job_ids], logs=logs
        )
        return Cleaning(
            removed_job_ids=[strawberry.ID(str(id)) for id in done.removed],
            remaining_job_ids=[strawberry.ID(str(id)) for id in done.remaining],
            freed_bytes=done.freed_bytes,
        )
