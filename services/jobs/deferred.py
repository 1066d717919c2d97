"""Lets deferred jobs into the queue when their time has come, and ends those whose time never will."""

from collections.abc import Collection, Sequence

from sqlalchemy import BigInteger, any_, bindparam, func, literal, or_, select, union
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.jobs import EndedBy, JobState
from policy.model.reasons import GateDetail, Reason
from policy.model.specs import Dependency
from policy.model.transitions import Joined, Stopped
from policy.model.wording import describe
from policy.scheduling.deferrals import Deferral, dependency_reason
from services.core.cluster import Cluster
from services.core.job_records import is_latest_try
from services.jobs.lifecycle import lifecycle
from store.database import Database, rows_from
from store.tables import jobs

_AT_A_TIME = 1000

_job = jobs.c
_jobs, _arrays = (any_(bindparam(name, type_=ARRAY(BigInteger))) for name in ("jobs", "arrays"))
_IS_UNSUCCESSFUL = _job.state.in_([JobState.FAILED, JobState.CANCELLED]), is_latest_try()
_UNSUCCESSFUL = union(
    select(func.coalesce(_job.first_try, _job.id), literal(False)).where(
        or_(_job.id == _jobs, _job.first_try == _jobs), *_IS_UNSUCCESSFUL
    ),
    select(_job.array_id, literal(True)).where(_job.array_id == _arrays, *_IS_UNSUCCESSFUL),
)


async def settle_deferred(cluster: Cluster, term: int | None = None) -> bool:
    """Returns whether there was anything to do, in which case there may be more."""
    if not _has_work(cluster):
        return False
    async with cluster.change(None, term=term) as change:
        deferrals, settings = change.snapshot.deferrals, change.config.settings
        unblocked = list(deferrals.unblocked(change.now))
        unknown = [each for each in unblocked if _is_unknown(each)][:_AT_A_TIME]
        failed = await unsuccessful(change.connection, {one for each in unknown for one in each.ties.after})
        unmet: dict[int, str] = {}
        for each in unknown:
            if reason := never_starts(each.ties.after, failed):
                unmet |= dict.fromkeys(each.job_ids, describe(reason, settings))
            each.has_succeeded = reason is None
        ending = list(unmet)[:_AT_A_TIME]
        joining = deferrals.due([each for each in unblocked if not _is_unknown(each)], change.now)[:_AT_A_TIME]
        async with lifecycle(change, [*ending, *joining]) as steps:
            for id in ending:
                steps.apply(id, Stopped(EndedBy.UNMET, unmet[id]))
            for id in joining:
                steps.apply(id, Joined())
    return True


async def unsuccessful(source: Database | AsyncConnection, among: Collection[Dependency]) -> set[Dependency]:
    needed = [each for each in among if each.needs_success]
    if not needed:
        return set()
    ids = {"jobs": [d.id for d in needed if not d.is_array], "arrays": [d.id for d in needed if d.is_array]}
    return {Dependency(*row) for row in await rows_from(source, _UNSUCCESSFUL, ids)}


def never_starts(after: Sequence[Dependency], failed: Collection[Dependency]) -> Reason | None:
    unmet = [each for each in after if each in failed]
    return dependency_reason(GateDetail.NEVER, unmet) if unmet else None


def _has_work(cluster: Cluster) -> bool:
    unblocked = list(cluster.snapshot.deferrals.unblocked(cluster.now()))
    return any(map(_is_unknown, unblocked)) or bool(cluster.snapshot.deferrals.due(unblocked, cluster.now()))


def _is_unknown(deferral: Deferral) -> bool:
    return bool(deferral.ties.after) and not deferral.has_succeeded
