"""What makes a configuration acceptable."""

import re
from collections.abc import Sequence
from itertools import pairwise

from policy.config.complaints import about, check_known, check_number, invalid
from policy.config.dated_checks import check_dated
from policy.config.raises import lowered
from policy.config.spans import END_OF_TIME
from policy.model.calendar import DAY_MINUTES, Window
from policy.model.config import Config, Drain, Profile, Quota, Rate, Series, Settings, Team, User
from policy.model.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH, check_name, check_text, quoted
from policy.model.units import MAX_MICROS, MICROS, format_duration, format_instant

MAX_USERNAME_LENGTH = 254
MAX_TEAM_DEPTH = 64
MAX_COUNT = 1_000_000
MAX_QUANTITY = 10**9
MAX_NODES = 10_000
MAX_GPUS_PER_NODE = 1024
MAX_PRICE_MICROS = 10**6 * MICROS

_TEAM_KEY = "[a-z0-9_-]{1,64}", "1 to 64 of a-z, 0-9, _ and -"
_HARDWARE_ID = "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", "1 to 64 letters, digits, _, . and -, starting with a letter or digit"
_UNIX_USER = (
    r"[A-Za-z0-9_][A-Za-z0-9_.@\\-]{0,127}|[0-9]{1,10}:[0-9]{1,10}",
    "an account's name, or ids such as 1500:100",
)
_RESOURCE = "[a-z0-9.-]{1,253}/[A-Za-z0-9_.+-]{1,63}", "a resource name such as nvidia.com/mig-3g.40gb"
_LABEL = "([a-z0-9.-]{1,253}/)?[A-Za-z0-9_.-]{1,63}", "a label name such as nvidia.com/gpu.product"
_LABEL_VALUE = "[A-Za-z0-9_.-]{0,63}", "a label value: up to 63 letters, digits, _, . and -"


def check_config(config: Config) -> None:
    """Raise `Invalid` for the first fault, naming the entity and the field."""
    with about("settings"):
        _check_settings(config, config.settings)
    for series in config.series.values():
        with about("series", series.id):
            _check_series(series)
    _check_devices(config)
    for profile in config.profiles.values():
        with about("profile", profile.id):
            _check_profile(config, profile)
    for user in config.users.values():
        with about("user", user.username):
            _check_user(config, user)
            if user.raises:  # Or what it falls back to could be refused, when nobody is there to mend it.
                _check_user(config, lowered(user))
    for team in config.teams.values():
        with about("team", team.key):
            _check_team(config, team)
            if team.raises:
                _check_team(config, lowered(team))
    for team in config.teams.values():
        with about("team", team.key):
            _check_ancestry(config, team)
    for project in config.projects.values():
        with about("project", project.name):
            check_name(project.name, "name", MAX_NAME_LENGTH)
            check_known(project.team, config.teams, "team", "team")
    for series_id, rates in config.rates.items():
        with about("prices of", series_id):
            check_known(series_id, config.series, "series", "series")
            _check_rates(rates)
    for drain in *config.drains, *config.planned_drains:
        with about("drain"):
            _check_drain(config, drain)
    for cordon in (each for each in config.cordons if each.note):
        with about("cordon"):
            check_text(cordon.note, "note", MAX_NOTE_LENGTH)
    check_dated(config)


