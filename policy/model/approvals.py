"""Who is asked to let something past a limit."""

from collections.abc import Iterable
from enum import StrEnum

from policy.model.config import Config, Role, TeamRole
from policy.model.reasons import GateCode, Reason

_NOT_THE_OWNERS_TO_GIVE = frozenset({GateCode.CONCURRENT_GPUS, GateCode.BORROW_LIMIT, GateCode.CONCURRENT_JOBS})


class ApprovalKind(StrEnum):
    EXCEPTION = "EXCEPTION"
    USER_QUOTA = "USER_QUOTA"
    TEAM_QUOTA = "TEAM_QUOTA"
    TEAM_BUDGET = "TEAM_BUDGET"
    BOOKING = "BOOKING"


class ApprovalState(StrEnum):
    PENDING = "PENDING"
    APPROVED = "APPROVED"
    REJECTED = "REJECTED"
    EXPIRED = "EXPIRED"
    MOOT = "MOOT"


def enabled_owners(config: Config, team: str) -> list[str]:
    members = config.teams[team].members if team in config.teams else {}
    owners = (config.users[name] for name, role in members.items() if role is TeamRole.OWNER)
    return sorted(user.username for user in owners if user.enabled and user.role is not Role.AUDITOR)


def enabled_admins(config: Config) -> list[str]:
    return sorted(user.username for user in config.users.values() if user.enabled and user.role is Role.ADMIN)


def deciders(
    config: Config, kind: ApprovalKind, requester: str, team: str | None, limits: Iterable[Reason]
) -> list[str]:
    """Who may decide now. It is never the requester, so with a lone admin it can be nobody."""
    owners_may = not any(limit.inner and limit.inner.code in _NOT_THE_OWNERS_TO_GIVE for limit in limits)
    owners = enabled_owners(config, team) if kind is ApprovalKind.EXCEPTION and team and owners_may else []
    return [name for name in owners if name != requester] or [a for a in enabled_admins(config) if a != requester]
