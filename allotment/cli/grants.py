"""`allot budgets`, and the commands that give grants."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, connection
from allotment.cli.options import require_some
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table
from policy.config.values import InputValue, Raw
from policy.model.units import format_cents, format_money

commands = typer.Typer()
admin_commands = typer.Typer()

_RATE = "runRate { perHour runsOutAt }"
_GRANT = f"name team project amount firstDay lastDay inForce spent {_RATE}"
_LIST = f"""query($team: String, $all: Boolean!) {{ settings {{ currency enforce }}
    teams {{ key monthlyBudget spentThisMonth budgetRaise {{ usual until }} {_RATE} }}
    grants(team: $team, includePast: $all) {{ {_GRANT} }} }}"""
_AMOUNT = typer.Option(help="For the whole time, such as 20000.00.")
_FIRST_DAY = typer.Option("--first-day", "--from", metavar="DATE", help="Its first day, such as 2027-01-01.")
_LAST_DAY = typer.Option("--last-day", "--to", metavar="DATE", help="Its last day, which is included.")


@commands.command()
def budgets(
    team: Annotated[str | None, typer.Option(help="Only this team's, and its projects'.")] = None,
    past_too: Annotated[bool, typer.Option("--all", help="Grants that are over too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the budgets and grants that you may see, and when each runs out at the present rate."""
    answer = connection().ask_all(_LIST, team=team, all=past_too)
    shown = (each for each in answer["teams"] if each["monthlyBudget"] and each["spentThisMonth"])
    found = {"budgets": [each for each in shown if team in (None, each["key"])], "grants": answer["grants"]}
    if as_json:
        print_json(found)
    elif any(found.values()):
        numbers = f"AMOUNT ({answer['settings']['currency']})", "SPENT", "AN HOUR"
        print_table(("WHAT", "FOR", "WHEN", *numbers, "RUNS OUT"), _rows(**found), numbers)
        if not answer["settings"]["enforce"]:
            print("They are not enforced at present.")
    else:
        print("There are no budgets or grants that you may see.")


def _rows(budgets: list[dict[str, Any]], grants: list[dict[str, Any]]) -> Iterator[tuple[object, ...]]:
    for team in budgets:
        when = "this month"
        if raised := team["budgetRaise"]:
            when += f"; {format_cents(int(raised['usual']))} from {local_time(raised['until'])}"
        yield "budget", f"team {team['key']}", when, *_money(team["monthlyBudget"], team["spentThisMonth"], team)
    for grant in grants:
        yield f"grant {grant['name']}", _holder(grant), _dates(grant), *_money(grant["amount"], grant["spent"], grant)


def _money(amount: str, spent: str, holder: dict[str, Any]) -> tuple[str, ...]:
    rate = holder["runRate"]
    end = "spent" if int(spent) >= int(amount) else local_time(rate["runsOutAt"]) or "-"
    return *(format_cents(int(micros)) for micros in (amount, spent, rate["perHour"])), end


def _holder(grant: dict[str, Any]) -> str:
    return f"team {grant['team']}" if grant["team"] else f"project {grant['project']}"


def _dates(grant: dict[str, Any]) -> str:
    return f"{grant['firstDay']} to {grant['lastDay']}"


@admin_commands.command()
def grant_add(
    name: str,
    amount: Annotated[str, _AMOUNT],
    since: Annotated[str, _FIRST_DAY],
    to: Annotated[str, _LAST_DAY],
    team: Annotated[str | None, typer.Option(help="The team that gets it, with those below it.")] = None,
    project: Annotated[str | None, typer.Option(help="Or the project.")] = None,
) -> None:
    """Give a team or a project an amount between two dates. Once it is spent, their new jobs wait."""
    wanted = {"name": name, "team": team, "project": project, **_terms(amount, since, to)}
    _print_grant(ask(f"mutation($input: GrantInput!) {{ createGrant(input: $input) {{ {_GRANT} }} }}", input=wanted))


@admin_commands.command()
def grant_set(
    name: str,
    amount: Annotated[str | None, _AMOUNT] = None,
    since: Annotated[str | None, _FIRST_DAY] = None,
    to: Annotated[str | None, _LAST_DAY] = None,
) -> None:
    """Change a grant: only the flags given."""
    mutation = f"""mutation($name: String!, $input: GrantChanges!) {{
        updateGrant(name: $name, input: $input) {{ {_GRANT} }} }}"""
    _print_grant(ask(mutation, name=name, input=require_some(_terms(amount, since, to))))


@admin_commands.command()
def grant_delete(name: str) -> None:
    """Delete a grant, and with it the limit. No bill changes."""
    ask("mutation($name: String!) { deleteGrant(name: $name) }", name=name)
    print(plain(f"Deleted the grant {name}."))


def _terms(amount: str | None, since: str | None, to: str | None) -> dict[str, str]:
    flags = (
        ("amount", "--amount", amount, InputValue.money),
        ("firstDay", "--first-day", since, InputValue.day),
        ("lastDay", "--last-day", to, InputValue.day),
    )
    return {name: str(read(InputValue(Raw(text), flag))) for name, flag, text, read in flags if text is not None}


def _print_grant(grant: dict[str, Any]) -> None:
    amounts = f"{format_money(int(grant['amount']))}, of which {format_cents(int(grant['spent']))} is spent"
    print(plain(f"Grant {grant['name']} for {_holder(grant)}, {_dates(grant)}: {amounts}."))
