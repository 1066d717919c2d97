"""Amounts that an admin adds to, or takes off, the open month's bill. One is undone only by another."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Insert, Select, insert, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.errors import Invalid
from policy.model.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH, check_text, quoted
from policy.model.units import Instant, format_money
from services.billing.drill_down import LineKey, check_line, on_line
from services.billing.statements import Statement
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.errors import Conflict, NotFound
from services.core.job_records import find_job
from services.core.ledger import PAYER, read_books
from services.core.lookup import find
from services.core.paging import Page, newest_first, page_by_id
from store.database import Database, rows_from
from store.rows import read_row
from store.tables import adjustments, charges
from store.tables.base import Timestamp


class AdjustmentKind(StrEnum):
    MANUAL = "adjustment"
    REVERSAL = "reversal"
    PRICE_CREDIT = "price-credit"
    LOSS_CREDIT = "loss-credit"


@dataclass(frozen=True, slots=True)
class Adjustment:
    id: int
    at: Instant
    month: str
    kind: AdjustmentKind
    amount_micros: int
    reason: str
    author: str
    origin: str | None
    team: str | None
    project: str | None
    username: str | None
    job_id: int | None
    credit: int | None
    reverses: int | None
    reversed_by: int | None


_row, _reversal = adjustments.c, adjustments.alias("reversal").c
_REVERSED_BY = select(_reversal.id).where(_reversal.reverses == _row.id)
IS_NOT_REVERSED = ~_REVERSED_BY.exists()
_ADJUSTMENTS = select(
    *(column for column in adjustments.c if column.name in Adjustment.__dataclass_fields__),
    _REVERSED_BY.scalar_subquery().label("reversed_by"),
)


async def adjust(
    caller: Caller, team: str | None, job_id: int | None, amount_micros: int, reason: str, key: str | None
) -> Adjustment:
    """A request that is sent again with the same key gets the first one's answer."""
    caller.require_admin()
    check_reason(reason)
    if (team is None) == (job_id is None):
        raise Invalid("Name either a team or a job.", field="team")
    if not amount_micros:
        raise Invalid("amount: must not be 0.", field="amount")
    if key is not None:
        check_text(key, "idempotencyKey", MAX_NAME_LENGTH)
    async with caller.cluster.change(caller.username) as change:
        caller.require_admin()
        connection = change.connection
        payer = await _payer(change, team, job_id)
        for known in await _load(connection, _row.idempotency_key == key) if key else ():
            asked = payer["team"], job_id, amount_micros, reason
            if (known.team, known.job_id, known.amount_micros, known.reason) != asked:
                raise Conflict(f"That key was used for adjustment {known.id}, which differs.", field="idempotencyKey")
            return known
        month = (await read_books(connection, change.now, change.config.settings.zone)).open_month
        row = {"at": change.now, "month": month, "author": caller.username, "reason": reason, "idempotency_key": key}
        made = insert(adjustments).values(**row, **payer, kind=AdjustmentKind.MANUAL, amount_micros=amount_micros)
        id, subject = await connection.scalar(made.returning(_row.id)), team or str(job_id)
        summary = f"Adjusted the bill of {'team' if team else 'job'} {subject}"
        audit_adjustment(
            change, "adjustment.created", subject, summary, amount_micros, reason, adjustment=id, month=month
        )
        return (await _load(connection, _row.id == id))[0]


async def reverse(caller: Caller, id: int, reason: str) -> Adjustment:
    caller.require_admin()
    check_reason(reason)
    # The history's lock, since the reversal of a whole credit may be reversing this row too.
    async with (
        caller.cluster.history_transaction() as connection,
        caller.cluster.change(caller.username, joining=connection) as change,
    ):
        caller.require_admin()
        if (wrong := next(iter(await _load(connection, _row.id == id)), None)) is None:
            raise NotFound(f"There is no adjustment {id}.")
        if wrong.reversed_by:
            raise Conflict(f"Adjustment {id} has already been reversed, by adjustment {wrong.reversed_by}.")
        if wrong.reverses:
            raise Conflict(f"Adjustment {id} is itself a reversal. Make a new adjustment instead.")
        await check_reversible(connection, _row.id == id)
        month = (await read_books(connection, change.now, change.config.settings.zone)).open_month
        await connection.execute(reversals(_row.id == id, change.now, month, caller.username, reason))
        (made,) = await _load(connection, _row.reverses == id)
        details = {"adjustment": made.id, "month": month}
        audit_adjustment(
            change,
            "adjustment.reversed",
            str(id),
            f"Reversed adjustment {id}",
            made.amount_micros,
            reason,
            **details,
        )
    return made


