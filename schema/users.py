"""People."""

import strawberry

from policy.model import config
from policy.scheduling.limits import Limits
from policy.scheduling.tally import user_scope
from schema.base import PageInfo, about, input_type, object_type, publish_enum, resolver
from schema.context import Info
from schema.inputs import optional
from schema.quotas import Quota, QuotaMeter, Raise
from schema.sharing import Standing
from schema.teams import Team
from services.config.directory import may_see_account
from services.core.access import AUDITING_ROLES

publish_enum(
    config.Role,
    "What an account may do. An operator, shown as Member, submits and watches jobs. An auditor sees all usage, money"
    " and the audit log, no command or log, and changes nothing.",
)


@object_type
class Membership:
    """One of a person's teams."""

    team: Team = about("The team.")
    role: config.TeamRole = about("What they may do in it.")


@object_type
class User:
    """An account."""

    record: strawberry.Private[config.User]

    @resolver
    def username(self) -> str:
        """Its permanent name."""
        return self.record.username

    @resolver
    def role(self) -> config.Role:
        """What it may do."""
        return self.record.role

    @resolver
    def audits(self) -> bool:
        """Whether it sees all usage, money and the audit log, as admins and auditors do."""
        return self.record.role in AUDITING_ROLES

    @resolver
    def display_name(self) -> str | None:
        """The person's name, if known."""
        return self.record.display_name

    @resolver
    def enabled(self) -> bool:
        """Whether it can be used."""
        return self.record.enabled

    @resolver
    def imported(self) -> bool:
        """Whether it is known only from imported history."""
        return self.record.imported

    @resolver
    def sso(self, info: Info) -> bool | None:
        """Whether it was made in advance for single sign-on. Null but for its user, admins and auditors."""
        return self.record.sso if may_see_account(info.context.caller, self.record.username) else None

    @resolver
    def unix_user(self, info: Info) -> str | None:
        """The Unix account of their jobs. Null if they have none. Shown only to them, admins and auditors."""
        return self.record.unix_user if may_see_account(info.context.caller, self.record.username) else None

    @resolver
    def ray_access(self, info: Info) -> bool | None:
        """Whether they have leave for driver mode and runtime environments. Null for the same callers."""
        return self.record.ray_access if may_see_account(info.context.caller, self.record.username) else None

    @resolver
    async def mail_address(self, info: Info) -> str | None:
        """Where their mail goes. Null if they have no address. Shown only to them, admins and auditors."""
        if not may_see_account(info.context.caller, self.record.username):
            return None
        return await info.context.mail_addresses.load(self.record.username)

    @resolver
    def memberships(self, info: Info) -> list[Membership]:
        """Its teams, by key."""
        known = info.context.config
        roles = known.memberships.get(self.record.username, {})
        return [Membership(team=Team(record=known.teams[key]), role=role) for key, role in sorted(roles.items())]

    @resolver
    def quota(self, info: Info) -> Quota | None:
        """Without one an operator cannot submit. Shown only to its user, admins and auditors."""
        return Quota.of(self.record.quota) if may_see_account(info.context.caller, self.record.username) else None

    @resolver
    def raises(self, info: Info) -> list[Raise] | None:
        """The limits of its quota that will fall back. Null for a caller who is neither its user nor an admin."""
        return Raise.in_quota_of(self.record) if may_see_account(info.context.caller, self.record.username) else None

    @resolver
    def meters(self, info: Info) -> list[QuotaMeter] | None:
        """Each limit beside its use; none binds an admin. Null but for its user, admins and auditors."""
        cluster = info.context.cluster
        if not may_see_account(info.context.caller, self.record.username):
            return None
        return list(map(QuotaMeter.of, Limits(cluster.snapshot, cluster.now()).user_meters(self.record)))

    @resolver
    def standing(self, info: Info) -> Standing | None:
        """Under fair share: their recent use, in all teams."""
        return Standing.of(info.context.cluster, user_scope(self.record.username), self.record.username)

    @classmethod
    def named(cls, known: config.Config, username: str) -> "User":
        return cls(record=known.users.get(username) or config.User(username, enabled=False))


@object_type
class UserConnection:
    """A page of accounts."""

    nodes: list[User] = about("The accounts.")
    total_count: int = about("How many match, on all pages.")
    page_info: PageInfo = about("Where the page lies.")


@input_type
class UserInput:
    """Changes to an account. A field that is left out stays as it is. The last enabled admin must stay one."""

    role: config.Role | None = optional("What it may do.")
    enabled: bool | None = optional("False stops its tokens, sign-ins and subscriptions at once; its jobs stay.")
    display_name: str | None = optional("The person's name. Null clears it.")
    sso: bool | None = optional("Whether the first single sign-on with this name takes the account.")
    unix_user: str | None = optional("Where jobs run as their submitters: a name, uid or uid:gid. Null clears it.")
    ray_access: bool | None = optional("Leave, there, for driver mode and runtime environments, which run as root.")
