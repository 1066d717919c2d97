"""Settings, warnings about the configuration, and differences between two configurations."""

from enum import StrEnum
from typing import Any

from strawberry.scalars import JSON

from policy.config.settings import SETTING_VARIABLES, settings_as_text
from policy.model import config
from policy.model.units import format_duration
from policy.reports import risks
from schema.base import about, input_type, object_type, publish_enum
from schema.inputs import given, optional
from schema.quotas import Quota, QuotaInput, quota_changes
from services.config import reconfigure
from services.core.cluster import Cluster


class DifferenceKind(StrEnum):
    CREATED = "created"
    CHANGED = "changed"
    DELETED = "deleted"


publish_enum(DifferenceKind, "What happens to a part of the configuration.")
publish_enum(config.QueuePolicy, "The order of the queue: by priority and then submission, or by submission alone.")
publish_enum(config.WatchdogMode, "What the watchdog does about use that the ledger does not know.")
publish_enum(
    risks.RiskCode,
    "OVER_CAPACITY, OVER_PARENT: guarantees add up to more than is there. TEAM_WITHOUT_LIMIT, PROJECT_WITHOUT_TEAM: its"
    " jobs can never be reclaimed. TEAM_WITHOUT_OWN_LIMIT: teams with guarantees inside the limit that this team's jobs"
    " run under cannot reclaim from them.",
)


@object_type
class PinnedSetting:
    """A setting that the server's environment fixes."""

    key: str = about("As in the cluster file, such as min_runtime.")
    variable: str = about("The variable that pins it.")


@object_type
class Settings:
    """What admins change while the server runs. Durations are texts such as 30s, 10m or 1h30m."""

    timezone: str = about("The IANA zone of days, months and windows.")
    currency: str = about("A three-letter code.")
    enforce: bool = about("While false, no quota or budget refuses, holds or reclaims anything.")
    preemption: bool = about("Whether teams borrow idle GPUs and owners reclaim them.")
    queue_policy: config.QueuePolicy = about("The order of the queue.")
    min_runtime: str = about("How long an attempt runs before it can be reclaimed.")
    grace_period: str = about("From SIGTERM to SIGKILL.")
    max_grace_period: str = about("The longest grace that a job may ask for.")
    reserve_after: str = about("How long a job waits for GPUs before it holds them against later jobs, or `off`.")
    default_quota: Quota | None = about("Copied to each new account.")
    approval_ttl: str = about("When an unanswered request expires.")
    watchdog: config.WatchdogMode = about("What the watchdog does.")
    pinned: list[PinnedSetting] = about("Those that cannot be changed here.")
    discovers_nodes: bool = about("Whether the backend finds each series' nodes by labels, so that none are declared.")
    places_slices: bool = about("Whether the backend can place MIG and time slices.")

    @classmethod
    def of(cls, cluster: Cluster) -> "Settings":
        settings, site = cluster.config.settings, cluster.site
        return cls(
            timezone=settings.timezone,
            currency=settings.currency,
            enforce=settings.enforce,
            preemption=settings.preemption,
            queue_policy=settings.queue_policy,
            min_runtime=format_duration(settings.min_runtime_us),
            grace_period=format_duration(settings.grace_period_us),
            max_grace_period=format_duration(settings.max_grace_period_us),
            reserve_after=str(settings_as_text(settings)["reserve_after"]),
            default_quota=Quota.of(settings.default_quota),
            approval_ttl=format_duration(settings.approval_ttl_us),
            watchdog=settings.watchdog,
            pinned=[PinnedSetting(key=key, variable=SETTING_VARIABLES[key]) for key in site.pinned_settings],
            discovers_nodes=site.backend.discovers_nodes,
            places_slices=site.backend.places_slices,
        )


@input_type
class SettingsInput:
    """Changes to the settings. One that is left out stays as it is. Durations are texts such as 30s, 10m or 1h30m."""

    timezone: str | None = optional("An IANA zone such as Asia/Shanghai.")
    currency: str | None = optional("A three-letter code. Fixed once a price exists.")
    enforce: bool | None = optional("Whether quotas and budgets refuse, hold and reclaim.")
    preemption: bool | None = optional("Whether teams borrow idle GPUs and owners reclaim them.")
    queue_policy: config.QueuePolicy | None = optional("The order of the queue.")
    min_runtime: str | None = optional("How long an attempt runs before it can be reclaimed.")
    grace_period: str | None = optional("From SIGTERM to SIGKILL.")
    max_grace_period: str | None = optional("The longest grace that a job may ask for.")
    reserve_after: str | None = optional("How long a job waits for GPUs before it holds them, or `off`.")
    default_quota: QuotaInput | None = optional("Changes to the quota that new accounts get. Null removes it.")
    approval_ttl: str | None = optional("When an unanswered request expires.")
    watchdog: config.WatchdogMode | None = optional("What the watchdog does.")

    def changes(self) -> dict[str, Any]:
        changes = given(self, clearable=["default_quota"])
        if "default_quota" in changes:
            changes["default_quota"] = quota_changes(self.default_quota)
        return changes


@object_type
class GuaranteeRisk:
    """Something in the configuration that could keep a team from getting its guarantee back."""

    code: risks.RiskCode = about("Which kind.")
    message: str = about("The same in plain English, with what to do.")
    team_key: str | None = about("The team that it is about; with OVER_PARENT, the parent.")
    project: str | None = about("The project that it is about.")
    series: str | None = about("Null for all series together.")
    guaranteed: int | None = about("With OVER_CAPACITY and OVER_PARENT: the GPUs promised.")
    available: int | None = about("With the same: the GPUs that the cluster or the parent has.")

    @classmethod
    def of(cls, risk: risks.Risk) -> "GuaranteeRisk":
        return cls(
            code=risk.code,
            message=risk.message,
            team_key=risk.team,
            project=risk.project,
            series=risk.series,
            guaranteed=risk.guaranteed,
            available=risk.available,
        )


@object_type
class Difference:
    """What a change does to one part of the configuration."""

    kind: DifferenceKind = about("What happens to it.")
    entity: str = about("One of settings, user, team, project, series, profile, rate and drain.")
    name: str | None = about("Which one. A rate has its series' id.")
    summary: str = about("One line of English.")
    before: JSON | None = about("The fields that differ, as they were.")
    after: JSON | None = about("The fields that differ, as they become.")

    @classmethod
    def of(cls, found: reconfigure.Difference) -> "Difference":
        return cls(
            kind=DifferenceKind(found.verb),
            entity=found.noun,
            name=found.name,
            summary=found.summary,
            before=JSON(found.before),
            after=JSON(found.after),
        )
