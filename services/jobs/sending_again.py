"""Jobs that had failed before their node was known to be the cause are frozen, so each is sent again as a new one."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import select

from policy.model.jobs import JobState
from services.core.access import Caller
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.job_records import JobRecord, is_latest_try
from services.jobs import notices
from services.jobs.admission import Admission, Batch
from services.jobs.control import retry_requests
from store.tables import jobs

_MOST = 200


async def send_again(cluster: Cluster, change: Change, ids: Collection[int]) -> None:
    """One that is refused, or is not among the latest, stays failed, as its submitter has been told."""
    if not ids:
        return
    failed = select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.state == JobState.FAILED, ~jobs.c.interactive)
    latest = failed.where(is_latest_try()).order_by(jobs.c.id.desc()).limit(_MOST)
    requests = await retry_requests(change.connection, sorted(await change.connection.scalars(latest)))
    batches = [
        Batch(
            Caller(cluster, request.submitter or ""),
            [request._replace(spec=replace(request.spec, wait_for_quota=True))],
            is_automatic=True,
        )
        for request in requests
    ]
    for request, outcome in zip(requests, await Admission(change).run(batches), strict=True):
        if isinstance(request.spec, JobRecord) and not isinstance(outcome, Exception):
            notices.sent_again(change, request.spec, outcome[0].id)
            summary = f"Sent job {request.retry_of} again as job {outcome[0].id}, as its node was cordoned"
            change.audit("job.sent_again", str(request.retry_of), summary)
