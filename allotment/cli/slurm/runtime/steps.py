"""One node's share of a step, on srun's own node or on another."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypedDict

from . import mailbox
from .job import devices, is_node_variable
from .processes import Processes, ProcessSpec


class Task(TypedDict):
    id: int
    variables: dict[str, str]
    gpus: list[int]
    """Places in the list of its node's GPUs."""


class Share(TypedDict):
    folder: str
    command: list[str]
    env: dict[str, str]
    cwd: str
    input: str | None
    one_stream: bool
    tasks: list[Task]


def start(share: Share) -> Processes:
    env = {name: value for name, value in share["env"].items() if not is_node_variable(name)}
    env.update((name, value) for name, value in os.environ.items() if is_node_variable(name))
    own, specs = devices(), []
    for task in share["tasks"]:
        gpus = ",".join(own[place] for place in task["gpus"])
        whole = {
            **env,
            **task["variables"],
            "CUDA_VISIBLE_DEVICES": gpus,
            **({"SLURM_STEP_GPUS": gpus} if gpus else {}),
        }
        specs.append(
            ProcessSpec(task["id"], share["command"], whole, share["cwd"], share["input"], share["one_stream"])
        )
    return Processes(specs)


def lines(folder: Path, rank: int) -> tuple[mailbox.Line, mailbox.Line]:
    """For signals to the node, and for events from it."""
    return mailbox.Line(folder, f"signals-{rank}"), mailbox.Line(folder, f"events-{rank}")


class RemoteShare:
    def __init__(self, rank: int, share: Share) -> None:
        self._folder = Path(share["folder"])
        self._signals, self._events = lines(self._folder, rank)
        mailbox.names(self._folder)  # so that NFS shows the input
        self._tasks = start(share)

    def poll(self, seconds: float) -> bool:
        """Passes signals in and events out. Returns whether any task is left."""
        for number in self._signals.receive(mailbox.names(self._folder)):
            self._tasks.signal(number)
        events = self._tasks.poll(seconds)
        # A file for each line would swamp a file server.
        while 0 < len(events) < 64 and self._tasks and (more := self._tasks.poll(seconds / 4)):
            events += more
        if events:
            self._events.send(events)
        return bool(self._tasks)
