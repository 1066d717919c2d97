"""Reading a job's samples and totals, and thinning the samples as they age."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, any_, delete, func, insert, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from policy.model.jobs import JobState
from policy.model.text import count
from policy.model.units import DAY, HOUR, MINUTE, Instant
from services.core.cluster import Cluster
from services.hardware.sampling import LONGEST_SAMPLE_US, Sample
from store.tables import gpu_samples, gpu_totals
from store.tables.base import Timestamp

_MOST_SHOWN = 400
_THINNING = (DAY, 10 * MINUTE), (30 * DAY, HOUR), (180 * DAY, DAY)
"""From which age on a sample is how long."""
_LENGTHS_AT_A_TIME = 6
_sample = gpu_samples.c


class Totals(NamedTuple):
    """A job's, over all its attempts."""

    measured_gpu_us: int
    busy_gpu_us: int
    idle_gpu_us: int
    idle_cost: int
    unpriced_idle_gpu_us: int
    peak_memory_mb: int
    latest: Sample | None
    """None unless it still runs and is still measured, as for the next two."""
    idle_since: Instant | None
    pauses_at: Instant | None


@dataclass(slots=True)
class PresentUse:
    gpus: float = 0
    busy_gpus: float = 0
    idle_gpus: float = 0
    memory_used_bytes: int = 0
    memory_total_bytes: int = 0

    @property
    def utilisation(self) -> float:
        return self.busy_gpus / self.gpus


async def load_totals(cluster: Cluster, job_ids: Collection[int]) -> dict[int, Totals]:
    wanted = gpu_totals.c.job_id == any_(literal(list(job_ids), ARRAY(BigInteger)))
    rows, found = await cluster.database.rows(select(*gpu_totals.c["job_id", *Totals._fields]).where(wanted)), {}
    for id, measured, busy, idle, cost, unpriced, peak, stored, *times in rows:
        latest, job, attempt = Sample(*stored), cluster.snapshot.jobs.get(id), cluster.mirror.open_attempts.get(id)
        is_running = job and job.state is JobState.RUNNING and attempt and attempt.number == latest.attempt
        is_current = is_running and latest.ends_at > cluster.now() - 2 * LONGEST_SAMPLE_US
        present = (latest, *times) if is_current else (None, None, None)
        found[id] = Totals._make((measured, busy, idle, int(cost), unpriced, peak, *present))
    return found


async def present_use(cluster: Cluster) -> dict[tuple[str, str], PresentUse]:
    """By team and series, from each running job's last sample. The team is empty for projects with none."""
    found: defaultdict[tuple[str, str], PresentUse] = defaultdict(PresentUse)
    for id, totals in (await load_totals(cluster, cluster.mirror.open_attempts)).items():
        if sample := totals.latest:
            demand, span_us = cluster.snapshot.jobs[id].demand, sample.ends_at - sample.starts_at
            use = found[demand.team or "", demand.series]
            use.gpus += sample.measured_gpu_us / span_us
            use.busy_gpus += sample.busy_gpu_us / span_us
            use.idle_gpus += sample.idle_gpu_us / span_us
            use.memory_used_bytes += sample.memory_used_mb * 10**6
            use.memory_total_bytes += sample.memory_total_mb * 10**6
    return found


async def load_samples(cluster: Cluster, job_ids: Sequence[int]) -> list[list[Sample]]:
    """Each job's, earliest first. Neighbours are merged until about `_MOST_SHOWN` are left."""
    span = (each.over(partition_by=_sample.job_id) for each in (func.min(_sample.starts_at), func.max(_sample.ends_at)))
    seconds = (func.date_part("epoch", each) for each in (_sample.starts_at, *span))
    theirs = select(gpu_samples, func.width_bucket(*seconds, _MOST_SHOWN).label("slot"))
    rows = theirs.where(_sample.job_id.in_(job_ids)).subquery()
    merged = select(rows.c.job_id, *_merged(rows)).group_by(rows.c.job_id, rows.c.attempt, rows.c.slot)
    found: dict[int, list[Sample]] = {id: [] for id in job_ids}
    for id, *sample in await cluster.database.rows(merged):
        found[id].append(Sample(*map(int, sample)))
    return [sorted(found[id]) for id in job_ids]


async def thin_samples(cluster: Cluster) -> str:
    """The oldest that are due, a few lengths at a time, so that no statement is long."""
    made = 0
    for times, (age_us, length_us) in enumerate(_THINNING):
        oldest = await cluster.database.scalar(select(func.min(_sample.starts_at)).where(_sample.thinned == times))
        if oldest is not None and oldest < (due_by := cluster.now() - age_us):
            until = min(due_by, oldest + _LENGTHS_AT_A_TIME * length_us) // length_us * length_us
            removal = delete(gpu_samples).where(_sample.thinned == times, _sample.starts_at < until)
            old = removal.returning(gpu_samples).cte()
            merged = select(old.c.job_id, literal(times + 1), *_merged(old))
            merged = merged.group_by(old.c.job_id, old.c.attempt, _slot(old.c.starts_at, length_us))
            adding = insert(gpu_samples).from_select(["job_id", "thinned", *Sample._fields], merged).add_cte(old)
            async with cluster.database.transaction() as connection:
                made += (await connection.execute(adding)).rowcount
    return f"Merged old samples into {count(made, 'longer one')}."


def _merged(source: Any) -> list[ColumnElement[Any]]:
    row = source.c
    sums = (func.sum(row[name]) for name in ("measured_gpu_us", "busy_gpu_us", "idle_gpu_us"))
    most = func.max(row.memory_used_mb), func.max(row.memory_total_mb)
    return [row.attempt, func.min(row.starts_at), func.max(row.ends_at), *sums, *most]


def _slot(instant: ColumnElement[Any], length_us: int) -> ColumnElement[Any]:
    return func.date_bin(timedelta(microseconds=length_us), instant, literal(0, Timestamp))
