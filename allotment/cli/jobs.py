"""Look at the queue, and at one job."""

import codecs
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, connection, job_number, pages
from allotment.cli.follow import follow_job
from allotment.cli.gpu_use import JOB_GPU_USE, gpu_use_notes
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table, prospects, say, table
from allotment.cli.sharing import SHARING, sharing_notes
from allotment.client import AllotmentError
from allotment.client.reports import SUMMARY, Summary
from allotment.client.waiting import UNFINISHED
from policy.model.text import count

commands = typer.Typer()

_HEADERS = "ID", "NAME", "USER", "TEAM", "GPUS", "STATE", "PLACE", "EXPECTED START", "WHY"
_ROW = """id name state gpus series project user { username } team { key } submittedAt pausedBy autoResume exitCode
    message queuePlace forecast { expectedStart status assumptions message }
    reclaimableFrom gateReasons { code message teamKey clearsAt inner { code } }"""
_SHOWN = """id name state gpus series user { username } team { key } pausedBy autoResume exitCode message queuePlace
    forecast { expectedStart } reclaimableFrom gateReasons { message }"""
_ARRAY = f"array {{ id name isSweep summary {{ {SUMMARY} }} }}"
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
    "BOOKED": "Another team's booking needed its GPUs.",
    "DRAINED": "Its nodes are being drained.",
    "NODE_FAULT": "Its node or a GPU of it failed.",
    "GPUS_IDLE": "All its GPUs stayed idle for too long, so it is paused until `allot resume`.",
    "FAULT": "The server failed on it, and set it aside until `allot resume`. The admins have been told.",
    "RESTORED": "It was stopped because the database was restored from a backup.",
}
_LASTING = {"PAUSED", "FAULT", "GPUS_IDLE"}


@commands.command()
def queue(
    user: Annotated[str | None, typer.Option(help="Only this submitter's.")] = None,
    team: Annotated[str | None, typer.Option(help="Only this team's, and those below it.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    label: Annotated[str | None, typer.Option(help="Only those with this label.")] = None,
    array: Annotated[str | None, typer.Option(metavar="ID", help="The jobs of this array or sweep.")] = None,
    each: Annotated[bool, typer.Option("--each", help="A row for each job of an array or sweep.")] = False,
    finished_too: Annotated[bool, typer.Option("--all", help="Finished jobs too, newest first.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many. [default: 200; with --json all]")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date until Ctrl-C.")] = False,
    as_json: AsJson = False,
) -> None:
    """List unfinished jobs in queue order, each with why it waits."""
    wanted = {
        "user": user,
        "team": team,
        "project": project,
        "label": label,
        "array": array and array.removesuffix("_all"),
    }
    is_folded = not (each or array or as_json)
    wanted_states = wanted | {"states": None if finished_too or array else UNFINISHED, "foldArrays": is_folded}
    query = _JOBS % f"{_ROW if as_json and not watch else _SHOWN} {_ARRAY * is_folded}"
    most = limit or (None if as_json else 200)

    def read() -> list[dict[str, Any]]:
        return list(islice(pages(query, filter=wanted_states, first=min(most or 500, 500)), most))

    if watch:
        from rich.live import Live

        with Live(auto_refresh=False) as screen:
            for _, topics in connection().subscribe("subscription { changes }"):
                if {"JOBS", "CONFIG"} & set(topics):
                    screen.update(table(_HEADERS, map(_row, read()), ["ID"]), refresh=True)
    elif as_json:
        print_json(read())
    else:
        print_table(_HEADERS, map(_row, jobs := read()), ["ID"])
        if limit is None and len(jobs) == most:
            say(f"Only the first {most} are shown; --limit shows more.")


def _row(job: dict[str, Any]) -> Sequence[object]:
    who = job["user"]["username"], job["team"] and job["team"]["key"]
    if array := job.get("array"):
        summary = Summary(**array["summary"])
        job = job | {
            "id": array["id"] + "_all" * array["isSweep"],
            "name": f"{array['name']} ({count(summary.total, 'job')})",
        }
        job["state"] = str(summary)
    progress = job["state"].lower(), job["queuePlace"], local_time(job["forecast"] and job["forecast"]["expectedStart"])
    return job["id"], job["name"], *who, f"{job['gpus']} {job['series']}", *progress, " ".join(_notes(job))


def _notes(job: dict[str, Any]) -> list[str]:
    if job["pausedBy"] == "NODE_FAULT" and not job["autoResume"]:
        return ["Its nodes or GPUs keep failing, and it may be the cause, so it is paused until `allot resume`."]
    if job["pausedBy"]:
        return [
            _PAUSES.get(job["pausedBy"], f"Paused: {job['pausedBy']}."),
            *(["It will resume by itself."] if job["autoResume"] else []),
        ]
    if job["reclaimableFrom"]:
        return [f"Its team is borrowing: it can be reclaimed from {local_time(job['reclaimableFrom'])}."]
    if job["state"] in ("FAILED", "CANCELLED"):
        code = f"Exit code {job['exitCode']}" if job["state"] == "FAILED" and job["exitCode"] else ""
        said = job["message"] or ""
        return [note for note in (f"{code}." if code not in said else "", said) if note]
    return [job["message"]] if job["message"] else [reason["message"] for reason in job["gateReasons"]]


def _find(id: str, fields: str) -> dict[str, Any]:
    id = job_number(id)
    job: dict[str, Any] | None = ask(f"query($id: ID!) {{ job(id: $id) {{ {fields} }} }}", id=id)
    if job is None:
        raise AllotmentError(f"There is no job {id}.")
    return job


@commands.command()
def why(job: str, as_json: AsJson = False) -> None:
    """Say what a job is doing, and everything that it waits for."""
    found = _find(job, f"{_ROW} {_DETAILS} {SHARING} {JOB_GPU_USE} {_ARRAY}")
    if as_json:
        print_json(found)
        return
    print(plain(f"Job {found['id']} ({found['name']}): {found['state'].lower()}."))
    starting = [found["attempts"][-1]["message"]] if found["state"] == "STARTING" else []
    last_end = found["attempts"][-1]["endedBy"] if found["state"] == "QUEUED" and found["attempts"] else None
    requeued = [f"It has run before. {_PAUSES[last_end]}"] if last_end in _PAUSES.keys() - _LASTING else []
    overlooked = [f"Not enforced: {reason['message']}" for reason in found["overlookedReasons"]]
    ignored = [each["message"] for each in found["launch"]["notApplied"]] if found["launch"] else []
    array = found["array"]
    among = array and f"Of {'sweep' if array['isSweep'] else 'array'} {array['id']}: {Summary(**array['summary'])}."
    use = gpu_use_notes(found)
    notes = among, *requeued, *_notes(found), *prospects(found), *use, *sharing_notes(found), *starting
    for line in filter(None, (*notes, *overlooked, *ignored)):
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
    found = _find(job, "id logPath")
    if (path := found["logPath"]) is None:
        raise AllotmentError("A job's logs are for its submitter, its team and admins.")
    if follow:
        follow_job(found["id"], None if whole else tail)
        return
    with connection().transfer("GET", path, params={} if whole else {"tail": tail}) as reply:
        for text in codecs.iterdecode(reply.stream(), "utf-8", "replace"):
            print(text, end="")
