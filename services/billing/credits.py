"""Many adjustments in one step: for a wrong price, or for attempts lost with a node.

As in an import, the rows are written first and the cluster's lock is taken only at the end.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import FromClause, Select, func, insert, literal, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.pricing import price_at
from policy.config.validation import MAX_PRICE_MICROS
from policy.model.config import Config
from policy.model.errors import Invalid
from policy.model.text import MAX_NAME_LENGTH, check_text, count
from policy.model.units import DAY, MICROS, SECOND, Instant, Span, format_money, to_datetime
from services.billing.adjustments import (
    AdjustmentKind,
    audit_adjustment,
    billed_in,
    check_reason,
    check_reversible,
    reversals,
)
from services.billing.credited_time import LostAttempts, WrongPrice, owed_for_losses, owed_for_price
from services.core.access import Caller
from services.core.errors import Conflict, NotFound
from services.core.ledger import read_books
from services.core.lookup import find
from store.tables import adjustments, attempts
from store.tables.base import Timestamp

Cause = WrongPrice | LostAttempts

_ANALYZE_FROM_JOBS = 10_000


class TeamCredit(NamedTuple):
    team: str | None
    jobs: int
    amount_micros: int


@dataclass(frozen=True, slots=True)
class Credit:
    month: str
    teams: list[TeamCredit]
    number: int | None = None
    """None in a preview, and where nothing is owed."""
    span: Span | None = None
    running_jobs: int = 0
    """Those whose present attempt has time at the wrong price, which can be credited once it has ended."""
    is_still_wrong: bool = False
    """The span reaches the present, and the price in force is not the right one."""

    @property
    def jobs(self) -> int:
        return sum(team.jobs for team in self.teams)

    @property
    def amount_micros(self) -> int:
        return sum(team.amount_micros for team in self.teams)


async def preview_credit(caller: Caller, cause: Cause) -> Credit:
    caller.require_auditor()
    async with caller.cluster.database.consistent_read() as connection:
        owed, found = await _find_owed(connection, caller, cause, caller.cluster.now())
        return replace(found, teams=await _by_team(connection, owed.subquery()))


async def give_credit(caller: Caller, cause: Cause, reason: str, expected_micros: int | None) -> Credit:
    """Safe to repeat: a second run finds only what the first left."""
    async with _in_bulk(caller, reason) as (connection, now):
        owed, found = await _find_owed(connection, caller, cause, now)
        number = await connection.scalar(select(func.coalesce(func.max(adjustments.c.credit), 0) + 1))
        kind = AdjustmentKind.PRICE_CREDIT if isinstance(cause, WrongPrice) else AdjustmentKind.LOSS_CREDIT
        all_owed = owed.cte("owed").prefix_with("MATERIALIZED")
        each = all_owed.c
        shared = {
            "month": found.month,
            "kind": kind.value,
            "reason": reason,
            "author": caller.username,
            "credit": number,
        }
        row: dict[str, Any] = {name: literal(value) for name, value in shared.items()} | dict(each.items())
        row |= {"at": literal(now, Timestamp), "origin": billed_in(each.job_id).scalar_subquery()}
        # Counting works them all out before any is added. Otherwise a table that the planner knows as tiny is scanned
        # for each attempt while it grows, which takes minutes.
        is_counted = select(func.count()).select_from(all_owed).correlate(None).scalar_subquery() > 0
        rows = select(*row.values()).where(is_counted).order_by(each.job_id, each.attempt)
        added = insert(adjustments).from_select(list(row), rows)
        found = replace(found, teams=await _by_team(connection, added.returning(adjustments).cte()))
        if expected_micros not in (None, found.amount_micros):
            raise Conflict(
                f"The credit now comes to {format_money(found.amount_micros)}, not what was previewed. "
                "Nothing was credited: look at it again."
            )
        if not found.teams:
            return found
        if found.jobs >= _ANALYZE_FROM_JOBS:
            await connection.execute(text("ANALYZE adjustments"))
        async with caller.cluster.change(caller.username, joining=connection) as change:
            caller.require_admin()
            summary = f"Adjusted the bills of {count(found.jobs, 'job')} in credit {number}"
            details = {"jobs": found.jobs, "month": found.month, **_audited(cause, found)}
            audit_adjustment(change, "credit.created", str(number), summary, found.amount_micros, reason, **details)
    return replace(found, number=number)


async def reverse_credit(caller: Caller, number: int, reason: str) -> Credit:
    """Reverses all its adjustments that stand. Their time can then be credited again."""
    async with _in_bulk(caller, reason) as (connection, now):
        its_own = adjustments.c.credit == number
        if not await connection.scalar(select(select(1).where(its_own).exists())):
            raise NotFound(f"There is no credit {number}.")
        await check_reversible(connection, its_own)
        month = (await read_books(connection, now, caller.cluster.config.settings.zone)).open_month
        added = reversals(its_own, now, month, caller.username, reason).returning(adjustments)
        if not (found := Credit(month, await _by_team(connection, added.cte()), number)).teams:
            raise Conflict(f"Credit {number} has already been reversed.")
        async with caller.cluster.change(caller.username, joining=connection) as change:
            caller.require_admin()
            details = {"jobs": found.jobs, "month": month}
            summary = f"Reversed credit {number}"
            audit_adjustment(change, "credit.reversed", str(number), summary, found.amount_micros, reason, **details)
    return found


@asynccontextmanager
async def _in_bulk(caller: Caller, reason: str) -> AsyncIterator[tuple[AsyncConnection, Instant]]:
    caller.require_admin()
    check_reason(reason)
    async with caller.cluster.history_transaction() as connection:
        await caller.cluster.mirror.sync()
        yield connection, caller.cluster.now()


async def _find_owed(
    connection: AsyncConnection, caller: Caller, cause: Cause, now: Instant
) -> tuple[Select[Any], Credit]:
    """The query for what is owed, and all of the answer but the amounts."""
    config = caller.cluster.config
    if cause.since >= now:
        raise Invalid("from: must lie in the past.", field="from")
    if cause.until is not None and cause.until <= cause.since:
        raise Invalid("to: must be after the start.", field="to")
    month = (await read_books(connection, now, config.settings.zone)).open_month
    if isinstance(cause, LostAttempts):
        await _check_node(connection, caller, cause.node)
        span = cause.since, min(now + 1, cause.until or now + 1)
        return owed_for_losses(config, cause, span), Credit(month, [], span=span)
    find(config.series, cause.series, "series")
    if not (rates := config.rates.get(cause.series)):
        raise Invalid(f"The series {cause.series} has no price, so nothing was billed for it.", field="series")
    if cause.price_micros > MAX_PRICE_MICROS:
        raise Invalid(f"price: must be from 0 to {MAX_PRICE_MICROS // MICROS:,} a GPU-hour.", field="price")
    span = _at_the_wrong_price(config, cause, now)
    runs = (job.run for job in caller.cluster.snapshot.placed.get(cause.series, {}).values())
    running = sum(1 for run in runs if run and run.started_at is not None and run.started_at < span[1])
    is_still_wrong = span[1] == now and price_at(rates, now) != cause.price_micros
    return owed_for_price(config, cause, span), Credit(month, [], None, span, running, is_still_wrong)


def _at_the_wrong_price(config: Config, wrong: WrongPrice, now: Instant) -> Span:
    """A start that is a little too early would otherwise reprice the end of the price before, which was right."""
    starts = [at for rate in config.rates[wrong.series][1:] if (at := rate.effective_at or 0) <= now]
    # Lists show times to the second.
    since = next((at for at in starts if wrong.since <= at < wrong.since + SECOND), wrong.since)
    following = next((at for at in starts if at > since), None)
    if wrong.until is None and following and following < since + DAY and since not in starts:
        began = to_datetime(following).isoformat(timespec="seconds")
        raise Invalid(
            f"from: another price began at {began}. To credit that one, start there. Otherwise give an end.",
            field="from",
        )
    return since, max(since, min(now, wrong.until or following or now))


async def _check_node(connection: AsyncConnection, caller: Caller, node: str | None) -> None:
    """A node that has failed may well have been taken out of the registry."""
    registered = caller.cluster.config.nodes
    if node is not None and node not in registered:
        check_text(node, "node", 2 * MAX_NAME_LENGTH)
        if not await connection.scalar(select(select(1).where(attempts.c.shares.contains([{"node": node}])).exists())):
            find(registered, node, "node")


async def _by_team(connection: AsyncConnection, rows: FromClause) -> list[TeamCredit]:
    sums = select(rows.c.team, func.count(rows.c.job_id.distinct()), func.sum(rows.c.amount_micros))
    found = await connection.execute(sums.group_by(rows.c.team).order_by(rows.c.team))
    return [TeamCredit(team, jobs, int(amount)) for team, jobs, amount in found]


def _audited(cause: Cause, found: Credit) -> dict[str, object]:
    times = dict(zip(("from", "to"), (to_datetime(at).isoformat() for at in found.span or ()), strict=True))
    if isinstance(cause, LostAttempts):
        return {**times, "node": cause.node}
    return {**times, "series": cause.series, "price": format_money(cause.price_micros)}
