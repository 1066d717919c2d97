"""What a job is. Its request, its row, a retry and its launch all take their fields from here, by name.

None is changed once it is shared. They are not frozen only because that makes them several times slower to make.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from policy.model.config import TeamPath
from policy.model.units import Instant


class LaunchMode(StrEnum):
    GANG = "gang"
    """The command runs once on each node, with that node's GPUs."""
    DRIVER = "driver"
    """The command runs once, as a Ray driver that takes its GPUs through Ray."""


class Dependency(NamedTuple):
    """A job, or all jobs of an array or sweep. A retry stands in for the job that it retries."""

    id: int
    """Of the job's first try, or of the array."""
    is_array: bool = False
    needs_success: bool = True


@dataclass(slots=True, kw_only=True)
class Program:
    """The part that only a backend reads. It is stored as one JSON value, so a new field needs no migration."""

    command: tuple[str, ...] = ()
    """Empty for imported and simulated jobs."""
    env: Mapping[str, str] = field(default_factory=dict)
    workdir: str | None = None
    image: str | None = None
    mode: LaunchMode = LaunchMode.GANG
    runtime_env: Mapping[str, Any] | None = None
    output: str | None = None
    """A file that gets a copy of its log."""


@dataclass(slots=True, kw_only=True)
class JobSpec(Program):
    """All that a submitter asks for. Each field here has a column of its name."""

    project: str
    profile: str
    gpus: int | None = None
    nodes: int | None = None
    cpus: float | None = None
    """On each node, as is the memory."""
    memory_gb: float | None = None
    name: str | None = None
    labels: tuple[str, ...] = ()
    time_limit_us: int | None = None
    grace_us: int | None = None
    no_borrow: bool = False
    resumable: bool | None = None
    wait_for_quota: bool = False
    interactive: bool = False
    upload: str | None = None
    run_dir_of: int | None = None
    """The job whose run directory it has, if not its own."""
    after: tuple[Dependency, ...] = ()
    begin_at: Instant | None = None
    array_id: int | None = None
    """The first job of its array or sweep."""
    array_index: int | None = None
    """None in a sweep."""
    throttle: int | None = None
    """How many jobs of its array may be in the queue or running at once."""


@dataclass(slots=True, kw_only=True)
class Submission(JobSpec):
    """A specification with its defaults filled in, and with who sent it, who pays and when."""

    gpus: int
    name: str = ""
    resumable: bool = False
    username: str
    team_path: TeamPath
    series: str
    submitted_at: Instant
    first_try: int | None = None
    """For a retry, the job with which the retries began."""

    @property
    def team(self) -> str | None:
        return self.team_path[-1] if self.team_path else None


def part_of(spec: Program, part: type[Program]) -> dict[str, Any]:
    return {name: getattr(spec, name) for name in part.__dataclass_fields__}


COLUMNS = tuple(name for name in Submission.__dataclass_fields__ if name not in Program.__dataclass_fields__)
