"""The local backend, as the server sees it: writes orders, and reads back what supervisors record."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from backends.interface import AttemptId, Backend, BackendUnavailable, Diagnosis, GpuUse, Launch, Phase, Report, Survey
from backends.local import diagnosis, gpus, record
from backends.local.failures import Failures
from backends.local.gpu_numbers import Cards, number_cards, read_pins
from backends.local.health import Health
from backends.local.launcher_link import LauncherLink
from backends.local.nvml_link import look_once
from backends.local.orders import Orders, mark
from backends.local.record import Record, Status, now_us
from backends.local.strays import kill_strays
from backends.local.supervisor import READ_RECORD
from backends.reporter import Reporter
from policy.model.config import Series

log = logging.getLogger(__name__)

_HINTS_READ = 1 << 16
_SWEEP_SECONDS = 2
_SWEEP_BATCH = 200


class LocalBackend(Backend):
    name = "local"
    ignores = "image", "cpus", "memory_gb"

    _reporter: Reporter
    _orders: Orders
    _launcher: LauncherLink
    _lost_some: asyncio.Event
    _health: Health
    _failures: Failures

    def __init__(self, state_dir: Path, user: str | None) -> None:
        self.host = self._host = socket.gethostname()
        self._state_path, self._user = state_dir.absolute(), user
        self._state_dir = str(self._state_path)
        self._hints: int | None = None
        self._start_failed = False
        """Since the last sweep."""
        self._tasks: list[asyncio.Task[None]] = []
        self._lost: dict[AttemptId, Status] = {}
        """Without a supervisor, and to be reported once their processes are known to be gone."""

    async def open(self, listener: Callable[[Report], None]) -> None:
        self._orders = Orders(self._state_path, self._user)
        self._reporter, self._lost, self._lost_some = Reporter(listener), {}, asyncio.Event()
        self._launcher = LauncherLink(self._state_path, self._orders.base_env, self._unclaimed)
        self._health = Health(self._state_path, self._host)
        self._failures = Failures(self._health, self._reporter, self._devices)
        try:
            self._state_path.mkdir(mode=0o700, parents=True, exist_ok=True)
            Path(record.records_dir(self._state_dir)).mkdir(mode=0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.mkfifo(record.hints_path(self._state_dir), 0o600)
            self._hints = os.open(record.hints_path(self._state_dir), os.O_RDWR | os.O_NONBLOCK)
            await self._health.try_look()
            await self._adopt()
        except OSError as error:
            await self.close()
            raise BackendUnavailable(f"The records of local jobs cannot be opened: {error}.") from error
        except BaseException:
            await self.close()
            raise
        asyncio.get_running_loop().add_reader(self._hints, self._read_hints, self._hints)
        loops = self._launcher.keep_alive(), self._sweep(), self._keep_reaping(), self._failures.keep_examining()
        self._tasks = [asyncio.create_task(loop) for loop in loops]

    async def close(self) -> None:
        was_open = self._hints is not None
        if self._hints is not None:
            asyncio.get_running_loop().remove_reader(self._hints)
            os.close(self._hints)
            self._hints = None
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._tasks = []
        if was_open:
            await self._health.close()

    async def start(self, launch: Launch) -> None:
        attempt, devices = launch.attempt, [gpu for share in launch.shares for gpu in share.devices]
        await self._health.resume_watching(devices)
        if self._reporter.knows(attempt):
            return
        health, status = self._health, Status()
        if missing := health.cards.missing.intersection(devices):  # its index may be another card's by now
            status = Status(lost=True, ended_at=now_us(), message=f"GPU {min(missing)} does not answer NVML.")
        try:
            record.create(self._state_dir, str(attempt), self._orders.write(launch, health.indexes), status)
        except FileExistsError:
            self._refresh(attempt)
        except OSError as error:
            # Nothing is wrong with the job, and failing it would go on to fail the whole queue.
            self.problem = f"No job can start on {self.host}: {error.strerror or error}."
            self._start_failed = True
            raise BackendUnavailable(self.problem) from error
        else:
            self._reporter.report(Report(attempt, Phase.PENDING))
            if missing:
                self._refresh(attempt)
        self._launcher.send(attempt)

    async def stop(self, attempt: AttemptId, grace_us: int) -> None:
        if not self._reporter.knows(attempt):
            never_ran = Status(ended_at=now_us(), stopped=True)
            try:
                record.create(self._state_dir, str(attempt), None, never_ran)
            except FileExistsError:
                self._refresh(attempt)
            except OSError:
                self._reporter.report(_report(attempt, never_ran))
                return
            else:
                self._refresh(attempt)
                return
        if attempt not in self._reporter.live:
            self._reporter.repeat_end(attempt)
            return
        try:
            with Record(self._state_dir, str(attempt)) as found:
                # A supervisor that claims the attempt after this reads the request before it starts anything.
                if "supervisor" in found.status() and found.try_lock():
                    return  # no supervisor is left, and writing would change its last-seen time
                found.ask_to_stop(grace_us)
                if (supervisor := found.status().get("supervisor")) and not found.try_lock():
                    os.kill(supervisor, READ_RECORD)
        except (FileNotFoundError, ProcessLookupError):
            pass
        except OSError as error:
            raise BackendUnavailable(f"Attempt {attempt} cannot be stopped: {error.strerror}.") from error
        finally:
            self._refresh(attempt)

    async def forget(self, attempt: AttemptId) -> None:
        self._reporter.forget(attempt)
        Path(record.records_dir(self._state_dir), str(attempt)).unlink(missing_ok=True)

    def shared_account(self) -> tuple[int, int]:
        account = self._orders.account
        return (account["uid"], account["gid"]) if account else (os.geteuid(), os.getegid())

    async def detect(self) -> list[Series]:
        return gpus.detect(self._host.split(".")[0].lower(), await self._look_unopened())

    async def gpu_use(self, series: Sequence[Series]) -> list[GpuUse] | None:
        if (cards := await self._health.look()).nominal:
            return None
        running = self._running()
        return await asyncio.to_thread(lambda: gpus.gpu_use(cards, self._tenants(running)))

    async def survey(self, series: Sequence[Series]) -> Survey:
        if (await self._health.look()).nominal:
            return Survey()
        running = self._running()
        devices = await asyncio.to_thread(lambda: {attempt: self._devices(attempt) for attempt in running})
        return self._health.survey(gpus.registered(series), devices)

    async def diagnose(self, run_root: Path, series: Sequence[Series]) -> list[Diagnosis]:
        cards = await self._look_unopened()
        return await asyncio.to_thread(diagnosis.diagnose, self._state_path, self._user, run_root, series, cards)

    async def _look_unopened(self) -> Cards:
        return number_cards(await look_once(), read_pins(self._state_path, self._host))

    async def _adopt(self) -> None:
        for count, name in enumerate(os.listdir(record.records_dir(self._state_dir)), 1):
            if attempt := AttemptId.parse(name):
                with Record(self._state_dir, name) as found:
                    if not found.status() and found.try_lock() and not found.status():
                        found.remove()  # it never ran, and the scheduler will say whether it still should
                        continue
                self._refresh(attempt)
            if count % _SWEEP_BATCH == 0:
                await asyncio.sleep(0)
        await self._reap()
        await self._failures.examine()
        for attempt, status in self._lost.items():  # with processes that are slow to die
            self._reporter.report(_report(attempt, Status(started_at=status.get("started_at", status["ended_at"]))))

    def _unclaimed(self) -> list[AttemptId]:
        return [attempt for attempt, report in self._reporter.live.items() if report.phase is Phase.PENDING]

    def _running(self) -> list[AttemptId]:
        return [attempt for attempt, report in self._reporter.live.items() if report.phase is Phase.RUNNING]

    def _read_hints(self, hints: int) -> None:
        with suppress(BlockingIOError):
            for name in dict.fromkeys(os.read(hints, _HINTS_READ).decode().split()):
                attempt = AttemptId.parse(name)
                if attempt and (attempt in self._reporter.live or not self._reporter.knows(attempt)):
                    self._refresh(attempt)

    def _refresh(self, attempt: AttemptId) -> None:
        if attempt in self._lost or attempt in self._failures:
            return
        try:
            with Record(self._state_dir, str(attempt)) as found:
                status = found.status()
                if status and "ended_at" not in status and found.try_lock():
                    status = found.status()
                    if "ended_at" not in status:
                        message = "Its supervisor was killed, or the host restarted."
                        self._lose(attempt, status, found.last_seen(), message)
                        return
        except FileNotFoundError:
            if last := self._reporter.live.get(attempt):
                status = Status(started_at=last.started_at) if last.started_at else Status()
                self._lose(attempt, status, now_us(), "Its record was removed from the run root.")
        except OSError as error:
            log.warning("The record of attempt %s cannot be read at present: %s", attempt, error)
        else:
            self._failures.report(_report(attempt, status))

    def _lose(self, attempt: AttemptId, status: Status, last_seen: int, message: str) -> None:
        ended_at = max(last_seen, status.get("started_at", 0))
        self._lost[attempt] = status | Status(lost=True, ended_at=ended_at, message=message)
        self._lost_some.set()

    async def _reap(self) -> None:
        """Report those lost attempts of which no process is left, and kill what remains of the others."""
        lost = {mark(self._state_path, attempt): attempt for attempt in self._lost}
        if lost:
            remaining = await asyncio.to_thread(kill_strays, {key: self._lost[lost[key]] for key in lost})
            for key in lost.keys() - remaining:
                self._failures.report(_report(lost[key], self._lost.pop(lost[key])))

    async def _keep_reaping(self) -> None:
        while await self._lost_some.wait():
            self._lost_some.clear()
            pause = 0.02
            while self._lost:
                await self._reap()
                await asyncio.sleep(pause)
                pause = min(2 * pause, _SWEEP_SECONDS)

    async def _sweep(self) -> None:
        """Covers a lost hint, and a supervisor killed together with its launcher."""
        due: list[AttemptId] = []
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            if not self._start_failed:
                self.problem = self._launcher.problem
            self._start_failed = False
            due = due or list(self._reporter.live)
            for attempt in due[-_SWEEP_BATCH:]:
                if attempt in self._reporter.live:
                    self._refresh(attempt)
            del due[-_SWEEP_BATCH:]

    def _tenants(self, running: Sequence[AttemptId]) -> dict[int, gpus.Tenant]:
        tenants = {}
        for attempt in running:
            with suppress(FileNotFoundError), Record(self._state_dir, str(attempt)) as found:
                tenants[found.status()["supervisor"]] = gpus.Tenant(attempt, set(found.devices()))
        return tenants

    def _devices(self, attempt: AttemptId) -> list[int]:
        with suppress(OSError, ValueError), Record(self._state_dir, str(attempt)) as found:
            return found.devices()
        return []


def _report(attempt: AttemptId, status: Status) -> Report:
    if "ended_at" not in status:
        return Report(attempt, Phase.RUNNING if "started_at" in status else Phase.PENDING, status.get("started_at"))
    return Report(
        attempt,
        Phase.LOST if status.get("lost") else Phase.ENDED,
        started_at=status.get("started_at"),
        ended_at=max(status["ended_at"], status.get("started_at", 0)),  # the clock may have been set back
        exit_code=None if status.get("lost") else status.get("exit_code"),
        stopped=status.get("stopped", False),
        timed_out=status.get("timed_out", False),
        message=status.get("message"),
    )