def check_quota(config: Config, quota: Quota, *, personal: bool) -> None:
    if personal and quota.max_concurrent_gpus is None:
        raise invalid("max_concurrent_gpus", "a personal quota must state it.")
    if personal and quota.borrow_limit is not None:
        raise invalid("borrow_limit", "only a team's quota has it.")
    for field in "storage_gb", "allowed_profiles", "priority":
        if not personal and getattr(quota, field):
            raise invalid(field, "only a personal quota has it.")
    for field in "max_concurrent_gpus", "max_concurrent_jobs", "borrow_limit":
        check_number(getattr(quota, field), field, 0, MAX_COUNT)
    for field in "daily_gpu_hours", "storage_gb":
        check_number(getattr(quota, field), field, 0, MAX_QUANTITY)
    check_number(quota.priority, "priority", -MAX_COUNT, MAX_COUNT)
    for profile in quota.allowed_profiles:
        check_known(profile, {*config.series, *config.profiles}, "allowed_profiles", "profile")
    for series_id, limit in quota.series.items():
        check_known(series_id, config.series, "series", "series")
        with about("series", series_id, field="series"):
            check_number(limit.max_concurrent_gpus, "max_concurrent_gpus", 0, MAX_COUNT)
            check_number(limit.daily_gpu_hours, "daily_gpu_hours", 0, MAX_QUANTITY)


def _check_form(value: str, field: str, form: tuple[str, str]) -> None:
    pattern, description = form
    if not re.fullmatch(pattern, value):
        raise invalid(field, f"{quoted(value)} is not {description}.")


def _check_optional_text(value: str | None, field: str, max_length: int = MAX_NAME_LENGTH) -> None:
    if value is not None:
        check_text(value, field, max_length)


def _check_settings(config: Config, settings: Settings) -> None:
    if settings.grace_period_us > settings.max_grace_period_us:
        grace, most = format_duration(settings.grace_period_us), format_duration(settings.max_grace_period_us)
        raise invalid("grace_period", f"{grace} is above max_grace_period, which is {most}.")
    default_us, most_us = settings.default_time_limit_us, settings.max_time_limit_us
    if default_us and most_us and default_us > most_us:
        default, most = format_duration(default_us), format_duration(most_us)
        raise invalid("default_time_limit", f"{default} is above max_time_limit, which is {most}.")
    if settings.default_quota is not None:
        with about("default_quota"):
            check_quota(config, settings.default_quota, personal=True)


def _check_series(series: Series) -> None:
    _check_form(series.id, "id", _HARDWARE_ID)
    _check_optional_text(series.display_name, "display_name")
    if series.k8s_resource is not None:
        _check_form(series.k8s_resource, "k8s_resource", _RESOURCE)
    for label, value in series.node_labels.items():
        _check_form(label, "node_labels", _LABEL)
        _check_form(value, "node_labels", _LABEL_VALUE)
    check_number(len(series.windows), "windows", 0, 100)
    for window in series.windows:
        _check_window(window)
    check_number(len(series.nodes), "nodes", 0, MAX_NODES)
    seen: set[str] = set()
    for node in series.nodes:
        with about("node", node.name, field="nodes"):
            check_name(node.name, "name", 253)
            check_number(node.gpus, "gpus", 0, MAX_GPUS_PER_NODE)
            check_size(cpus=node.cpus, memory_gb=node.memory_gb)
            if node.name in seen:
                raise invalid("name", "is there twice.")
            if node.devices and len(node.devices) != node.gpus:
                raise invalid("devices", f"lists {len(node.devices)} GPUs, but gpus is {node.gpus}.")
            for device in node.devices:
                check_number(device, "devices", 0, MAX_COUNT)
        seen.add(node.name)


def _check_window(window: Window) -> None:
    if not (0 <= window.opens_minute < DAY_MINUTES and 0 <= window.closes_minute <= DAY_MINUTES):
        raise invalid("windows", "a window opens from 00:00 to 23:59 and closes from 00:00 to 24:00.")
    if not window.days or not set(window.days) <= set(range(7)):
        raise invalid("windows", "a window needs at least one day, from mon to sun.")


def _check_devices(config: Config) -> None:
    holders: dict[int, str] = {}
    for series in config.series.values():
        for node in series.nodes:
            for device in node.devices:
                if device in holders:
                    with about("series", series.id), about("node", node.name, field="nodes"):
                        raise invalid("devices", f"GPU {device} already belongs to {quoted(holders[device])}.")
                holders[device] = node.name


