"""The KubeRay backend: keeps the cluster in view, and a tracker on each attempt."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path

from backends.interface import AttemptId, Backend, BackendUnavailable, Diagnosis, GpuUse, Launch, Phase, Report, Survey
from backends.kuberay import capacity, diagnosis
from backends.kuberay import record as records
from backends.kuberay.cluster import Cluster, Objects
from backends.kuberay.record import Record
from backends.kuberay.site import Site
from backends.kuberay.tracker import Tracker
from backends.local.record import now_us
from backends.ray.gpu_status import survey_of
from backends.reporter import Reporter
from policy.model.config import Node, Series

_SETTLE_S = 0.02


class KubeRayBackend(Backend):
    name = "kuberay"
    places_slices = True
    discovers_nodes = True
    runs_ray = True

    _cluster: Cluster
    _reporter: Reporter
    _changed: asyncio.Event

    def __init__(self, site: Site) -> None:
        self._site = site
        self._trackers: dict[AttemptId, Tracker] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._open = False

    async def open(self, listener: Callable[[Report], None]) -> None:
        self._cluster, self._reporter, self._changed = Cluster(self._site), Reporter(listener), asyncio.Event()
        self._trackers, self._open = {}, True
        try:
            await self._adopt_all()
        except BaseException:
            await self.close()
            raise
        self.problem = None
        for tracker in self._trackers.values():
            self._spawn(tracker.run())
        for watched in self._cluster.watched:
            self._spawn(watched.follow(self._changed.set))
        self._spawn(self._follow_changes())

    def shared_account(self) -> tuple[int, int]:
        return self._site.user_id, self._site.user_id

    async def close(self) -> None:
        if not self._open:
            return
        self._open = False
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._cluster.api.close()

    async def start(self, launch: Launch) -> None:
        attempt = launch.attempt
        record = await self._load(attempt)
        if attempt in self._trackers or self._reporter.knows(attempt):
            return
        tracker = self._track(attempt, record, None if record.created else launch)
        self._reporter.report(Report(attempt, Phase.PENDING))
        try:
            await tracker.step()
        finally:
            self._spawn(tracker.run())

    async def stop(self, attempt: AttemptId, grace_us: int) -> None:
        if attempt not in self._trackers and not self._reporter.knows(attempt):
            await self._adopt(attempt)  # a start before a crash may have got as far as the Secret
        tracker = self._trackers.get(attempt)
        if tracker and not tracker.over:
            await tracker.stop(grace_us)
        else:
            self._reporter.repeat_end(attempt)

    async def forget(self, attempt: AttemptId) -> None:
        self._reporter.forget(attempt)
        tracker = self._trackers.get(attempt)
        if tracker and not tracker.over:
            await tracker.stop(0)
            self._spawn(self._discard_when_over(attempt, tracker))
            return
        await asyncio.to_thread(records.remove, self._site, attempt)
        self._trackers.pop(attempt, None)
        self._changed.set()

    async def nodes(self, series: Sequence[Series]) -> dict[str, dict[Node, int]]:
        cluster = self._current()
        return capacity.series_nodes(series, cluster.nodes.items, cluster.pods.items, self._reporter.live, self._site)

    async def gpu_use(self, series: Sequence[Series]) -> list[GpuUse] | None:
        cluster = self._current()
        resources = {attempt: each.record.resource for attempt, each in self._trackers.items() if not each.over}
        return capacity.gpu_use(series, cluster.nodes.items, cluster.pods.items, resources)

    async def survey(self, series: Sequence[Series]) -> Survey:
        return survey_of((each.gpu_status for each in self._trackers.values() if not each.record.verdict), now_us())

    async def diagnose(self, run_root: Path, series: Sequence[Series]) -> list[Diagnosis]:
        return await diagnosis.diagnose(self._site, series)

    def _current(self) -> Cluster:
        if self._cluster.problem:
            raise BackendUnavailable(self._cluster.problem)
        return self._cluster

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if not self._open:
            task.cancel()

    def _track(self, attempt: AttemptId, record: Record, launch: Launch | None = None) -> Tracker:
        tracker = self._trackers[attempt] = Tracker(self._cluster, attempt, record, self._reporter.report, launch)
        return tracker

    async def _load(self, attempt: AttemptId) -> Record:
        try:
            record = await asyncio.to_thread(records.load, self._site, attempt) or Record()
        except OSError as error:
            raise BackendUnavailable(f"The run root cannot be read: {error}.") from error
        if self._cluster.by_attempt.get(attempt, Objects()).rayjob:
            record.created = True
            record.start_by = record.start_by or now_us() + self._site.start_timeout_us
        return record

    async def _adopt_all(self) -> None:
        for watched in self._cluster.watched:
            await watched.load()
        self._cluster.index()
        try:
            recorded = await asyncio.to_thread(records.attempts, self._site)
        except OSError as error:
            raise BackendUnavailable(f"The run root cannot be read: {error}.") from error
        for attempt in sorted({*recorded, *self._wanted()}):
            record = await self._load(attempt)
            # Otherwise it never reached Kubernetes, and the scheduler will say whether it still should.
            if record.created or record.verdict or record.stop_by:
                await self._track(attempt, record).catch_up()

    def _wanted(self) -> list[AttemptId]:
        found = self._cluster.by_attempt.items()
        return [attempt for attempt, objects in found if objects.rayjob and not objects.rayjob.deleted]

    async def _adopt(self, attempt: AttemptId) -> None:
        record = await self._load(attempt)
        if attempt not in self._trackers:
            self._spawn(self._track(attempt, record).run())

    async def _discard_when_over(self, attempt: AttemptId, tracker: Tracker) -> None:
        await tracker.wait_over()
        await self.forget(attempt)

    async def _follow_changes(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            before = self._cluster.by_attempt
            self._cluster.index()
            self.problem = self._cluster.problem
            for attempt, tracker in self._trackers.items():
                if (objects := self._cluster.by_attempt.get(attempt)) != before.get(attempt):
                    tracker.notice(objects or Objects())
            for attempt in self._wanted():
                if attempt not in self._trackers:
                    await self._adopt_stray(attempt)
            await asyncio.sleep(_SETTLE_S)

    async def _adopt_stray(self, attempt: AttemptId) -> None:
        """An attempt that a former leader started late. Reported to the scheduler, unless it has closed it."""
        closed = self._reporter.knows(attempt)
        try:
            await self._adopt(attempt)
        except BackendUnavailable as error:
            self.problem = str(error)
            return
        if closed:
            await self.forget(attempt)
