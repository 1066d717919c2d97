"""Holds back the report of a failed or lost attempt until its GPUs have been looked at."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from backends.interface import AttemptId, Phase, Report
from backends.local.health import Health
from backends.local.record import now_us
from backends.reporter import Reporter


class Failures:
    def __init__(self, health: Health, reporter: Reporter, devices_of: Callable[[AttemptId], Sequence[int]]) -> None:
        self._health, self._reporter, self._devices_of = health, reporter, devices_of
        self._held: dict[AttemptId, tuple[Report, Sequence[int]]] = {}
        self._has_held = asyncio.Event()

    def __contains__(self, attempt: AttemptId) -> bool:
        return attempt in self._held

    def report(self, report: Report) -> None:
        """Holds back a failure on real GPUs, and passes on any other report at once."""
        attempt, ran = report.attempt, report.started_at is not None
        failed = report.phase is Phase.LOST or (
            ran and report.exit_code and not report.stopped and not report.timed_out
        )
        if failed and not self._health.cards.nominal and (devices := self._devices_of(attempt)):
            self._held[attempt] = report, devices
            self._reporter.report(Report(attempt, Phase.RUNNING if ran else Phase.PENDING, report.started_at))
            self._has_held.set()
        else:
            self._reporter.report(report)

    async def examine(self) -> None:
        if held := dict(self._held):
            await self._health.try_look()
            for attempt, (report, devices) in held.items():
                del self._held[attempt]
                faults = self._health.faults(devices, xids_since=report.started_at or now_us())
                self._reporter.report(replace(report, faults=faults))

    async def keep_examining(self) -> None:
        while await self._has_held.wait():
            self._has_held.clear()
            await self.examine()
