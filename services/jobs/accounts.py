"""The Unix account that a job runs as, and who may run one as Ray's."""

import asyncio

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from backends.interface import Account
from policy.model.specs import LaunchMode, Program
from services.core.cluster import Cluster
from services.core.errors import Forbidden
from services.core.job_records import JobRecord
from services.core.unix_accounts import named_account, own_account
from store.tables import own_ids


def runs_as_ray(cluster: Cluster, program: Program) -> bool:
    """Whether it would have Ray's account and token, where other jobs have their submitter's and none."""
    uses_ray = program.mode is LaunchMode.DRIVER or bool(program.runtime_env)
    return uses_ray and cluster.site.isolation.as_submitter and cluster.site.backend.shares_ray


def check_ray_access(cluster: Cluster, username: str, program: Program) -> None:
    if runs_as_ray(cluster, program) and not cluster.config.users[username].ray_access:
        raise Forbidden(
            "Driver mode and runtime environments give a job the run of the whole Ray cluster, so they need an"
            f" admin's leave: `allot admin user-set {username} --ray-access`.",
            field="mode" if program.mode is LaunchMode.DRIVER else "runtimeEnv",
        )


async def account_for(cluster: Cluster, job: JobRecord) -> Account | None:
    """As things stand at each start. None unless jobs run as their submitters. Raises if it may not start."""
    isolation = cluster.site.isolation
    if not isolation.as_submitter:
        return None
    check_ray_access(cluster, job.username, job)
    if unix_user := cluster.config.users[job.username].unix_user:
        return await asyncio.to_thread(named_account, unix_user, isolation)
    known = select(own_ids.c.number).where(own_ids.c.username == job.username)
    while (number := await cluster.database.scalar(known)) is None:
        async with cluster.database.transaction() as connection:
            await connection.execute(insert(own_ids).values(username=job.username).on_conflict_do_nothing())
    return await asyncio.to_thread(own_account, job.username, number, isolation)
