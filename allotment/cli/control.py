"""Act on jobs, arrays and labels."""

from typing import Annotated, Any

import typer

from allotment.cli.api import ask, connection, job_number, pages
from allotment.cli.output import say
from allotment.client import AllotmentError
from allotment.client.control import control
from allotment.client.submission import MAX_BATCH
from allotment.client.waiting import UNFINISHED
from policy.model.errors import Invalid

commands = typer.Typer()

JobIds = Annotated[list[str] | None, typer.Argument(metavar="JOB...", help="Jobs, arrays, or tasks as 42_7.")]
Label = Annotated[str | None, typer.Option(help="Every job with this label on which you may do it.")]

_LOOKUP_BATCH = 100
_JOBS = """query($filter: JobFilter, $after: String) { jobs(filter: $filter, first: 500, after: $after) {
    nodes { id actions } pageInfo { hasNextPage endCursor } } }"""
_RETRY = """mutation($id: ID!, $keepRunDir: Boolean!, $timeLimit: String, $once: Boolean!) {
    retryJob(id: $id, keepRunDir: $keepRunDir, timeLimit: $timeLimit, once: $once) { id state retryOf } }"""


def _chosen(verb: str, names: list[str] | None, label: str | None) -> tuple[list[str], list[str]]:
    """The jobs that were named one by one, and those of a label or of arrays to which it can be done."""
    if bool(names) == bool(label):
        raise Invalid(f"Name the jobs to {verb}, or give --label.")
    named = [job_number(name) for name in names or () if "_" in name and not name.endswith("_all")]
    ids = [name for name in names or () if "_" not in name]
    arrays = [name for name in names or () if name.endswith("_all")]
    for start in range(0, len(ids), _LOOKUP_BATCH):
        part = {f"j{at}": id for at, id in enumerate(ids[start : start + _LOOKUP_BATCH])}
        fields = " ".join(f"{key}: job(id: ${key}) {{ array {{ id isSweep }} }}" for key in part)
        found = connection().ask_all(f"query({', '.join(f'${key}: ID!' for key in part)}) {{ {fields} }}", **part)
        for key, id in part.items():
            array = found[key] and found[key]["array"]
            (arrays if array == {"id": id, "isSweep": False} else named).append(id)
            if array == {"id": id, "isSweep": True} and len(ids) == 1:
                say(f"Job {id} is only the first of its sweep. {id}_all means all of it.")
    sets = {f"with the label {label}": {"label": label}} if label else {f"of {id}": {"named": id} for id in arrays}
    return named, [id for which, wanted in sets.items() for id in _members(verb, which, wanted)]


def _members(verb: str, which: str, wanted: dict[str, Any]) -> list[str]:
    # Of many, only what went wrong, and has not been tried again since, is worth running again.
    states = {"states": ["FAILED", "CANCELLED"] if verb == "retry" else UNFINISHED, "latestTries": True}
    action = "CANCEL" if verb == "extend" else verb.upper()
    if not (ids := [job["id"] for job in pages(_JOBS, filter=wanted | states) if action in job["actions"]]):
        raise AllotmentError(f"No job {which} is one that you can {verb}.")
    return ids


def _act(verb: str, names: list[str] | None, label: str | None, **retry_options: object) -> None:
    named, members = _chosen(verb, names, label)
    if len(named) == 1 and not members:
        mutation = _RETRY if verb == "retry" else f"mutation($id: ID!) {{ {verb}Job(id: $id) {{ id state }} }}"
        _report(verb, ask(mutation, id=named[0], **retry_options))
        return
    done = set()
    for job in control(connection(), verb.upper(), list(dict.fromkeys([*named, *members])), **retry_options):
        _report(verb, job)
        done.add(job["retryOf" if verb == "retry" else "id"])
    if left := len(set(named) - done):
        raise AllotmentError(f"{left} of the jobs were in no state to {verb}, and were left alone.")


def _report(verb: str, job: dict[str, Any]) -> None:
    if verb == "retry":
        print(f"Job {job['id']} is a retry of job {job['retryOf']}.")
    else:
        print(f"Job {job['id']}: {job['state'].lower()}.")


@commands.command()
def cancel(jobs: JobIds = None, label: Label = None) -> None:
    """End jobs."""
    _act("cancel", jobs, label)


@commands.command()
def pause(jobs: JobIds = None, label: Label = None) -> None:
    """Stop jobs, or keep them from starting, until they are resumed."""
    _act("pause", jobs, label)


@commands.command()
def resume(jobs: JobIds = None, label: Label = None) -> None:
    """Put paused jobs back in their places in the queue."""
    _act("resume", jobs, label)


@commands.command()
def retry(
    jobs: JobIds = None,
    label: Label = None,
    keep_run_dir: Annotated[
        bool, typer.Option("--continue", help="In the same run directory, from its checkpoint.")
    ] = False,
    time_limit: Annotated[str | None, typer.Option(help="Such as 6h, for the retry alone.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Not a job that has been retried already.")] = False,
) -> None:
    """Submit finished jobs again. Of an array or a label, those that failed or were cancelled."""
    _act("retry", jobs, label, keepRunDir=keep_run_dir, timeLimit=time_limit, once=once)


@commands.command()
def extend(
    time_limit: Annotated[str, typer.Option(help="The new total, such as 12h.")],
    jobs: JobIds = None,
    label: Label = None,
) -> None:
    """Raise the time limit of unfinished jobs. Running ones go on undisturbed."""
    ids = [id for part in _chosen("extend", jobs, label) for id in part]
    mutation = "mutation($ids: [ID!]!, $limit: String!) { extendJobs(ids: $ids, timeLimit: $limit) { id } }"
    for start in range(0, len(ids), MAX_BATCH):
        for job in ask(mutation, ids=ids[start : start + MAX_BATCH], limit=time_limit):
            print(f"Job {job['id']} may run for {time_limit} in all.")


@commands.command()
def top(
    jobs: Annotated[list[str], typer.Argument(metavar="JOB...", help="Waiting jobs of one team, in the order wanted.")],
    last: Annotated[bool, typer.Option("--last", help="Put them after the team's other jobs instead.")] = False,
) -> None:
    """Put jobs first among the waiting jobs of a team that you own. No other team's job moves."""
    ids = [job_number(name) for name in jobs]
    mutation = "mutation($ids: [ID!]!, $last: Boolean!) { moveJobs(ids: $ids, last: $last) { id series queuePlace } }"
    for job in ask(mutation, ids=ids, last=last):
        place = job["queuePlace"]
        print(
            f"Job {job['id']} " + (f"has place {place:,} in the queue of {job['series']}." if place else "has started.")
        )
