"""How far jobs are kept apart."""

import asyncio

import strawberry

from backends.ray.head_file import read_head
from schema.base import about, filled_from, object_type, publish_enum, resolver
from schema.context import Info
from services.hardware.isolation import IsolationReport, LimitStatus, elsewhere_warning

publish_enum(
    LimitStatus,
    "Whether jobs are held to their GPUs, CPUs and memory. APPLIED: by systemd. BY_KUBERNETES: to what they ask for."
    " SHARED_ACCOUNT: not, as they do not run as their submitters. NO_SYSTEMD: not on some nodes.",
)


@object_type
class Isolation:
    """How far jobs are kept from the server and from each other."""

    report: strawberry.Private[IsolationReport]
    runs_as_submitter: bool = about("Whether each job runs as its submitter's Unix account.")
    shares_secrets: bool = about("Whether several people's jobs share an account that can read the server's secrets.")
    limits: LimitStatus = about("Whether jobs are held to their shares.")
    nodes_without_systemd: list[str] = about("With NO_SYSTEMD, those on which they are not.")
    nodes_elsewhere: list[str] = about("On the local backend: nodes named like other hosts, whose jobs run here too.")

    @classmethod
    def of(cls, report: IsolationReport) -> "Isolation":
        return filled_from(report, cls, report=report)

    @resolver
    def elsewhere_warning(self) -> str | None:
        """The same in plain English, if there are any."""
        return elsewhere_warning(self.report)

    @resolver
    async def join_command(self, info: Info) -> str | None:
        """Where `allot node head` set Ray up: what to run, as root, on a machine that is to join. It has no secret."""
        site = info.context.cluster.site
        head = await asyncio.to_thread(read_head, site.run_root) if site.backend.shares_ray else None
        return head.join_command(site.run_root) if head else None
