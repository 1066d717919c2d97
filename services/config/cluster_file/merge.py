"""Laying a cluster file over a configuration: what the file leaves out stays, and `null` clears."""

from collections.abc import Iterator
from dataclasses import replace

from policy.config.complaints import check_number
from policy.config.declared_nodes import numbered_nodes, with_declared_nodes, with_node_sizes
from policy.config.settings import merge_settings
from policy.config.validation import MAX_GPUS_PER_NODE, check_config
from policy.config.values import InputValue, Raw, Readers, optional, read_fields
from policy.config.windows import read_windows
from policy.model.config import Config, Node, Profile, Project, Rate, Role, Series, Team, TeamRole, User
from policy.model.text import quoted
from policy.model.units import Instant, format_money
from services.config.cluster_file.dated import merge_bookings, merge_grants, merge_limits
from services.config.cluster_file.items import named_items
from services.config.cluster_file.lines import with_lines_of
from services.config.cluster_file.syntax import parse_yaml
from services.config.edits.users import admitted_user

_SECTIONS = ("settings", "series", "profiles", "rates", "teams", "projects", "users", "grants", "bookings")
_SERIES: Readers = {
    "display_name": optional(InputValue.text),
    "windows": read_windows,
    "k8s_resource": optional(InputValue.text),
    "node_labels": lambda given: {label: value.text() for label, value in given.entries().items()},
}
_SIZE: Readers = dict.fromkeys(("cpus", "memory_gb"), optional(InputValue.number))
_SIZE_PER_NODE: Readers = {f"{key}_per_node": read for key, read in _SIZE.items()}
_NODE_KEYS = "name", "gpus", "devices", *_SIZE
_PROFILE: Readers = {
    "series": InputValue.text,
    "gpus": InputValue.whole_number,
    "nodes": optional(InputValue.whole_number),
    **_SIZE,
    "image": optional(InputValue.text),
    "resumable": InputValue.flag,
}
_USER: Readers = {
    "display_name": optional(InputValue.text),
    "role": lambda given: given.choice(Role),
    "enabled": InputValue.flag,
    "sso": InputValue.flag,
    "unix_user": optional(InputValue.text),
    "ray_access": InputValue.flag,
}
_TEAM: Readers = {
    "parent": optional(InputValue.text),
    "cost_centre": optional(InputValue.text),
    "archived": InputValue.flag,
    "sso_groups": InputValue.texts,
}
_TEAM_KEYS = (*_TEAM, "display_name", "quota", "monthly_budget", "members", "member_gpus", "projects", "raises")


def merge_cluster_file(base: Config, text: str, now: Instant = 0) -> Config:
    """The configuration that the file asks for. It has passed `check_config`; `check_change` is the caller's.

    A raise that has ended by `now` is passed over, so that a file can be applied again after it.
    """
    sections = dict.fromkeys(_SECTIONS, InputValue(Raw(None))) | InputValue(parse_yaml(text)).keys(_SECTIONS)
    config = replace(base, settings=merge_settings(base.settings, sections["settings"]))
    config = _merge_series(config, sections["series"])
    config = _merge_profiles(config, sections["profiles"])
    config = _merge_users(config, sections["users"], sections["teams"], now)
    config = _merge_teams(config, sections["teams"], now)
    config = _merge_projects(config, sections["projects"], sections["teams"])
    config = _merge_rates(config, sections["rates"])
    config = merge_bookings(merge_grants(config, sections["grants"]), sections["bookings"], now)
    with with_lines_of(text):
        check_config(config)
    return config


def _merge_series(config: Config, section: InputValue) -> Config:
    series = dict(config.series)
    declared: dict[str, tuple[Node, ...]] = {}
    items = list(named_items(section, "id", [*_SERIES, "nodes", "gpus_per_node", *_SIZE_PER_NODE]))
    for id, item, entries in items:
        series[id] = replace(series.get(id, Series(id)), **read_fields(entries, _SERIES))
        if "nodes" in entries and isinstance(entries["nodes"].raw.value, list):
            if "gpus_per_node" in entries:
                raise entries["gpus_per_node"].invalid("goes with a number of nodes; a listed node has its own gpus.")
            declared[id] = tuple(_listed_nodes(entries["nodes"]))
        elif shape := read_fields(entries, dict.fromkeys(("nodes", "gpus_per_node"), InputValue.whole_number)):
            with item.blamed():
                declared[id] = numbered_nodes(series[id], shape.get("nodes"), shape.get("gpus_per_node"))
    with section.blamed():
        config = with_declared_nodes(replace(config, series=series), declared)
    sizes: dict[str, dict[str, float | None]] = {}
    for id, item, entries in items:
        for name, size in _node_sizes(config.series[id], entries).items():
            known = sizes.setdefault(name, {})
            if any(known.setdefault(key, amount) != amount for key, amount in size.items()):
                raise item.invalid(f"the node {quoted(name)} has other CPUs or memory in another series.")
    return with_node_sizes(config, sizes)


def _node_sizes(series: Series, entries: dict[str, InputValue]) -> dict[str, dict[str, float | None]]:
    usual = {key.removesuffix("_per_node"): amount for key, amount in read_fields(entries, _SIZE_PER_NODE).items()}
    found = {node.name: usual for node in series.nodes}
    if "nodes" in entries and isinstance(entries["nodes"].raw.value, list):
        for node in (item.keys(_NODE_KEYS) for item in entries["nodes"].items()):
            found[node["name"].text()] = usual | read_fields(node, _SIZE)
    return found


