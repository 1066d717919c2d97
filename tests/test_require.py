"""Missing data skips a test, unless every part is required."""

from pathlib import Path

import pytest

from tests.support.require import require_shared

TESTS = Path(__file__).parent


@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip.Exception), ("all", pytest.fail.Exception)])
def test_missing_shared_data_is_named(required, outcome, tmp_path, monkeypatch):
    monkeypatch.setenv("ALLOT_SHARED_DIR", str(tmp_path))
    monkeypatch.setenv("ALLOT_TEST_REQUIRE", required)
    # Both are caught, or a wrong skip would skip this test too.
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=r"trace\.csv") as raised:
        require_shared("trace.csv")
    assert raised.type is outcome


def test_no_test_looks_for_shared_data_by_itself():
    readers = {path.name for path in TESTS.rglob("*.py") if "ALLOT_SHARED_DIR" in path.read_text()}
    assert readers == {"require.py", "test_require.py"}
