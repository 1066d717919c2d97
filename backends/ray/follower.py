"""Sees one attempt through Ray: submits it, copies its log, passes on a stop, and reports what becomes of it."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path

from backends.interface import AttemptId, BackendUnavailable, Phase, Report
from backends.local.record import now_us
from backends.log_file import DEFAULT_LIMIT_BYTES
from backends.ray.gpu_status import GpuStatus, faults_in, unfit_in
from backends.ray.remote.protocol import HEARTBEAT_SECONDS, ORPHAN_SECONDS
from backends.ray.transcript import Transcript
from backends.ray_jobs_api import JobStatus, RayJobsApi, RayRefusal, Submission, last_line
from policy.model.errors import Invalid
from policy.model.units import SECOND, format_duration

log = logging.getLogger(__name__)

LOG_KEY = "allotment_log"
LOG_LIMIT_KEY = "allotment_log_limit"
SHARES_KEY = "allotment_shares"
"""In a submission's metadata, so that a server that did not start the attempt can take it over."""

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2
_SILENCE_SECONDS = 3 * HEARTBEAT_SECONDS
_DEAD_CONNECTION_SECONDS = 30
_LOG_TRIES = 20
_NODE_GONE_SECONDS = 15
"""Lets the scheduler learn of a dead node first. Otherwise it would retry the job there until it failed."""
_ORPHANS_GONE_SECONDS = ORPHAN_SECONDS + 15
_RUNTIME_ENV_FAILED = "RUNTIME_ENV_SETUP_FAILURE"
_NOT_STARTED = "JOB_SUPERVISOR_ACTOR_START_FAILURE"
"""With no log, this is how Ray turns down a malformed runtime environment."""


class NodeGone(BackendUnavailable):
    """A node that the plan chose has left the cluster."""


