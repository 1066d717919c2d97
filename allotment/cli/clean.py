"""`allot clean`."""

import sys
import time
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, pages
from allotment.cli.output import local_time, plain, print_json, print_table
from allotment.client import AllotmentError
from policy.model.errors import Invalid
from policy.model.text import count
from policy.model.units import format_bytes, parse_duration, to_datetime

commands = typer.Typer()

_BATCH = 1000
_RUN_DIRECTORIES = """query($filter: RunDirectoryFilter, $after: String) {
    runDirectories(filter: $filter, first: 500, after: $after) {
        nodes { job { id name state endedAt } path bytes logBytes sharedWith }
        pageInfo { hasNextPage endCursor } } }"""
_REMOVE = """mutation($ids: [ID!]!, $logs: Boolean!) {
    removeRunDirectories(jobIds: $ids, logs: $logs) { removedJobIds remainingJobIds freedBytes } }"""


@commands.command()
def clean(
    jobs: Annotated[list[str] | None, typer.Argument(metavar="[JOB]...", help="By default all of yours.")] = None,
    label: Annotated[str | None, typer.Option(help="Only jobs with this label.")] = None,
    older_than: Annotated[str | None, typer.Option(help="Only jobs that ended this long ago, such as 30d.")] = None,
    user: Annotated[str | None, typer.Option(help="Another person's jobs, for admins.")] = None,
    logs: Annotated[bool, typer.Option("--logs", help="Remove whole logs, and keep no end of them.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove all that are listed without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Only list them, as JSON.")] = False,
) -> None:
    """Remove the run directories of finished jobs and shorten their long logs, after asking which."""
    if yes and as_json:
        raise Invalid("--json only lists, so it does not go with --yes.")
    wanted = {"user": user, "jobIds": jobs or None, "label": label, "logs": logs}
    if older_than is not None:
        ended_before = time.time_ns() // 1000 - parse_duration(older_than, "--older-than")
        wanted["endedBefore"] = to_datetime(ended_before).isoformat()
    found = sorted(pages(_RUN_DIRECTORIES, filter=wanted), key=_freed)
    if as_json:
        print_json(found)
    elif not found:
        print("No such finished job has a run directory.")
    else:
        print_table(
            ("JOB", "NAME", "STATE", "ENDED", "SIZE", "LOGS", "PATH"),
            map(_directory_row, found),
            ["JOB", "SIZE", "LOGS"],
        )
        print(f"{count(len(found), 'job')}, {format_bytes(sum(map(_freed, found)))}.")
        listed = [each["job"]["id"] for each in found]
        if not dry_run:
            _remove(listed if yes else _choose(listed), logs)


def _freed(found: dict[str, Any]) -> float:
    return float(found["bytes"] + found["logBytes"])


def _directory_row(found: dict[str, Any]) -> list[object]:
    job = found["job"]
    sizes = format_bytes(found["bytes"]), format_bytes(found["logBytes"]) if found["logBytes"] else None
    name = job["name"] + f", and {count(found['sharedWith'], 'later job')}" * bool(found["sharedWith"])
    return [job["id"], name, job["state"].lower(), local_time(job["endedAt"]), *sizes, found["path"]]


def _choose(listed: list[str]) -> list[str]:
    print("A run directory may hold the only copy of a model, and cannot be brought back.")
    print("Remove which? Type their jobs' ids, or all; Enter keeps them: ", end="", flush=True)
    if not (answer := sys.stdin.readline()):
        print()
        raise Invalid("Nothing was removed, since there was no answer. In a script, give --yes.")
    words = answer.lower().replace(",", " ").split()
    if words in (["all"], ["y"], ["yes"]):
        return listed
    if words in (["n"], ["no"], ["none"]):
        return []
    if unknown := [word for word in words if word not in listed]:
        raise Invalid(f"Nothing was removed: {plain(unknown[0])} is not one of the jobs listed.")
    return words


def _remove(ids: list[str], logs: bool) -> None:
    results = [ask(_REMOVE, ids=ids[start : start + _BATCH], logs=logs) for start in range(0, len(ids), _BATCH)]
    removed, freed = sum(len(each["removedJobIds"]) for each in results), sum(each["freedBytes"] for each in results)
    print(f"Cleaned {count(removed, 'job')}, which freed {format_bytes(freed)}." if ids else "Nothing was removed.")
    if remaining := [id for each in results for id in each["remainingJobIds"]]:
        raise AllotmentError(f"The server's account may not remove some files of these jobs: {', '.join(remaining)}.")
