"""Look at the queue, and act on jobs."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli.follow import follow_job
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table, prospects, table
from allotment.cli.sharing import SHARING, sharing_notes
from allotment.client.api import ApiError, ask, pages, subscribe, transfer
from policy.model.errors import Invalid

commands = typer.Typer()

JobIds = Annotated[list[str] | None, typer.Argument(metavar="JOB...")]
Label = Annotated[str | None, typer.Option(help="Every job with this label on which you may do it.")]

_UNFINISHED = ["QUEUED", "STARTING", "RUNNING", "PAUSED"]
_HEADERS = "ID", "NAME", "USER", "TEAM", "GPUS", "STATE", "PLACE", "EXPECTED START", "WHY"
_BATCH = 1000
_ROW = """id name state gpus series project user { username } team { key } submittedAt pausedBy autoResume exitCode
    message queuePlace forecast { expectedStart status assumptions message }
    reclaimableFrom gateReasons { code message teamKey clearsAt inner { code } }"""
_DETAILS = """attempts { message endedBy isGuest } overlookedReasons { code message }
    launch { notApplied { option message } }"""
_JOBS = """query($filter: JobFilter, $first: Int!, $after: String) {
    jobs(filter: $filter, first: $first, after: $after) { nodes { %s } pageInfo { hasNextPage endCursor } } }"""
_PAUSES = {
    "PAUSED": "Paused by a person, until `allot resume`.",
    "RECLAIMED": "Its borrowed GPUs were needed.",
    "YIELDED": "It gave way to another job.",
    "MOVED": "It was moved, to leave GPUs together for another job.",
    "WINDOW": "Its time window closed.",
    "DRAINED": "Its nodes are being drained.",
    "FAULT": "The server failed on it, and set it aside until `allot resume`. The admins have been told.",
    "RESTORED": "It was stopped because the database was restored from a backup.",
}


@commands.command()
def queue(
    user: Annotated[str | None, typer.Option(help="Only this submitter's.")] = None,
    team: Annotated[str | None, typer.Option(help="Only this team's, and those below it.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    label: Annotated[str | None, typer.Option(help="Only those with this label.")] = None,
    finished_too: Annotated[bool, typer.Option("--all", help="Finished jobs too, newest first.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many. [default: 200; with --json all]")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date until Ctrl-C.")] = False,
    as_json: AsJson = False,
) -> None:
    """List unfinished jobs in queue order, each with why it waits."""
    wanted = {"user": user, "team": team, "project": project, "label": label}
    wanted_states = wanted | {"states": None if finished_too else _UNFINISHED}
    most = limit or (None if as_json else 200)

    def read() -> list[dict[str, Any]]:
        return list(islice(pages(_JOBS % _ROW, filter=wanted_states, first=min(most or 500, 500)), most))

    if watch:
        from rich.live import Live

        with Live(auto_refresh=False) as screen:
            for _, topics in subscribe("subscription { changes }"):
                if {"JOBS", "CONFIG"} & set(topics):
                    screen.update(table(_HEADERS, map(_row, read()), ["ID"]), refresh=True)
    elif as_json:
        print_json(read())
    else:
        print_table(_HEADERS, map(_row, jobs := read()), ["ID"])
        if limit is None and len(jobs) == most:
            typer.echo(f"Only the first {most} are shown; --limit shows more.", err=True)


def _row(job: dict[str, Any]) -> Sequence[object]:
    who = job["user"]["username"], job["team"] and job["team"]["key"]
    progress = job["state"].lower(), job["queuePlace"], local_time(job["forecast"] and job["forecast"]["expectedStart"])
    return job["id"], job["name"], *who, f"{job['gpus']} {job['series']}", *progress, " ".join(_notes(job))


def _notes(job: dict[str, Any]) -> list[str]:
    if job["pausedBy"]:
        return [_PAUSES[job["pausedBy"]], *(["It will resume by itself."] if job["autoResume"] else [])]
    if job["reclaimableFrom"]:
        return [f"Its team is borrowing: it can be reclaimed from {local_time(job['reclaimableFrom'])}."]
    if job["state"] in ("FAILED", "CANCELLED"):
        code = f"Exit code {job['exitCode']}" if job["state"] == "FAILED" and job["exitCode"] else ""
        said = job["message"] or ""
        return [note for note in (f"{code}." if code not in said else "", said) if note]
    return [job["message"]] if job["message"] else [reason["message"] for reason in job["gateReasons"]]


def _find(id: str, fields: str) -> dict[str, Any]:
    job: dict[str, Any] | None = ask(f"query($id: ID!) {{ job(id: $id) {{ {fields} }} }}", id=id)
    if job is None:
        raise ApiError(f"There is no job {id}.")
    return job


@commands.command()
def why(job: str, as_json: AsJson = False) -> None:
    """Say what a job is doing, and everything that it waits for."""
    found = _find(job, f"{_ROW} {_DETAILS} {SHARING}")
    if as_json:
        print_json(found)
        return
    print(plain(f"Job {found['id']} ({found['name']}): {found['state'].lower()}."))
    starting = [found["attempts"][-1]["message"]] if found["state"] == "STARTING" else []
    last_end = found["attempts"][-1]["endedBy"] if found["state"] == "QUEUED" and found["attempts"] else None
    requeued = [f"It has run before. {_PAUSES[last_end]}"] if last_end in _PAUSES.keys() - {"PAUSED", "FAULT"} else []
    overlooked = [f"Not enforced: {reason['message']}" for reason in found["overlookedReasons"]]
    ignored = [each["message"] for each in found["launch"]["notApplied"]] if found["launch"] else []
    notes = *requeued, *_notes(found), *prospects(found), *sharing_notes(found), *starting, *overlooked, *ignored
    for line in filter(None, notes):
        print(f"  {plain(line)}")
    is_said = any(reason["code"] == "NOT_SCHEDULING" for reason in found["gateReasons"])
    if (
        found["state"] in ("QUEUED", "STARTING")
        and not is_said
        and (problem := ask("{ scheduler { problem } }")["problem"])
    ):
        print(f"  {plain(problem)}")


@commands.command()
def logs(
    job: str,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
    tail: Annotated[int, typer.Option(min=0, help="How many of the last lines.")] = 100_000,
    whole: Annotated[bool, typer.Option("--all", help="Every line, in place of --tail.")] = False,
) -> None:
    """Print a job's output, across its attempts."""
    if (path := _find(job, "logPath")["logPath"]) is None:
        raise ApiError("A job's logs are for its submitter, its team and admins.")
    if follow:
        follow_job(job, None if whole else tail)
        return
    with transfer("GET", path, params={} if whole else {"tail": tail}) as reply:
        for text in reply.iter_text():
            print(text, end="")


