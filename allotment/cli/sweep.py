"""A file of commands, one job a line."""

import re
import shlex
from pathlib import Path

from policy.model.errors import Invalid, OverLimit

_MAX_BYTES = 10_000_000
_MAX_JOBS = 20_000
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
# What a shell would act on, in a line whose quoted parts have been blanked out.
_FOR_A_SHELL = re.compile(r"[|&;<>]+|\$[\w{(@*#?$!]\w*|`|(?<!\S)~|^\s*[A-Za-z_]\w*=")
_COMMENT = re.compile(r"(?<!\S)#")
# A word processor puts these in place of quotes, spaces and hyphens.
_TYPESET = re.compile(r"[\u2018\u2019\u201c-\u201e\u00a0\u200b\u202f\u3000]|(?<!\S)[\u2013\u2014]")


def read_sweep(path: Path, *, shell: bool) -> dict[int, list[str]]:
    """The commands, by line number."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_BYTES + 1)
    except UnicodeError:
        raise Invalid(f"{path} is not UTF-8. Save it as UTF-8 and try again.") from None
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in ("", "#")]
    if len(text) > _MAX_BYTES or len(lines) > _MAX_JOBS:
        raise OverLimit(f"A sweep may have {_MAX_JOBS:,} jobs, in {_MAX_BYTES // 10**6} MB.")
    if not lines:
        raise Invalid(f"{path} holds no command.")
    return {number: _command(line, f"{path}, line {number}", shell) for number, line in lines}


def _command(line: str, place: str, shell: bool) -> list[str]:
    bare = _QUOTED.sub("\0", line)
    comment = _COMMENT.search(bare)
    if comment and not shell:
        raise Invalid(f"{place}: # would be an argument. Put a comment on a line of its own, or quote it.")
    bare = bare[: comment.start()] if comment else bare
    if found := _TYPESET.search(bare):
        raise Invalid(
            f"{place}: holds {found[0]!r}, as a word processor writes it. Use plain quotes, spaces and hyphens."
        )
    if bare.endswith("\\"):
        raise Invalid(f"{place}: ends in a backslash, but each line is a job. Join it with the next.")
    if "'" in bare or '"' in bare:
        raise Invalid(f"{place}: no closing quotation.")
    if shell:
        return ["sh", "-c", line.strip()]
    if found := _FOR_A_SHELL.search(bare):
        raise Invalid(
            f"{place}: no shell is involved, so {found[0].strip()} would be an argument. Quote it, or add --shell."
        )
    return shlex.split(line)
