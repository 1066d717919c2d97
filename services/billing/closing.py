"""Closing a month: from then on its statement has a number, and the database keeps it as it is."""

from dataclasses import dataclass
from hashlib import sha256

from sqlalchemy import insert, select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.calendar import month_name, month_named
from policy.model.errors import Invalid
from policy.model.units import format_cents, format_money
from policy.model.wording import local_time
from services.billing.selection import GroupBy, select_jobs
from services.billing.statements import Statement, read_statement
from services.billing.terms import STORED_TERMS, ClosedMonth, Terms
from services.core.access import Caller
from services.core.change import Topic
from services.core.errors import Conflict
from store.tables import adjustments, charge_totals, closed_months


@dataclass(frozen=True, slots=True)
class ClosePreview:
    statement: Statement
    number: int
    earlier_open_months: list[str]
    """Those that have anything on their bills."""


def fingerprint(statement: Statement) -> str:
    """Of what a preview shows, which the total alone does not tell."""
    lines = statement.lines(include_parents=False)
    shown = [(line.key, statement.display_name(line), statement.cost_centre(line), line.own) for line in lines]
    return sha256(repr((shown, sorted(statement.unpriced_gpu_us.items()))).encode()).hexdigest()


async def preview_close(caller: Caller, month: str) -> ClosePreview:
    """Fails where closing it would."""
    caller.require_auditor()
    async with caller.cluster.database.consistent_read() as connection:
        statement = await _closable(connection, caller, month)
        billed = union(*(select(table.c.month).where(table.c.month < month) for table in (charge_totals, adjustments)))
        closed = statement.books.closed
        return ClosePreview(statement, len(closed) + 1, sorted(set(await connection.scalars(billed)) - closed))


async def close_month(
    caller: Caller, month: str, expected_total_micros: int | None, previewed: str | None = None
) -> ClosedMonth:
    """Waits for an import or a credit that is under way, which may well change the total."""
    caller.require_admin()
    async with (
        caller.cluster.history_transaction() as connection,
        caller.cluster.change(caller.username, joining=connection) as change,
    ):
        caller.require_admin()
        statement = await _closable(connection, caller, month)
        total, terms = statement.total.amount_micros, Terms.of(change.config)
        if expected_total_micros not in (None, total):
            raise Conflict(
                f"The total of {month} is now {format_money(total)} {terms.currency}, not what was previewed. "
                "Nothing was closed: look at it again."
            )
        if previewed not in (None, fingerprint(statement)):
            raise Conflict(
                f"The hours, names or cost centres of {month} have changed since the preview. "
                "Nothing was closed: look at it again."
            )
        number = len(statement.books.closed) + 1
        row = {"month": month, "number": number, "closed_at": change.now, "closed_by": caller.username}
        stored_terms = STORED_TERMS.dump_python(terms, mode="json")
        await connection.execute(insert(closed_months).values(**row, total_micros=total, terms=stored_terms))
        summary = f"Closed {month} as statement {number}, at {format_cents(total)} {terms.currency}"
        change.audit("month.closed", month, summary, after={"number": number, "amount_micros": total})
        change.touch(Topic.HISTORY)
    return ClosedMonth(month, number, change.now, caller.username, terms)


async def _closable(connection: AsyncConnection, caller: Caller, month: str) -> Statement:
    settings = caller.cluster.config.settings
    end = month_named(month, settings.zone)[1]
    selection = select_jobs(caller, month, GroupBy.TEAM, is_bill=True)
    statement = await read_statement(connection, selection)
    if closed := statement.last_close:
        raise Conflict(f"{month} is already closed, as statement {closed.number}.")
    if month >= month_name(selection.now, settings.zone):
        raise Invalid(f"{month} is not over until {local_time(end, settings)}.", field="period")
    return statement
