"""The figures of a statement, and of each of its lines."""

from dataclasses import dataclass, field

from policy.billing.charges import Charge
from policy.model.config import TeamPath


@dataclass(slots=True)
class Sums:
    """What is unfinished, carried in or adjusted is a part of the whole."""

    jobs: int = 0
    gpu_us: int = 0
    amount_micros: int = 0
    carried_in_gpu_us: int = 0
    carried_in_micros: int = 0
    unfinished_jobs: int = 0
    unfinished_gpu_us: int = 0
    unfinished_micros: int = 0
    priced_late_jobs: int = 0
    """Not among `jobs`: a closed month has counted them and their time, and only their amounts are here."""
    adjustments: int = 0
    adjusted_micros: int = 0

    @classmethod
    def of(cls, count: int, charge: Charge, *, is_finished: bool = True, priced_late: bool = False) -> "Sums":
        amount = charge.amount_micros or 0
        sums = cls(0, charge.gpu_us, amount, charge.carried_in_gpu_us, charge.carried_in_micros or 0)
        sums.jobs, sums.priced_late_jobs = (0, count) if priced_late else (count, 0)
        if not is_finished:
            sums.unfinished_jobs, sums.unfinished_gpu_us, sums.unfinished_micros = count, charge.gpu_us, amount
        return sums

    @property
    def charges(self) -> int:
        return self.jobs + self.priced_late_jobs

    @property
    def is_empty(self) -> bool:
        return not (self.charges or self.adjustments)

    def add(self, other: "Sums") -> None:
        self.jobs += other.jobs
        self.gpu_us += other.gpu_us
        self.amount_micros += other.amount_micros
        self.carried_in_gpu_us += other.carried_in_gpu_us
        self.carried_in_micros += other.carried_in_micros
        self.unfinished_jobs += other.unfinished_jobs
        self.unfinished_gpu_us += other.unfinished_gpu_us
        self.unfinished_micros += other.unfinished_micros
        self.priced_late_jobs += other.priced_late_jobs
        self.adjustments += other.adjustments
        self.adjusted_micros += other.adjusted_micros


@dataclass(slots=True)
class Line:
    key: str | None
    """None for what has no team, project, user or cost centre."""
    own: Sums = field(default_factory=Sums)
    subtree: Sums | None = None
    """For a team: its own jobs and those of the teams that were below it when they were submitted."""
    parent: str | None = None
    is_partial: bool = False
    """Some of its jobs, or of its subtree's, were left out because the caller may not see their cost."""
    path: TeamPath | None = None
    """For a line that is one place in the tree of teams."""
    month: str = ""
    """The last in which it has anything, whose names it shows."""
