"""Drives a backend as the scheduler would, and remembers what it reports."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from backends.interface import AttemptId, Backend, Launch, Phase, Report, Share
from policy.model.config import Series
from policy.model.units import SECOND

PATIENCE_SECONDS = 180

_job_ids = itertools.count(1)


@dataclass(frozen=True)
class Rig:
    """A place for jobs, with at least two nodes of at least four GPUs, whose processes run on this machine."""

    make_backend: Callable[[Path], Backend]
    """Given the same folder, it makes the same installation's backend again, as a restarted server does."""
    series: Series
    make_vanish: Callable[["Bench", Launch], None]
    """Destroys a running attempt behind the backend's back."""


async def until(what: str, probe: Callable[[], object]):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        await asyncio.sleep(0.02)
    return found


async def eventually(ask: Callable[[], Awaitable[object]], wanted: object) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := await ask()) != wanted:
        assert time.monotonic() < deadline, f"wanted {wanted}, but it stays {found}"
        await asyncio.sleep(0.2)


def alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Bench:
    def __init__(self, rig: Rig, folder: Path):
        self.rig, self.folder = rig, folder
        self.backend = rig.make_backend(folder)
        self.reports: list[Report] = []
        self._unfinished: set[AttemptId] = set()

    def launch(self, command: str | Sequence[str], *, nodes: int = 1, gpus: int = 1, **more) -> Launch:
        """A string is a shell script. `gpus` is for each node."""
        attempt = more.pop("attempt", None) or AttemptId(next(_job_ids), 1)
        fields = {
            "command": ("sh", "-c", command) if isinstance(command, str) else tuple(command),
            "series": self.rig.series,
            "shares": tuple(Share(node.name, tuple(range(gpus))) for node in self.rig.series.nodes[:nodes]),
            "run_dir": self.folder / f"run-{attempt.job_id}",
            "log_path": self.folder / f"{attempt}.log",
            "grace_us": 60 * SECOND,
            "username": "ada",
        }
        return Launch(attempt, **fields | more)

    async def start(self, command: str | Sequence[str], **more) -> Launch:
        launch = self.launch(command, **more)
        await self.backend.start(launch)
        return launch

    async def stop(self, launch: Launch) -> None:
        await self.backend.stop(launch.attempt, launch.grace_us)

    async def open(self) -> None:
        """As a new server, which has heard nothing yet."""
        self.backend, self.reports = self.rig.make_backend(self.folder), []
        await self.backend.open(self._hear)

    def heard(self, launch: Launch) -> list[Report]:
        return [report for report in self.reports if report.attempt == launch.attempt]

    async def reach(self, launch: Launch, *phases: Phase) -> Report:
        def found() -> Report | None:
            heard = self.heard(launch)
            report = next((report for report in heard if report.phase in phases), None)
            assert report or not any(report.phase.is_over for report in heard), heard
            return report

        return await until(f"{launch.attempt} is {' or '.join(phases)}", found)

    async def ended(self, launch: Launch) -> Report:
        return await self.reach(launch, Phase.ENDED)

    def log(self, launch: Launch) -> str:
        return launch.log_path.read_text() if launch.log_path.exists() else ""

    async def says(self, launch: Launch, text: str, times: int = 1) -> None:
        await until(f"{launch.attempt} says {text!r}", lambda: self.log(launch).count(text) >= times)

    def pids(self, launch: Launch) -> list[int]:
        """Those that the job has appended to `pids` in its run directory."""
        return [int(pid) for pid in (launch.run_dir / "pids").read_text().split()]

    async def clear(self) -> None:
        for attempt in list(self._unfinished):
            await self.backend.stop(attempt, 0)
        await until("every attempt ends", lambda: not self._unfinished)

    def _hear(self, report: Report) -> None:
        self.reports.append(report)
        if report.phase.is_over:
            self._unfinished.discard(report.attempt)
        else:
            self._unfinished.add(report.attempt)


@asynccontextmanager
async def open_bench(rig: Rig, folder: Path) -> AsyncIterator[Bench]:
    bench = Bench(rig, folder)
    await bench.open()
    try:
        yield bench
    finally:
        try:
            await bench.clear()
        finally:
            await bench.backend.close()
