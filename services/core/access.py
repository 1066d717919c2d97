"""Who may see and do what. Every answer comes from the present configuration, so a change applies at once."""

from collections.abc import Mapping
from dataclasses import dataclass

from policy.model.config import Project, Role, TeamPath, TeamRole, User
from services.core.cluster import Cluster
from services.core.errors import Forbidden, Unauthenticated
from services.core.job_records import JobRecord

AUDITING_ROLES = Role.ADMIN, Role.AUDITOR


@dataclass(frozen=True)
class Caller:
    cluster: Cluster
    username: str
    credential_id: int | None = None
    """The token or browser session by which they came."""
    seen_revision: int | None = None
    """That of the configuration on which they base a change, if they say."""

    @property
    def user(self) -> User:
        return self.require_enabled()

    def require_enabled(self) -> User:
        user = self.cluster.config.users.get(self.username)
        if user is None or not user.enabled:
            raise Unauthenticated("This account is disabled.")
        return user

    @property
    def is_admin(self) -> bool:
        return self.user.role is Role.ADMIN

    @property
    def is_auditor(self) -> bool:
        return self.user.role is Role.AUDITOR

    @property
    def audits(self) -> bool:
        """Whether they may read all usage, money and the audit log."""
        return self.user.role in AUDITING_ROLES

    @property
    def teams(self) -> Mapping[str, TeamRole]:
        """The places that give them rights. An auditor's give none."""
        return {} if self.is_auditor else self.cluster.config.memberships.get(self.username, {})

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden("Only an admin may do this.")

    def require_auditor(self) -> None:
        if not self.audits:
            raise Forbidden("Only an admin or an auditor may see this.")

    def refuse_auditor(self) -> None:
        if self.is_auditor:
            raise Forbidden("An auditor changes nothing, and sees no job's command, logs or files.")

    def acts_as(self, username: str) -> bool:
        """Whether this person's jobs and requests are theirs to handle. Becoming an auditor ends that."""
        return username == self.username and not self.is_auditor

    def oversees(self, path: TeamPath) -> bool:
        """An admin, or an owner of the path's last team or of one above it."""
        return self.is_admin or any(self.teams.get(team) is TeamRole.OWNER for team in path)

    def may_see_money(self, path: TeamPath) -> bool:
        return self.audits or self.oversees(path) or (bool(path) and path[-1] in self.teams)

    def may_see_spending(self, team: str) -> bool:
        """What a budget is compared with includes the money of every team below."""
        config = self.cluster.config
        if self.audits or team not in config.teams:
            return self.audits
        return self.oversees(config.path(team)) or all(key in self.teams for key in config.subtrees[team])

    def may_submit_to(self, project: Project) -> bool:
        if self.is_auditor:
            return False
        return project.team is None or self.cluster.config.may_submit_for(self.user, project.team)

    def may_read(self, job: JobRecord) -> bool:
        """Its command and logs."""
        return self.is_admin or self.acts_as(job.username) or job.team in self.teams

    def may_see_cost(self, job: JobRecord) -> bool:
        return self.may_see_money(job.team_path) or job.username == self.username

    def may_control(self, job: JobRecord) -> bool:
        return self.oversees(job.team_path) or self.acts_as(job.username)
