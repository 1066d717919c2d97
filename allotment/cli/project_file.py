"""`allotment.toml`, which holds a project's defaults for `allot submit` and `allot shell`."""

import stat
import tomllib
from pathlib import Path
from typing import Any

from policy.model.errors import Invalid, OverLimit
from policy.model.text import quoted, suggestion

NAME = "allotment.toml"

_MAX_BYTES = 100_000
_TEXT, _FLAG = ((str,), "a text in quotes"), ((bool,), "true or false")
_WHOLE, _NUMBER = ((int,), "a whole number"), ((int, float), "a number")
_KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("project", "profile", "image", "time_limit", "grace", "output"), _TEXT),
    **dict.fromkeys(("here", "upload", "resumable", "no_borrow", "wait_for_quota"), _FLAG),
    **dict.fromkeys(("gpus", "nodes"), _WHOLE),
    **dict.fromkeys(("cpus", "memory_gb"), _NUMBER),
    "labels": ((list,), "a list of texts"),
    "env": ((dict,), "a table of texts"),
}


def read_defaults() -> dict[str, Any]:
    """From the nearest such file, here or above but inside the repository. Empty if there is none."""
    for folder in Path.cwd(), *Path.cwd().parents:
        # In a folder such as /tmp anyone could have put it there.
        if (path := folder / NAME).is_file() and not folder.stat().st_mode & stat.S_ISVTX:
            return {key: _checked(path, key, value) for key, value in _load(path).items()}
        if (folder / ".git").exists():
            break
    return {}


def _load(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise OverLimit(f"{path} may have {_MAX_BYTES:,} bytes.")
        return {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except UnicodeError:
        raise Invalid(f"{path} is not UTF-8. Save it as UTF-8 and try again.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"Cannot read {path}: {error}.") from None


def _checked(path: Path, key: str, value: Any) -> Any:
    if key not in _KEYS:
        raise Invalid(f"{path}: there is no key {quoted(key)}.{suggestion(key, _KEYS)}")
    kinds, wanted = _KEYS[key]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if type(value) not in kinds or not all(isinstance(part, str) for part in parts):
        raise Invalid(f"{path}: {key} must be {wanted}.")
    return value
