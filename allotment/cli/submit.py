"""`allot submit`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from allotment.cli import job_flags as flags
from allotment.cli.api import ask, connection
from allotment.cli.follow import follow_job
from allotment.cli.hints import hints
from allotment.cli.output import AsJson, plain, print_json, prospects, say, working
from allotment.cli.sweep import read_sweep
from allotment.cli.times import read_time
from allotment.client.submission import job_input, send
from allotment.client.uploads import files_to_send
from allotment.client.uploads import upload as send_files
from policy.model.errors import Invalid
from policy.model.units import format_cents

commands = typer.Typer()

Awaited = list[str] | None

_NOT_APPLIED = "launch { notApplied { message } }"
_CHECK = """query($input: SubmitJobInput!) { checkJob(input: $input) {
    queuePlace forecast { expectedStart status assumptions message } notApplied { option message }
    admitted gpus pricePerHour team { key } reasons { code detail message } overlookedReasons { code message } } }"""


class Mode(StrEnum):
    GANG = "gang"
    DRIVER = "driver"


@commands.command(context_settings={"allow_interspersed_args": False})
def submit(
    command: Annotated[list[str] | None, typer.Argument(metavar="-- CMD...", help="No shell is involved.")] = None,
    project: flags.Project = None,
    profile: flags.Profile = None,
    gpus: flags.Gpus = None,
    nodes: Annotated[int | None, typer.Option(help="By default the fewest that divide the GPUs evenly.")] = None,
    cpus: flags.Share = None,
    memory_gb: flags.Share = None,
    name: flags.Name = None,
    label: Annotated[list[str] | None, typer.Option(help="A tag, to act on jobs together later.")] = None,
    here: flags.Here = None,
    upload: flags.Upload = None,
    inside: flags.Inside = None,
    workdir: Annotated[Path | None, typer.Option(help="By default the job's run directory.")] = None,
    env: flags.Env = None,
    output: Annotated[str | None, typer.Option(metavar="FILE", help="Add its log to this file. %j is its id.")] = None,
    array: Annotated[str | None, typer.Option(metavar="0-199%8", help="A task for each index, 8 at a time.")] = None,
    after: Annotated[Awaited, typer.Option(metavar="JOB", help="Once this job, array or label has succeeded.")] = None,
    after_any: Annotated[Awaited, typer.Option(metavar="JOB", help="Once it has ended in any way.")] = None,
    begin: Annotated[
        str | None, typer.Option(metavar="TIME", help="Not before 22:00, a date and time, or +2h.")
    ] = None,
    image: flags.Image = None,
    mode: Annotated[Mode, typer.Option(help="On Ray: once on each node, or once as a Ray driver.")] = Mode.GANG,
    runtime_env: Annotated[str | None, typer.Option(metavar="JSON", help="A Ray runtime environment.")] = None,
    time_limit: flags.TimeLimit = None,
    grace: Annotated[str | None, typer.Option(help="Such as 5m, between SIGTERM and SIGKILL.")] = None,
    no_borrow: flags.NoBorrow = False,
    resumable: Annotated[
        bool | None, typer.Option(help="It continues from its own checkpoint, so may go ahead now and give way later.")
    ] = None,
    wait_for_quota: Annotated[bool, typer.Option("--wait-for-quota", help="Queue it past a personal limit.")] = False,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Such as Jupyter: end it when unused, and never restart it.")
    ] = False,
    from_file: Annotated[
        Path | None, typer.Option("--from", help="A sweep: one job a line, waiting for quota.")
    ] = None,
    shell: Annotated[bool, typer.Option("--shell", help="With --from: have sh run each line.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and submit nothing.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Show its output, and exit as it does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Queue a job, and print its id."""
    if bool(command) == bool(from_file):
        raise Invalid("Give either a command, after --, or --from FILE.")
    if follow and (from_file or array):
        raise Invalid("--follow shows one job. Watch many with `allot queue --watch`, or use `allot wait`.")
    if shell and not from_file:
        raise Invalid("--shell goes with --from. For one job, write: -- sh -c '…'")
    options = flags.job_options(
        env,
        project=project,
        profile=profile,
        gpus=gpus,
        nodes=nodes,
        cpus=cpus,
        memory_gb=memory_gb,
        name=name,
        labels=label,
        image=image,
        time_limit=time_limit,
        grace=grace,
        here=here,
        upload=upload,
        inside=inside,
        workdir=workdir,
        output=output,
        array=array,
        after=after,
        after_any=after_any,
        resumable=resumable,
        mode=mode,
        begin=None if begin is None else read_time(begin, "--begin"),
        runtime_env=_json_object(runtime_env) if runtime_env else None,
        no_borrow=no_borrow or None,
        wait_for_quota=wait_for_quota or bool(from_file) or None,
        interactive=interactive or None,
    )
    shared = job_input(options)
    inputs: list[dict[str, Any]] = [shared | {"command": command}]
    if from_file:
        lines, file_name = read_sweep(from_file, shell=shell), plain(from_file.name)[:100]
        inputs = [{"name": f"{file_name}:{number}"} | shared | {"command": each} for number, each in lines.items()]
    files = files_to_send(connection(), Path()) if options.get("upload") else None
    for hint in hints(inputs[0]["command"], options, files):
        say(hint)
    if dry_run:
        preview(inputs, as_json)
        return
    if files:
        with working("Uploading"):
            sent = {"upload": send_files(connection(), Path(), files)}
        inputs = [each | sent for each in inputs]
    job = _send(inputs, as_json)
    if follow:
        raise typer.Exit(follow_job(job["id"]))
    if not from_file and not as_json:
        for reason in job["gateReasons"]:
            say(f"Waiting: {reason['message']}")


def _send(inputs: list[dict[str, Any]], as_json: bool) -> dict[str, Any]:
    """Returns the first job."""
    is_sweep, remarks, jobs = len(inputs) > 1, f"message {_NOT_APPLIED}", []
    fields = "id" if is_sweep else f"id name state gateReasons {{ code message }} {remarks}"
    for batch in send(connection(), inputs, fields, as_sweep=is_sweep):
        jobs += batch
        if not as_json:
            print(*(job["id"] for job in batch), sep="\n", flush=True)
    first = ask(f"query($id: ID!) {{ job(id: $id) {{ {remarks} }} }}", id=jobs[0]["id"]) if is_sweep else jobs[0]
    for each in *first.pop("launch")["notApplied"], {"message": first.pop("message")}:
        if each["message"]:
            say(each["message"])
    if as_json:
        print_json(jobs)
    return jobs[0]


def preview(inputs: list[dict[str, Any]], as_json: bool) -> None:
    check = ask(_CHECK, input=inputs[0])
    if as_json:
        print_json(check | {"commands": [each["command"] for each in inputs]})
    else:
        alone = "Its first task" if "array" in inputs[0] else "It"
        subject = alone if len(inputs) == 1 else f"The first of {len(inputs):,} jobs"
        fate = "be refused" if not check["admitted"] else "wait" if check["reasons"] else "start at once"
        if any(reason["detail"] == "NEVER" for reason in check["reasons"]):
            fate, check["pricePerHour"] = "be cancelled at once", None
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


def _json_object(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise Invalid(f"--runtime-env is not JSON: {error}.") from None
