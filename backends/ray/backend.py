"""The Ray backend. It keeps no state of its own: what it knows of an attempt, it can read again from Ray."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from backends.interface import AttemptId, Backend, BackendUnavailable, Diagnosis, GpuUse, Launch, Phase, Report, Survey
from backends.local.record import now_us
from backends.ray import bundle, diagnosis, inventory
from backends.ray.follower import LOG_KEY, LOG_LIMIT_KEY, SHARES_KEY, Follower, NodeGone
from backends.ray.gpu_status import survey_of
from backends.ray.remote.protocol import NODE_ID_LABEL
from backends.ray_jobs_api import RayJobsApi, Submission
from backends.reporter import Reporter
from policy.model.config import Node, Series
from policy.model.units import MINUTE

log = logging.getLogger(__name__)

_HEALTH_SECONDS = 3
_SWEEP_EVERY = 20
_DELETE_AFTER_SECONDS = 5


class RayBackend(Backend):
    name = "ray"
    discovers_nodes = True
    runs_ray = shares_ray = True
    ignores = ("image",)

    _reporter: Reporter

    def __init__(self, address: str, token: str | None, installation: str, start_timeout_us: int = 10 * MINUTE) -> None:
        self._connect = partial(RayJobsApi, address, token)
        self._prefix = f"allot-{installation}-"
        self._start_timeout_us = start_timeout_us
        self._open_api: RayJobsApi | None = None
        self._followers: dict[AttemptId, Follower] = {}
        self._owners: dict[str, AttemptId | None] = {}
        """The attempt behind each Ray driver that held GPUs when last looked at."""
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self, listener: Callable[[Report], None]) -> None:
        self._open_api, self._reporter = self._connect(), Reporter(listener)
        try:
            await self._sweep()
        except BaseException:
            await self.close()
            raise
        self.problem = None
        self._spawn(self._watch_cluster())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._followers = {}
        if self._open_api:
            await self._open_api.close()
            self._open_api = None

    async def start(self, launch: Launch) -> None:
        if not self._reporter.knows(launch.attempt) and launch.attempt not in self._followers:
            follower = self._follower(launch.attempt)
            follower.shares = _shares(launch)
            self._reporter.report(Report(launch.attempt, Phase.PENDING))
            self._spawn(self._follow(launch.attempt, follower, partial(self._submit, launch)))

    async def stop(self, attempt: AttemptId, grace_us: int) -> None:
        """The grace is the one that the attempt was started with: Ray's stop can carry no other."""
        if attempt not in self._followers and not self._reporter.knows(attempt):
            self._spawn(self._follow(attempt, self._follower(attempt), None))
        if (follower := self._followers.get(attempt)) and not follower.over:
            follower.stop()
        else:
            self._reporter.repeat_end(attempt)

    async def forget(self, attempt: AttemptId) -> None:
        self._reporter.forget(attempt)
        self._spawn(self._delete(attempt))

    async def detect(self) -> list[Series]:
        async with self._connect() as api:
            return inventory.detect(await _nodes(api))

    async def nodes(self, series: Sequence[Series]) -> dict[str, dict[Node, int]]:
        async with self._connect() as api:
            nodes = await _nodes(api)
            holdings, tenants, _ = await self._holdings(api)
        return inventory.capacity(series, nodes, holdings, tenants)

    async def new_series(self, series: Sequence[Series]) -> list[Series]:
        async with self._connect() as api:
            return inventory.unregistered(series, await _nodes(api))

    async def gpu_use(self, series: Sequence[Series]) -> list[GpuUse] | None:
        async with self._connect() as api:
            return inventory.gpu_use(series, await _nodes(api), *await self._holdings(api))

    async def survey(self, series: Sequence[Series]) -> Survey:
        return survey_of((follower.gpu_status for follower in self._followers.values() if follower.running), now_us())

    async def diagnose(self, run_root: Path, series: Sequence[Series]) -> list[Diagnosis]:
        async with self._connect() as api:
            return await diagnosis.diagnose(api, run_root, series)

    @property
    def _api(self) -> RayJobsApi:
        if self._open_api is None:
            raise BackendUnavailable("The Ray backend is not open.")
        return self._open_api

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _id(self, attempt: AttemptId) -> str:
        return f"{self._prefix}{attempt}"

    def _follower(self, attempt: AttemptId) -> Follower:
        follower = Follower(self._api, attempt, self._id(attempt), self._start_timeout_us, self._reporter.report)
        self._followers[attempt] = follower
        return follower

    async def _follow(
        self, attempt: AttemptId, follower: Follower, submit: Callable[[], Awaitable[None]] | None
    ) -> None:
        await follower.run(submit)
        del self._followers[attempt]

    async def _submit(self, launch: Launch) -> None:
        nodes, id = await _nodes(self._api), self._id(launch.attempt)
        for share in launch.shares:
            if share.node not in nodes or not nodes[share.node].alive:
                raise NodeGone(f"Its node {share.node} has left the Ray cluster.")
        labels = [{NODE_ID_LABEL: nodes[share.node].id} for share in launch.shares]
        runtime_env = bundle.runtime_env(launch, id, labels, now_us() + self._start_timeout_us)
        metadata = {LOG_KEY: str(launch.log_path), SHARES_KEY: json.dumps(_shares(launch)), "user": launch.username}
        metadata[LOG_LIMIT_KEY] = str(launch.log_limit_bytes)
        entrypoint = bundle.move_to_metadata(runtime_env, metadata) if launch.account else bundle.ENTRYPOINT
        await self._api.submit(id, entrypoint, runtime_env, metadata)

    async def _delete(self, attempt: AttemptId) -> None:
        """A runner reports its end before Ray marks the job finished. A later sweep deletes any missed here."""
        await asyncio.sleep(_DELETE_AFTER_SECONDS)
        with suppress(BackendUnavailable):
            await self._api.delete(self._id(attempt))

    async def _watch_cluster(self) -> None:
        rounds = 0
        while True:
            await asyncio.sleep(_HEALTH_SECONDS)
            rounds += 1
            try:
                await (self._api.version() if rounds % _SWEEP_EVERY else self._sweep())
                self.problem = None
            except BackendUnavailable as error:
                self.problem = str(error)
            except Exception:
                log.exception("Ray's jobs cannot be listed")

    async def _sweep(self) -> None:
        """Take over this installation's submissions that nobody follows, such as a former leader's late one."""
        for submission in await self._api.submissions():
            attempt = self._attempt_of(submission)
            if attempt is None or attempt in self._followers:
                continue
            if not submission.submitted_at:  # what Ray lists of a deleted job
                await self._api.delete(submission.id)
            elif not self._reporter.knows(attempt):
                follower = self._follower(attempt)
                follower.take_over(submission)
                self._spawn(self._follow(attempt, follower, None))
            elif not submission.status.final:
                await self._api.stop(submission.id)
            elif self._reporter.has_forgotten(attempt):
                await self._api.delete(submission.id)

    def _attempt_of(self, submission: Submission | None) -> AttemptId | None:
        if submission is None or not submission.id.startswith(self._prefix):
            return None
        return AttemptId.parse(submission.id.removeprefix(self._prefix))

    async def _holdings(self, api: RayJobsApi) -> tuple[list[inventory.Holding], list[inventory.Tenant], bool]:
        followers = dict(self._followers)  # with those that end while Ray is being asked
        listings = [
            await api.state("placement_groups", ("state", "!=", "REMOVED")),
            await api.state("actors", ("state", "=", "ALIVE")),
            await api.state(
                "tasks", ("type", "=", "NORMAL_TASK"), ("state", "!=", "FINISHED"), ("state", "!=", "FAILED")
            ),
        ]
        holdings = list(inventory.read_holdings(*(listing.rows for listing in listings)))
        drivers: dict[AttemptId | None, list[str]] = defaultdict(list)
        owners = {}
        for driver in {holding.driver for holding in holdings}:
            # A restarted head gives the same ids again, but their attempts have then vanished.
            known = self._owners.get(driver)
            is_same = known in followers and not followers[known].vanished
            owners[driver] = known if is_same else self._attempt_of(await api.get(driver))
            drivers[owners[driver]].append(driver)
        self._owners = owners
        tenants = [
            inventory.Tenant(attempt, follower.running, drivers[attempt], follower.shares)
            for attempt, follower in (followers | self._followers).items()
        ]
        return holdings, tenants, all(listing.complete for listing in listings)


async def _nodes(api: RayJobsApi) -> dict[str, inventory.RayNode]:
    return inventory.read_nodes(await api.nodes(), now_us())


def _shares(launch: Launch) -> dict[str, int]:
    return {share.node: len(share.devices) for share in launch.shares}
