"""A channel joins a job's submitter to a shell or a port inside it, for as long as they subscribe."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from operator import index
from typing import Any, NamedTuple

from backends import relay as messages
from backends.interface import AttemptId
from backends.relay import Relay, pause_after
from policy.model.errors import Invalid, OverLimit
from policy.model.jobs import JobState
from policy.model.text import check_text
from policy.model.units import MINUTE, format_duration
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import Conflict, Forbidden, NotFound, Unavailable
from services.core.job_records import JobRecord, find_job
from services.interactive.async_relay import AsyncRelay
from services.interactive.idleness import mark_used
from services.interactive.warnings import warn_ahead_us, warnings
from services.jobs.requests import MAX_LAUNCH_BYTES, UNSTORABLE, is_storable

MAX_CHANNELS = 100
"""For each person on each server."""
_ANSWER_SECONDS = 30


class Terminal(NamedTuple):
    rows: int
    columns: int
    name: str = "xterm"


class ChannelEvent(NamedTuple):
    channel: str
    data: bytes = b""
    notice: str | None = None
    exit_code: int | None = None


class Channels:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._open: dict[str, _Channel] = {}

    def shell(
        self, caller: Caller, job_id: int, command: Sequence[str], terminal: Terminal | None
    ) -> AsyncGenerator[ChannelEvent, None]:
        if not is_storable(command) or len(json.dumps(command)) > MAX_LAUNCH_BYTES:
            raise Invalid("command is too long, or holds a NUL or broken Unicode.", field="command")
        return self._follow(caller, job_id, messages.SHELL, {"command": command, "terminal": _checked(terminal)})

    def port(self, caller: Caller, job_id: int, port: int) -> AsyncGenerator[ChannelEvent, None]:
        if not 0 < port < 65_536:
            raise Invalid("port must be between 1 and 65535.", field="port")
        return self._follow(caller, job_id, messages.PORT, {"port": port})

    async def send(self, caller: Caller, name: str, data: bytes, terminal: Terminal | None, is_last: bool) -> None:
        if (channel := self._open.get(name)) is None or channel.caller.username != caller.username:
            raise NotFound("You have no such channel open on this server.", field="channel")
        if len(data) > messages.MAX_BYTES:
            raise OverLimit(f"At most {messages.MAX_BYTES:,} bytes can be sent at once.", field="data")
        if terminal:
            await channel.send(messages.RESIZE, json.dumps(_checked(terminal)).encode())
        if data:
            await channel.send(messages.DATA, data)
        if is_last:
            await channel.send(messages.END_OF_INPUT)

    async def _follow(
        self, caller: Caller, job_id: int, kind: bytes, request: dict[str, Any]
    ) -> AsyncGenerator[ChannelEvent, None]:
        job = await _own_running_job(caller, job_id)
        if sum(each.caller.username == caller.username for each in self._open.values()) >= MAX_CHANNELS:
            raise OverLimit(f"A person may have {MAX_CHANNELS} shells and forwarded connections open.")
        channel = _Channel(caller, job)
        self._open[channel.name] = channel
        try:
            await channel.send(kind, json.dumps(request).encode())
            while not channel.is_over:
                for event in await channel.next_events():
                    yield event
        finally:
            del self._open[channel.name]
            channel.close()


class _Channel:
    def __init__(self, caller: Caller, job: JobRecord) -> None:
        self.caller, self._cluster, self._job = caller, caller.cluster, job
        self.name, self._attempt = secrets.token_hex(16), AttemptId(job.id, len(job.attempts))
        self._relay = AsyncRelay(self._cluster.site.run_dir(job.run_dir_id), self._attempt, self.name)
        self._sent, self._sending = asyncio.Event(), asyncio.Lock()
        self._pinged_at = self._busy_at = self._opened_at = time.monotonic()
        self._used_at, self._marked_until = self._cluster.now(), 0
        self._said: set[str] = set()
        self._is_ready = self.is_over = False

    def close(self) -> None:
        self.is_over = True
        self._relay.close()

    async def send(self, kind: bytes, payload: bytes = b"") -> None:
        """Waits while the job is behind with reading."""
        async with self._sending:
            began = time.monotonic()
            while not self.is_over and not await self._relay.use(lambda relay: _offer(relay, kind, payload)):
                await asyncio.sleep(pause_after(time.monotonic() - began))
        self._note_use()
        self._sent.set()

    async def next_events(self) -> list[ChannelEvent]:
        self._sent.clear()
        self.caller.refuse_auditor()  # And a disabled account.
        # Read after learning that the attempt is over, so that the end of its output is not missed.
        running = self._cluster.mirror.open_attempts.get(self._job.id)
        message = await self._relay.use(Relay.receive)
        events = [self._event_of(*message)] if message else []
        if not running or running.number != self._attempt.number:
            return events or [self._last(await self._end_notice())]
        if not self._is_ready and not events and time.monotonic() - self._opened_at > _ANSWER_SECONDS:
            raise Unavailable(f"Job {self._job.id} does not answer. It may have begun under an earlier version.")
        if self._is_ready and not self.is_over:
            events += self._warnings() + await self._idleness()
        if time.monotonic() - self._pinged_at > messages.PING_SECONDS:
            self._pinged_at = time.monotonic()
            await self._relay.use(lambda relay: _offer(relay, messages.PING, b""))
        if not events:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause_after(time.monotonic() - self._busy_at)):
                    await self._sent.wait()
        return events

    async def _end_notice(self) -> str:
        job = await find_job(self._cluster.database, self._job.id)
        return f"Job {job.id} is no longer running: {job.state.lower()}. {job.message or ''}".strip()

    def _event_of(self, kind: bytes, payload: bytes) -> ChannelEvent:
        self._note_use()
        if kind != messages.EXIT:
            self._is_ready = True
            return ChannelEvent(self.name, payload)
        # The job could have written anything.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            outcome = json.loads(payload)
            message, code = outcome.get("message"), outcome.get("exit_code")
            return self._last(
                None if message is None else UNSTORABLE.sub("\ufffd", message[:500]),
                None if code is None else index(code) % 256,
            )
        return self._last(None)

    def _last(self, notice: str | None, exit_code: int | None = None) -> ChannelEvent:
        self.is_over = True
        return ChannelEvent(self.name, notice=notice, exit_code=exit_code)

    def _note_use(self) -> None:
        self._busy_at, self._used_at = time.monotonic(), max(self._used_at, self._cluster.now())

    def _warnings(self) -> list[ChannelEvent]:
        snapshot = self._cluster.snapshot
        live = snapshot.jobs.get(self._job.id)
        return self._once(*warnings(snapshot, live, self._cluster.now())) if live else []

    async def _idleness(self) -> list[ChannelEvent]:
        """An interactive job ends as a whole, once none of its channels is used. Of any other, only the channel."""
        if (timeout_us := self._cluster.config.settings.idle_timeout_us) is None:
            return []
        now, ahead_us, job = self._cluster.now(), warn_ahead_us(timeout_us), self._job
        subject = f"job {job.id}" if job.interactive else "this connection"
        warning = f"Unless it is used, {subject} ends in about {format_duration(ahead_us)}."
        if job.interactive and self._used_at > self._marked_until:
            self._marked_until = self._used_at + min(MINUTE, timeout_us // 10)
            await mark_used(self._cluster, job.id, self._marked_until)
        if job.interactive and now - self._used_at > timeout_us - ahead_us and warning not in self._said:
            self._used_at = self._marked_until = await mark_used(self._cluster, job.id, self._used_at)
        if not job.interactive and now - self._used_at > timeout_us:
            return [self._last(f"Closed, as it was not used for {format_duration(timeout_us)}. The job goes on.")]
        if now - self._used_at > timeout_us - ahead_us:
            return self._once(warning)
        self._said.discard(warning)
        return []

    def _once(self, *notices: str) -> list[ChannelEvent]:
        new = [notice for notice in notices if notice not in self._said]
        self._said.update(new)
        return [ChannelEvent(self.name, notice=notice) for notice in new]


async def _own_running_job(caller: Caller, job_id: int) -> JobRecord:
    job = await find_job(caller.cluster.database, job_id)
    if job.username != caller.username:
        raise Forbidden("A job's shells and ports are for its submitter alone.")
    if job.state is not JobState.RUNNING:
        raise Conflict(f"Job {job_id} is not running: it is {job.state.lower()}.")
    await caller.cluster.mirror.sync()
    return job


def _offer(relay: Relay, kind: bytes, payload: bytes) -> bool:
    if has_room := relay.has_room():
        relay.send(kind, payload)
    return has_room


def _checked(terminal: Terminal | None) -> dict[str, object] | None:
    if terminal is None:
        return None
    check_text(terminal.name, "terminal", 100)
    if not (0 <= terminal.rows < 65_536 and 0 <= terminal.columns < 65_536):
        raise Invalid("terminal: rows and columns must be between 0 and 65535.", field="terminal")
    return terminal._asdict()
