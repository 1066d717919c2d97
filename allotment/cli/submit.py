"""`allot submit`."""

import json
import math
import os
import sys
import time
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import httpx
import typer

from allotment.cli.follow import follow_job
from allotment.cli.output import AsJson, plain, print_json, prospects
from allotment.cli.sweep import read_sweep
from allotment.client.api import ApiError, Unreachable, ask
from policy.model.errors import Invalid
from policy.model.units import format_cents

commands = typer.Typer()

_BATCH = 1000
_BATCH_BYTES = 9_000_000
_BATCH_VALUES = 190_000
_TRIES = 30
_MAY_HAVE_ARRIVED = httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError
_NOT_APPLIED = "launch { notApplied { message } }"
_CHECK = """query($input: SubmitJobInput!) { checkJob(input: $input) {
    queuePlace forecast { expectedStart status assumptions message } notApplied { option message }
    admitted gpus pricePerHour team { key } reasons { code message } overlookedReasons { code message } } }"""


class Mode(StrEnum):
    GANG = "gang"
    DRIVER = "driver"


@commands.command(context_settings={"allow_interspersed_args": False})
def submit(
    project: Annotated[str, typer.Option(help="Decides which team pays.")],
    profile: Annotated[str, typer.Option(help="A series of GPUs, or a named profile.")],
    command: Annotated[list[str] | None, typer.Argument(metavar="-- CMD...", help="No shell is involved.")] = None,
    gpus: Annotated[int | None, typer.Option(help="GPUs on all nodes together, or 0.")] = None,
    nodes: Annotated[int | None, typer.Option(help="By default the fewest that divide the GPUs evenly.")] = None,
    cpus: Annotated[float | None, typer.Option(help="On each node. By default its GPUs' share.")] = None,
    memory_gb: Annotated[float | None, typer.Option(help="On each node. By default its GPUs' share.")] = None,
    name: Annotated[str | None, typer.Option(help="Everyone can see it.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="A tag, to act on jobs together later.")] = None,
    workdir: Annotated[Path | None, typer.Option(help="By default the job's run directory.")] = None,
    env: Annotated[list[str] | None, typer.Option(metavar="K=V", help="A variable; K alone passes on yours.")] = None,
    image: Annotated[str | None, typer.Option(help="On Kubernetes, the image.")] = None,
    mode: Annotated[Mode, typer.Option(help="On Ray: once on each node, or once as a Ray driver.")] = Mode.GANG,
    runtime_env: Annotated[str | None, typer.Option(metavar="JSON", help="A Ray runtime environment.")] = None,
    time_limit: Annotated[str | None, typer.Option(help="Such as 6h, over all attempts.")] = None,
    grace: Annotated[str | None, typer.Option(help="Such as 5m, between SIGTERM and SIGKILL.")] = None,
    no_borrow: Annotated[bool, typer.Option("--no-borrow", help="Start only within the team's guarantee.")] = False,
    resumable: Annotated[
        bool | None, typer.Option(help="It continues from its own checkpoint, so may go ahead now and give way later.")
    ] = None,
    wait_for_quota: Annotated[bool, typer.Option("--wait-for-quota", help="Queue it past a personal limit.")] = False,
    from_file: Annotated[
        Path | None, typer.Option("--from", help="A sweep: one job a line, waiting for quota.")
    ] = None,
    shell: Annotated[bool, typer.Option("--shell", help="With --from: have sh run each line.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and submit nothing.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Show its output, and exit as it does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Queue a job, and print its id."""
    if bool(command) == bool(from_file):
        raise Invalid("Give either a command, after --, or --from FILE.")
    if follow and from_file:
        raise Invalid("--follow shows one job. Watch a sweep with `allot queue --watch`.")
    if shell and not from_file:
        raise Invalid("--shell goes with --from. For one job, write: -- sh -c '…'")
    if not all(map(math.isfinite, (cpus or 0, memory_gb or 0))):
        raise Invalid("--cpus and --memory-gb take numbers.")
    stated = {
        "project": project,
        "profile": profile,
        "gpus": gpus,
        "nodes": nodes,
        "cpus": cpus,
        "memoryGb": memory_gb,
        "name": name,
        "labels": label,
        "workdir": workdir and str(workdir.absolute()),
        "env": [_variable(text) for text in env or ()],
        "image": image,
        "mode": mode.name,
        "runtimeEnv": runtime_env and _json_object(runtime_env),
        "timeLimit": time_limit,
        "gracePeriod": grace,
        "noBorrow": no_borrow,
        "resumable": resumable,
        "waitForQuota": wait_for_quota or bool(from_file),
    }
    shared = {key: value for key, value in stated.items() if value is not None}
    inputs = [shared | {"command": command}]
    if from_file:
        lines, file_name = read_sweep(from_file, shell=shell), plain(from_file.name)[:100]
        inputs = [{"name": f"{file_name}:{number}"} | shared | {"command": each} for number, each in lines.items()]
    if dry_run:
        _preview(inputs, as_json)
        return
    jobs = _send(inputs, as_json)
    if follow:
        raise typer.Exit(follow_job(jobs[0]["id"]))
    if not from_file and not as_json:
        for reason in jobs[0]["gateReasons"]:
            print(f"Waiting: {plain(reason['message'])}", file=sys.stderr)


def _send(inputs: list[dict[str, Any]], as_json: bool) -> list[dict[str, Any]]:
    fields = "id" if len(inputs) > 1 else f"id name state gateReasons {{ code message }} {_NOT_APPLIED}"
    mutation = f"mutation($inputs: [SubmitJobInput!]!) {{ submitJobs(inputs: $inputs) {{ {fields} }} }}"
    jobs: list[dict[str, Any]] = []
    for batch in _batches(inputs):
        start = len(jobs)
        try:
            jobs += _send_once(mutation, batch)
        except ApiError as error:
            if not jobs:
                raise
            raise ApiError(f"The first {start:,} jobs were submitted. The next batch failed: {error}") from None
        if not as_json:
            print(*(job["id"] for job in jobs[start:]), sep="\n", flush=True)
    first = (
        jobs[0] if len(jobs) == 1 else ask(f"query($id: ID!) {{ job(id: $id) {{ {_NOT_APPLIED} }} }}", id=jobs[0]["id"])
    )
    for each in first.pop("launch")["notApplied"]:
        print(plain(each["message"]), file=sys.stderr)
    if as_json:
        print_json(jobs)
    return jobs


def _batches(inputs: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """A thousand jobs each, or fewer where so many would pass what one request may hold."""
    texts = [json.dumps(job) for job in inputs]
    longest, most_values = max(map(len, texts)), max(text.count(",") + text.count("{") for text in texts)
    size = max(1, min(_BATCH, _BATCH_BYTES // longest, _BATCH_VALUES // most_values))
    return (inputs[start : start + size] for start in range(0, len(inputs), size))


def _send_once(mutation: str, batch: list[dict[str, Any]]) -> Any:
    """The server may have stored a batch and died before answering. Keys make it safe to send again."""
    keyed = [job | {"idempotencyKey": uuid4().hex} for job in batch]
    for tries in range(_TRIES):
        try:
            return ask(mutation, inputs=keyed)
        except Unreachable as error:
            if not tries and not isinstance(error.__cause__, _MAY_HAVE_ARRIVED):
                raise
            time.sleep(1)
    raise ApiError("The server went away before it answered. Look in `allot queue` before submitting again.")


def _preview(inputs: list[dict[str, Any]], as_json: bool) -> None:
    check = ask(_CHECK, input=inputs[0])
    if as_json:
        print_json(check | {"commands": [each["command"] for each in inputs]})
    else:
        subject = "It" if len(inputs) == 1 else f"The first of {len(inputs):,} jobs"
        fate = "be refused" if not check["admitted"] else "wait" if check["reasons"] else "start at once"
        price = f", and cost {format_cents(int(check['pricePerHour']))} an hour" if check["pricePerHour"] else ""
        print(f"{subject} would {fate}{price if check['admitted'] else ''}.")
        for reason in check["reasons"]:
            print(f"  {plain(reason['message'])}")
        for line in prospects(check):
            print(f"  {line}")
        for reason in check["overlookedReasons"]:
            print(f"  Not enforced: {plain(reason['message'])}")
        for each in check["notApplied"]:
            print(f"  {plain(each['message'])}")
    if not check["admitted"]:
        raise typer.Exit(1)


def _variable(text: str) -> dict[str, str]:
    name, equals, value = text.partition("=")
    if not equals and name not in os.environ:
        raise Invalid(f"--env {name}: write {name}=VALUE, or set {name} to pass it on.")
    return {"name": name, "value": value if equals else os.environ[name]}


def _json_object(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise Invalid(f"--runtime-env is not JSON: {error}.") from None
