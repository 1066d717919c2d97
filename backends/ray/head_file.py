"""Where `allot node head` leaves Ray's address and token. Being able to read it proves that the run root is shared."""

from pathlib import Path
from shlex import quote
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

DEFAULT_RUN_ROOT = Path("/srv/allotment")


class Head(NamedTuple):
    address: str
    """For other nodes."""
    dashboard: str
    """For a server on the same machine."""
    token: str

    def join_command(self, run_root: Path) -> str:
        where = "" if run_root == DEFAULT_RUN_ROOT else f" --run-root {quote(str(run_root))}"
        return f"allot node join {self.address}{where}"


_HEAD = TypeAdapter(Head)


def head_path(run_root: Path) -> Path:
    return run_root / "ray-head.json"


def head_as_text(head: Head) -> str:
    return _HEAD.dump_json(head).decode()


def read_head(run_root: Path) -> Head | None:
    """None if there is none, or this account may not read it."""
    try:
        return _HEAD.validate_json(head_path(run_root).read_bytes())
    except (OSError, ValidationError):
        return None
