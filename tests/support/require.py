"""Parts that a test needs and a machine may lack."""

import os

import pytest


def require(component: str, available: object) -> None:
    """Skip where the component is missing, or fail if ALLOT_TEST_REQUIRE=all."""
    if available:
        return
    if os.environ.get("ALLOT_TEST_REQUIRE") == "all":
        pytest.fail(f"{component} is missing, and ALLOT_TEST_REQUIRE=all", pytrace=False)
    pytest.skip(f"{component} is missing")
