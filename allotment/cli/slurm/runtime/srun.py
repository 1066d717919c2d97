"""`srun` inside a job: it starts a command's tasks on the job's nodes, and passes on their output and exit codes."""

from __future__ import annotations

import math
import os
import shutil
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from . import mailbox, steps
from .flags import IGNORE_FLAG, SRUN, Diagnostics, Flag, UsageError, appends, check_layout, exported
from .job import attempt_folder, compressed_counts, devices, file_name, open_output, say, submitted
from .placement import placed, step_request
from .processes import ERR, EXIT, OUT, Event, Processes, catch_signals, is_stopping

_NOTICE_SECONDS = 1
"""Long enough for the launcher to say that the whole job is being stopped."""
_LONGEST_LINE = 1 << 16


def srun(words: list[str]) -> int:
    job, diagnostics, nodes = submitted(), Diagnostics(), mailbox.read(attempt_folder() / "nodes")
    flags, command = SRUN.read(words)
    given = SRUN.honoured(flags, diagnostics)
    check_layout(given, diagnostics)
    if ":" in command[:-1] and command[command.index(":") + 1].startswith("-"):
        diagnostics.refusals.append("A lone colon between commands cannot be honoured: a step runs one command.")
    if "jobid" in given and given["jobid"].value != os.environ["ALLOT_JOB_ID"]:
        diagnostics.refuse(given["jobid"], "srun works in its own job")
    wanted = step_request(given, job["step_defaults"], nodes, diagnostics)
    for line in diagnostics.notes + diagnostics.refusals:
        say("srun", line)
    if diagnostics.refusals and not job["ignore_unsupported"]:
        raise UsageError(f"The step was not run. To run it regardless, give `allot sbatch` {IGNORE_FLAG}.")
    if not command:
        raise UsageError("Give a command to run.")
    signals = catch_signals(signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    with placed(wanted, signals) as (number, gpus):
        folder = attempt_folder() / f"step-{number}"
        try:
            shares = _shares(given, command, folder, number, gpus, nodes)
            return _Step(given, folder, shares).run(signals)
        finally:
            (folder / "input").unlink(missing_ok=True)


def _shares(
    given: Mapping[str, Flag],
    command: list[str],
    folder: Path,
    number: int,
    gpus: dict[int, list[list[int]]],
    nodes: list[str],
) -> dict[int, steps.Share]:
    counts, cwd = [len(tasks) for tasks in gpus.values()], os.path.abspath(_value(given, "chdir") or ".")
    kept = {name: value for name, value in os.environ.items() if name.startswith("SLURM_") or name == "PATH"}
    env = {**kept, **exported(given.get("export"), os.environ), "PWD": cwd}
    for names, value in (
        ("STEP_ID STEPID", number),
        ("NTASKS NPROCS STEP_NUM_TASKS", sum(counts)),
        ("NNODES STEP_NUM_NODES", len(counts)),
        ("TASKS_PER_NODE STEP_TASKS_PER_NODE", compressed_counts(counts)),
        ("STEP_NODELIST", ",".join(nodes[rank] for rank in gpus)),
        ("LAUNCH_NODE_IPADDR SRUN_COMM_HOST", nodes[_own_rank()]),
    ):
        env.update((f"SLURM_{name}", str(value)) for name in names.split())
    for name in {"ntasks-per-node", "cpus-per-task"}.intersection(given):
        env[f"SLURM_{name.upper().replace('-', '_')}"] = str(given[name].count())
    input = None
    if sum(counts) > 1 or _own_rank() not in gpus:
        with open(input := str(folder / "input"), "wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
    is_redirected = "output" in given or "error" in given
    one_stream = "error" not in given if is_redirected else os.path.sameopenfile(OUT, ERR)
    shares: dict[int, steps.Share] = {}
    for at, (rank, on_node) in enumerate(gpus.items()):
        ids, tasks = range(sum(counts[:at]), sum(counts[: at + 1])), []
        node = {"SLURM_NODEID": str(at), "SLURMD_NODENAME": nodes[rank], "SLURM_GTIDS": ",".join(map(str, ids))}
        if devices():
            node["SLURM_GPUS_ON_NODE"] = str(len({gpu for task in on_node for gpu in task}))
        for local, id in enumerate(ids):
            variables = {**node, "SLURM_PROCID": str(id), "SLURM_LOCALID": str(local)}
            tasks.append(steps.Task(id=id, variables=variables, gpus=on_node[local]))
        shares[rank] = steps.Share(
            folder=str(folder), command=command, env=env, cwd=cwd, input=input, one_stream=one_stream, tasks=tasks
        )
    return shares


def _own_rank() -> int:
    return int(os.environ["ALLOT_SBATCH_RANK"])


def _value(given: Mapping[str, Flag], name: str) -> str:
    return given[name].value if name in given else ""


class _Output:
    """Whole lines, so that those of different tasks do not run into each other."""

    def __init__(self, given: Mapping[str, Flag], shares: Mapping[int, steps.Share]) -> None:
        self._files: dict[tuple[int, int], BinaryIO] = {}
        self._held: dict[tuple[int, int], str] = {}
        opened: dict[str, BinaryIO] = {}
        tasks = [(share, task) for share in shares.values() for task in share["tasks"]]
        for share, task in tasks:
            for kind, own, flag in (OUT, sys.stdout.buffer, "output"), (ERR, sys.stderr.buffer, "error"):
                if pattern := _value(given, flag) or _value(given, "output"):
                    name = file_name(pattern, {**share["env"], **task["variables"]})
                    name = os.devnull if pattern == "none" else os.path.join(share["cwd"], name)
                    own = opened[name] = opened.get(name) or open_output(name, appends(given))
                self._files[task["id"], kind] = own
        self._label_width = len(str(len(tasks) - 1)) if "label" in given else 0
        self._by_line = bool(self._label_width) or (len(tasks) > 1 and "unbuffered" not in given)

    def add(self, task: int, kind: int, text: str) -> None:
        text = self._held.pop((task, kind), "") + text
        if self._by_line and len(text) - (end := max(text.rfind("\n"), text.rfind("\r")) + 1) < _LONGEST_LINE:
            text, self._held[task, kind] = text[:end], text[end:]
        self._write(task, kind, text)

    def finish(self, task: int) -> None:
        for kind in OUT, ERR:
            self._write(task, kind, self._held.pop((task, kind), ""))

    def _write(self, task: int, kind: int, text: str) -> None:
        label = f"{task:{self._label_width}}: ".encode() if self._label_width else b""
        file = self._files[task, kind]
        file.write(b"".join(label + line for line in text.encode("latin-1").splitlines(keepends=True)))
        file.flush()


class _Step:
    def __init__(self, given: Mapping[str, Flag], folder: Path, shares: dict[int, steps.Share]) -> None:
        self._folder, self._output = folder, _Output(given, shares)
        self._kills_on_failure = "kill-on-bad-exit" in given and given["kill-on-bad-exit"].value != "0"
        self._wait_seconds = (given["wait"].count(0) if "wait" in given else 0) or math.inf
        self._left = {task["id"]: rank for rank, share in shares.items() for task in share["tasks"]}
        self._code, self._has_killed = 0, False
        self._kill_at = self._terminate_at = math.inf
        self._lines = {rank: steps.lines(folder, rank) for rank in shares if rank != _own_rank()}
        for rank in self._lines:
            mailbox.write(attempt_folder() / f"for-{rank}.{folder.name}", shares[rank])
        self._local = steps.start(shares[_own_rank()]) if _own_rank() in shares else Processes([])

    def run(self, signals: list[int]) -> int:
        try:
            while self._left:
                for task, kind, text in self._local.poll() + self._remote_events():
                    if kind == EXIT:
                        self._exited(task, int(text))
                    else:
                        self._output.add(task, kind, text)
                self._pass_on(signals)
        finally:
            if self._left:
                self._signal(signal.SIGKILL)
        return self._code

    def _remote_events(self) -> list[Event]:
        if not self._lines:
            return []
        # In this order, so that a node that is seen to have gone has had its last events seen too.
        nodes, listed, events = mailbox.names(attempt_folder()), mailbox.names(self._folder), []
        for rank, (_, line) in self._lines.items():
            came = [Event(*event) for message in line.receive(listed) for event in message]
            if f"gone-{rank}" in nodes and not came:
                came = [Event(task, EXIT, str(128 + signal.SIGTERM)) for task, at in self._left.items() if at == rank]
            events += came
        return events

    def _exited(self, task: int, code: int) -> None:
        self._output.finish(task)
        self._left.pop(task, None)
        if code:
            say("srun", f"Task {task} exited with code {code}.")
        if not (self._has_killed and self._code):
            self._code = max(self._code, code)
        delay = _NOTICE_SECONDS if code and self._kills_on_failure else self._wait_seconds
        self._kill_at = min(self._kill_at, time.monotonic() + delay)

    def _pass_on(self, signals: list[int]) -> None:
        """In a pause the tasks have had SIGTERM already. Another signal could cut their checkpoint short."""
        now = time.monotonic()
        while signals:
            if (number := signals.pop(0)) == signal.SIGTERM:
                self._terminate_at = min(self._terminate_at, now + _NOTICE_SECONDS)
            else:
                self._signal(number)
        if now >= self._terminate_at:
            self._terminate_at = math.inf
            if not is_stopping():
                self._signal(signal.SIGTERM)
        if now >= self._kill_at and self._left and not self._has_killed and not is_stopping():
            self._has_killed = True
            say("srun", "Killing the other tasks.")
            self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        self._local.signal(number)
        for rank in self._lines.keys() & self._left.values():
            self._lines[rank][0].send(number)
