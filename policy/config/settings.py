"""Settings as people write them: in a cluster file, a variable or on the command line."""

from collections.abc import Mapping
from dataclasses import replace

from policy.config.quotas import merge_quota, quota_as_text
from policy.config.values import InputValue, Raw, Readers, read_fields
from policy.model.config import QueuePolicy, Settings, WatchdogMode
from policy.model.units import format_duration

SETTING_VARIABLES: Mapping[str, str] = {
    "timezone": "ALLOT_TIMEZONE",
    "currency": "ALLOT_CURRENCY",
    "enforce": "ALLOT_QUOTA_ENFORCE",
    "preemption": "ALLOT_SCHED_PREEMPTION",
    "queue_policy": "ALLOT_SCHED_POLICY",
    "min_runtime": "ALLOT_SCHED_MIN_RUNTIME",
    "grace_period": "ALLOT_SCHED_GRACE_PERIOD",
    "max_grace_period": "ALLOT_SCHED_MAX_GRACE_PERIOD",
    "reserve_after": "ALLOT_SCHED_RESERVE_AFTER",
    "approval_ttl": "ALLOT_APPROVAL_TTL",
    "watchdog": "ALLOT_WATCHDOG",
}
"""The variable that pins each setting. `default_quota` has none."""


def _is_off(given: InputValue) -> bool:
    # A file that has been through a YAML 1.1 library says `false` where its author wrote `off`.
    return given.word() in ("off", "false")


_READERS: Readers = {
    "timezone": lambda given: given.text().strip(),
    "currency": lambda given: given.word().upper(),
    "enforce": InputValue.flag,
    "preemption": InputValue.flag,
    "queue_policy": lambda given: given.choice(QueuePolicy),
    "watchdog": lambda given: WatchdogMode.OFF if _is_off(given) else given.choice(WatchdogMode),
}
_DURATION_READERS: Readers = {
    "min_runtime": InputValue.duration,
    "grace_period": InputValue.duration,
    "max_grace_period": InputValue.duration,
    "reserve_after": lambda given: None if _is_off(given) else given.duration(),
    "approval_ttl": InputValue.duration,
}


def with_settings(settings: Settings, values: Mapping[str, object]) -> Settings:
    """Change the keys given. Whether the result makes sense as a whole is for `check_config`."""
    return merge_settings(settings, InputValue(Raw.of(values)))


def merge_settings(settings: Settings, given: InputValue) -> Settings:
    entries = given.keys([*_READERS, *_DURATION_READERS, "default_quota"])
    changes = read_fields(entries, _READERS)
    changes |= {f"{key}_us": value for key, value in read_fields(entries, _DURATION_READERS).items()}
    if "default_quota" in entries:
        changes["default_quota"] = merge_quota(settings.default_quota, entries["default_quota"])
    return replace(settings, **changes)


def settings_as_text(settings: Settings) -> dict[str, object]:
    return {
        "timezone": settings.timezone,
        "currency": settings.currency,
        "enforce": settings.enforce,
        "preemption": settings.preemption,
        "queue_policy": settings.queue_policy.value,
        "min_runtime": format_duration(settings.min_runtime_us),
        "grace_period": format_duration(settings.grace_period_us),
        "max_grace_period": format_duration(settings.max_grace_period_us),
        "reserve_after": "off" if settings.reserve_after_us is None else format_duration(settings.reserve_after_us),
        "default_quota": quota_as_text(settings.default_quota),
        "approval_ttl": format_duration(settings.approval_ttl_us),
        "watchdog": settings.watchdog.value,
    }
