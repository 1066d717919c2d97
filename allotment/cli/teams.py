"""`allot admin` for teams, members and projects."""

from typing import Annotated, Any

import typer

from allotment.cli.api import ask, pages
from allotment.cli.options import CLEAR, clearable, require_some, whole_number
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table
from allotment.cli.quotas import QUOTA, quota_in_words
from allotment.cli.times import Until, service_time
from allotment.client import AllotmentError
from policy.model.config import TeamRole
from policy.model.errors import Invalid
from policy.model.text import count
from policy.model.units import format_cents, format_money, parse_money

admin_commands = typer.Typer()

Archived = Annotated[bool, typer.Option("--all", help="Archived ones too.")]
Undo = Annotated[bool, typer.Option("--undo", help="Bring it back.")]
DisplayName = Annotated[str | None, typer.Option(help="The name that people see.")]
Parent = Annotated[str | None, typer.Option(help="The key of the team above it.")]

_SHARE = "series guarantee inUse borrowed lent"
_TEAMS = f"""query($all: Boolean!) {{ teams(includeArchived: $all) {{ key displayName path archived costCentre ssoGroups
    monthlyBudget quota {{ {QUOTA} }} share {{ {_SHARE} }} shares {{ {_SHARE} }} }} }}"""
_PROJECTS = """query($team: String, $all: Boolean!, $after: String) {
    projects(team: $team, includeArchived: $all, first: 500, after: $after) {
        nodes { name archived team { key } } pageInfo { hasNextPage endCursor } } }"""


@admin_commands.command()
def teams(archived: Archived = False, as_json: AsJson = False) -> None:
    """List the tree of teams, each with its use against its guarantee."""
    found = ask(_TEAMS, all=archived)
    if as_json:
        print_json(found)
        return
    numbers = "GUARANTEE", "IN USE", "BORROWED", "LENT", "BUDGET"
    print_table(("KEY", "NAME", *numbers, "QUOTA"), map(_row, found), numbers)


def _row(team: dict[str, Any]) -> tuple[object, ...]:
    share, budget = team["share"], team["monthlyBudget"]
    return (
        "  " * (len(team["path"]) - 1) + team["key"],
        team["displayName"] + " (archived)" * team["archived"],
        *("-" if share[name] is None else share[name] for name in ("guarantee", "inUse", "borrowed", "lent")),
        format_cents(int(budget)) if budget else "-",
        quota_in_words(team["quota"]),
    )


@admin_commands.command()
def team_add(key: str, display_name: DisplayName = None, parent: Parent = None) -> None:
    """Make a team. It is unlimited until it has a quota."""
    mutation = """mutation($key: String!, $name: String, $parent: String) {
        createTeam(key: $key, displayName: $name, parent: $parent) { key } }"""
    ask(mutation, key=key, name=display_name, parent=parent)
    print(f"Added the team {key}.")


@admin_commands.command()
def team_set(
    key: str,
    display_name: DisplayName = None,
    parent: Parent = None,
    no_parent: Annotated[bool, typer.Option("--no-parent", help="Move it to the top.")] = False,
    cost_centre: Annotated[str | None, typer.Option(help=f"Shown on bills, or {CLEAR}.")] = None,
    sso_group: Annotated[
        list[str] | None, typer.Option(help=f"A group whose people are its members, or {CLEAR}. Replaces all.")
    ] = None,
) -> None:
    """Change a team: only the flags given."""
    changes = clearable(displayName=display_name, costCentre=cost_centre)
    if parent is not None and no_parent:
        raise Invalid("Give --parent or --no-parent, not both.")
    if parent is not None or no_parent:
        changes["parent"] = parent
    if sso_group:
        changes["ssoGroups"] = [group for group in sso_group if group != CLEAR]
    _update(key, require_some(changes), "is changed")


@admin_commands.command()
def team_archive(key: str, undo: Undo = False) -> None:
    """Take no more jobs for a team's projects. Its history stays."""
    _update(key, {"archived": not undo}, "is back" if undo else "is archived")


def _update(key: str, changes: dict[str, Any], outcome: str) -> None:
    mutation = "mutation($key: String!, $input: TeamInput!) { updateTeam(team: $key, input: $input) { key } }"
    ask(mutation, key=key, input=changes)
    print(f"The team {key} {outcome}.")


@admin_commands.command()
def team_delete(key: str) -> None:
    """Delete an empty team that has never had a job."""
    ask("mutation($key: String!) { deleteTeam(team: $key) }", key=key)
    print(f"Deleted the team {key}.")


@admin_commands.command()
def set_budget(
    team: str, amount: Annotated[str, typer.Argument(help=f"Such as 5000.00, or {CLEAR}.")], until: Until = None
) -> None:
    """Set what a team and those below it may spend in a month."""
    micros = None if amount == CLEAR else parse_money(amount, "amount")
    mutation = """mutation($team: String!, $budget: Micros, $until: DateTime) {
        setTeamBudget(team: $team, budget: $budget, until: $until) { budgetRaise { usual until } } }"""
    saved = ask(
        mutation, team=team, budget=None if micros is None else str(micros), until=service_time(until, "--until")
    )
    print(f"Monthly budget of team {team}: {'none' if micros is None else format_money(micros)}")
    if raised := saved["budgetRaise"]:
        print(f"It falls back to {format_money(int(raised['usual']))} at {local_time(raised['until'])}.")


