"""A submission as its sender wrote it, and the checks that need neither the configuration nor the queue."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from pydantic_core import to_json

from backends.environment import check_output_name, check_user_variables, runtime_variables
from backends.interface import Backend
from policy.model.errors import Invalid, OverLimit
from policy.model.specs import JobSpec, LaunchMode, Program
from policy.model.text import check_text
from services.core.job_records import program_as_json

MAX_NAME_LENGTH = 200
MAX_LABELS = 20
MAX_LAUNCH_BYTES = 100_000

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class JobRequest(NamedTuple):
    spec: JobSpec
    idempotency_key: str | None = None
    retry_of: int | None = None
    submitter: str | None = None
    """For a retry. By default whoever sends it."""
    first_try: int | None = None
    indexes: tuple[int, ...] = ()
    """Makes it an array."""
    after: tuple[tuple[str, bool], ...] = ()
    """Jobs, arrays and labels as they were named, each with whether it must succeed."""
    run_dir_of: str | None = None
    once: bool = False
    """A retry that is refused if the job has a later try."""


def check_request(request: JobRequest, backend: type[Backend]) -> int:
    """What needs no lock. Returns the size of its program in bytes."""
    _check_names(request.spec, request.idempotency_key)
    _check_program(request.spec, backend)
    _check_combination(request)
    if (size := len(to_json(program_as_json(request.spec)))) > MAX_LAUNCH_BYTES:
        raise OverLimit(f"A job's command and environment may take {MAX_LAUNCH_BYTES:,} bytes.", field="command")
    return size


def _check_names(spec: JobSpec, idempotency_key: str | None) -> None:
    if len(spec.labels) > MAX_LABELS:
        raise OverLimit(f"A job may have at most {MAX_LABELS} labels.", field="labels")
    texts = ("name", spec.name), ("idempotencyKey", idempotency_key), ("image", spec.image)
    for name, text in *texts, *(("labels", label) for label in spec.labels):
        if text is not None:
            check_text(text, name, MAX_NAME_LENGTH)


def _check_combination(request: JobRequest) -> None:
    spec = request.spec
    if spec.interactive and (request.indexes or spec.resumable):
        raise Invalid("An interactive job cannot be an array, or resumable.", field="interactive")
    if spec.upload and request.run_dir_of:
        raise Invalid("An upload goes into a new run directory, and not into another job's.", field="upload")
    if spec.upload is not None and not re.fullmatch("[0-9a-f]{64}", spec.upload):
        raise Invalid("upload is not an id that /files/uploads gave.", field="upload")
    if spec.upload and (spec.runtime_env or {}).get("working_dir"):
        raise Invalid("Give either an upload or a runtime environment's working_dir.", field="upload")
    if spec.output is not None:
        check_text(spec.output, "output", 4000)
        check_output_name(spec.output, is_task=bool(request.indexes) or spec.array_index is not None)


def _check_program(spec: Program, backend: type[Backend]) -> None:
    if not spec.command or not spec.command[0]:
        raise Invalid("command must name a program.", field="command")
    for name in spec.env:
        if not _VARIABLE_NAME.fullmatch(name):
            raise Invalid(f"env: {name[:MAX_NAME_LENGTH]!r} is not the name of a variable.", field="env")
    check_user_variables(spec.env, runs_ray=backend.runs_ray)
    if spec.workdir is not None and not spec.workdir.startswith("/"):
        raise Invalid("workdir must be an absolute path.", field="workdir")
    if spec.runtime_env is not None and not isinstance(spec.runtime_env, dict):
        raise Invalid("runtimeEnv must be an object.", field="runtimeEnv")
    if not backend.runs_ray and (spec.runtime_env or spec.mode is LaunchMode.DRIVER):
        name = "runtimeEnv" if spec.runtime_env else "mode"
        raise Invalid(f"{name}: the {backend.name} backend does not run jobs on Ray.", field=name)
    parts = {"command": spec.command, "env": spec.env, "workdir": spec.workdir, "runtimeEnv": spec.runtime_env}
    for name, part in parts.items():
        if part and not is_storable(part):
            raise Invalid(f"{name} holds a NUL, broken Unicode, NaN, or values nested too deeply.", field=name)
    runtime_variables(spec.runtime_env)


def is_storable(value: object, depth: int = 10) -> bool:
    if isinstance(value, str):
        return not UNSTORABLE.search(value)
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    return not isinstance(value, list | tuple) or (depth > 0 and all(is_storable(each, depth - 1) for each in value))