class Follower:
    """While the runner's heartbeats arrive through the log, Ray is asked nothing."""

    def __init__(
        self, api: RayJobsApi, attempt: AttemptId, id: str, timeout_us: int, report: Callable[[Report], None]
    ) -> None:
        self._api, self._attempt, self._id, self._timeout_us, self._tell = api, attempt, id, timeout_us, report
        self._failing_since: float | None = None
        self._known_to_ray = False
        self._ray_ended_at: int | None = None
        self._heard_at = self._fed_at = 0.0
        self._stop_asked = self._read_whole = False
        self._read_after_end = 0
        self._wake = asyncio.Event()
        self._reader: asyncio.Task[None] | None = None
        self._transcript = Transcript(None)
        self.shares: dict[str, int] = {}
        self.over = self.vanished = False

    @property
    def running(self) -> bool:
        return "started_at" in self._transcript.state and not self.over and not self.vanished

    @property
    def gpu_status(self) -> GpuStatus:
        return GpuStatus(self._attempt, self.shares, self._transcript.gpus)

    def stop(self) -> None:
        self._stop_asked = True
        self._wake.set()

    async def run(self, submit: Callable[[], Awaitable[None]] | None) -> None:
        try:
            while not self.over:
                pause = _POLL_SECONDS
                try:
                    if submit and not self._stop_asked:
                        await self._submit(submit)
                    submit = None
                    if not self.over:
                        await self._step()
                except BackendUnavailable as error:
                    pause = _RETRY_SECONDS
                    if not self._known_to_ray:
                        self._tell(Report(self._attempt, Phase.PENDING, message=str(error)))
                except Exception:
                    pause = _RETRY_SECONDS
                    log.exception("Attempt %s cannot be followed at present", self._attempt)
                if not self.over:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(pause):
                            await self._wake.wait()
                    self._wake.clear()
        finally:
            await self._stop_reading()

    def take_over(self, submission: Submission) -> None:
        """For an attempt that another server started. It counts as pending until its log has been read."""
        self._note(submission)
        self._tell(Report(self._attempt, Phase.PENDING))

    async def _submit(self, submit: Callable[[], Awaitable[None]]) -> None:
        try:
            await submit()
        except BackendUnavailable as error:
            patience = min(self._timeout_us / SECOND, _NODE_GONE_SECONDS if isinstance(error, NodeGone) else math.inf)
            self._failing_since = self._failing_since or time.monotonic()
            if time.monotonic() - self._failing_since < patience:
                raise
            # Only a Ray that answers, and does not have the job, makes it safe to give up.
            if await self._api.get(self._id) is None:
                self._end(Phase.LOST, str(error))
        except (Invalid, RayRefusal) as error:
            self._end(Phase.ENDED, f"Ray cannot take the job: {error}")

    async def _step(self) -> None:
        if self._stop_asked and not self._read_after_end and "signalled_at" not in self._transcript.state:
            await self._api.stop(self._id)
        silence = time.monotonic() - self._heard_at
        if silence > _DEAD_CONNECTION_SECONDS:
            await self._stop_reading()
        reading = self._reader is not None and not self._reader.done()
        if reading and silence < _SILENCE_SECONDS:
            return
        submission = await self._api.get(self._id)
        if self.over:
            return
        if submission is None:
            self.vanished = True
            if not self._known_to_ray and self._stop_asked:
                self._end(Phase.ENDED, None)
            elif not self._may_have_orphans():
                self._end(Phase.LOST, "Ray no longer knows the job: it was deleted, or the head node restarted.")
            return
        self._note(submission)
        if submission.status is JobStatus.PENDING:
            if now_us() - submission.submitted_at > self._timeout_us:
                await self._api.stop(self._id)
                # Only its runtime environment can be the job's own fault. A restarted head also leaves jobs PENDING.
                phase = Phase.ENDED if submission.has_runtime_env else Phase.LOST
                self._end(phase, f"Ray had not set the job up after {format_duration(self._timeout_us)}.")
        elif reading:
            return
        elif not submission.status.final:
            self._start_reading()
        elif submission.has_log and self._read_after_end < (1 if self._read_whole else _LOG_TRIES):
            # Only the log has the true times, so it is read once more; but it is gone for good if its node is.
            self._read_after_end += 1
            self._start_reading()
        else:
            self._close(submission)

    def _may_have_orphans(self) -> bool:
        """Its ranks outlive a head that dies, and would share the run directory with the next attempt."""
        state = self._transcript.state
        is_unfinished = "started_at" in state and "ended_at" not in state
        return is_unfinished and time.monotonic() - self._fed_at < _ORPHANS_GONE_SECONDS

    def _start_reading(self) -> None:
        self._heard_at = time.monotonic()
        self._reader = asyncio.create_task(self._read_on())

    def _note(self, submission: Submission) -> None:
        if not self._known_to_ray:
            log_path = submission.metadata.get(LOG_KEY)
            limit = submission.metadata.get(LOG_LIMIT_KEY, DEFAULT_LIMIT_BYTES)
            self._transcript = Transcript(Path(log_path) if log_path else None, int(limit))
            self.shares = json.loads(submission.metadata.get(SHARES_KEY, "{}"))
        self._known_to_ray, self._ray_ended_at = True, submission.ended_at
        if submission.status is JobStatus.PENDING:
            self._tell(Report(self._attempt, Phase.PENDING, message="Ray is setting the job up."))

    async def _read_on(self) -> None:
        self._transcript.rewind()
        self._read_whole = False
        with suppress(BackendUnavailable):
            async with aclosing(self._api.follow_logs(self._id)) as texts:
                async for text in texts:
                    await self._feed(text)
                    self._heard_at = self._fed_at = time.monotonic()
                    if not self._transcript.trouble or "ended_at" not in self._transcript.state:
                        self._report_progress()
            self._read_whole = bool(self._transcript.last_remark)  # Ray itself writes the first lines of every log

    async def _feed(self, text: str) -> None:
        feeding = asyncio.ensure_future(asyncio.to_thread(self._transcript.feed, text))
        try:
            await asyncio.shield(feeding)
        finally:
            await feeding  # a cancelled reader must not still be writing when the next one starts

    async def _stop_reading(self) -> None:
        if self._reader:
            self._reader.cancel()
            await asyncio.gather(self._reader, return_exceptions=True)
            self._reader = None

    def _close(self, submission: Submission) -> None:
        if "ended_at" in self._transcript.state:
            self._report_progress()
            return
        remark = self._transcript.last_remark
        if submission.error_type == _RUNTIME_ENV_FAILED or (
            submission.error_type == _NOT_STARTED and not submission.has_log
        ):
            self._end(Phase.ENDED, f"Its runtime environment could not be set up: {last_line(submission.message)}")
        elif submission.status is JobStatus.STOPPED and self._stop_asked:
            self._end(Phase.ENDED, None)
        elif not self._read_whole and submission.exit_code is not None and submission.exit_code >= 0:
            started_at, message = self._transcript.state.get("started_at"), "Ray has lost the end of its log."
            self._finish(
                Report(
                    self._attempt, Phase.ENDED, started_at, submission.ended_at, submission.exit_code, message=message
                )
            )
        elif submission.exit_code and 0 < submission.exit_code < 128 and "started_at" not in self._transcript.state:
            self._end(Phase.ENDED, f"The job could not start on Ray: {remark}")
        elif submission.exit_code is not None:
            self._end(Phase.LOST, f"The Ray process that watched over it ended with code {submission.exit_code}.")
        else:
            self._end(Phase.LOST, f"Ray says that it is {submission.status}: {last_line(submission.message)}")

    def _report_progress(self) -> None:
        state = self._transcript.state
        started_at = state.get("started_at")
        message = state.get("message") or self._transcript.trouble
        if "ended_at" not in state:
            phase = Phase.PENDING if started_at is None else Phase.RUNNING
            self._tell(Report(self._attempt, phase, started_at, message=message))
            return
        lost, ended_at = state.get("lost", False), state["ended_at"]
        if state.get("stopped") and not self._stop_asked:
            lost, message = True, "It was stopped through Ray, not through Allotment."
        self._finish(
            Report(
                self._attempt,
                Phase.LOST if lost else Phase.ENDED,
                started_at,
                max(ended_at, started_at or 0),
                exit_code=None if lost else state.get("exit_code"),
                stopped=state.get("stopped", False) and not lost,
                timed_out=state.get("timed_out", False),
                message=message,
                unfit_nodes=unfit_in(state, self.shares),
                faults=faults_in(state, self._attempt, list(self.shares)),
            )
        )

    def _end(self, phase: Phase, message: str | None) -> None:
        """For an attempt whose runner wrote no final event."""
        state = self._transcript.state
        started_at = state.get("started_at")
        last_seen = max(state["seen_at"], started_at) if started_at else self._ray_ended_at or now_us()
        stopped = self._stop_asked and phase is Phase.ENDED
        self._finish(Report(self._attempt, phase, started_at, last_seen, stopped=stopped, message=message))

    def _finish(self, report: Report) -> None:
        self.over = True
        self._wake.set()
        self._tell(report)
