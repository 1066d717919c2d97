"""What the scheduler asks of a place where jobs run, and what it hears back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import ClassVar, NamedTuple

from backends.log_file import DEFAULT_LIMIT_BYTES
from policy.model.config import Node, Series
from policy.model.health import FaultKind
from policy.model.jobs import Size
from policy.model.specs import Program
from policy.model.units import Instant


class BackendUnavailable(Exception):
    """The backend did not answer. The call may or may not have taken effect, and is safe to repeat."""


class AttemptId(NamedTuple):
    job_id: int
    number: int

    def __str__(self) -> str:
        return f"{self.job_id}-{self.number}"

    @classmethod
    def parse(cls, text: str) -> "AttemptId | None":
        found = re.fullmatch("([0-9]{1,18})-([0-9]{1,9})", text)
        return cls(int(found[1]), int(found[2])) if found else None


@dataclass(frozen=True, slots=True)
class Share:
    node: str
    devices: tuple[int, ...]
    """Indexes on the local backend. The others pick the GPUs themselves, and use only the count."""
    size: Size = Size()
    """The CPUs and memory that the scheduler gave it there."""


class Account(NamedTuple):
    """A submitter's, on every node."""

    name: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    home: str | None = None
    """With none, the job's run directory stands in."""
    shell: str = "/bin/sh"


@dataclass(slots=True)
class Launch(Program):
    attempt: AttemptId
    series: Series
    shares: tuple[Share, ...]
    """In rank order."""
    run_dir: Path
    """Its parent exists. The backend makes it, writable by the job, unless an upload or another job has."""
    log_path: Path
    """Where the backend keeps the attempt's own output, as it comes. Its parent exists."""
    grace_us: int
    username: str
    time_left_us: int | None = None
    """The scheduler stops a job at its time limit; a backend that can do so without the server should too."""
    log_limit_bytes: int = DEFAULT_LIMIT_BYTES
    cpus: float | None = None
    """On each node, as is the memory, if the job or its profile asked."""
    memory_gb: float | None = None
    account: Account | None = None
    """With one, the run directory is private and the job is held to its share where that can be done."""
    name: str = ""
    task: tuple[int, int] | None = None
    """Its array's id, and its index there."""
    run_dir_of: int | None = None
    """The job whose run directory it has, if not its own."""


