"""Limits that are raised until a time, and fall back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from policy.model.config import Config, Quota, SeriesLimit, Team, User
from policy.model.dated import BUDGET, Raise
from policy.model.errors import Invalid
from policy.model.units import FOREVER, Instant

Holder = TypeVar("Holder", User, Team)
_Key = tuple[str, str | None]

_BY_SERIES = "max_concurrent_gpus", "daily_gpu_hours"
_IN_QUOTA = *_BY_SERIES, "max_concurrent_jobs", "storage_gb", "borrow_limit", "priority"
_ZERO_IS_NO_LIMIT = "daily_gpu_hours", "storage_gb"


def changed_until(holder: Holder, change: Callable[[Holder], Holder], until: Instant | None) -> Holder:
    """With no `until` the change is for good. Either way it ends the raise of each limit that it names."""
    usual = lowered(holder)
    wanted = change(usual)
    still_raised = (each for each in holder.raises if _limit(change(holder), _key(each)) == each.value)
    unnamed: list[Raise] = [each for each in still_raised if _limit(wanted, _key(each)) == each.usual]
    if until is None:
        return _with_raises(wanted, unnamed)
    if (usual.quota or Quota()).allowed_profiles != (wanted.quota or Quota()).allowed_profiles:
        raise Invalid("allowed_profiles: only a number can be raised until a time.", field="allowed_profiles")
    new: list[Raise] = [
        _raise(usual, key, _limit(wanted, key), until) for key in _keys(usual, wanted) if _differ(key, usual, wanted)
    ]
    if not new:
        raise Invalid("until: that raises nothing above what it usually is.", field="until")
    return _with_raises(usual, [*unnamed, *new])


def changed_beneath(holder: Holder, change: Callable[[Holder], Holder]) -> Holder:
    """Changes the usual limits. A raise goes on, unless they have caught up with it."""
    usual = change(lowered(holder))
    possible = (each for each in holder.raises if usual.quota or each.limit == BUDGET)
    going_on = (each for each in possible if _is_above(each.value, _limit(usual, _key(each))))
    return _with_raises(usual, [replace(each, usual=_limit(usual, _key(each))) for each in going_on])


def lowered(holder: Holder, now: Instant = FOREVER) -> Holder:
    """With the raises that end by `now` taken back."""
    for each in holder.raises:
        if each.until <= now:
            rest = tuple(other for other in holder.raises if other != each)
            holder = replace(_with_limit(holder, _key(each), each.usual), raises=rest)
    return holder


def all_lowered(config: Config, now: Instant = FOREVER) -> Config:
    if config.next_fall is None or config.next_fall > now:
        return config
    users = {name: lowered(user, now) for name, user in config.users.items()}
    return replace(config, users=users, teams={key: lowered(team, now) for key, team in config.teams.items()})


def _raise(usual: User | Team, key: _Key, value: Any, until: Instant) -> Raise:
    name, was = key[0].removesuffix("_micros"), _limit(usual, key)
    if was is None:
        raise Invalid(f"{name}: no such limit is set, so none can be raised.", field=name)
    if not _is_above(value, was):
        raise Invalid(f"{name}: that is below the usual limit, and only a raise can have an end.", field=name)
    return Raise(*key, value, was, until)


def _is_above(value: float | None, other: float | None) -> bool:
    return other is not None and (value is None or value > other)


def _key(each: Raise) -> _Key:
    return each.limit, each.series


def _keys(*holders: User | Team) -> list[_Key]:
    series = sorted({id for holder in holders if holder.quota for id in holder.quota.series})
    return [*((name, None) for name in (*_IN_QUOTA, BUDGET)), *((name, id) for id in series for name in _BY_SERIES)]


def _differ(key: _Key, one: User | Team, other: User | Team) -> bool:
    return bool(_limit(one, key) != _limit(other, key))


def _limit(holder: User | Team, key: _Key) -> Any:
    """None where there is none."""
    name, series = key
    quota = holder.quota or Quota()
    part = holder if name == BUDGET else quota.series.get(series) if series else quota
    value = getattr(part, name, None)
    return (value or None) if name in _ZERO_IS_NO_LIMIT else value


def _with_limit(holder: Holder, key: _Key, value: float | None) -> Holder:
    name, series = key
    field: dict[str, Any] = {name: (value or 0) if name in _ZERO_IS_NO_LIMIT else value}
    if name == BUDGET:
        return replace(holder, **field)
    quota = holder.quota or Quota()
    if series:
        limits = {**quota.series, series: replace(quota.series.get(series, SeriesLimit()), **field)}
        field = {"series": {id: limit for id, limit in limits.items() if limit != SeriesLimit()}}
    return replace(holder, quota=replace(quota, **field))


def _with_raises(usual: Holder, raises: list[Raise]) -> Holder:
    for each in raises:
        usual = _with_limit(usual, _key(each), each.value)
    return replace(usual, raises=tuple(sorted(raises, key=lambda each: (each.until, each.limit, each.series or ""))))