def _check_profile(config: Config, profile: Profile) -> None:
    _check_form(profile.id, "id", _HARDWARE_ID)
    if profile.id in config.series:
        raise invalid("id", "a series has this id, and every series is already a profile.")
    check_known(profile.series, config.series, "series", "series")
    check_number(profile.gpus, "gpus", 0, MAX_COUNT)
    check_number(profile.nodes, "nodes", 1, MAX_NODES)
    if profile.nodes and profile.gpus % profile.nodes:
        raise invalid("nodes", f"{profile.gpus} GPUs do not divide evenly among {profile.nodes} nodes.")
    check_size(cpus=profile.cpus, memory_gb=profile.memory_gb)
    if profile.image is not None:
        _check_form(profile.image, "image", ("[!-~]{1,512}", "an image name such as rayproject/ray:2.61.0"))


def check_size(**amounts: float | None) -> None:
    for field, amount in amounts.items():
        if amount is not None and not 0 < amount <= MAX_COUNT:
            raise invalid(field, f"must be above 0 and at most {MAX_COUNT:,}, not {amount}.")


def _check_user(config: Config, user: User) -> None:
    check_name(user.username, "username", MAX_USERNAME_LENGTH)
    _check_optional_text(user.display_name, "display_name", MAX_USERNAME_LENGTH)
    if user.unix_user is not None:
        _check_form(user.unix_user, "unix_user", _UNIX_USER)
    if user.quota is not None:
        with about("quota"):
            check_quota(config, user.quota, personal=True)


def _check_team(config: Config, team: Team) -> None:
    _check_form(team.key, "key", _TEAM_KEY)
    check_text(team.display_name, "display_name", MAX_NAME_LENGTH)
    _check_optional_text(team.cost_centre, "cost_centre")
    check_known(team.parent, config.teams, "parent", "team")
    if not 0 <= (team.monthly_budget_micros or 0) <= MAX_MICROS:
        raise invalid("monthly_budget", f"must be from 0 to {MAX_MICROS // MICROS:,}.")
    for group in team.sso_groups:
        check_name(group, "sso_groups", 512)
    for username in team.members:
        check_known(username, config.users, "members", "user")
    for username, gpus in team.member_gpus.items():
        check_known(username, config.users, "member_gpus", "user")
        check_number(gpus, "member_gpus", 0, MAX_COUNT)
    if team.quota is not None:
        with about("quota"):
            check_quota(config, team.quota, personal=False)


def _check_ancestry(config: Config, team: Team) -> None:
    chain = [team.key]
    while (parent := config.teams[chain[-1]].parent) is not None:
        if parent in chain:
            raise invalid("parent", f"{' → '.join([*chain, parent])} is a cycle.")
        chain.append(parent)
        if len(chain) > MAX_TEAM_DEPTH:
            raise invalid("parent", f"teams nest at most {MAX_TEAM_DEPTH} deep.")


def _check_rates(rates: Sequence[Rate]) -> None:
    for rate in rates:
        if not 0 <= rate.price_micros <= MAX_PRICE_MICROS:
            raise invalid("price", f"must be from 0 to {MAX_PRICE_MICROS // MICROS:,} a GPU-hour.")
        if not 0 <= (rate.effective_at or 0) <= END_OF_TIME:
            raise invalid("effective_from", "must lie between 1970 and the year 2969.")
    for earlier, later in pairwise(rates):
        if later.effective_at is None:
            raise invalid("effective_from", "only a series' first price may leave it out.")
        if earlier.effective_at is not None and later.effective_at <= earlier.effective_at:
            raise invalid(
                "effective_from", f"must be after {format_instant(earlier.effective_at)}, that of the price before."
            )


def _check_drain(config: Config, drain: Drain) -> None:
    # Its node is not looked up: one that is switched off for the maintenance may leave the registry meanwhile.
    check_text(drain.note, "note", MAX_NOTE_LENGTH)
    check_known(drain.series, config.series, "series", "series")