def _act(verb: str, ids: list[str] | None, label: str | None) -> None:
    if bool(ids) == bool(label):
        raise Invalid(f"Name the jobs to {verb}, or give --label.")
    action = verb.upper()
    if ids and len(ids) == 1:
        _report(verb, [ask(f"mutation($id: ID!) {{ {verb}Job(id: $id) {{ id state retryOf }} }}", id=ids[0])])
        return
    if not ids:
        wanted = {"label": label, "states": None if verb == "retry" else _UNFINISHED}
        jobs = list(pages(_JOBS % "id state retryOf actions", filter=wanted, first=500))
        # Of a sweep, only what went wrong, and has not been tried again since, is worth running again.
        settled = {job["retryOf"] for job in jobs} | {job["id"] for job in jobs if job["state"] == "SUCCEEDED"}
        ids = [job["id"] for job in jobs if action in job["actions"] and job["id"] not in settled]
        if not ids:
            raise ApiError(f"No job with the label {label} is one that you can {verb}.")
    mutation = (
        "mutation($action: JobAction!, $ids: [ID!]!) { controlJobs(action: $action, ids: $ids) { id state retryOf } }"
    )
    # Last first, or each job stopped would hand its GPUs to the next one in the list.
    ordered = ids[::-1] if verb in ("cancel", "pause") else sorted(ids, key=lambda id: (len(id), id))
    done = 0
    for start in range(0, len(ordered), _BATCH):
        _report(verb, changed := ask(mutation, action=action, ids=ordered[start : start + _BATCH]))
        done += len(changed)
    if done < len(set(ids)) and not label:
        raise ApiError(f"{len(set(ids)) - done} of the jobs were in no state to {verb}, and were left alone.")


def _report(verb: str, jobs: list[dict[str, Any]]) -> None:
    for job in jobs:
        print(
            f"Job {job['id']} is a retry of job {job['retryOf']}."
            if verb == "retry"
            else f"Job {job['id']}: {job['state'].lower()}."
        )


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
def retry(jobs: JobIds = None, label: Label = None) -> None:
    """Submit finished jobs again. With --label, those that failed or were cancelled."""
    _act("retry", jobs, label)
