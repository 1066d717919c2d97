"""What a jobs file holds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from policy.model.errors import Invalid
from policy.model.text import quoted
from policy.model.units import Instant

FinalState = Literal["SUCCEEDED", "FAILED", "CANCELLED"]


class LeftOut(StrEnum):
    """Why a row is not a job to bill. Each value reads well after a count."""

    STEPS = "job steps"
    CPU_ONLY = "without GPUs"
    UNFINISHED = "unfinished"
    NEVER_STARTED = "never started"
    SHARED_GPUS = "on shares of a GPU (gres/shard or gres/mps)"
    REPEATED = "listed twice"


@dataclass(frozen=True, eq=False)
class SeriesNames:
    """For the GPUs that a file does not call by their series."""

    untyped: str | None = None
    by_type: Mapping[str, str] = field(default_factory=dict)
    """By the type in lower case."""

    @classmethod
    def of(cls, untyped: str | None, pairs: list[str]) -> "SeriesNames":
        by_type: dict[str, str] = {}
        for pair in pairs:
            kind, _, series = (part.strip() for part in pair.rpartition("="))
            if not kind or not series:
                raise Invalid(f"{quoted(pair)} is not TYPE=SERIES, such as 1g.10gb=mig-small.", field="seriesFor")
            if by_type.setdefault(kind.lower(), series) != series:
                raise Invalid(f"The type {quoted(kind)} is given two series.", field="seriesFor")
        return cls(untyped, by_type)

    def of_type(self, kind: str) -> str:
        return self.by_type.get(kind.lower(), kind)


@dataclass(slots=True)
class PastJob:
    """One run. Slurm gives one id to all runs of a job that was requeued, and in time to other jobs too."""

    id: str
    line: int
    name: str
    user: str
    project: str
    team: str | None
    """The team that the file names, if any. See `paying_team`."""
    series: str
    gpus: int
    nodes: int | None
    submitted_at: Instant
    started_at: Instant
    ended_at: Instant
    state: FinalState = "SUCCEEDED"
    was_interrupted: bool = False
    """Whether a later run with its id would be the same job going on."""
    # Only a simulation reads these.
    cpus: float | None = None
    memory_gb: float | None = None
    resumable: bool | None = None
    no_borrow: bool = False
    time_limit_us: int | None = None

    @property
    def duration_us(self) -> int:
        return self.ended_at - self.started_at


@dataclass(slots=True)
class JobsFile:
    jobs: list[PastJob] = field(default_factory=list)
    """In the order of the file."""
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    """Rows, by cause."""
    ids_repeat: bool = False
    """Whether an id tells a run from others only together with its times."""


def at_line(line: int, cause: object) -> Invalid:
    return Invalid(f"line {line}: {cause}", field="file")
