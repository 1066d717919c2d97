"""The variables that a job gets, on every backend."""

from collections.abc import Iterable

from backends.interface import Launch
from policy.errors import Invalid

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


def check_user_variables(names: Iterable[str], *, runs_ray: bool) -> None:
    """Refuse variables with which a job would leave the cards that it was given."""
    for name in names:
        if name in STANDARD_VARIABLES:
            raise Invalid(f"env: {name} is set by Allotment for every job.", field="env")
        if runs_ray and name.upper().startswith("RAY_"):
            raise Invalid(f"env: {name} is refused, since RAY_ variables change how Ray gives out cards.", field="env")


def job_environment(launch: Launch) -> dict[str, str]:
    """What is the same on all of an attempt's nodes."""
    return {
        "PYTHONUNBUFFERED": "1",  # or the log of a Python job would lag by kilobytes
        **launch.env,
        "ALLOT_JOB_ID": str(launch.attempt.job_id),
        "ALLOT_ATTEMPT": str(launch.attempt.number),
        "ALLOT_RUN_DIR": str(launch.run_dir),
        "NNODES": str(len(launch.shares)),
    }


def rank_environment(rank: int, cards: Iterable[int | str], master_addr: str, master_port: int) -> dict[str, str]:
    """What is known only once the attempt has its nodes."""
    return {
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, cards)),
        "NODE_RANK": str(rank),
        "MASTER_ADDR": master_addr,
        "MASTER_PORT": str(master_port),
    }
