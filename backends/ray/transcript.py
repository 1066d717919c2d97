"""Reads a runner's log: the job's output goes to the attempt's log file, and the rest says how the attempt stands."""

import json
import os
from pathlib import Path

from backends.ray.remote.protocol import PREFIX, Event


class Transcript:
    """Ray sends a log only from its beginning, so what the file already has is skipped, and nothing is doubled."""

    def __init__(self, log_path: Path | None) -> None:
        self._log_path = log_path
        self._unread = ""
        self._position = 0
        self.state: Event = {}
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
                event: Event = json.loads(line.partition(PREFIX)[2])
            except ValueError:
                self.last_remark = line.strip()[:400] or self.last_remark
                continue
            if "output" in event:
                output.append(event["output"].encode(errors="surrogateescape"))
            elif event.get("sequence", 0) > self.state.get("sequence", 0):
                self.state = event
        self._copy(b"".join(output))

    def _copy(self, output: bytes) -> None:
        start, self._position = self._position, self._position + len(output)
        if not output or self.trouble or self._log_path is None:
            return
        try:
            with open(os.open(self._log_path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                copied = max(file.seek(0, os.SEEK_END), start)
                file.seek(copied)
                file.write(output[copied - start :])
        except OSError as error:
            self.trouble = f"Some of its output could not be logged: {error.strerror}."
