"""Disabling an account."""

import strawberry

from policy.model.jobs import JobState
from schema.base import After, First, PageInfo, about, object_type, resolver
from schema.context import Info
from schema.jobs import Job, JobConnection
from schema.teams import Team
from services.jobs import disabling, queue

_ON_GPUS = frozenset({JobState.STARTING, JobState.RUNNING})


@object_type
class DisablePreview:
    """What disabling an account would leave behind, or has."""

    username: strawberry.Private[str]

    @resolver
    async def jobs(self, info: Info, first: First = 50, after: After = None) -> JobConnection:
        """Its unfinished jobs. Unless they are cancelled, running ones go on and waiting ones stay waiting."""
        wanted = disabling.unfinished_jobs(self.username)
        page = await queue.list_jobs(info.context.cluster, wanted, first, after)
        return JobConnection(wanted=wanted, nodes=list(map(Job.of, page.items)), page_info=PageInfo.of(page))

    @resolver
    async def running_jobs(self, info: Info) -> int:
        """How many of them are starting or running."""
        return await queue.count_jobs(info.context.cluster, queue.JobFilter(_ON_GPUS, user=self.username))

    @resolver
    def teams_without_owner(self, info: Info) -> list[Team]:
        """The teams that it owns, and that have no other enabled owner. Archived ones are left out."""
        return [Team(record=team) for team in disabling.teams_left_without_owner(info.context.config, self.username)]


@object_type
class DisableOutcome:
    """What disabling an account did."""

    cancelled_jobs: int = about("How many jobs this call cancelled.")
