"""Reads a runner's log: the job's output goes to the attempt's log file, and the rest says how the attempt stands."""

import json
from pathlib import Path
from typing import Any, cast, get_origin, get_type_hints

from backends.log_file import DEFAULT_LIMIT_BYTES, LogWriter
from backends.ray.remote.protocol import PREFIX, Event
from policy.model.health import FaultKind
from policy.model.text import on_one_line

_TYPES = {name: get_origin(hint) or hint for name, hint in get_type_hints(Event).items()}
_LAST_INSTANT = 1 << 55
_GPU_EVENT_KEYS = {"read_at", "readings", "faults"}
_SEEN_ON_NODES = [kind.value for kind in FaultKind if kind is not FaultKind.FAILED_STARTS]
_LARGEST = (1 << 31) - 1
_MOST_FAULTS = 64
_DETAIL_LENGTH = 200


class Transcript:
    """Ray sends a log only from its beginning, so what the file already has is skipped, and nothing is doubled."""

    def __init__(self, log_path: Path | None, limit_bytes: int = DEFAULT_LIMIT_BYTES) -> None:
        self._log_path, self._limit_bytes = log_path, limit_bytes
        self._unread = ""
        self._position = 0
        self.state: Event = {}
        self.gpus: Event = {}
        """The last event with readings."""
        self.trouble: str | None = None
        """Why the file lacks some of the output read since the last rewind."""
        self.last_remark = ""
        """The last line that was not the runner's: a traceback's, if the runner itself has failed."""

    def rewind(self) -> None:
        self._unread, self._position, self.trouble = "", 0, None

    def feed(self, text: str) -> None:
        """Writes to the disk, so belongs in a thread."""
        *lines, self._unread = (self._unread + text).split("\n")
        output = []
        for line in lines:
            try:
                event = _event(line)
                output.append(event.get("output", "").encode(errors="surrogateescape"))
            except (ValueError, RecursionError):
                self.last_remark = _one_line(line) or self.last_remark
                continue
            if event.get("sequence", 0) > self.state.get("sequence", 0):
                self.state = event
            elif "read_at" in event:
                self.gpus = event
        self._copy(b"".join(output))

    def _copy(self, output: bytes) -> None:
        start, self._position = self._position, self._position + len(output)
        if not output or self.trouble or self._log_path is None:
            return
        try:
            log = LogWriter(str(self._log_path), self._limit_bytes)
            log.append(output[max(0, log.length - start) :])
        except OSError as error:
            self.trouble = f"Some of its output could not be logged: {error.strerror}."


def _event(line: str) -> Event:
    """A job can write to its runner's log, and nothing that it puts there may upset the scheduler."""
    found = json.loads(line.partition(PREFIX)[2])
    if not isinstance(found, dict) or any(type(value) is not _TYPES.get(name) for name, value in found.items()):
        raise ValueError("not an event")
    event = cast(Event, found)
    in_range = all(0 <= value < _LAST_INSTANT for value in found.values() if type(value) is int)
    whole = "output" in event or ("seen_at" in event and ("stopped" not in event or "signalled_at" in event))
    if event.keys() & {"read_at", "readings"}:
        whole = event.keys() == _GPU_EVENT_KEYS and all(map(_are_readings, event["readings"]))
    in_range &= all(map(_is_fault, event.get("faults", ()))) and all(map(_is_count, event.get("unfit_ranks", ())))
    if not in_range or not whole or event.get("exit_code", 0) > 255 or {"output", "sequence"} <= event.keys():
        raise ValueError("not an event")
    if "message" in event:
        event["message"] = _one_line(event["message"])
    if "faults" in event:
        event["faults"] = [[*at, _one_line(detail[:_DETAIL_LENGTH])] for *at, detail in event["faults"][:_MOST_FAULTS]]
    return event


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= _LARGEST


def _are_readings(readings: Any) -> bool:
    return type(readings) is list and all(
        one is None or (type(one) is list and len(one) == 3 and all(map(_is_count, one)) and one[0] <= 100)
        for one in readings
    )


def _is_fault(fault: Any) -> bool:
    match fault:
        case [rank, device, kind, str()]:
            return _is_count(rank) and (device is None or _is_count(device)) and kind in _SEEN_ON_NODES
        case _:
            return False


def _one_line(text: str) -> str:
    return on_one_line(text.strip()[:600])