@admin_commands.command()
def members(team: str, as_json: AsJson = False) -> None:
    """List a team's people."""
    fields = "username displayName role enabled maxGpus gpusInUse"
    found = ask(f"query($key: String!) {{ team(key: $key) {{ members {{ {fields} }} }} }}", key=team)
    if found is None:
        raise AllotmentError(f"There is no team {team!r}.")
    if as_json:
        print_json(found["members"])
        return
    rows = (
        (
            each["username"],
            each["displayName"],
            each["role"].lower(),
            "enabled" if each["enabled"] else "disabled",
            each["gpusInUse"],
            "-" if each["maxGpus"] is None else each["maxGpus"],
        )
        for each in found["members"]
    )
    print_table(("USERNAME", "NAME", "ROLE", "STATE", "GPUS", "CAP"), rows, ("GPUS", "CAP"))


@admin_commands.command()
def member_add(
    team: str,
    username: str,
    role: Annotated[TeamRole, typer.Option(case_sensitive=False, help="What they may do in it.")] = TeamRole.MEMBER,
) -> None:
    """Add someone to a team, or change their role in it. Its owners may too."""
    mutation = """mutation($team: String!, $name: String!, $role: TeamRole!) {
        setMember(team: $team, username: $name, role: $role) { key } }"""
    ask(mutation, team=team, name=username, role=role.name)
    print(plain(f"{username} is in the team {team}, as {role}."))


@admin_commands.command()
def member_cap(team: str, username: str, gpus: Annotated[str, typer.Argument(help=f"A number, or {CLEAR}.")]) -> None:
    """Cap the GPUs that a member may use at once in a team's projects. Its owners may too."""
    mutation = """mutation($team: String!, $name: String!, $gpus: Int) {
        capMember(team: $team, username: $name, gpus: $gpus) { key } }"""
    cap = clearable(whole_number, gpus=gpus)["gpus"]
    ask(mutation, team=team, name=username, gpus=cap)
    print(plain(f"Cap of {username} in the team {team}: {'none' if cap is None else count(cap, 'GPU')}"))


@admin_commands.command()
def member_remove(team: str, username: str) -> None:
    """Take someone out of a team. Its owners may too."""
    mutation = "mutation($team: String!, $name: String!) { removeMember(team: $team, username: $name) { key } }"
    ask(mutation, team=team, name=username)
    print(plain(f"{username} has left the team {team}."))


@admin_commands.command()
def projects(
    team: Annotated[str | None, typer.Option(help="Only this team's own.")] = None,
    archived: Archived = False,
    as_json: AsJson = False,
) -> None:
    """List projects, and which team pays for each."""
    found = list(pages(_PROJECTS, team=team, all=archived))
    if as_json:
        print_json(found)
        return
    rows = (
        (each["name"], each["team"]["key"] if each["team"] else "-", "archived" if each["archived"] else "open")
        for each in found
    )
    print_table(("NAME", "TEAM", "STATE"), rows)


@admin_commands.command()
def project_add(
    name: str, team: Annotated[str | None, typer.Option(help="Who pays. With none, it is open to all.")] = None
) -> None:
    """Make a project. A team's owners may too."""
    mutation = "mutation($name: String!, $team: String) { createProject(name: $name, team: $team) { name } }"
    ask(mutation, name=name, team=team)
    print(plain(f"Added the project {name}, {_whose(team)}."))


@admin_commands.command()
def project_move(
    name: str,
    team: Annotated[str | None, typer.Argument()] = None,
    no_team: Annotated[bool, typer.Option("--no-team", help="Open it to all.")] = False,
) -> None:
    """Move a project. Jobs already submitted stay with the team that they had."""
    if no_team == (team is not None):
        raise Invalid("Give either a team or --no-team.")
    mutation = "mutation($name: String!, $team: String) { assignProject(project: $name, team: $team) { name } }"
    ask(mutation, name=name, team=team)
    print(plain(f"The project {name} is now {_whose(team)}."))


def _whose(team: str | None) -> str:
    return f"in the team {team}" if team else "open to all, with no team"


@admin_commands.command()
def project_archive(name: str, undo: Undo = False) -> None:
    """Take no more jobs for a project. Its team's owners may too."""
    mutation = """mutation($name: String!, $archived: Boolean!) {
        setProjectArchived(project: $name, archived: $archived) { name } }"""
    ask(mutation, name=name, archived=not undo)
    print(plain(f"The project {name} is {'back' if undo else 'archived'}."))


@admin_commands.command()
def project_delete(name: str) -> None:
    """Delete a project that has never had a job."""
    ask("mutation($name: String!) { deleteProject(project: $name) }", name=name)
    print(plain(f"Deleted the project {name}."))