class Phase(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    """It holds its GPUs."""
    ENDED = "ended"
    """Its processes are gone and its GPUs free. With no `started_at`, it never ran."""
    LOST = "lost"
    """It vanished, and its GPUs are free. `ended_at` is when it was last seen."""

    @property
    def is_over(self) -> bool:
        return self in (Phase.ENDED, Phase.LOST)


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    detail: str
    """What was seen, as a phrase that names no node, such as `Xid 79`."""
    device: int | None = None
    """Its index: the registered one on the local backend, where it decides the node. None for all the node's GPUs."""
    node: str | None = None
    """Only where the backend discovers nodes."""
    seen_by: AttemptId | None = None
    """The attempt through which the backend heard of it, if so. A job could forge that."""


@dataclass(frozen=True, slots=True)
class Report:
    attempt: AttemptId
    phase: Phase
    started_at: Instant | None = None
    ended_at: Instant | None = None
    """When its last process went. Its distance from `started_at` is true even if the clock was set in between."""
    exit_code: int | None = None
    """128 plus the signal's number where a signal ended it."""
    stopped: bool = False
    """`stop` reached it before it had exited by itself."""
    timed_out: bool = False
    """The backend itself ended it at its time limit."""
    message: str | None = None
    """A sentence for the job's page: why it is still pending, failed to start, or was lost."""
    unfit_nodes: tuple[str, ...] = ()
    """Nodes at fault for a failed start, on which any job would fail. Only for backends that discover nodes."""
    faults: tuple[Fault, ...] = ()
    """Of its own GPUs, looked for once it had failed or before it could start, so that it is not blamed for them."""


class Reading(NamedTuple):
    """Of one GPU."""

    utilisation: float
    """The share of recent time in which it was at work, from 0 to 1."""
    memory_used_mb: int
    memory_total_mb: int

    @classmethod
    def of(cls, probed: Sequence[int] | None) -> "Reading | None":
        """From a reading as gpu_probe.py gives it."""
        return cls(probed[0] / 100, probed[1], probed[2]) if probed else None


@dataclass(frozen=True, slots=True)
class Survey:
    readings: Mapping[AttemptId, Sequence[Reading | None]] = field(default_factory=dict)
    """Of running attempts: one for each GPU, none older than half a minute, and None where there is no such reading."""
    faults: Sequence[Fault] = ()
    """A lasting one is in every survey. An Xid is in those of the minute after it."""


@dataclass(frozen=True, slots=True)
class GpuUse:
    """GPUs that some work really holds, for the watchdog."""

    attempt: AttemptId | None
    """None for work with no job behind it."""
    gpus: float
    description: str
    certain: bool = True
    """Whether these GPUs are this attempt's beyond doubt."""
    idle_gpus: float = 0
    """GPUs given to the attempt that do nothing, as far as the backend can see."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    subject: str
    ok: bool
    detail: str
    remedy: str | None = None


class Backend(ABC):
    """Only the leading server opens a backend. No call may block the event loop or wait without a time-out."""

    name: ClassVar[str]
    places_slices: ClassVar[bool] = False
    discovers_nodes: ClassVar[bool] = False
    ignores: ClassVar[tuple[str, ...]] = ()
    """The fields of a job that it accepts and does not apply."""
    runs_ray: ClassVar[bool] = False
    """Whether it takes `LaunchMode.DRIVER` and a runtime environment."""
    shares_ray: ClassVar[bool] = False
    """Whether all jobs use one Ray cluster, whose token is then a secret."""

    host: str | None = None
    """The one host from which this backend can be led, if it is tied to one."""
    problem: str | None = None
    """Why an open backend is out of reach at present. Its attempts are then not reported lost."""

    @abstractmethod
    async def open(self, listener: Callable[[Report], None]) -> None:
        """Report every attempt that has not been forgotten, then return; from then on report each change.

        The listener is called on the event loop. A closed backend can be opened again.
        """

    @abstractmethod
    async def close(self) -> None:
        """Stop watching. Jobs go on."""

    @abstractmethod
    async def start(self, launch: Launch) -> None:
        """Run the attempt at most once, however often this is called. A start that cannot work is reported ENDED."""

    @abstractmethod
    async def stop(self, attempt: AttemptId, grace_us: int) -> None:
        """Have SIGTERM sent now and SIGKILL after the grace, without waiting. A repeat does not restart the grace.

        An attempt that the backend does not know is reported ENDED and stopped.
        """

    @abstractmethod
    async def forget(self, attempt: AttemptId) -> None:
        """The ledger has this attempt's end: drop what was kept of it, but for its log and run directory."""

    def shared_account(self) -> tuple[int, int] | None:
        """The user and group of jobs that do not run as their submitters, if the open backend chooses them."""
        return None

    async def detect(self) -> list[Series]:
        """The series to register on the very first start."""
        return []

    async def new_series(self, series: Sequence[Series]) -> list[Series]:
        """Those to register later, because nodes that name them have come."""
        return []

    async def nodes(self, series: Sequence[Series]) -> dict[str, dict[Node, int]]:
        """Each series' nodes, with how many of their GPUs are unavailable, where `discovers_nodes` is set."""
        return {}

    @abstractmethod
    async def gpu_use(self, series: Sequence[Series]) -> list[GpuUse] | None:
        """What really holds GPUs now, or None where the backend cannot see it."""

    async def survey(self, series: Sequence[Series]) -> Survey:
        """How busy the running attempts' GPUs are, and which GPUs are unwell. Asked every few seconds."""
        return Survey()

    @abstractmethod
    async def diagnose(self, run_root: Path, series: Sequence[Series]) -> list[Diagnosis]:
        """Checks for `allot doctor`. Works without `open`, and disturbs no job."""
