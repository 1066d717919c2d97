"""What a new user's command most often gets wrong. None of it stops the job."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from allotment.client.submission import JobOptions
from policy.model.text import quoted

_HEAD_BYTES = 100_000


def hints(command: Sequence[str], options: JobOptions, uploaded: Collection[Path] | None) -> Iterator[str]:
    is_line = command[1:2] == ["-c"] and os.path.basename(command[0]) in ("sh", "bash")
    words = [word.rpartition("=")[2] for word in (" ".join(command[2:]).split() if is_line else command)]
    # A program's bare name is looked for in PATH, and not here.
    files = [word for at, word in enumerate(words) if os.path.isfile(word) and (at or "/" in word or "." in word)]
    if script := next(filter(_has_directives, files), None):
        yield f"{quoted(script)} has #SBATCH lines, which `allot submit` does not read. `allot sbatch` does."
    near = [Path(os.path.normpath(file)) for file in files if not os.path.isabs(file)]
    if uploaded is not None:
        if missing := [file for file in near if file not in uploaded]:
            yield f"{quoted(str(missing[0]))} is not in the upload: it is ignored, or lies outside this directory."
    elif near and not any(map(options.get, ("here", "workdir", "inside", "image", "runtime_env"))):
        yield (
            f"{quoted(str(near[0]))} is here, but the job starts in an empty directory. Add --here if the cluster"
            " shares this one, or else --upload."
        )


def _has_directives(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return bool(re.search(rb"^#SBATCH\s", file.read(_HEAD_BYTES), re.MULTILINE))
    return False
