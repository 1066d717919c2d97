"""Decides which failures are a node's and not its job's, and keeps further jobs from that node."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from backends.interface import AttemptId, Fault, Phase, Report
from backends.local.spawn import NOT_FOUND, NOT_RUNNABLE
from policy.model.config import Cordon
from policy.model.health import FaultKind
from policy.model.jobs import EndedBy, Job
from policy.model.units import HOUR, Instant
from policy.scheduling.failed_starts import AT_START_US, FailedStarts, Failure
from policy.scheduling.plan_state import Stop
from services.config.reconfigure import save_config
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.job_records import JobRecord
from services.hardware.cordons import add_cordons, cordons_for, may_add, may_rest, places_of, rest_nodes, tell_admins
from services.jobs.lifecycle import lifecycle
from services.jobs.sending_again import send_again

_Places = set[tuple[str, int | None]]


class NodeHealth:
    """The leader's. A new one begins to count failed starts afresh."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._starts = FailedStarts()
        self._told_at: dict[FaultKind | None, Instant] = {}
        """When the admins last heard that a node was left open."""
        self._once_committed: list[Callable[[], None]] = []
        self._xids: set[Fault] = set()

    async def judge(
        self, change: Change, records: Mapping[int, JobRecord], reports: Collection[Report]
    ) -> set[AttemptId]:
        """Those whose failures are not their own. This is done with their ends, before a plan sends others there."""
        failed, suspects, unwell, self._once_committed = [], set[str](), _unwell(change), []
        for report in (each for each in reports if each.phase.is_over):
            suspects.update(self._note(change, records[report.attempt.job_id], report, unwell))
            if _has_failed(report):
                failed.append(report)
        await self._lift_cleared(change)
        if not failed:
            return set()
        resting = {(name, report.attempt.job_id): None for report in failed for name in report.unfit_nodes}
        faults = {fault: report.attempt.job_id for report in failed for fault in report.faults}
        left_open = await self._cordon(change, cordons_for(self._cluster, faults))
        if left_open and may_rest(change.snapshot, node := left_open[0].node):
            resting[node, next(id for fault, id in faults.items() if fault.node == node)] = None
        await rest_nodes(change, list(resting))
        await self._weigh(change, sorted(suspects - {node for node, device in _unwell(change) if device is None}))
        unwell = _unwell(change)
        return {report.attempt for report in failed if _is_node_fault(change, report, unwell)}

    def committed(self) -> None:
        """The change that was judged has. If it had not, the same must be done again."""
        while self._once_committed:
            self._once_committed.pop()()

    async def take_survey(self, term: int, faults: Sequence[Fault]) -> None:
        """Takes the lock only where something is to be done."""
        # An Xid is told for a while, and must not bring back a cordon that an admin has just lifted.
        cluster, new = self._cluster, [fault for fault in faults if fault not in self._xids]
        wanted, self._once_committed = cordons_for(cluster, new), []
        if self._harmed(new) or any(
            may_add(cluster.snapshot, cluster.config.cordons, each) or self._is_news(each) for each in wanted
        ):
            async with cluster.change(None, term=term) as change:
                await self._cordon(change, cordons_for(cluster, new))
                async with lifecycle(change, (job.id for job in self._harmed(new))) as steps:
                    for id in list(steps.jobs):
                        steps.stop(Stop(change.snapshot.jobs[id], EndedBy.NODE_FAULT))
        self.committed()
        self._xids = {fault for fault in faults if fault.kind is FaultKind.XID}

    def _harmed(self, faults: Sequence[Fault]) -> list[Job]:
        snapshot, attempts = self._cluster.snapshot, self._cluster.mirror.open_attempts
        harmful = [fault for fault in faults if fault.kind.harms_running_jobs]
        witnesses = {fault.seen_by for fault in harmful}
        places = [place for fault in harmful if fault.seen_by is None for place in places_of(snapshot.config, fault)]
        return [
            job
            for id, attempt in (attempts.items() if harmful else ())
            if (run := (job := snapshot.jobs[id]).run) and run.stopped_at is None and job.demand.gpus
            if (id, attempt.number) in witnesses or any(run.is_on(*place) for place in places)
        ]

    def _is_news(self, cordon: Cordon) -> bool:
        return self._told_at.get(cordon.fault, 0) < self._cluster.now() - HOUR

    async def _cordon(self, change: Change, wanted: Sequence[Cordon]) -> list[Cordon]:
        """Returns those that were one too many."""
        refused = await add_cordons(change, self._cluster.site, wanted)
        if news := list(filter(self._is_news, refused)):
            tell_admins(change, "LEFT_OPEN", news)
            self._once_committed.append(partial(self._told_at.update, {each.fault: change.now for each in news}))
        return refused

    def _note(self, change: Change, job: JobRecord, report: Report, unwell: _Places) -> Sequence[str]:
        """The nodes on which it failed to start."""
        attempt, first_try = job.attempts[-1], job.first_try or job.id
        nodes = [share.node for share in attempt.shares if job.gpus]
        if not _failed_at_start(report):
            for node in nodes if report.exit_code == 0 or _ran_us(report) >= AT_START_US else ():
                self._starts.worked(node, first_try, attempt.created_at)
            return ()
        # Of several nodes, any could be the one.
        blamed = report.unfit_nodes or (nodes if len(nodes) == 1 and not _is_node_fault(change, report, unwell) else ())
        for node in blamed:
            self._starts.failed(
                node, Failure(job.id, first_try, job.username, attempt.created_at, bool(report.unfit_nodes))
            )
        return blamed

    def _note_running_jobs(self, change: Change) -> None:
        for job in (job for placed in change.snapshot.placed.values() for job in placed.values()):
            if job.demand.gpus and job.run and (job.run.started_at or change.now) <= change.now - AT_START_US:
                for node in job.run.nodes:
                    self._starts.worked(node, (job.ties and job.ties.first_try) or job.id, job.run.created_at)

    async def _weigh(self, change: Change, nodes: Sequence[str]) -> None:
        if not (nodes := [node for node in nodes if self._starts.against(node, change.now)]):
            return
        self._note_running_jobs(change)
        found = {node: failures for node in nodes if (failures := self._starts.against(node, change.now))}
        wanted = [Cordon(node, None, _summary(its), change.now, FaultKind.FAILED_STARTS) for node, its in found.items()]
        for each in await self._cordon(change, wanted):
            del found[each.node]
        await send_again(self._cluster, change, {each.job_id for failures in found.values() for each in failures})
        self._once_committed += (partial(self._starts.cordoned, *each, change.now) for each in found.items())

    async def _lift_cleared(self, change: Change) -> None:
        def cleared() -> list[Cordon]:
            guessed = (each for each in change.config.cordons if each.fault is FaultKind.FAILED_STARTS)
            return [
                one for one in guessed if not one.by_admin and self._starts.is_cleared(one.node, one.since, change.now)
            ]

        if cleared():
            self._note_running_jobs(change)
        if lifted := cleared():
            kept = tuple(each for each in change.config.cordons if each not in lifted)
            await save_config(change, self._cluster.site, replace(change.config, cordons=kept))
            tell_admins(change, "LIFTED", lifted)


