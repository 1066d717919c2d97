"""`allot admin` for accounts."""

import sys
from contextlib import nullcontext, redirect_stdout
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, pages
from allotment.cli.options import CLEAR, clearable, require_some, stated
from allotment.cli.output import AsJson, plain, print_json, print_table, say, working
from allotment.cli.quotas import QUOTA, quota_in_words
from policy.model.config import Role
from policy.model.text import count

admin_commands = typer.Typer()

_USERS = f"""query($search: String, $after: String) {{ users(search: $search, first: 500, after: $after) {{
    nodes {{ username displayName role enabled sso imported unixUser rayAccess mailAddress
        quota {{ {QUOTA} }} memberships {{ role team {{ key }} }} }}
    pageInfo {{ hasNextPage endCursor }} }} }}"""
_LEFT_BEHIND = """query($name: String!) { previewDisable(username: $name) { runningJobs teamsWithoutOwner { key }
    jobs(first: 20) { totalCount nodes { id name state gpus project } } } }"""
_DISABLE = """mutation($name: String!, $cancel: Boolean!) {
    disableUser(username: $name, cancelJobs: $cancel) { cancelledJobs } }"""
_NO_QUOTA_APPLIES = {"ADMIN": "exempt", "AUDITOR": "submits nothing"}
_SSO_HELP = "The first single sign-on with this name takes the account."


@admin_commands.command()
def users(
    search: Annotated[str | None, typer.Argument(help="Part of a name.")] = None, as_json: AsJson = False
) -> None:
    """List accounts, with their teams and quotas."""
    found = list(pages(_USERS, search=search))
    if as_json:
        print_json(found)
    else:
        print_table(("USERNAME", "NAME", "ROLE", "STATE", "TEAMS", "QUOTA", "UNIX ACCOUNT", "MAIL"), map(_row, found))


def _row(user: dict[str, Any]) -> tuple[object, ...]:
    state = "enabled" if user["enabled"] else "imported" if user["imported"] else "disabled"
    teams = ", ".join(f"{place['team']['key']} ({place['role'].lower()})" for place in user["memberships"])
    # The server shows `sso`, like the quota, only to the account's user, admins and auditors.
    quota = "hidden" if user["sso"] is None else _NO_QUOTA_APPLIES.get(user["role"]) or quota_in_words(user["quota"])
    unix = ", ".join(filter(None, [user["unixUser"], user["rayAccess"] and "access to Ray"]))
    return user["username"], user["displayName"], user["role"].lower(), state, teams, quota, unix, user["mailAddress"]


@admin_commands.command()
def user_add(
    username: str,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What they may do.")] = Role.OPERATOR,
    display_name: Annotated[str | None, typer.Option(help="The person's name.")] = None,
    sso: Annotated[bool, typer.Option("--sso", help=_SSO_HELP)] = False,
) -> None:
    """Open an account."""
    mutation = f"""mutation($username: String!, $role: Role!, $name: String, $sso: Boolean!) {{
        createUser(username: $username, role: $role, displayName: $name, sso: $sso) {{ quota {{ {QUOTA} }} }} }}"""
    made = ask(mutation, username=username, role=role.name, name=display_name, sso=sso)
    if role is not Role.OPERATOR:
        print(plain(f"Added the {role} {username}."))
    elif made["quota"]:
        print(plain(f"Added {username}, with the default quota: {quota_in_words(made['quota'])}."))
    else:
        print(plain(f"Added {username}. Submitting needs a quota: see `allot admin set-quota`."))


@admin_commands.command()
def user_set(
    username: str,
    display_name: Annotated[str | None, typer.Option(help=f"The person's name, or {CLEAR}.")] = None,
    sso: Annotated[bool | None, typer.Option("--sso/--no-sso", help=_SSO_HELP)] = None,
    unix_user: Annotated[
        str | None, typer.Option(help=f"The account that their jobs run as: a name, UID or UID:GID; or {CLEAR}.")
    ] = None,
    ray_access: Annotated[
        bool | None, typer.Option(help="Leave for driver mode and runtime environments, which run as Ray's account.")
    ] = None,
) -> None:
    """Change an account: only the flags given."""
    changes = clearable(displayName=display_name, unixUser=unix_user) | stated(sso=sso, rayAccess=ray_access)
    _update(username, require_some(changes), "is changed")
    if changes.get("unixUser") and not ask("{ isolation { runsAsSubmitter } }")["runsAsSubmitter"]:
        say("Their jobs will run as that account only once the server has ALLOT_RUN_AS=submitter.")


@admin_commands.command()
def set_role(username: str, role: Annotated[Role, typer.Argument(case_sensitive=False)]) -> None:
    """Make someone an operator, an auditor or an admin. An auditor's waiting jobs stay waiting."""
    _update(username, {"role": role.name}, f"is an {role}")


@admin_commands.command()
def user_disable(
    username: str,
    cancel_jobs: Annotated[
        bool | None,
        typer.Option("--cancel-jobs/--keep-jobs", help="Without either, a terminal is asked, and a script keeps them."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what it would leave behind.")] = False,
) -> None:
    """Stop an account's tokens, sign-ins and subscriptions. Lists its jobs, and the teams left with no owner."""
    left = ask(_LEFT_BEHIND, name=username)
    if dry_run:
        _print_left_behind(username, left)
        print("Nothing was changed.")
        return
    with redirect_stdout(sys.stderr):  # Scripts read only the outcome.
        _print_left_behind(username, left)
    has_jobs = left["jobs"]["totalCount"] > 0
    if cancel_jobs is None and has_jobs and sys.stdin.isatty() and sys.stdout.isatty():
        cancel_jobs = typer.confirm("Cancel all their jobs, and any that they submit meanwhile?")
    with working("Cancelling") if cancel_jobs else nullcontext():
        cancelled = ask(_DISABLE, name=username, cancel=bool(cancel_jobs))["cancelledJobs"]
    print(plain(f"{username} is disabled."))
    if cancel_jobs:
        print(f"Cancelled {count(cancelled, 'job')}.")
    elif has_jobs:
        say("Their running jobs go on, and waiting ones stay waiting. To end them, repeat this with --cancel-jobs.")


def _print_left_behind(username: str, left: dict[str, Any]) -> None:
    if total := left["jobs"]["totalCount"]:
        shown = left["jobs"]["nodes"]
        print(plain(f"{username} has {count(total, 'unfinished job')}, {left['runningJobs']:,} of them running:"))
        rows = ((job["id"], job["name"], job["state"].lower(), job["gpus"], job["project"]) for job in shown)
        print_table(("ID", "NAME", "STATE", "GPUS", "PROJECT"), rows, ("ID", "GPUS"))
        if total > len(shown):
            print(f"And {total - len(shown):,} more.")
    if teams := ", ".join(team["key"] for team in left["teamsWithoutOwner"]):
        print(f"Teams left with no owner: {teams}. Name one with `allot admin member-add TEAM USER --role owner`.")


@admin_commands.command()
def user_enable(username: str) -> None:
    """Let a disabled account be used again."""
    _update(username, {"enabled": True}, "is enabled")


def _update(username: str, changes: dict[str, Any], outcome: str) -> None:
    mutation = (
        "mutation($name: String!, $input: UserInput!) { updateUser(username: $name, input: $input) { username } }"
    )
    ask(mutation, name=username, input=changes)
    print(plain(f"{username} {outcome}."))
