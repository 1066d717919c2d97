"""Messages between a job's nodes, as files in its run directory.

Each is written once and renamed into place, and found by listing its folder. That is what NFS shows promptly to others.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any
from uuid import uuid4

POLL_SECONDS = 0.1


def write(path: Path, message: object) -> None:
    draft = path.with_name(f".{uuid4().hex}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        json.dump(message, file)
    draft.replace(path)


def names(folder: Path) -> set[str]:
    return {name for name in os.listdir(folder) if not name.startswith(".")}


def read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def take(path: Path) -> Any:
    message = read(path)
    path.unlink()
    return message


class Line:
    """Messages in order, from one sender to one receiver."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name, self._count = folder, name, 0

    def send(self, message: object) -> None:
        write(self._folder / f"{self._name}.{self._count}", message)
        self._count += 1

    def receive(self, listed: set[str]) -> list[Any]:
        messages = []
        while (name := f"{self._name}.{self._count}") in listed:
            messages.append(take(self._folder / name))
            self._count += 1
        return messages
