"""What a jobs file holds."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from policy.model.errors import Invalid
from policy.model.units import Instant, Span

FinalState = Literal["SUCCEEDED", "FAILED", "CANCELLED"]


class LeftOut(StrEnum):
    """Why a row is not a job to bill. Each value reads well after a count."""

    STEPS = "job steps"
    CPU_ONLY = "without GPUs"
    UNFINISHED = "unfinished"
    NEVER_STARTED = "never started"


@dataclass(slots=True)
class PastJob:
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
    """Of the last attempt, as is `ended_at`."""
    ended_at: Instant
    earlier_spans: tuple[Span, ...] = ()
    state: FinalState = "SUCCEEDED"

    @property
    def spans(self) -> tuple[Span, ...]:
        """One for each attempt, earliest first."""
        return (*self.earlier_spans, (self.started_at, self.ended_at))

    @property
    def duration_us(self) -> int:
        return sum(end - start for start, end in self.spans)


@dataclass(slots=True)
class JobsFile:
    jobs: list[PastJob] = field(default_factory=list)
    """In the order of the file."""
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    """Rows, by cause."""


def at_line(line: int, cause: object) -> Invalid:
    return Invalid(f"line {line}: {cause}", field="file")