def _has_failed(report: Report) -> bool:
    return report.phase is Phase.LOST or not (report.exit_code == 0 or report.stopped or report.timed_out)


def _ran_us(report: Report) -> int:
    return 0 if report.started_at is None or report.ended_at is None else report.ended_at - report.started_at


def _failed_at_start(report: Report) -> bool:
    """Not one whose command was refused or not found, which would be so anywhere."""
    exited = report.phase is Phase.ENDED and report.exit_code not in (None, NOT_FOUND, NOT_RUNNABLE)
    return bool(report.unfit_nodes) or (exited and _has_failed(report) and _ran_us(report) < AT_START_US)


def _summary(failures: Sequence[Failure]) -> str:
    jobs, people = len({each.first_try for each in failures}), len({each.user for each in failures})
    if people == 1:
        return f"A job could not start there {len(failures)} times."
    return f"{jobs} jobs of {people} people failed as they started."


def _unwell(change: Change) -> _Places:
    return {(each.node, each.device) for each in change.config.cordons if each.fault}


def _is_node_fault(change: Change, report: Report, unwell: _Places) -> bool:
    run = change.snapshot.jobs[report.attempt.job_id].run
    if report.faults or report.unfit_nodes or (run and run.ended_by is EndedBy.NODE_FAULT):
        return True
    # A job that has run a while on a node with one bad GPU may well be on the others.
    whole = [None] * _failed_at_start(report)
    shares = zip(run.nodes, run.devices, strict=False) if run else ()
    return any((node, device) in unwell for node, devices in shares for device in (*devices, *whole))
