"""A configuration as the cluster file that would make it."""

from typing import Any

import yaml

from policy.config.declared_nodes import size_of, uniform_gpus, uniform_size
from policy.config.quotas import plain, quota_as_text
from policy.config.raises import lowered
from policy.config.settings import settings_as_text
from policy.config.windows import window_as_text
from policy.model.config import Config, Node, Profile, Rate, Series, Team, User
from policy.model.units import Instant, format_instant, format_money
from services.config.cluster_file.dated import bookings_as_text, grants_as_text, raises_as_text

Entry = dict[str, object]

_HEADING = (
    "# Applying this puts back every value here. It removes no account, team, member, project, price, grant or booking"
    " added since.\n"
)
_UNSET_SERIES_LIMIT: Entry = {"max_concurrent_gpus": None, "daily_gpu_hours": None}
_UNSET_QUOTA = _UNSET_SERIES_LIMIT | {"max_concurrent_jobs": None}
_UNSET_PERSONAL_QUOTA = _UNSET_QUOTA | {"storage_gb": None, "allowed_profiles": None, "priority": 0}
_UNSET: dict[str, Entry] = {
    "series": dict.fromkeys(["display_name", "k8s_resource", "node_labels", "windows"])
    | {"nodes": 0, "cpus_per_node": None, "memory_gb_per_node": None},
    "profiles": dict.fromkeys(["nodes", "cpus", "memory_gb", "image"]) | {"resumable": False},
    "teams": dict.fromkeys(["display_name", "parent", "cost_centre", "quota", "monthly_budget", "sso_groups"])
    | {"archived": False, "member_gpus": None, "raises": None},
    "users": {
        "display_name": None,
        "sso": False,
        "enabled": True,
        "quota": None,
        "unix_user": None,
        "ray_access": False,
        "raises": None,
    },
}


def export_cluster_file(config: Config, *, complete: bool = False, now: Instant = 0) -> str:
    """A file leaves alone what it does not state, so only a `complete` one undoes later changes."""
    projects: dict[str | None, list[object]] = {}
    for _, project in sorted(config.projects.items()):
        stated = {"name": project.name, "archived": project.archived}
        projects.setdefault(project.team, []).append(stated if complete or project.archived else project.name)
    sections = _stated(
        series=[_series(series) for series in config.series.values()],
        profiles=[_profile(profile) for _, profile in sorted(config.profiles.items())],
        rates=[_rate(id, rate) for id in config.series for rate in config.rates.get(id, ())],
        teams=[_team(config.teams[key], projects.get(key, [])) for key in sorted(config.teams, key=config.path)],
        projects=projects.get(None),
        users=[_user(user, config) for _, user in sorted(config.users.items())],
        grants=list(grants_as_text(config)),
        bookings=list(bookings_as_text(config, now)),
    )
    settings = settings_as_text(config.settings)
    if complete:
        _state_the_unset(settings, sections, config)
    return _HEADING * complete + _dump({"settings": settings}, compact=False) + _dump(sections, compact=True)


def _state_the_unset(settings: Entry, sections: dict[str, Any], config: Config) -> None:
    def fill(entry: dict[str, Any] | None, unset: Entry) -> None:
        if entry is not None:
            entry |= {key: value for key, value in unset.items() if key not in entry}

    def fill_quota(quota: Any, unset: Entry) -> None:
        fill(quota, unset | {"series": None})
        if quota and quota["series"]:
            for limit in quota["series"].values():
                fill(limit, _UNSET_SERIES_LIMIT)
            fill(quota["series"], dict.fromkeys(config.series))

    fill_quota(settings["default_quota"], _UNSET_PERSONAL_QUOTA)
    for section, unset in _UNSET.items():
        for entry in sections.get(section, ()):
            fill(entry, unset)
            is_team = section == "teams"
            fill_quota(entry.get("quota"), _UNSET_QUOTA | {"borrow_limit": None} if is_team else _UNSET_PERSONAL_QUOTA)


def _dump(sections: Entry, *, compact: bool) -> str:
    if not sections:
        return ""
    flow = None if compact else False
    return yaml.dump(
        sections, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=120
    )


def _stated(**values: object) -> Entry:
    """Without the keys that say nothing."""
    return {
        key: plain(value) for key, value in values.items() if value is not False and value not in (None, (), [], {})
    }


def _series(series: Series) -> Entry:
    gpus, size = uniform_gpus(series.nodes), uniform_size(series.nodes)
    numbered = (
        gpus and size and all(node.name == f"{series.id}-{number}" for number, node in enumerate(series.nodes, 1))
    )
    return _stated(
        id=series.id,
        display_name=series.display_name,
        nodes=len(series.nodes) if numbered else [_node(node) for node in series.nodes],
        gpus_per_node=gpus if numbered else None,
        **{f"{key}_per_node": amount for key, amount in (size or {}).items() if numbered},
        k8s_resource=series.k8s_resource,
        node_labels=dict(sorted(series.node_labels.items())),
        windows=[window_as_text(window) for window in series.windows],
    )


def _node(node: Node) -> Entry:
    return _stated(name=node.name, gpus=node.gpus, devices=node.devices, **size_of(node))


def _profile(profile: Profile) -> Entry:
    return _stated(
        id=profile.id,
        series=profile.series,
        gpus=profile.gpus,
        nodes=profile.nodes,
        cpus=profile.cpus,
        memory_gb=profile.memory_gb,
        image=profile.image,
        resumable=profile.resumable,
    )


def _rate(series_id: str, rate: Rate) -> Entry:
    since = None if rate.effective_at is None else format_instant(rate.effective_at)
    return _stated(series=series_id, price=format_money(rate.price_micros), effective_from=since)


def _team(team: Team, projects: list[object]) -> Entry:
    raises, team = raises_as_text(team), lowered(team)
    budget = team.monthly_budget_micros
    return (
        _stated(key=team.key, display_name=None if team.display_name == team.key else team.display_name)
        | _stated(parent=team.parent, archived=team.archived, cost_centre=team.cost_centre)
        | ({} if team.quota is None else {"quota": quota_as_text(team.quota)})
        | _stated(
            monthly_budget=None if budget is None else format_money(budget),
            sso_groups=team.sso_groups,
            members={username: role.value for username, role in sorted(team.members.items())},
            member_gpus={name: gpus for name, gpus in sorted(team.member_gpus.items()) if name in team.members},
            projects=projects,
            raises=raises,
        )
    )


def _user(user: User, config: Config) -> Entry:
    entry = _stated(username=user.username, display_name=user.display_name, role=user.role.value, sso=user.sso)
    entry |= _stated(unix_user=user.unix_user, ray_access=user.ray_access)
    if not user.enabled:
        entry["enabled"] = False
    # Where a new account would get the default quota, having none must be said.
    if user.quota is not None or config.settings.default_quota is not None:
        entry["quota"] = quota_as_text(lowered(user).quota)
    return entry | _stated(raises=raises_as_text(user))
