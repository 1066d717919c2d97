"""Figures about the whole cluster, the same from every server, and facts about its database."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import func, select

from policy.model.jobs import JobState
from policy.model.units import Instant, to_instant
from services.core.cluster import Cluster
from store.database import Database
from store.tables import audit_log

TeamAndSeries = tuple[str, str]
"""The team is empty for projects with none."""


class Figures(NamedTuple):
    queued: Counter[TeamAndSeries]
    queued_since: dict[str, Instant]
    """By series, when the job that has waited longest entered the queue."""
    gpus_in_use: Counter[TeamAndSeries]
    reclaims: int
    refusals: int


async def read_figures(cluster: Cluster) -> Figures:
    counts = (select(func.count()).where(audit_log.c.action == action) for action in ("job.reclaimed", "job.refused"))
    reclaims, refusals = (await cluster.database.rows(select(*(count.scalar_subquery() for count in counts))))[0]
    await cluster.mirror.sync()
    config, figures = cluster.config, Figures(Counter(), {}, Counter(), reclaims, refusals)
    for job in cluster.snapshot.jobs.values():
        series = job.demand.series
        key = (job.demand.team or "", series)
        if job.state is JobState.QUEUED:
            figures.queued[key] += 1
            if not job.is_deferred:
                since = figures.queued_since.get(series, cluster.now())
                figures.queued_since[series] = min(job.entered_queue_at, since)
        elif job.run:
            figures.gpus_in_use[key] += job.demand.gpus
    # A zero, and not a gap, for a team that has nothing there at present.
    for team in "", *(team.key for team in config.teams.values() if not team.archived):
        for series in config.series:
            figures.queued[team, series] += 0
            figures.gpus_in_use[team, series] += 0
    return figures


class DatabaseFacts(NamedTuple):
    version: str
    fsync: str
    encoding: str
    now: Instant


async def database_facts(database: Database) -> DatabaseFacts:
    settings = (func.current_setting(name) for name in ("server_version", "fsync", "server_encoding"))
    version, fsync, encoding, now = (await database.rows(select(*settings, func.clock_timestamp())))[0]
    return DatabaseFacts(version, fsync, encoding, to_instant(now))
