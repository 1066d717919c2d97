"""Slurm's spellings of durations, moments, memory and dependencies."""

import math
import re
from contextlib import suppress
from datetime import datetime, timedelta

from allotment.cli.slurm.runtime.flags import Diagnostics, Flag, UsageError
from allotment.cli.times import read_time
from policy.model.errors import Invalid

_NAMED_TIMES = {"midnight": "0:00", "elevenses": "11:00", "noon": "12:00", "fika": "15:00", "teatime": "16:00"}
_MEGABYTES = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2}


def minutes(flag: Flag) -> int | None:
    """Rounded up, as by Slurm. None for no limit."""
    if flag.value.lower() in ("-1", "infinite", "unlimited"):
        return None
    if not (found := re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", flag.value)):
        raise UsageError(f"{flag} is none of MINUTES, MINUTES:SECONDS, H:M:S, DAYS-H, DAYS-H:M and DAYS-H:M:S.")
    parts = list(map(int, found[2].split(":")))
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    seconds = int(found[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return math.ceil(seconds / 60) or None


def megabytes(flag: Flag) -> int:
    if not (found := re.fullmatch("([0-9]{1,12})(?:([KMGT])B?)?", flag.value.upper())):
        raise UsageError(f"{flag} is not a whole amount of memory such as 4000, 500M or 64G.")
    return math.ceil(int(found[1]) * _MEGABYTES[found[2] or ""])


def moment(flag: Flag) -> datetime:
    """By this computer's clock and zone."""
    text = _NAMED_TIMES.get(flag.value.lower(), flag.value.lower())
    with suppress(Invalid, ValueError, OverflowError):
        if found := re.fullmatch(r"now\+([0-9]+)(?:(second|minute|hour|day|week)s?)?", text):
            return datetime.now().astimezone() + timedelta(**{f"{found[2] or 'second'}s": int(found[1])})
        if text in ("today", "tomorrow"):
            return read_time("0:00" if text == "tomorrow" else "now", "--begin")
        if found := re.fullmatch("([0-9]{1,2}):([0-9]{2})(?::([0-5][0-9]))? ?([ap]m)?", text):
            hour = int(found[1]) % 12 + 12 * (found[4] == "pm") if found[4] else int(found[1])
            return read_time(f"{hour}:{found[2]}", "--begin") + timedelta(seconds=int(found[3] or 0))
        if text == "now" or re.match("[0-9]{4}-", text):
            return read_time(text if text == "now" else flag.value, "--begin")
    raise UsageError(f"{flag} is not a time such as 16:00, tomorrow, now+2hours or 2027-01-31T08:00.")


def dependencies(flag: Flag | None, diagnostics: Diagnostics) -> dict[str, list[str]]:
    """As the options `after` and `after_any`."""
    found: dict[str, list[str]] = {}
    if flag is None or not flag.value:
        return found
    for part in flag.value.split(","):
        kind, *jobs = ("afterany", part) if part[:1].isdigit() else part.split(":")
        if kind not in ("afterok", "afterany") or "?" in part:
            diagnostics.refuse(flag, "a job can wait for afterok and afterany, and for all that it names")
        elif jobs and all(re.fullmatch("[0-9]+(_[0-9]+)?", job) for job in jobs):
            found.setdefault("after" if kind == "afterok" else "after_any", []).extend(jobs)
        else:
            raise UsageError(f"{flag} does not name jobs, as afterok:41:42 does.")
    return found