async def check_reversible(connection: AsyncConnection, which: ColumnElement[bool]) -> None:
    """A lost attempt was credited with what was left of its cost, so what came before that must stay while it does."""
    later = adjustments.alias("later").c
    rests_on_it = later.job_id == _row.job_id, later.attempt == _row.attempt, later.id > _row.id
    later_stands = ~select(_reversal.id).where(_reversal.reverses == later.id).exists()
    found = select(later.credit).where(
        which, IS_NOT_REVERSED, *rests_on_it, later.kind == AdjustmentKind.LOSS_CREDIT, later_stands
    )
    if number := await connection.scalar(found.limit(1)):
        raise Conflict(f"Credit {number}, for lost attempts, was worked out from this. Reverse that first.")


def reversals(which: ColumnElement[bool], now: Instant, month: str, author: str, reason: str) -> Insert:
    """Reverses each of these adjustments that has not been reversed yet."""
    row: dict[str, Any] = {name: _row[name] for name in ("job_id", *PAYER)}
    row |= {"at": literal(now, Timestamp), "month": literal(month), "kind": literal(AdjustmentKind.REVERSAL.value)}
    row |= {"author": literal(author), "reason": literal(reason)}
    row |= {"amount_micros": -_row.amount_micros, "reverses": _row.id, "origin": _row.month}
    return insert(adjustments).from_select(
        list(row), select(*row.values()).where(which, IS_NOT_REVERSED).order_by(_row.id)
    )


def check_reason(reason: str) -> None:
    check_text(reason, "reason", MAX_NOTE_LENGTH)


def audit_adjustment(
    change: Change, action: str, subject: str, summary: str, amount_micros: int, reason: str, **details: object
) -> None:
    """It also has the mirrors read their meters again, so that budgets count it."""
    amount = f"{format_money(amount_micros)} {change.config.settings.currency}"
    after = {**details, "amount_micros": amount_micros, "reason": reason}
    change.audit(action, subject, f"{summary} by {amount}: {quoted(reason)}", after=after)
    change.touch(Topic.HISTORY)


async def load_adjustment(caller: Caller, id: int) -> Adjustment | None:
    caller.require_auditor()
    return next(iter(await _load(caller.cluster.database, _row.id == id)), None)


def count_adjustments(statement: Statement, line: LineKey | None) -> int:
    lines = statement.lines(include_parents=False)
    return sum(each.own.adjustments for each in lines if line is None or each.key == line.key)


async def list_adjustments(
    statement: Statement, line: LineKey | None, first: int, after: str | None
) -> Page[Adjustment]:
    """Newest first."""
    check_line(line)
    selection = statement.selection
    which = [_row.month.in_(selection.months), *selection.covers(adjustments)]
    which += [on_line(statement, line, adjustments)] if line else []
    rows = await selection.caller.cluster.database.rows(newest_first(_ADJUSTMENTS.where(*which), _row.id, first, after))
    return page_by_id([read_row(Adjustment, row) for row in rows], first)


def billed_in(job_id: int | ColumnElement[int]) -> Select[Any]:
    """The month that the job's charge went into."""
    return select(charges.c.month).where(charges.c.job_id == job_id).order_by(charges.c.priced_late.desc()).limit(1)


async def _payer(change: Change, team: str | None, job_id: int | None) -> dict[str, Any]:
    if job_id is None:
        key = find(change.config.teams, team or "", "team").key
        return {"team": key, "team_path": change.config.path(key)}
    job = await find_job(change.connection, job_id)
    origin = await change.connection.scalar(billed_in(job_id))
    return {"job_id": job_id, "origin": origin, **{name: getattr(job, name) for name in PAYER}}


async def _load(source: Database | AsyncConnection, which: ColumnElement[bool]) -> list[Adjustment]:
    return [read_row(Adjustment, row) for row in await rows_from(source, _ADJUSTMENTS.where(which))]
