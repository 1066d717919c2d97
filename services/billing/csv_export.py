"""A bill as CSV for a finance system: a row for each charge and each adjustment, which add up to its total."""

import json
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Numeric, Select, Text, case, column, func, literal, null, select
from sqlalchemy.dialects.postgresql import JSONB

from policy.model.units import HOUR, MICROS, to_datetime
from services.billing.selection import Selection
from services.billing.statements import Statement, read_statement
from store.copy_out import copy_out
from store.tables import adjustments, charges, jobs
from store.tables.base import Timestamp

COLUMNS = (
    *("statement", "month", "kind", "origin", "cost_centre", "team", "team_name", "project", "user", "series"),
    *("job", "job_name", "time", "gpu_hours", "amount", "currency", "adjustment", "author", "reason"),
)
"""Scripts find columns by these names, so new ones go at the end."""

_USERS_TEXT = "cost_centre", "team", "team_name", "project", "user", "series", "job_name", "author", "reason"
# What begins a formula, also after spaces or in its wide form. And the apostrophe, so that ours can be taken off.
_FORMULA_STARTS = "=+-@'\uff1d\uff0b\uff0d\uff20\t\r\n"
_FORMULA_INSIDE = "(;)(?=[ \"]*[=+@'\uff1d\uff0b\uff0d\uff20-])"
_UNCHARGED = {
    **dict.fromkeys(("kind", "origin", "team", "project", "username", "series", "name"), Text),
    **dict.fromkeys(("job_id", "gpu_us", "amount_micros"), BigInteger),
    "ended_at": Timestamp,
}


async def csv_chunks(selection: Selection) -> AsyncGenerator[bytes, None]:
    async with selection.caller.cluster.database.consistent_read() as connection:
        statement = await read_statement(connection, selection)
        # Without the byte order mark, Excel garbles names that are not ASCII.
        yield (",".join(COLUMNS) + "\n").encode("utf-8-sig")
        for month in selection.months:
            for query in _queries(statement, month):
                async with aclosing(copy_out(connection, query, always_quoted=_USERS_TEXT)) as chunks:
                    async for chunk in chunks:
                        yield chunk


def _queries(statement: Statement, month: str) -> Iterator[Select[Any]]:
    selection, row = statement.selection, charges.c
    kind = case((row.priced_late, "late-price"), (row.origin.is_not(None), "late-job"), else_="job")
    yield (
        _rows(statement, month, row, kind=kind, job_name=jobs.c.name, time=jobs.c.ended_at, gpu_hours=row.gpu_us)
        .join_from(charges, jobs)
        .where(row.month == month, *selection.covers(charges))
        .order_by(row.job_id)
    )
    if month == statement.books.open_month and statement.uncharged:
        row = _uncharged(statement).c
        yield _rows(statement, month, row, kind=row.kind, job_name=row.name, time=row.ended_at, gpu_hours=row.gpu_us)
    if statement.total.adjustments:
        row = adjustments.c
        own = {"adjustment": row.id, "author": row.author, "reason": row.reason}
        yield (
            _rows(statement, month, row, kind=row.kind, job_name=jobs.c.name, time=row.at, gpu_hours=literal(0), **own)
            .outerjoin_from(adjustments, jobs)
            .where(row.month == month, *selection.covers(adjustments))
            .order_by(row.id)
        )


def _rows(statement: Statement, month: str, row: Any, **own: ColumnElement[Any]) -> Select[Any]:
    """`own` are the cells that differ by the kind of row, as the database holds them."""
    terms, closed = statement.terms(month), statement.closed.get(month)
    cells = own | {
        "statement": literal(closed.number) if closed else null(),
        "month": literal(month),
        "origin": row.origin,
        "cost_centre": _json(statement.cost_centres(month)).op("->>")(row.team),
        "team": row.team,
        "team_name": _json(terms.team_names).op("->>")(row.team),
        "project": row.project,
        "user": row.username,
        "series": row.series,
        "job": row.job_id,
        "time": func.to_char(func.timezone("UTC", own["time"]), 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
        "gpu_hours": _decimal(own["gpu_hours"], HOUR),
        "amount": _decimal(func.coalesce(row.amount_micros, 0), MICROS),
        "currency": literal(terms.currency),
    }
    cells |= {name: _as_text(cells[name]) for name in _USERS_TEXT if name in cells}
    return select(*(cells.get(name, null()).label(name) for name in COLUMNS))


def _as_text(value: ColumnElement[Any]) -> ColumnElement[str]:
    is_formula = func.ascii(func.ltrim(value)).in_([ord(start) for start in _FORMULA_STARTS])
    # Where the list separator is a semicolon, a spreadsheet begins a cell there, whatever our quotes say.
    inside = func.regexp_replace(value, _FORMULA_INSIDE, r"\1'", "g")
    guarded = case((func.strpos(value, ";") > 0, inside), else_=value)
    return case((is_formula, func.concat(literal("'"), guarded)), else_=guarded)


def _decimal(value: ColumnElement[Any], unit: int) -> ColumnElement[Any]:
    # The cast sets the places to which PostgreSQL divides.
    return func.round(value.cast(Numeric(40, 8)).op("/")(literal(unit, BigInteger)), 6)


def _json(value: Mapping[str, object] | list[Any]) -> ColumnElement[Any]:
    return literal(json.dumps(value)).cast(JSONB)


def _uncharged(statement: Statement) -> Any:
    """As a table, so that one place words and guards every row."""
    rows = [
        {name: getattr(job, name) for name in ("team", "project", "username", "series", "name")}
        | {"kind": "job" if job.is_finished else "unfinished", "origin": origin, "job_id": job.id}
        | {"gpu_us": charge.gpu_us, "amount_micros": charge.amount_micros}
        | {"ended_at": job.ended_at and to_datetime(job.ended_at).isoformat()}
        for job, charge, origin in statement.uncharged
    ]
    columns: list[Any] = [column(name, kind) for name, kind in _UNCHARGED.items()]
    return func.jsonb_to_recordset(_json(rows)).table_valued(*columns).render_derived(with_types=True)
