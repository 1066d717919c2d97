"""Sees one attempt through Kubernetes: creates it, copies its log, passes on a stop, and takes it down."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from backends.interface import AttemptId, BackendUnavailable, Launch, Phase, Report
from backends.kuberay import record as records
from backends.kuberay.api import Rejected
from backends.kuberay.cluster import Cluster, Objects
from backends.kuberay.manifest import manifests
from backends.kuberay.objects import WHOLE_GPU, Pod, resource_of
from backends.kuberay.record import Record
from backends.kuberay.verdict import Evidence, judge, why_pending
from backends.local.record import now_us
from backends.ray.gpu_status import GpuStatus
from backends.ray.transcript import Transcript
from backends.ray_jobs_api import RayJobsApi
from policy.model.errors import Invalid

log = logging.getLogger(__name__)

_POLL_S = 0.5
_RETRY_S = 2
_RAY_TIMEOUT_S = 10
_CHUNK = 1 << 22
_THE_JOBS_FAULT = {HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY}


class Tracker:
    def __init__(
        self,
        cluster: Cluster,
        attempt: AttemptId,
        record: Record,
        tell: Callable[[Report], None],
        launch: Launch | None = None,
    ) -> None:
        self._cluster, self._site, self._attempt, self._tell = cluster, cluster.site, attempt, tell
        self._name = self._site.name(attempt)
        self.record = record
        self._launch = launch
        """Until its RayJob exists."""
        self._transcript = Transcript(record.log_path, record.log_limit_bytes)
        self._read_to = 0
        self._casualty: Pod | None = None
        self._dashboard: str | None = None
        self._deleted = False
        self._saving = asyncio.Lock()
        self._wake = asyncio.Event()
        self._over = asyncio.Event()

    @property
    def over(self) -> bool:
        return self._over.is_set()

    @property
    def gpu_status(self) -> GpuStatus:
        pods, resource = self._cluster.by_attempt.get(self._attempt, Objects()).pods, self.record.resource
        held = {pod.node: pod.gpus.get(resource, 0) for pod in pods}
        shares = {node: held.get(node, 0) for node in self.record.nodes}
        return GpuStatus(self._attempt, shares, self._transcript.gpus, has_whole_gpus=resource == WHOLE_GPU)

    async def wait_over(self) -> None:
        await self._over.wait()

    def notice(self, objects: Objects) -> None:
        """Called as its objects change, since a failed pod may be gone by the next step."""
        self._remember(objects)
        self._wake.set()

    async def stop(self, grace_us: int) -> None:
        if self.record.stop_by is None:
            self.record.stop_by = now_us() + max(grace_us, self.record.grace_us)
            self._wake.set()
            await self._save()

    async def run(self) -> None:
        while not self.over:
            pause = _POLL_S if await self.step() else _RETRY_S
            if not self.over:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._wake.wait()
                self._wake.clear()

    async def step(self) -> bool:
        """Whether the step succeeded. An error here affects no other attempt."""
        obstacle = None
        try:
            if self._launch and self.record.stop_by is None and self.record.verdict is None:
                await self._create(self._launch)
            await self._advance()
        except (BackendUnavailable, Rejected) as error:
            obstacle = str(error)
        except OSError as error:
            obstacle = f"The server cannot use {error.filename or 'the run root'}: {error.strerror}."
        except Exception:
            log.exception("Attempt %s cannot be followed at present", self._attempt)
            obstacle = "The server cannot follow it at present: its log says why."
        if obstacle:
            self._report_progress(obstacle)
        return obstacle is None

    async def catch_up(self) -> None:
        """Say how an attempt that another server started stands, without waiting on anything but the disk."""
        with suppress(OSError):
            await asyncio.to_thread(self._read_transcript)
        self._report_progress(None)

    async def _create(self, launch: Launch) -> None:
        if self._cluster.problem:
            raise BackendUnavailable(self._cluster.problem)
        site, record = self._site, self.record
        record.log_path, record.log_limit_bytes = launch.log_path, launch.log_limit_bytes
        record.grace_us = launch.grace_us
        record.resource, record.nodes = resource_of(launch.series), tuple(share.node for share in launch.shares)
        record.start_by = record.start_by or now_us() + site.start_timeout_us
        self._transcript = Transcript(record.log_path, record.log_limit_bytes)
        await self._save()
        try:
            await asyncio.to_thread(records.prepare_mounts, site, launch)
            secret, rayjob = manifests(site, launch, record.token, record.start_by)
            await self._cluster.api.create(site.secrets_path, secret)
            await self._cluster.api.create(site.rayjobs_path, rayjob)
            record.created = True
        except (Invalid, Rejected, FileExistsError) as error:
            if isinstance(error, Rejected) and error.status not in _THE_JOBS_FAULT:
                raise  # a missing right or namespace: failing this job would go on to fail the whole queue
            record.verdict = Report(self._attempt, Phase.ENDED, None, now_us(), message=f"It cannot start: {error}")
        self._launch = None
        await self._save()

    async def _advance(self) -> None:
        evidence = await self._gather(self._cluster.by_attempt.get(self._attempt, Objects()))
        if self.record.verdict is None and judge(evidence):
            evidence = await self._gather(await self._cluster.look_up(self._attempt))
            self.record.verdict = judge(evidence)
            await self._save()
        if self.record.verdict:
            await self._take_down(self.record.verdict, evidence)
            return
        if (self.record.stop_by is not None or evidence.abandoned) and "signalled_at" not in evidence.state:
            await self._signal()
        running = "started_at" in evidence.state
        self._report_progress(self._transcript.trouble if running else why_pending(evidence))

    async def _signal(self) -> None:
        """Deleting or suspending a RayJob would give its processes no time to checkpoint."""
        if self.record.stop_by is None:
            rayjob = (await self._cluster.look_up(self._attempt)).rayjob
            if rayjob and not rayjob.deleted:
                return
        if self._dashboard:
            async with RayJobsApi(self._dashboard, self.record.token, _RAY_TIMEOUT_S) as ray:
                await ray.stop(self._name)

    async def _take_down(self, verdict: Report, evidence: Evidence) -> None:
        api, site = self._cluster.api, self._site
        if not self._deleted:
            await api.delete(f"{site.rayjobs_path}/{self._name}")
            self._deleted = True
        if _released(evidence):
            evidence = await self._gather(await self._cluster.look_up(self._attempt))
        if _released(evidence):
            # Last, since KubeRay's finalizer reads the token from it, and stays on the RayJob if it cannot.
            await api.delete(f"{site.secrets_path}/{self._name}", "Background")
            self._over.set()
            self._tell(replace(verdict, message=verdict.message or self._transcript.trouble))
        else:
            self._deleted = evidence.abandoned  # or a create that had timed out has landed since
            self._report_progress("It has ended. Its GPUs are free once Kubernetes has removed its pods.")

    async def _gather(self, objects: Objects) -> Evidence:
        self._remember(objects)
        await asyncio.to_thread(self._read_transcript)
        return Evidence(
            attempt=self._attempt,
            site=self._site,
            record=self.record,
            state=self._transcript.state,
            remark=self._transcript.last_remark,
            rayjob=objects.rayjob,
            pods=objects.pods,
            casualty=self._casualty,
            nodes=self._cluster.by_name,
            now=now_us(),
        )

    def _remember(self, objects: Objects) -> None:
        fallen = (pod for pod in objects.pods if pod.finished or pod.deleted)
        self._casualty = self._casualty or objects.casualty or next(fallen, None)
        self._dashboard = objects.dashboard(self._site) or self._dashboard

    def _read_transcript(self) -> None:
        """Opened afresh each time, which is what makes NFS show another host's writes."""
        with suppress(FileNotFoundError), records.transcript_path(self._site, self._attempt).open("rb") as file:
            file.seek(self._read_to)
            while chunk := file.read(_CHUNK):
                self._read_to += len(chunk)
                self._transcript.feed(chunk.decode(errors="replace"))
                if len(chunk) < _CHUNK:
                    return

    def _report_progress(self, message: str | None) -> None:
        started_at = self._transcript.state.get("started_at")
        phase = Phase.PENDING if started_at is None else Phase.RUNNING
        self._tell(Report(self._attempt, phase, started_at, message=message))

    async def _save(self) -> None:
        try:
            async with self._saving:
                await asyncio.to_thread(records.save, self._site, self._attempt, self.record.model_dump_json())
        except OSError as error:
            if self.record.stop_by is None and self.record.verdict is None:
                raise BackendUnavailable(f"The run root cannot be written: {error.strerror}.") from error
            log.warning("Attempt %s is ended without a record: %s", self._attempt, error)  # free its GPUs regardless


def _released(evidence: Evidence) -> bool:
    """A RayJob outlasts its pods and could yet make more, unless all that it waits for is a pod on a dead node."""
    stranded = any(evidence.dead(pod.node) for pod in evidence.pods)
    rayjob = evidence.rayjob
    return not evidence.holding() and (rayjob is None or (rayjob.deleted and stranded and not rayjob.held_by_operator))
