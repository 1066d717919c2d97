"""Packs a launch, and the code that carries it out, into what Ray's Jobs API takes."""

import base64
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from backends.environment import (
    account_environment,
    check_user_variables,
    job_environment,
    output_file,
    runtime_variables,
)
from backends.interface import Launch
from backends.local.orders import confinement
from backends.ray.remote.protocol import Bundle, Order
from backends.ray_jobs_api import Json
from policy.model.errors import Invalid
from policy.model.specs import LaunchMode
from policy.model.units import GB, SECOND, Instant

_VARIABLE = "ALLOT_RUNNER"
_ENTRYPOINT = "exec python -c '{}import base64,json,os,zlib;exec(zlib.decompress(base64.b64decode({})))'"
# Root must import nothing from its working directory, in which a job's account might write.
_SAFE_PATH = "import sys;sys.path[:]=filter(None,sys.path);"
ENTRYPOINT = _ENTRYPOINT.format("", f'os.environ["{_VARIABLE}"]')
_IN_METADATA = f'json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"])["metadata"]["{_VARIABLE}"]'

_PACKAGES = Path(__file__).resolve().parents[2]
_KEEPER = (
    "backends.run_dir backends.relay backends.local.record backends.local.units backends.local.process_tree"
    " backends.local.spawn backends.local.channel backends.local.agent backends.ray.remote.keeper"
)
_SAMPLER = "backends.gpu_probe backends.ray.remote.protocol backends.ray.remote.sampler"
_RUNNER = (
    "backends.run_dir backends.local.mixer backends.ray.remote.protocol backends.ray.remote.writer"
    " backends.ray.remote.gpu_watch backends.ray.remote.gpu_tally backends.ray.remote.rank backends.ray.remote.calls"
    " backends.ray.remote.leftovers backends.ray.remote.runner"
)
_LOADER = """
import sys, types
for name, source in {sources!r}:
    for package in [name.rsplit(".", depth)[0] for depth in range(name.count("."), -1, -1)]:
        sys.modules.setdefault(package, types.ModuleType(package))
    exec(compile(source, name, "exec"), vars(sys.modules[name]))
main = sys.modules[name].main
"""
_LARGEST = 111_000
"""Ray hands a runtime environment to each worker as one argument, and Linux allows an argument 128 KB."""
_CLEAN_UP_SECONDS = 120


@cache
def _program(modules: str) -> str:
    """Source that needs no files, and defines the last module's `main`."""
    sources = [(name, (_PACKAGES / f"{name.replace('.', '/')}.py").read_text()) for name in modules.split()]
    return _LOADER.format(sources=sources)


def runtime_env(
    launch: Launch,
    submission_id: str,
    node_labels: Sequence[Mapping[str, str]],
    start_by: Instant,
    in_pods: bool = False,
) -> Json:
    """`node_labels` selects the node of each share. Raises Invalid if it could never run."""
    own = dict(launch.runtime_env or {})
    variables = runtime_variables(own)
    check_user_variables(launch.env, runs_ray=True)
    gang = launch.mode is LaunchMode.GANG
    extras = {"CPU": launch.cpus, "memory": launch.memory_gb and int(launch.memory_gb * GB)}
    order = Order(
        submission_id=submission_id,
        command=list(launch.command),
        env=variables | job_environment(launch),
        run_dir=str(launch.run_dir),
        # Ray starts its workers in the copy that it makes of a runtime environment's `working_dir`.
        workdir=(launch.workdir or ".") if own.get("working_dir") else str(launch.run_dir / (launch.workdir or "")),
        output=output_file(launch),
        gang=gang,
        in_pods=in_pods,
        bundles=[
            Bundle(resources=_resources(len(share.devices), extras), labels=dict(labels))
            for share, labels in zip(launch.shares, node_labels, strict=True)
        ],
        grace_us=launch.grace_us,
        time_left_us=launch.time_left_us,
        start_by=start_by,
        account=None,
        limits=[],
    )
    if launch.account:
        account, order["limits"] = confinement(launch, launch.account, submission_id.removeprefix("allot-"))
        # Ray's folder is private, and a driver or a runtime environment needs what is in it.
        if gang and not launch.runtime_env:
            threads = {"OMP_NUM_THREADS": str(max(1, min(share.size.millicpus for share in launch.shares) // 1000))}
            order["account"], order["env"] = account, threads | account_environment(launch) | order["env"]
    keeper, sampler = (f"{_program(modules)}main()" for modules in (_KEEPER, _SAMPLER))
    program = f"{_program(_RUNNER)}main({order!r}, {keeper!r}, {sampler!r})"
    own["env_vars"] = {
        _VARIABLE: base64.b64encode(zlib.compress(program.encode())).decode(),
        # The runner keeps to the grace. Ray's own kill is for a runner that hangs.
        "RAY_JOB_STOP_WAIT_TIME_S": str(math.ceil(launch.grace_us / SECOND) + _CLEAN_UP_SECONDS),
    }
    if len(json.dumps(own)) > _LARGEST:
        raise Invalid("Its command, variables and runtime environment are together too large for Ray to pass on.")
    return own


def move_to_metadata(runtime_env: Json, metadata: dict[str, str]) -> str:
    """Moves the job into the metadata, since any account can read a worker's arguments. Returns the entrypoint."""
    metadata[_VARIABLE] = runtime_env["env_vars"].pop(_VARIABLE)
    return _ENTRYPOINT.format(_SAFE_PATH, _IN_METADATA)


def _resources(gpus: int, extras: Mapping[str, float | None]) -> dict[str, float]:
    # Ray refuses an empty bundle.
    return {name: amount for name, amount in {"GPU": gpus, **extras}.items() if amount} or {"memory": 1}
