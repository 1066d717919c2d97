"""The lease that says which server schedules. Its times are the database's, so servers' clocks need not agree."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, func, or_, select, update

from policy.model.units import Instant
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.errors import LeadershipLost
from store import tables
from store.database import Database
from store.rows import read_row

LEASE_SECONDS = 5

_lease = tables.leadership.c
# One that ends too far ahead was taken before the clock was set back.
_IN_FORCE = _lease.expires_at.between(
    func.clock_timestamp(), func.clock_timestamp() + timedelta(seconds=2 * LEASE_SECONDS)
)
_EXPIRED = ~func.coalesce(_IN_FORCE, False)
_EXTENDED = func.clock_timestamp() + timedelta(seconds=LEASE_SECONDS)
_RENEWAL = (
    update(tables.leadership)
    .where(_lease.term == bindparam("own_term"))
    .values(expires_at=_EXTENDED)
    .returning(_lease.term)
)


class Leadership(NamedTuple):
    server: str | None
    """None while nobody leads."""
    backend_host: str | None
    backend_seen_at: Instant | None
    backend_problem: str | None
    scheduling_problem: str | None

    @property
    def problem(self) -> str | None:
        """Why no job can start."""
        return "No server is scheduling." if self.server is None else self.backend_problem or self.scheduling_problem


async def read_leadership(database: Database) -> Leadership:
    (row,) = await database.rows(select(tables.leadership, _EXPIRED.label("expired")))
    return read_row(Leadership, row, server=None if row.expired else row.server)


async def take_lead(cluster: Cluster, server: str, backend_host: str | None) -> int | None:
    """The new term, or None while another server leads. A restarted server need not wait for its own old lease."""
    async with cluster.change(None) as change:
        term = await change.connection.scalar(
            update(tables.leadership)
            .where(or_(_EXPIRED, _lease.server == server))
            .values(
                term=_lease.term + 1,
                server=server,
                expires_at=_EXTENDED,
                backend_host=backend_host,
                scheduling_problem=None,
            )
            .returning(_lease.term)
        )
        if term is not None:
            # Beside the lock, where every change checks it.
            await change.connection.execute(update(tables.cluster).values(term=term))
            change.touch(Topic.SCHEDULER)
    return None if term is None else int(term)


async def renew_lead(cluster: Cluster, term: int, backend_problem: str | None, scheduling_problem: str | None) -> None:
    seen = {} if backend_problem else {"backend_seen_at": cluster.now()}
    problems = {"backend_problem": backend_problem, "scheduling_problem": scheduling_problem}
    if not await cluster.database.rows(_RENEWAL, {"own_term": term, **problems, **seen}):
        raise LeadershipLost


async def give_up_lead(cluster: Cluster, term: int) -> None:
    ending = update(tables.leadership).where(_lease.term == term).values(expires_at=None)
    await cluster.database.rows(ending.returning(_lease.term))