def _listed_nodes(given: InputValue) -> Iterator[Node]:
    for item in given.items():
        entries = item.keys(_NODE_KEYS, required=("name", "gpus"))
        gpus = entries["gpus"].whole_number()
        with item.blamed():
            check_number(gpus, "gpus", 0, MAX_GPUS_PER_NODE)
        devices = entries["devices"].items() if "devices" in entries else []
        yield Node(entries["name"].text(), gpus, devices=tuple(device.whole_number() for device in devices))


def _merge_profiles(config: Config, section: InputValue) -> Config:
    profiles = dict(config.profiles)
    for id, item, entries in named_items(section, "id", _PROFILE):
        if id not in profiles and "series" not in entries:
            raise item.invalid("the key 'series' is missing.")
        profiles[id] = replace(profiles.get(id, Profile(id, "")), **read_fields(entries, _PROFILE))
    return replace(config, profiles=profiles)


def _merge_users(config: Config, section: InputValue, teams: InputValue, now: Instant) -> Config:
    named: dict[str, User] = {}
    for username, _, entries in named_items(section, "username", [*_USER, "quota", "raises"]):
        changes, old = read_fields(entries, _USER), config.users.get(username)
        user = old if old and changes.get("enabled") is False else admitted_user(config, username)
        if "quota" in entries and not (old and old.quota):
            user = replace(user, quota=None)  # The file's quota is not laid over the default.
        named[username] = merge_limits(replace(user, **changes), entries, config.settings.zone, now)
    for _, _, entries in named_items(teams, "key", _TEAM_KEYS):
        for username, role in _members(entries).items():
            if role is not None and username not in named:
                named[username] = admitted_user(config, username)
    return replace(config, users={**config.users, **named})


def _members(team: dict[str, InputValue]) -> dict[str, TeamRole | None]:
    members = team["members"].entries("{alice: owner, bob: member}") if "members" in team else {}
    return {username: _team_role(role) for username, role in members.items()}


def _team_role(given: InputValue) -> TeamRole | None:
    # `{alice, bob}` is YAML for two nulls, and is not written by someone who means to remove them.
    if given.is_null:
        raise given.invalid(f"needs a role: {', '.join(TeamRole)}, or none to leave the team.")
    return None if given.word() == "none" else given.choice(TeamRole)


def _merge_teams(config: Config, section: InputValue, now: Instant) -> Config:
    teams = dict(config.teams)
    for key, _, entries in named_items(section, "key", _TEAM_KEYS):
        team, changes = teams.get(key, Team(key, key)), read_fields(entries, _TEAM)
        if "display_name" in entries:
            changes["display_name"] = optional(InputValue.text, key)(entries["display_name"])
        members = {username: role for username, role in {**team.members, **_members(entries)}.items() if role}
        team = replace(team, members=members, **changes)
        if "member_gpus" in entries:
            team = replace(team, member_gpus=_member_gpus(team, entries["member_gpus"]))
        teams[key] = merge_limits(team, entries, config.settings.zone, now)
    return replace(config, teams=teams)


def _member_gpus(team: Team, given: InputValue) -> dict[str, int]:
    caps = {} if given.is_null else dict(team.member_gpus)
    for username, gpus in given.entries("{bob: 4}").items():
        if gpus.is_null:
            caps.pop(username, None)
        elif username in team.members:
            caps[username] = gpus.whole_number()
        else:
            raise gpus.invalid(f"{quoted(username)} is not in the team {team.key}.")
    return caps


def _merge_projects(config: Config, section: InputValue, teams: InputValue) -> Config:
    lists: dict[str | None, InputValue] = {
        key: entries["projects"] for key, _, entries in named_items(teams, "key", _TEAM_KEYS) if "projects" in entries
    }
    projects = dict(config.projects)
    places: dict[str, str] = {}
    for team, listed in (lists | {None: section}).items():
        for item in listed.items():
            is_detailed = isinstance(item.raw.value, dict)
            entries = item.keys(("name", "archived"), required=["name"]) if is_detailed else {"name": item}
            name = entries["name"].text()
            if name in places:
                raise item.invalid(f"the project {quoted(name)} is already in {places[name]}.")
            places[name] = listed.place
            changes = read_fields(entries, {"archived": InputValue.flag})
            projects[name] = replace(projects.get(name, Project(name)), team=team, **changes)
    return replace(config, projects=projects)


def _merge_rates(config: Config, section: InputValue) -> Config:
    listed = []
    for item in section.items():
        entries = item.keys(("series", "price", "effective_from"), required=("series", "price"))
        since = entries.get("effective_from", InputValue(Raw(None)))
        rate = Rate(entries["price"].money(), None if since.is_null else since.instant(config.settings.zone))
        if (entries["series"].text(), rate) in config.withdrawn_rates:
            raise item.invalid(
                "that price or its date was withdrawn. Take it out of the file, or add it again by itself."
            )
        listed.append((entries["series"].text(), rate, item))
    rates = dict(config.rates)
    for series_id, rate, item in sorted(listed, key=lambda row: (row[1].effective_at is not None, row[1].effective_at)):
        known = rates.get(series_id, ())
        same_time = (
            known[:1] if rate.effective_at is None else [r for r in known if r.effective_at == rate.effective_at]
        )
        if not same_time:
            rates[series_id] = (*known, rate)
        elif same_time[0].price_micros != rate.price_micros:
            which = "as its first price" if rate.effective_at is None else "from that time"
            raise item.invalid(
                f"{quoted(series_id)} already has {format_money(same_time[0].price_micros)} {which}, and a price "
                "cannot be changed. Add another with a later effective_from."
            )
    return replace(config, rates=rates)
