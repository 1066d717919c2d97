"""Watches this host's GPUs: how busy they are, which are unwell, and whether one is why an attempt failed."""

import asyncio
import logging
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from backends import gpu_probe
from backends.interface import AttemptId, BackendUnavailable, Fault, Reading, Survey
from backends.local.gpu_numbers import Cards, number_cards, read_pins, write_pins
from backends.local.nvml_link import NvmlLink
from backends.local.record import now_us
from policy.model.health import FaultKind
from policy.model.units import MINUTE, Instant

log = logging.getLogger(__name__)

_NOMINAL_SECONDS = 60
"""Between looks at a host that has no GPUs."""


class Health:
    def __init__(self, state_dir: Path, host: str) -> None:
        self._state_dir, self._host = state_dir, host
        self._link, self._lock = NvmlLink(), asyncio.Lock()
        self._saved = read_pins(state_dir, host)
        self.cards = Cards({"gpus": [], "error": "NVML has not been asked", "no_driver": True}, self._saved, {})
        self.indexes: Mapping[int, int] = {}
        """As when NVML last answered."""
        self._looked_at = -math.inf
        self._xids: dict[tuple[str, int], Instant] = {}
        """When each card last had each Xid."""
        self._to_be_reset: set[str] = set()
        """Cards that have had an Xid, and no job since."""

    async def close(self) -> None:
        async with self._lock:
            self._looked_at = math.inf  # a late caller gets the last look, and leaves no process behind
            await self._link.close()

    async def look(self) -> Cards:
        """Asks NVML afresh. Concurrent callers share one look, if it began after their calls."""
        asked_at = time.monotonic()
        async with self._lock:
            if self._looked_at < asked_at - (_NOMINAL_SECONDS if self.cards.nominal else 0):
                began_at = time.monotonic()
                look, xids = await self._link.look(self._to_be_reset)
                self._looked_at = began_at
                # On a host that has no GPUs, a time-out shows only that the host is busy.
                if look.get("error") != gpu_probe.HUNG or not self.cards.nominal:
                    self.cards = number_cards(look, self.cards.pins)
                if "error" not in look:
                    self.indexes = self.cards.indexes
                self._xids |= dict.fromkeys(xids, now_us())
                self._to_be_reset |= {uuid for uuid, _ in xids}
                await self._save_pins()
        return self.cards

    async def try_look(self) -> None:
        """If this fails, `cards` stays as of the last look."""
        try:
            await self.look()
        except BackendUnavailable as error:
            log.warning("%s", error)

    async def _save_pins(self) -> None:
        if (pins := dict(self.cards.pins)) != self._saved:
            try:
                await asyncio.to_thread(write_pins, self._state_dir, self._host, pins)
                self._saved = pins
            except OSError as error:
                log.warning("The GPUs' numbers cannot be saved at present: %s", error)

    async def resume_watching(self, numbers: Iterable[int]) -> None:
        """A GPU that gets a job after an Xid has presumably been reset, so its Xids are listened for again."""
        if uuids := self._to_be_reset.intersection(map(self.cards.pins.get, numbers)):
            self._to_be_reset -= uuids
            await self.try_look()

    def faults(self, numbers: Iterable[int], xids_since: Instant) -> tuple[Fault, ...]:
        """As of the last look."""
        cards, gpus, wanted = self.cards, self.cards.gpus, sorted(set(numbers))
        found = [Fault(FaultKind.DRIVER, cards.driver_error)] if wanted and cards.driver_error else []
        for number in wanted:
            if number in cards.missing:
                found.append(Fault(FaultKind.SILENT, gpu_probe.UNLISTED, number))
            found += [Fault(FaultKind(kind), detail, number) for kind, detail in gpu_probe.faults(gpus.get(number, {}))]
            found += [
                Fault(FaultKind.XID, f"Xid {xid}", number)
                for (uuid, xid), at in self._xids.items()
                if uuid == cards.pins.get(number) and at >= xids_since
            ]
        return tuple(found)

    def survey(self, registered: Iterable[int], running: Mapping[AttemptId, Sequence[int]]) -> Survey:
        gpus = self.cards.gpus
        readings = {
            attempt: [Reading.of(gpus.get(number, {}).get("reading")) for number in numbers]
            for attempt, numbers in running.items()
            if numbers
        }
        return Survey(readings, self.faults(registered, now_us() - MINUTE))
