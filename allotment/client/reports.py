"""The server's answers, as typed values."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

SUMMARY = "total unfinished queued running paused succeeded failed cancelled"
METERS = "meters { code series limit used }"
BILL = """period currency total gpuSeconds unfinishedAmount unpricedSeries { series } partial notes
    lines { key amount gpuSeconds jobCount }"""


@dataclass(frozen=True)
class Reason:
    """Why a job waits or was refused."""

    code: str
    message: str


@dataclass(frozen=True)
class Summary:
    """How many jobs are in each state."""

    total: int
    unfinished: int
    queued: int
    running: int
    paused: int
    succeeded: int
    failed: int
    cancelled: int

    @property
    def all_succeeded(self) -> bool:
        return self.succeeded == self.total

    def __str__(self) -> str:
        states = ((state, count) for state, count in vars(self).items() if state not in ("total", "unfinished"))
        return ", ".join(f"{count:,} {state}" for state, count in states if count)


@dataclass(frozen=True)
class Meter:
    """A limit beside its use, in GPUs, jobs, GPU-hours or GB."""

    team: str | None
    """None for one's own."""
    code: str
    series: str | None
    limit: float | None
    used: float


@dataclass(frozen=True)
class BillLine:
    key: str | None
    amount: Decimal
    gpu_seconds: float
    job_count: int


@dataclass(frozen=True)
class Bill:
    """Amounts are exact, in the currency."""

    period: str
    currency: str
    total: Decimal
    unfinished: Decimal
    gpu_seconds: float
    lines: list[BillLine]
    unpriced_series: list[str]
    partial: bool
    """Whether jobs are left out because the caller may not see their cost."""
    notes: list[str]

    @classmethod
    def of(cls, bill: dict[str, Any]) -> "Bill":
        lines = [BillLine(n["key"], _money(n["amount"]), n["gpuSeconds"], n["jobCount"]) for n in bill["lines"]]
        amounts = _money(bill["total"]), _money(bill["unfinishedAmount"]), bill["gpuSeconds"]
        unpriced = [each["series"] for each in bill["unpricedSeries"]]
        return cls(bill["period"], bill["currency"], *amounts, lines, unpriced, bill["partial"], bill["notes"])


def _money(micros: str) -> Decimal:
    return Decimal(f"{micros}E-6")
