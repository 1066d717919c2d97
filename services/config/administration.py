"""Who may change which part of the configuration. What each change does is in `services.config.edits`."""

import asyncio
from collections.abc import Callable
from typing import Any

from policy.model.config import Config, TeamRole
from policy.model.errors import Invalid
from policy.reports.risks import Risk, guarantee_risks
from services.config.cluster_file import export_cluster_file, merge_cluster_file, with_lines_of
from services.config.differences import Difference
from services.config.edits import hardware, teams
from services.config.reconfigure import reconfigure
from services.core.access import Caller
from services.core.change import AuditSource
from services.core.errors import Forbidden

Edit = Callable[[Config], Config]


async def as_admin(
    caller: Caller, edit: Edit, *, dry_run: bool = False, source: AuditSource | None = None
) -> list[Difference]:
    return await reconfigure(caller, _by_manager(caller, None, edit), dry_run=dry_run, source=source)


async def as_owner(caller: Caller, team: str | None, edit: Edit) -> list[Difference]:
    return await reconfigure(caller, _by_manager(caller, team, edit))


def _by_manager(caller: Caller, team: str | None, edit: Edit) -> Edit:
    def permitted(config: Config) -> Config:
        _require_manager(caller, team)
        return edit(config)

    return permitted


def may_manage(caller: Caller, team: str | None) -> bool:
    """Its members and projects. An ancestor's owner may not, or they could make themselves its approver."""
    return caller.is_admin or (team is not None and caller.teams.get(team) is TeamRole.OWNER)


def _require_manager(caller: Caller, team: str | None) -> None:
    if team is None:
        caller.require_admin()
    elif not may_manage(caller, team):
        raise Forbidden("Only an owner of the team or an admin may do this.")


async def set_project_archived(caller: Caller, project: str, archived: bool) -> None:
    def edit(config: Config) -> Config:
        _require_manager(caller, config.projects[project].team if project in config.projects else None)
        return teams.set_project_archived(config, project, archived)

    await reconfigure(caller, edit)


def series_edit(caller: Caller, id: str, fields: dict[str, Any], *, is_new: bool) -> Edit:
    def edit(config: Config) -> Config:
        backend = caller.cluster.site.backend
        for field in "nodes", "gpus_per_node", "cpus_per_node", "memory_gb_per_node":
            if backend.discovers_nodes and fields.get(field) is not None:
                raise Invalid(f"{field}: the {backend.name} backend finds nodes itself, by node_labels.", field=field)
        return (hardware.create_series if is_new else hardware.update_series)(config, id, **fields)

    return edit


async def cluster_file_edit(caller: Caller, text: str) -> Edit:
    """A large file takes a while, so it is merged before the lock is taken, and again only if that is out of date."""
    caller.require_admin()

    def merge(config: Config) -> Config:
        merged = merge_cluster_file(config, text, caller.cluster.now())
        return hardware.keeping_nodes_of(config, merged) if caller.cluster.site.backend.discovers_nodes else merged

    base = caller.cluster.config
    prepared = await asyncio.to_thread(merge, base)
    return lambda config: prepared if config is base else merge(config)


async def apply_cluster_file(caller: Caller, text: str, *, dry_run: bool) -> list[Difference]:
    edit = await cluster_file_edit(caller, text)
    with with_lines_of(text):
        return await as_admin(caller, edit, dry_run=dry_run, source=AuditSource.CLUSTER_FILE)


async def export_configuration(caller: Caller, *, complete: bool) -> str:
    caller.require_admin()
    return await asyncio.to_thread(
        export_cluster_file, caller.cluster.config, complete=complete, now=caller.cluster.now()
    )


def list_risks(caller: Caller) -> list[Risk]:
    caller.require_admin()
    return guarantee_risks(caller.cluster.config, caller.cluster.snapshot.observed)
