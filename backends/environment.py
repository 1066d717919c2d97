"""The variables that a job gets, on every backend."""

import re
from collections.abc import Iterable, Mapping

from backends.interface import Launch
from policy.model.errors import Invalid

CHECKPOINT_FILE = ".checkpointed"
_PLACEHOLDER = re.compile("%(.?)")
STANDARD_VARIABLES = frozenset(
    {
        "ALLOT_JOB_ID",
        "ALLOT_ATTEMPT",
        "ALLOT_RUN_DIR",
        "CUDA_VISIBLE_DEVICES",
        "NVIDIA_VISIBLE_DEVICES",
        "NNODES",
        "NODE_RANK",
        "MASTER_ADDR",
        "MASTER_PORT",
    }
)


def check_user_variables(names: Iterable[str], *, runs_ray: bool, field: str = "env") -> None:
    """Refuse variables with which a job would leave the GPUs that it was given."""
    for name in names:
        if name in STANDARD_VARIABLES:
            raise Invalid(f"{field}: {name} is set by Allotment, and a job may not set it.", field=field)
        if runs_ray and name.startswith("RAY_"):
            raise Invalid(f"{field}: {name} is refused: RAY_ variables change how Ray gives out GPUs.", field=field)


def runtime_variables(runtime_env: Mapping[str, object] | None) -> dict[str, str]:
    """The variables in a Ray runtime environment, which are held to the same rules."""
    variables = (runtime_env or {}).get("env_vars") or {}
    if not isinstance(variables, dict) or not all(isinstance(value, str) for value in variables.values()):
        raise Invalid("runtimeEnv: env_vars must map names to strings.", field="runtimeEnv")
    check_user_variables(variables, runs_ray=True, field="runtimeEnv")
    return variables


def checkpoint_name(job_id: int, run_dir_of: int | None) -> str:
    """Each job in a shared run directory has its own."""
    return CHECKPOINT_FILE if run_dir_of is None else f"{CHECKPOINT_FILE}-{job_id}"


def check_output_name(name: str, *, is_task: bool) -> None:
    for letter in _PLACEHOLDER.findall(name):
        if letter not in ("%", "j", "x", "u", "A", "a"):
            raise Invalid(f"output: %{letter} is none of %j, %x, %u, %A, %a and %%.", field="output")
        if letter in "Aa" and not is_task:
            raise Invalid(f"output: %{letter} is for arrays. %j is the job's id.", field="output")


def output_file(launch: Launch) -> str | None:
    array_id, index = launch.task or (None, None)
    values = {"%": "%", "j": launch.attempt.job_id, "u": launch.username, "A": array_id, "a": index}
    values["x"] = launch.name.replace("/", "_")
    return launch.output and _PLACEHOLDER.sub(lambda found: str(values[found[1]]), launch.output)


def job_environment(launch: Launch) -> dict[str, str]:
    """What is the same on all of an attempt's nodes."""
    return {
        "PYTHONUNBUFFERED": "1",  # or the log of a Python job would lag by kilobytes
        "ALLOT_CHECKPOINT_FILE": str(launch.run_dir / checkpoint_name(launch.attempt.job_id, launch.run_dir_of)),
        **launch.env,
        **({"ALLOT_ARRAY_ID": str(launch.task[0]), "ALLOT_ARRAY_INDEX": str(launch.task[1])} if launch.task else {}),
        "ALLOT_JOB_ID": str(launch.attempt.job_id),
        "ALLOT_ATTEMPT": str(launch.attempt.number),
        "ALLOT_RUN_DIR": str(launch.run_dir),
        "NNODES": str(len(launch.shares)),
    }


def account_environment(launch: Launch) -> dict[str, str]:
    if (account := launch.account) is None:
        return {}
    home = account.home or str(launch.run_dir)
    return {"HOME": home, "USER": account.name, "LOGNAME": account.name, "SHELL": account.shell}


def rank_environment(rank: int, devices: Iterable[int | str], master_addr: str, master_port: int) -> dict[str, str]:
    """What is known only once the attempt has its nodes."""
    return {
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, devices)),
        "NODE_RANK": str(rank),
        "MASTER_ADDR": master_addr,
        "MASTER_PORT": str(master_port),
    }
