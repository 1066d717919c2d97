"""The state of the service, and word of what has changed in it."""

from collections.abc import AsyncGenerator
from shlex import quote

from schema.base import object_type, resolver, subscription
from schema.context import Info
from schema.isolation import Isolation
from schema.status import ClientInfo, SchedulerStatus
from services.core.change import Topic
from services.core.leadership import read_leadership
from services.hardware.isolation import isolation_report
from services.storage.archive import MAX_FILES


@object_type
class StatusQueries:
    @resolver
    async def scheduler(self, info: Info) -> SchedulerStatus:
        """Whether jobs can start at present."""
        cluster = info.context.cluster
        lead = await read_leadership(cluster.database)
        return SchedulerStatus(
            backend=cluster.site.backend.name,
            has_leader=lead.server is not None,
            backend_problem=lead.backend_problem,
            problem=cluster.stall or lead.problem,
        )

    @resolver
    def client(self, info: Info) -> ClientInfo:
        """How to install the command, and how much it may upload."""
        site = info.context.cluster.site
        line = f"pip install {quote(site.public_url + site.client_path)}"
        return ClientInfo(install_line=line, upload_bytes=site.upload_limit_bytes, upload_files=MAX_FILES)

    @resolver
    def isolation(self, info: Info) -> Isolation:
        """How far jobs are kept apart, and how a machine joins. For admins."""
        info.context.caller.require_admin()
        return Isolation.of(isolation_report(info.context.cluster))


@object_type
class StatusSubscriptions:
    @subscription
    async def changes(self, info: Info) -> AsyncGenerator[list[Topic], None]:
        """Which parts have changed, so that a page can ask again: all at first, then at most five times a second."""
        return info.context.services.feeds.topics(info.context.caller)
