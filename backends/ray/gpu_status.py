"""What runners have said of their GPUs. A job can forge it, so it is held to the job's own nodes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from backends.interface import AttemptId, Fault, Reading, Survey
from backends.ray.remote.protocol import READINGS_SECONDS, Event
from policy.model.health import FaultKind
from policy.model.units import SECOND, Instant

_FRESH_US = (READINGS_SECONDS + 5) * SECOND
"""With the time that a reading may have spent on its node, that is half a minute."""


class GpuStatus(NamedTuple):
    attempt: AttemptId
    shares: Mapping[str, int]
    """Its GPUs on each node, in rank order."""
    event: Event
    has_whole_gpus: bool = True
    """Otherwise a reading would be of others' work too."""


def faults_in(event: Event, attempt: AttemptId, nodes: Sequence[str]) -> tuple[Fault, ...]:
    """`nodes` is in rank order."""
    return tuple(
        Fault(FaultKind(kind), detail, device, nodes[rank], attempt)
        for rank, device, kind, detail in event.get("faults", ())
        if rank < len(nodes)
    )


def unfit_in(event: Event, nodes: Iterable[str]) -> tuple[str, ...]:
    """`nodes` is in rank order."""
    return tuple(node for rank, node in enumerate(nodes) if rank in event.get("unfit_ranks", ()))


def survey_of(running: Iterable[GpuStatus], now: Instant) -> Survey:
    readings: dict[AttemptId, list[Reading | None]] = {}
    faults: list[Fault] = []
    for attempt, shares, event, has_whole_gpus in running:
        if event and abs(now - event["read_at"]) <= _FRESH_US:
            faults += faults_in(event, attempt, list(shares))
            if has_whole_gpus and list(map(len, event["readings"])) == list(shares.values()):
                readings[attempt] = [Reading.of(reading) for rank in event["readings"] for reading in rank]
    return Survey(readings, tuple(faults))
