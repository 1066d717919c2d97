"""What an empty installation is given, so that someone can sign in and run a job."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from policy.model.config import Project, Role, Series, User
from services.config.reconfigure import save_config
from services.core.cluster import Cluster
from services.identity.tokens import issue_token

FIRST_ADMIN = "admin"


async def set_up(cluster: Cluster, detected: Sequence[Series], keep_token: Callable[[str], None]) -> bool:
    """Whether this was the first start. The token is kept before the commit, so that no crash can lock everyone out."""
    async with cluster.change(None) as change:
        if change.config.users:
            return False
        config = replace(
            change.config,
            users={FIRST_ADMIN: User(FIRST_ADMIN, Role.ADMIN)},
            projects={"default": Project("default")},
            series={series.id: series for series in detected},
        )
        await save_config(change, cluster.site, config)
        keep_token((await issue_token(change, FIRST_ADMIN, "first start")).secret)
    return True
