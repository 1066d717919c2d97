"""Listing accounts and projects."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import TypeVar

from policy.model.config import Project, TeamRole, User
from services.core.access import Caller
from services.core.errors import Forbidden
from services.core.lookup import find
from services.core.paging import Page, check_page_size

Entity = TypeVar("Entity")


def may_see_account(caller: Caller, username: str) -> bool:
    return caller.audits or username == caller.username


def get_user(caller: Caller, username: str) -> User | None:
    if username != caller.username:
        _require_reader(caller)
    return caller.cluster.config.users.get(username)


def list_users(caller: Caller, search: str | None, first: int, after: str | None) -> tuple[Page[User], int]:
    _require_reader(caller)
    users = caller.cluster.config.users
    found = {name: user for name, user in users.items() if _matches(search, name, user.display_name or "")}
    return _page_by_name(found, first, after), len(found)


def list_projects(
    caller: Caller,
    *,
    search: str | None,
    team: str | None,
    can_submit: bool | None,
    include_archived: bool,
    first: int,
    after: str | None,
) -> tuple[Page[Project], int]:
    config = caller.cluster.config
    if team is not None:
        find(config.teams, team, "team")
    found = {
        name: project
        for name, project in config.projects.items()
        if team in (None, project.team)
        and (include_archived or not project.archived)
        and _matches(search, name)
        and (can_submit is None or can_submit == takes_jobs_from(caller, project))
    }
    return _page_by_name(found, first, after), len(found)


def takes_jobs_from(caller: Caller, project: Project) -> bool:
    is_archived = project.archived or (project.team is not None and caller.cluster.config.teams[project.team].archived)
    return not is_archived and caller.may_submit_to(project)


def _require_reader(caller: Caller) -> None:
    if not caller.audits and TeamRole.OWNER not in caller.teams.values():
        raise Forbidden("Only admins, auditors, and owners who are choosing members, may look up accounts.")


def _matches(search: str | None, *texts: str) -> bool:
    return not search or any(search.casefold() in text.casefold() for text in texts)


def _page_by_name(entities: Mapping[str, Entity], first: int, after: str | None) -> Page[Entity]:
    check_page_size(first)
    names = sorted(entities, key=_alphabetical)
    start = 0 if after is None else bisect_right(names, _alphabetical(after), key=_alphabetical)
    shown = names[start : start + first]
    return Page([entities[name] for name in shown], start + first < len(names), shown[-1] if shown else None)


def _alphabetical(name: str) -> tuple[str, str]:
    return name.casefold(), name
