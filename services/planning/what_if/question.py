"""What a server hands to the process that replays. That process imports this, so it imports nothing heavy."""

from dataclasses import replace
from typing import NamedTuple

from policy.model.config import Config, TeamPath
from policy.model.units import Instant, Span


class RanJob(NamedTuple):
    user: str
    project: str
    team: str | None
    is_imported: bool
    series: str
    profile: str
    gpus: int
    nodes: int | None
    no_borrow: bool
    wait_for_quota: bool
    grace_us: int | None
    submitted_at: Instant
    duration_us: int


class Question(NamedTuple):
    """The jobs follow it, in lists, and then None."""

    current: Config
    proposed: Config
    span: Span

    def path(self, job: RanJob, config: Config) -> TeamPath:
        """The project decides, as it would today, unless an import named the team and the change leaves it alone."""
        today, then = (each.projects.get(job.project) for each in (self.current, config))
        team = then.team if then else None
        if job.is_imported and job.team in config.teams and team == (today.team if today else None):
            team = job.team
        return config.path(team)


def for_replay(config: Config, today: Config) -> Config:
    """Without what is true only of this moment: drains, and accounts since disabled."""
    # An imported account that the changes only put in a team must not be refused for having no quota.
    unlimited = {name for name, user in today.users.items() if user.imported}
    users = {
        name: replace(user, enabled=True)
        for name, user in config.users.items()
        if name not in unlimited or (user.quota and not user.imported)
    }
    return replace(config, users=users, drains=())
