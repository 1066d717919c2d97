"""What disabling an account leaves behind: its unfinished jobs, and teams with no owner."""

from policy.config.change_checks import check_change
from policy.model.approvals import enabled_owners
from policy.model.config import Config, Team, TeamRole
from policy.model.jobs import FINISHED_STATES, JobState
from services.config.administration import as_admin
from services.config.edits.users import update_user
from services.core.access import Caller
from services.jobs.control import cancel_all_of
from services.jobs.queue import JobFilter


def unfinished_jobs(username: str) -> JobFilter:
    return JobFilter(frozenset(JobState) - FINISHED_STATES, user=username)


def teams_left_without_owner(config: Config, username: str) -> list[Team]:
    """The same before and after, so that it can be asked again."""
    owned = (key for key, role in config.memberships.get(username, {}).items() if role is TeamRole.OWNER)
    alone = (config.teams[key] for key in sorted(owned) if set(enabled_owners(config, key)) <= {username})
    return [team for team in alone if not team.archived]


def check_disabling(caller: Caller, username: str) -> None:
    """Fails as `disable` would, so that nobody is asked about jobs in vain."""
    caller.require_admin()
    config = caller.cluster.config
    after = update_user(config, username, enabled=False)
    check_change(config, after, now=caller.cluster.now(), metered_series=(), places_slices=True)


async def disable(caller: Caller, username: str, *, cancel_jobs: bool) -> int:
    """The account first, so that no job can arrive behind the cancelling. Returns how many were cancelled."""
    await as_admin(caller, lambda config: update_user(config, username, enabled=False))
    return await cancel_all_of(caller.cluster, username, caller.username) if cancel_jobs else 0
