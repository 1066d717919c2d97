"""Compares the GPUs that are really in use with the ledger, since admission is only a gate before the start."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from backends.interface import AttemptId, GpuUse
from policy.model.config import WatchdogMode
from policy.model.jobs import JobState
from policy.model.text import count, on_one_line
from policy.model.units import MINUTE, Instant
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.core.cluster import Cluster
from services.hardware.findings import FindingKind, Key, Sighting, recent_findings, record_findings
from services.operations.background_tasks import WATCHDOG_IS_BLIND

_EVERY_SECONDS = 15
_IDLE_US = 10 * MINUTE
"""Jobs load data and write checkpoints with their GPUs idle, and that is no finding."""
_DETAIL_LENGTH = 300

Ledger = Mapping[AttemptId, int | None]
"""The GPUs that each open attempt declared. None while it is starting or stopping."""


class Check(NamedTuple):
    findings: dict[Key, Sighting]
    over_users: set[Key]
    """Those that were certain on this check and the one before."""


class Watchdog:
    def __init__(self) -> None:
        self._before: dict[Key, Sighting] = {}
        self._since: dict[Key, Instant] = {}
        self._term: int | None = None

    def check(self, uses: Sequence[GpuUse], ledger: Ledger, reported: Collection[Key], now: Instant) -> Check:
        """`reported` are the open findings, which need not prove themselves again to a new leader."""
        seen = dict(_sightings(uses, ledger))
        before, self._before = self._before, seen
        self._since = {key: self._since.get(key, now) for key in seen}

        def lasts(key: Key) -> bool:
            if key[0] is FindingKind.IDLE:
                return now - self._since[key] >= _IDLE_US
            # A job that has just begun or ended can look like nobody's for a moment.
            return key[0] is FindingKind.OVERUSE or key in before

        twice = {key for key in seen.keys() & before.keys() if seen[key].certain and before[key].certain}
        findings = {key: sighting for key, sighting in seen.items() if key in reported or lasts(key)}
        return Check(findings, {key for key in twice if key[0] is FindingKind.OVERUSE})

    async def run(self, context: TaskContext) -> str:
        cluster, mode = context.cluster, context.cluster.config.settings.watchdog
        # Checks are in a row only if this server made both, with no failed one between them.
        before = self._before if context.term == self._term else {}
        self._before = {}  # It stays empty if this check fails.
        uses = None if mode is WatchdogMode.OFF else await context.backend.gpu_use(list(cluster.config.series.values()))
        known = await recent_findings(cluster)
        self._before, self._term = before, context.term
        reported = {key for key, finding in known.items() if finding.cleared_at is None}
        findings, over_users = self.check(uses or (), _ledger(cluster), reported, cluster.now())
        await record_findings(cluster, context.term, known, findings, over_users if mode is WatchdogMode.STOP else ())
        if uses is None:
            return "Turned off" if mode is WatchdogMode.OFF else WATCHDOG_IS_BLIND
        return f"{count(sum(use.gpus for use in uses), 'GPU')} in use, {count(len(findings), 'finding')}"


def watchdog_task() -> BackgroundTask:
    return BackgroundTask("watchdog", _EVERY_SECONDS, Watchdog().run, needs_backend=True)


def _ledger(cluster: Cluster) -> Ledger:
    jobs = cluster.snapshot.jobs
    return {
        AttemptId(id, attempt.number): jobs[id].demand.gpus if jobs[id].state is JobState.RUNNING else None
        for id, attempt in cluster.mirror.open_attempts.items()
    }


def _sightings(uses: Sequence[GpuUse], ledger: Ledger) -> Iterator[tuple[Key, Sighting]]:
    for use in uses:
        # It holds names that users chose, of processes and of Ray actors.
        detail = on_one_line(use.description[:_DETAIL_LENGTH])
        if use.attempt is None or use.attempt not in ledger:
            if use.attempt is not None:
                detail = f"closed attempt {use.attempt}: {detail}"
            if use.gpus:
                # Its name comes first, and what it holds, after the colon, may change from check to check.
                yield (FindingKind.UNACCOUNTED, detail.partition(":")[0]), Sighting(None, use.gpus, detail, use.certain)
        elif (declared := ledger[use.attempt]) is not None:
            if use.gpus > declared:
                yield (FindingKind.OVERUSE, str(use.attempt)), Sighting(use.attempt, use.gpus, detail, use.certain)
            elif use.idle_gpus >= 1:
                yield (FindingKind.IDLE, str(use.attempt)), Sighting(use.attempt, use.idle_gpus, detail, use.certain)
