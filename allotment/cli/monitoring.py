"""`allot admin` for background tasks, the watchdog's findings, warnings and the soft-mode report."""

import time
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, pages
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table
from allotment.cli.times import SPAN_FROM, SPAN_TO
from allotment.client import AllotmentError

admin_commands = typer.Typer()

_TASKS = "{ backgroundTasks { name everySeconds lastStartedAt lastEndedAt succeeded outcome nextRunAt requested } }"
_FINDINGS = """query($open: Boolean!, $after: String) { findings(openOnly: $open, first: 500, after: $after) {
    nodes { id kind message gpus certain stopped foundAt clearedAt job { id user { username } } }
    pageInfo { hasNextPage endCursor } } }"""
_SOFT_MODE_REPORT = """query($from: String, $to: String) { softModeReport(from: $from, to: $to) {
    refused held byUser { ...line } byTeam { ...line } byLimit { ...line } lines { ...line } } }
    fragment line on SoftModeLine { username teamKey code limitTeamKey series refused held lastAt }"""


@admin_commands.command()
def tasks(
    run: Annotated[str | None, typer.Option(metavar="TASK", help="Run this one now, and wait for it.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the background tasks: last run, outcome and next run."""
    found = ask(_TASKS) if run is None else [_run_now(run)]
    if as_json:
        print_json(found)
    else:
        print_table(("TASK", "LAST RUN", "OUTCOME", "NEXT RUN"), map(_task_row, found))
    if run is not None and not found[0]["succeeded"]:
        raise AllotmentError(f"The task {run} failed.")


def _task_row(task: dict[str, Any]) -> list[object]:
    outcome = f"Failed: {task['outcome']}" if task["succeeded"] is False else task["outcome"]
    return [task["name"], local_time(task["lastStartedAt"]) or "never", outcome, local_time(task["nextRunAt"])]


def _run_now(name: str) -> dict[str, Any]:
    ask("mutation($name: String!) { runBackgroundTask(name: $name) { name } }", name=name)
    while True:
        time.sleep(0.5)
        task: dict[str, Any] = next(each for each in ask(_TASKS) if each["name"] == name)
        if not task["requested"]:
            return task
        if not ask("{ scheduler { hasLeader } }")["hasLeader"]:
            raise AllotmentError(f"No server is leading at present. The task {name} will run when one does.")


@admin_commands.command()
def findings(
    cleared_too: Annotated[bool, typer.Option("--all", help="Those that have cleared too.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="At most this many, newest first.")] = 200,
    as_json: AsJson = False,
) -> None:
    """List what the watchdog has found: over-use, work with no job, and idle GPUs."""
    found = list(islice(pages(_FINDINGS, open=not cleared_too), limit))
    if as_json:
        print_json(found)
    elif found:
        print_table(("FOUND", "CLEARED", "KIND", "USER", "WHAT"), map(_finding_row, found))
    else:
        print("No findings." if cleared_too else "No open findings. --all shows those that have cleared.")


def _finding_row(finding: dict[str, Any]) -> list[object]:
    times = local_time(finding["foundAt"]), local_time(finding["clearedAt"])
    return [*times, finding["kind"].lower(), finding["job"] and finding["job"]["user"]["username"], finding["message"]]


@admin_commands.command()
def warnings(as_json: AsJson = False) -> None:
    """List what puts a team's guarantee at risk."""
    found = ask("{ guaranteeRisks { code message teamKey project series guaranteed available } }")
    if as_json:
        print_json(found)
    else:
        print("\n".join(plain(risk["message"]) for risk in found) or "No guarantee is at risk.")


@admin_commands.command("soft-mode-report")
def soft_mode_report(
    since: Annotated[str | None, SPAN_FROM] = None,
    until: Annotated[str | None, SPAN_TO] = None,
    as_json: AsJson = False,
) -> None:
    """Show what would have been refused or held while enforcement was off."""
    report = ask(_SOFT_MODE_REPORT, **{"from": since, "to": until})
    if as_json:
        print_json(report)
        return
    if report["lines"]:
        rows = [
            (line["username"], line["teamKey"], _limit(line), line["refused"], line["held"], local_time(line["lastAt"]))
            for line in report["lines"]
        ]
        print_table(("USER", "TEAM", "LIMIT", "REFUSED", "HELD", "LAST"), rows, ("REFUSED", "HELD"))
    print(f"Jobs that would have been refused: {report['refused']:,}. Held: {report['held']:,}.")


def _limit(line: dict[str, Any]) -> str:
    series = f" on {line['series']}" if line["series"] else ""
    return f"{line['code']}{series}" + (f" of team {line['limitTeamKey']}" if line["limitTeamKey"] else "")
