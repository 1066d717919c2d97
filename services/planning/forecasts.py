"""Expected starts for the live queue: worked out only when someone asks, shared by all who do, and bounded."""

import asyncio
import logging
import time
from collections.abc import Hashable
from typing import NamedTuple

from policy.model.jobs import Job, JobState
from policy.model.units import SECOND, Instant
from policy.simulation.forecast import Assumption, Forecast, ForecastStatus
from services.core.cluster import Cluster
from services.core.pacing import Pace, copy_of_queue
from services.core.turns import as_the_system
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_WORK_SECONDS = 1.0
"""How far a forecast runs, in CPU time."""
_REST_PER_WORK = 5
_TIMEOUT_SECONDS = 2.0
_SLOW_SECONDS = 0.1
"""Nobody waits for the renewal of a forecast that took longer: they get the last one."""
_GOOD_FOR_US = 10 * SECOND
_SHOWN_FOR_US = 120 * SECOND
_MOST_AT_ONCE = 8
_MOST_KEPT = 16
_LIVE_QUEUE = None


class ExpectedStart(NamedTuple):
    status: ForecastStatus
    at: Instant | None
    assumptions: list[Assumption]
    made_at: Instant | None


class _Made(NamedTuple):
    forecast: Forecast
    revision: int
    seconds: float


class Forecasts:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._made: dict[Hashable, _Made] = {}
        self._making: dict[Hashable, asyncio.Task[None]] = {}
        self._turn = asyncio.Lock()
        self._rested_at = 0.0

    async def of_waiting(self, job: Job) -> ExpectedStart | None:
        """None if it has started or ended meanwhile."""
        made = await self._current(_LIVE_QUEUE, None)
        live = self._cluster.snapshot.jobs.get(job.id)
        if live is None or live.state not in (JobState.QUEUED, JobState.PAUSED):
            return None
        return self._answer(made if made and made.forecast.covers(job.id) else None, job)

    async def of_unsubmitted(self, job: Job) -> ExpectedStart:
        return self._answer(await self._current((job.demand, job.time_left_us, job.ties), job), job)

    def _answer(self, made: _Made | None, job: Job) -> ExpectedStart:
        if made is None:
            return ExpectedStart(ForecastStatus.PENDING, None, [], None)
        forecast = made.forecast
        if (at := forecast.start_of(job.id)) is None:
            return ExpectedStart(forecast.status(job), None, [], forecast.made_at)
        now = self._cluster.now()
        return ExpectedStart(ForecastStatus.KNOWN, max(at, now), forecast.assumptions(at), forecast.made_at)

    async def _current(self, key: Hashable, extra: Job | None) -> _Made | None:
        revision, now = self._cluster.mirror.revision, self._cluster.now()
        gives_up_at = time.monotonic() + _TIMEOUT_SECONDS
        while True:
            made = self._made.get(key)
            if made and made.forecast.made_at + _SHOWN_FOR_US < now:
                made = None
            if made and made.revision >= revision and now < made.forecast.made_at + _GOOD_FOR_US:
                return made
            if key not in self._making and (key is _LIVE_QUEUE or len(self._making) < _MOST_AT_ONCE):
                with as_the_system():
                    self._making[key] = asyncio.create_task(self._make(key, extra))
            seconds_left = gives_up_at - time.monotonic()
            if key not in self._making or seconds_left <= 0 or (made and made.seconds > _SLOW_SECONDS):
                return made
            await asyncio.wait([self._making[key]], timeout=seconds_left)

    async def _make(self, key: Hashable, extra: Job | None) -> None:
        try:
            async with self._turn:
                await asyncio.sleep(self._rested_at - time.monotonic())
                made = await self._run_forward(extra)
                self._rested_at = time.monotonic() + _REST_PER_WORK * made.seconds
            self._made.pop(key, None)
            self._made[key] = made
            if len(self._made) > _MOST_KEPT:
                del self._made[next(old for old in self._made if old is not _LIVE_QUEUE)]
        except Exception as error:
            if not isinstance(error, DatabaseUnavailable):
                log.exception("A forecast failed")
            await asyncio.sleep(_TIMEOUT_SECONDS)
        finally:
            del self._making[key]

    async def _run_forward(self, extra: Job | None) -> _Made:
        cluster, pace = self._cluster, Pace()
        revision, now = cluster.mirror.revision, cluster.now()
        snapshot = await copy_of_queue(cluster, cluster.config, pace)
        if extra:
            snapshot.put(extra)
        forecast, enough = Forecast(snapshot, now), pace.worked_seconds + _WORK_SECONDS
        while pace.worked_seconds < enough and forecast.step():
            await pace.breathe()
        forecast.close()
        return _Made(forecast, revision, pace.worked_seconds)
