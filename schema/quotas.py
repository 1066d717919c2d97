"""Quotas, and their use."""

from typing import Annotated

from policy.model import config
from policy.model.dated import BUDGET
from policy.model.errors import Invalid
from policy.model.reasons import GateCode
from policy.model.text import quoted
from policy.scheduling.limits import Limit
from schema import reasons  # noqa: F401 - publishes GateCode
from schema.base import Micros, Time, about, arg, filled_from, input_type, object_type
from schema.inputs import given, optional
from services.config.edits.quotas import QuotaChanges

Until = Annotated[
    Time | None,
    arg(
        "Makes it a raise, which falls back by itself at this time. Then `series` changes only the limits that it"
        " states. Without it the change is for good, and ends the raise of each limit that it names."
    ),
]


@object_type
class SeriesLimit:
    """A quota's limits on one series."""

    series: str = about("The series' id.")
    max_concurrent_gpus: int | None = about("Its GPUs at once. Null is no limit.")
    daily_gpu_hours: float = about("Its GPU-hours a day. 0 is no limit.")


@object_type
class Quota:
    """A user's or a team's limits, each independent of the others."""

    max_concurrent_gpus: int | None = about("GPUs at once. With preemption, a team's guarantee. Null is no limit.")
    max_concurrent_jobs: int | None = about("A user's unfinished jobs, or a team's running ones. Null is no limit.")
    daily_gpu_hours: float = about("GPU-hours a day. 0 is no limit.")
    series: list[SeriesLimit] = about("Limits on single series.")
    storage_gb: float = about("For users: the size of their run directories. 0 is no limit.")
    allowed_profiles: list[str] = about("For users: the profiles that they may ask for. Empty is all.")
    priority: int = about("For users: higher goes first under priority-fifo.")
    borrow_limit: int | None = about("For teams: GPUs beyond the guarantee. Null is no limit.")

    @classmethod
    def of(cls, quota: config.Quota | None) -> "Quota | None":
        if quota is None:
            return None
        return filled_from(
            quota,
            cls,
            series=[
                SeriesLimit(series=id, max_concurrent_gpus=its.max_concurrent_gpus, daily_gpu_hours=its.daily_gpu_hours)
                for id, its in sorted(quota.series.items())
            ],
        )


@object_type
class Raise:
    """A limit that is above its usual value until a time. The quota shows the raised one."""

    limit: str = about("Its name in the cluster file, such as max_concurrent_gpus.")
    series: str | None = about("Null for all series together.")
    value: float | None = about("What it is now. Null is no limit.")
    usual: float = about("What it falls back to.")
    until: Time = about("When it does.")

    @classmethod
    def in_quota_of(cls, holder: config.User | config.Team) -> list["Raise"]:
        return [filled_from(each, cls) for each in holder.raises if each.limit != BUDGET]


@object_type
class BudgetRaise:
    """A monthly budget that is above its usual amount until a time."""

    usual: Micros = about("What it falls back to.")
    until: Time = about("When it does.")


@object_type
class QuotaMeter:
    """One limit beside its use."""

    code: GateCode = about("CONCURRENT_GPUS, CONCURRENT_JOBS, DAILY_GPU_HOURS or STORAGE.")
    series: str | None = about("Null for all series together.")
    limit: float | None = about("In GPUs, jobs, GPU-hours or GB. Null where none applies.")
    used: float = about("In the same unit.")
    resets_at: Time | None = about("When a daily limit starts again.")

    @classmethod
    def of(cls, limit: Limit) -> "QuotaMeter":
        return filled_from(limit, cls, resets_at=limit.clears_at)


@input_type
class SeriesLimitInput:
    """Limits on one series."""

    series: str = about("The series' id.")
    max_concurrent_gpus: int | None = about("Its GPUs at once.", default=None)
    daily_gpu_hours: float | None = about("Its GPU-hours a day.", default=None)


@input_type
class QuotaInput:
    """Changes to a quota. A field that is left out stays as it is, and null removes that limit."""

    max_concurrent_gpus: int | None = optional("GPUs at once. A personal quota must have it.")
    max_concurrent_jobs: int | None = optional("A user's unfinished jobs, or a team's running ones.")
    daily_gpu_hours: float | None = optional("GPU-hours a day. 0 is no limit.")
    series: list[SeriesLimitInput] | None = optional("Limits on single series, in place of all that there were.")
    storage_gb: float | None = optional("For users: the size of their run directories. 0 is no limit.")
    allowed_profiles: list[str] | None = optional("For users: the profiles that they may ask for. Empty is all.")
    priority: int | None = optional("For users: higher goes first under priority-fifo.")
    borrow_limit: int | None = optional("For teams: GPUs beyond the guarantee.")


def quota_changes(quota: QuotaInput | None) -> QuotaChanges:
    if quota is None:
        return None
    changes = given(quota, clearable=vars(quota))
    if "series" in changes:
        changes["series"] = {}
        for limit in quota.series or ():
            if limit.series in changes["series"]:
                raise Invalid(f"series: {quoted(limit.series)} is there twice.", field="series")
            changes["series"][limit.series] = {name: value for name, value in vars(limit).items() if name != "series"}
    return changes
