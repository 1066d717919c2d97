"""Parts that a test needs and a machine may lack."""

import os
from pathlib import Path

import pytest

_CHECKOUT = Path(__file__).parents[2]


def require(component: str, available: object) -> None:
    """Skip where the component is missing, or fail if ALLOT_TEST_REQUIRE=all."""
    if available:
        return
    if os.environ.get("ALLOT_TEST_REQUIRE") == "all":
        pytest.fail(f"{component} is missing, and ALLOT_TEST_REQUIRE=all", pytrace=False)
    pytest.skip(f"{component} is missing")


def require_shared(name: str) -> Path:
    """The path of data that is not in the repository. A relative ALLOT_SHARED_DIR starts at the checkout."""
    path = (_CHECKOUT / os.environ.get("ALLOT_SHARED_DIR", "../shared") / name).resolve()
    require(f"{name} under ALLOT_SHARED_DIR ({path})", path.exists())
    return path


def venus_trace() -> tuple[Path, Path]:
    """The trace's cluster file and jobs file."""
    return require_shared("data/helios-venus/cluster.yaml"), require_shared("data/helios-venus/jobs.csv")
