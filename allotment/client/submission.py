"""A job as the API takes it, and sending many of them so that none arrives twice."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypedDict

from allotment.client.connection import Connection
from allotment.client.errors import AllotmentError, Unreachable

MAX_BATCH = 1000
_BATCH_BYTES = 9_000_000
_BATCH_VALUES = 190_000
_TRIES = 30
_NAMES = {"grace": "gracePeriod", "begin": "beginAt", "inside": "runDirOf"}
# What Allotment sets itself, one's token, and what is true only of this computer and this sign-in.
_NOT_FROM_HERE = re.compile(
    r"ALLOT_(?!URL$).*|(CUDA|NVIDIA)_VISIBLE_DEVICES|NNODES|NODE_RANK|MASTER_(ADDR|PORT)|RAY_.*|SLURM_.*"
    r"|SSH_.*|TMUX.*|STY|DISPLAY|DBUS_.*|XDG_(RUNTIME_DIR|SESSION_.*)|HOSTNAME|(OLD)?PWD|SHLVL|_"
)


class JobOptions(TypedDict, total=False):
    """As the flags of `allot submit`. `inside` is --in, and durations are texts such as 6h."""

    project: str
    profile: str
    gpus: int
    nodes: int
    cpus: float
    memory_gb: float
    name: str
    labels: Sequence[str]
    env: Mapping[str, str]
    workdir: str | Path
    here: bool
    upload: bool | str | Path
    """True for the present directory."""
    inside: object
    output: str | Path
    image: str
    mode: Literal["gang", "driver"]
    runtime_env: Mapping[str, Any]
    time_limit: str
    grace: str
    no_borrow: bool
    resumable: bool
    wait_for_quota: bool
    interactive: bool
    array: str
    after: Sequence[object]
    """Jobs, their ids, or labels."""
    after_any: Sequence[object]
    begin: datetime


def job_input(options: JobOptions) -> dict[str, Any]:
    """All but the command and the upload."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - JobOptions.__annotations__:
        raise TypeError(f"A job has no option {min(unknown)}.")
    if missing := [name for name in ("project", "profile") if name not in given]:
        raise AllotmentError(f"A job needs a {missing[0]}.", field=missing[0])
    here, upload, inside = given.pop("here", False), given.pop("upload", False), given.get("inside")
    if upload and (here or inside or "workdir" in given):
        raise AllotmentError("An upload is the job's working directory: leave out here, workdir and in.")
    env = {**(environment_here() if here else {}), **given.get("env", {})}
    given["env"] = [{"name": name, "value": value} for name, value in env.items()]
    if here or "workdir" in given:
        given["workdir"] = str(Path(given.get("workdir", ".")).absolute())
    if "output" in given:
        # A job that runs in an upload or in another job's directory writes it there, and not here.
        is_remote = (upload or inside) and "workdir" not in given
        folder = "" if is_remote else os.getcwd().replace("%", "%%")
        given["output"] = os.path.join(folder, given["output"])
    converters: dict[str, Any] = {"mode": str.upper, "inside": _named, "begin": lambda at: at.astimezone().isoformat()}
    converters |= dict.fromkeys(("after", "after_any", "labels"), _all_named)
    return {
        _NAMES.get(name) or camel_case(name): converters.get(name, lambda v: v)(value) for name, value in given.items()
    }


def environment_here() -> dict[str, str]:
    """Without exported shell functions, and values that are not text, which a job's variables cannot hold."""
    return {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) and not _NOT_FROM_HERE.fullmatch(name)
        if not re.search("[\ud800-\udfff]", value)
    }


def send(
    connection: Connection, inputs: list[dict[str, Any]], fields: str, *, as_sweep: bool = False
) -> Iterator[list[dict[str, Any]]]:
    """The jobs of each batch, as it is stored. `fields` include the id."""
    mutation = f"""mutation($inputs: [SubmitJobInput!]!, $asSweep: Boolean!, $sweepId: ID) {{
        submitJobs(inputs: $inputs, asSweep: $asSweep, sweepId: $sweepId) {{ {fields} }} }}"""
    sent, sweep_id = 0, None
    for batch in _batches(inputs):
        try:
            jobs = _send_once(connection, mutation, batch, asSweep=as_sweep, sweepId=sweep_id)
        except AllotmentError as error:
            if sent:
                error.args = (f"The first {sent:,} jobs were submitted. The next batch failed: {error}",)
            raise
        sent, sweep_id = sent + len(jobs), sweep_id or (jobs[0]["id"] if as_sweep else None)
        yield jobs


def _batches(inputs: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """A thousand jobs each, or fewer where so many would pass what one request may hold."""
    texts = [json.dumps(job) for job in inputs]
    longest, most_values = max(map(len, texts)), max(text.count(",") + text.count("{") for text in texts)
    size = max(1, min(MAX_BATCH, _BATCH_BYTES // longest, _BATCH_VALUES // most_values))
    return (inputs[start : start + size] for start in range(0, len(inputs), size))


def _send_once(connection: Connection, mutation: str, batch: list[dict[str, Any]], **more: object) -> Any:
    """The server may have stored a batch and died before answering. Keys make it safe to send again."""
    keyed = [job | {"idempotencyKey": os.urandom(16).hex()} for job in batch]
    for tries in range(_TRIES):
        try:
            return connection.ask(mutation, inputs=keyed, **more)
        except Unreachable as error:
            if not tries and not error.may_have_arrived:
                raise
            time.sleep(1)
    raise Unreachable("The server went away before it answered. Look in `allot queue` before submitting again.")


def _named(job: object) -> str:
    return str(getattr(job, "id", job))


def _all_named(given: object) -> list[str]:
    """A single string or job counts as a list of one."""
    return list(map(_named, given if isinstance(given, list | tuple | set) else [given]))


def camel_case(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)
