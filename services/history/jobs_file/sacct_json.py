"""`sacct --json`, as the rows that `sacct -P` would print. Slurm wraps more of its values with each version."""

import json
import re
from typing import Any

from policy.model.errors import Invalid
from services.history.jobs_file.model import at_line
from services.history.jobs_file.sacct import SACCT
from services.history.jobs_file.table import Rows

_JOBS = re.compile(r'"jobs"\s*:\s*\[')
_BETWEEN = re.compile(r"[\s,]*")
_NO_VALUE = 2**32 - 2


def json_rows(text: str) -> Rows:
    """One job at a time, since a whole export would take gigabytes as objects."""
    decode, at, line, counted = json.JSONDecoder(strict=False).raw_decode, 0, 1, 0
    if not _JOBS.search(text):
        raise Invalid(f"This is JSON, but has no list of jobs as that of sacct has. {SACCT.advice}", field="file")
    while found := _JOBS.search(text, at):
        at = found.end()
        while not text.startswith("]", at := _BETWEEN.match(text, at).end()):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, at), at
            try:
                job, at = decode(text, at)
                cells = _cells(job)
            except (ValueError, RecursionError):
                raise at_line(line, "the JSON is cut short or damaged. Export it again.") from None
            except (KeyError, TypeError, AttributeError, IndexError):
                raise at_line(line, f"this is not a job as sacct --json prints one. {SACCT.advice}") from None
            yield line, cells


def _cells(job: dict[str, Any]) -> list[str]:
    times = {name: str(_number(job["time"][name]) or "") for name in ("start", "end", "submission")}
    tres = (("/".join(filter(None, (t["type"], t.get("name")))), t["count"]) for t in job["tres"]["allocated"] or ())
    states = job["state"]["current"]
    states = [states] if isinstance(states, str) else states
    cells = {
        "JobID": _id_of(job),
        "User": job["user"] or job.get("association", {}).get("user"),
        "Account": job["account"],
        "Start": times["start"],
        "End": times["end"],
        "AllocTRES": ",".join(f"{name}={count}" for name, count in tres),
        "State": next((state for state in states if state in ("REQUEUED", "RESIZING")), states[0]),
        "JobName": job.get("name"),
        "Submit": times["submission"],
    }
    return [(cells.get(column) or "").strip() for column in SACCT.columns]


def _id_of(job: dict[str, Any]) -> str:
    for whole, mark, part in ("array", "_", "task_id"), ("het", "+", "job_offset"):
        leader, index = _number(job[whole].get("job_id")), _number(job[whole].get(part))
        if leader and index is not None:
            return f"{leader}{mark}{index}"
    return str(int(job["job_id"]))


def _number(value: Any) -> int | None:
    if isinstance(value, dict):
        value = value["number"] if value["set"] and not value.get("infinite") else None
    return None if value is None or value >= _NO_VALUE else int(value)
