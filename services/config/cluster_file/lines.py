"""Finds the line behind a complaint about the configuration that a cluster file asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from policy.config.values import Raw
from policy.model.errors import Expected
from services.config.cluster_file.syntax import parse_yaml

# For each kind of entity, its list in the file and the key that names it.
_LISTS = {
    "series": ("series", "id"),
    "node": ("nodes", "name"),
    "profile": ("profiles", "id"),
    "prices of": ("rates", "series"),
    "user": ("users", "username"),
    "team": ("teams", "key"),
    "project": ("projects", "name"),
    "grant": ("grants", "name"),
}


@contextmanager
def with_lines_of(text: str | None) -> Iterator[None]:
    try:
        yield
    except Expected as error:
        if text and error.place and (line := _line_at(parse_yaml(text), error.place)):
            error.args, error.place = (f"line {line}: {error}",), ()
        raise


def _line_at(root: Raw, place: tuple[str, ...]) -> int | None:
    """That of the deepest part of the place that the file states."""
    found, steps = root, iter(("bookings",) if place[0] == "booking" else place)
    for step in steps:
        if step in _LISTS and (items := _list_of(found, step)):
            name, key = next(steps, None), _LISTS[step][1]
            inner = next((item for item in reversed(items) if (_entry(item, key) or item).value == name), None)
        else:
            inner = _entry(found, step)
        if inner is None:
            break
        found = inner
    if found is root and place[0] == "user":  # A team's list of members makes accounts too.
        named = (_entry(members, place[1]) for team in _items(root, "teams") if (members := _entry(team, "members")))
        found = next(filter(None, named), root)
    return None if found is root else found.line


def _list_of(parent: Raw, kind: str) -> list[Raw]:
    holders = [parent, *_items(parent, "teams")] if kind == "project" else [parent]
    return [item for holder in holders for item in _items(holder, _LISTS[kind][0])]


def _items(parent: Raw, key: str) -> list[Raw]:
    listed = _entry(parent, key)
    return listed.value if listed and isinstance(listed.value, list) else []


def _entry(parent: Raw, key: str) -> Raw | None:
    return parent.value.get(key) if isinstance(parent.value, dict) else None
