"""A quota as people write it."""

from dataclasses import fields, replace

from policy.config.values import InputValue, Readers, optional, read_fields
from policy.model.config import Quota, SeriesLimit

_SERIES_READERS: Readers = {
    "max_concurrent_gpus": optional(InputValue.whole_number),
    "daily_gpu_hours": optional(InputValue.number, 0),
}
_READERS: Readers = {
    **_SERIES_READERS,
    "max_concurrent_jobs": optional(InputValue.whole_number),
    "storage_gb": optional(InputValue.number, 0),
    "allowed_profiles": InputValue.texts,
    "priority": optional(InputValue.whole_number, 0),
    "borrow_limit": optional(InputValue.whole_number),
}


def merge_quota(base: Quota | None, given: InputValue) -> Quota | None:
    """Limits that are left out stay. `null` removes a limit, a series' limits or the whole quota."""
    if given.is_null:
        return None
    entries = given.keys([*_READERS, "series"])
    quota = replace(base or Quota(), **read_fields(entries, _READERS))
    if "series" not in entries:
        return quota
    limits = {} if entries["series"].is_null else dict(quota.series)
    for series_id, limit in entries["series"].entries("{h100: {max_concurrent_gpus: 4}}").items():
        changes = read_fields(limit.keys(_SERIES_READERS), _SERIES_READERS)
        limits[series_id] = replace(limits.get(series_id, SeriesLimit()), **changes)
        if limit.is_null or limits[series_id] == SeriesLimit():
            del limits[series_id]
    return replace(quota, series=limits)


def quota_as_text(quota: Quota | None) -> dict[str, object] | None:
    if quota is None:
        return None
    text = _stated(quota, Quota())
    if quota.series:
        text["series"] = {id: _stated(limit, SeriesLimit()) for id, limit in sorted(quota.series.items())}
    return text


def plain(value: object) -> object:
    """8.0 as 8, and a tuple as a list."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return list(value) if isinstance(value, tuple) else value


def _stated(limits: Quota | SeriesLimit, default: Quota | SeriesLimit) -> dict[str, object]:
    names = [field.name for field in fields(limits)]
    return {name: plain(getattr(limits, name)) for name in names if getattr(limits, name) != getattr(default, name)}
