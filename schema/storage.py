"""Run directories."""

import strawberry

from schema.base import PageInfo, Time, about, input_type, object_type
from schema.jobs import Job


@object_type
class RunDirectory:
    """What a finished job has left on the disk."""

    job: Job = about("The job.")
    path: str = about("Where it is, on the server and on the nodes.")
    bytes: float = about("The space that it takes, measured now. A Float, since Int ends at 2 GB.")
    log_bytes: float = about("The space that cleaning would free in its logs besides.")
    shared_with: int = about("How many later jobs had it as their run directory too. Their files go with it.")


@object_type
class RunDirectoryConnection:
    """A page of run directories."""

    nodes: list[RunDirectory] = about("The newest job's first.")
    page_info: PageInfo = about("Where the page lies.")


@input_type
class RunDirectoryFilter:
    """A job must match everything given."""

    user: str | None = about("Its submitter: by default the caller. Only admins may name another.", default=None)
    job_ids: list[strawberry.ID] | None = about("Up to 1,000 jobs, all of them finished.", default=None)
    label: str | None = about("One of its labels.", default=None)
    ended_before: Time | None = about("It ended before this time.", default=None)
    logs: bool = about("As for a cleaning that removes whole logs.", default=False)


@object_type
class Cleaning:
    """What came of removing run directories. Jobs that had none are in neither list."""

    removed_job_ids: list[strawberry.ID] = about("The jobs whose run directories are gone.")
    remaining_job_ids: list[strawberry.ID] = about("Those with files that the server's account may not remove.")
    freed_bytes: float = about("The space that was freed.")
