"""Making, cancelling and listing bookings, and the hours of them that went unused."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Integer, Interval, Text, bindparam, text
from sqlalchemy.dialects.postgresql import ARRAY

from policy.model.config import Config
from policy.model.dated import Booking
from policy.model.units import MICROSECOND
from policy.reports.clashes import Clash
from services.config.administration import as_admin, may_manage
from services.config.edits import dated
from services.config.reconfigure import reconfigure
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import Forbidden
from services.core.lookup import find
from services.core.paging import Page, check_page_size, page_by_id, parse_id
from store.tables.base import Timestamp

# The team's GPUs in use, step by step through each booking. Use beyond the booking makes up for no idle hour.
_USED = (
    text("""
    WITH steps AS (
        SELECT booked.id, booked.gpus, step.at, sum(step.change) AS change
        FROM unnest(:ids, :teams, :series, :gpus, :starts, :ends) AS booked (id, team, series, gpus, since, until)
        JOIN attempts ON attempts.started_at < booked.until
            AND (attempts.ended_at > booked.since OR attempts.ended_at IS NULL)
        JOIN jobs ON jobs.id = attempts.job_id AND jobs.series = booked.series AND booked.team = ANY (jobs.team_path),
        LATERAL (VALUES
            (greatest(attempts.started_at, booked.since), jobs.gpus),
            (least(attempts.ended_at, booked.until), -jobs.gpus)
        ) AS step (at, change)
        GROUP BY 1, 2, 3
    ), levels AS (
        SELECT id, least(gpus, sum(change) OVER in_order) AS level, lead(at) OVER in_order - at AS length
        FROM steps WINDOW in_order AS (PARTITION BY id ORDER BY at)
    )
    SELECT id, level::bigint, sum(length) AS length FROM levels WHERE level > 0 GROUP BY 1, 2
    """)
    .bindparams(
        *(bindparam(name, type_=ARRAY(Text)) for name in ("ids", "teams", "series")),
        *(bindparam(name, type_=ARRAY(Timestamp)) for name in ("starts", "ends")),
        bindparam("gpus", type_=ARRAY(Integer)),
    )
    .columns(id=Text, level=BigInteger, length=Interval)
)


def check_booking(cluster: Cluster, booking: Booking) -> Clash | None:
    return dated.clash_if_added(cluster.config, booking, cluster.now())


async def create_booking(caller: Caller, booking: Booking) -> Booking:
    made = []

    def edit(config: Config) -> Config:
        now = caller.cluster.now()
        new = dated.add_booking(config, dated.as_asked(config, booking, now), now)
        made.append(new.bookings[dated.next_booking_id(config)])
        return new

    await as_admin(caller, edit)
    return made[0]


async def cancel_booking(caller: Caller, id: str) -> Booking:
    def edit(config: Config) -> Config:
        if not may_manage(caller, config.bookings[id].team if id in config.bookings else None):
            raise Forbidden("Only an owner of the team or an admin may do this.")
        return dated.cancel_booking(config, id, caller.cluster.now())

    await reconfigure(caller, edit)
    return caller.cluster.config.bookings[id]


def list_bookings(
    cluster: Cluster, team: str | None, *, include_past: bool, first: int, after: str | None
) -> tuple[Page[Booking], int]:
    """Newest first."""
    check_page_size(first)
    config = cluster.config
    if team is not None:
        find(config.teams, team, "team")
    listed = config.bookings.values() if include_past else config.bookings_after(cluster.now())
    found = sorted((each for each in listed if team in (None, each.team)), key=lambda each: -int(each.id))
    rest = [each for each in found if after is None or int(each.id) < parse_id(after, "after")]
    return page_by_id(rest, first), len(found)


async def unused_gpu_us(cluster: Cluster, bookings: Sequence[Booking]) -> list[int]:
    """Of each, up to now."""
    now = cluster.now()
    begun = {each.id: each for each in bookings if each.starts_at < min(each.until, now)}
    unused = {id: each.gpus * (min(each.until, now) - each.starts_at) for id, each in begun.items()}
    if begun:
        rows = ((b.id, b.team, b.series, b.gpus, b.starts_at, min(b.until, now)) for b in begun.values())
        columns = zip(("ids", "teams", "series", "gpus", "starts", "ends"), zip(*rows, strict=True), strict=True)
        for id, level, length in await cluster.database.rows(_USED, {name: list(its) for name, its in columns}):
            unused[id] -= level * (length // MICROSECOND)
    return [unused.get(each.id, 0) for each in bookings]
