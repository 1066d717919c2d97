"""The jobs behind a bill or one of its lines: the unfinished first, then the largest."""

import re
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Table, func, literal, select, tuple_

from policy.billing.charges import Charge
from policy.config.validation import MAX_USERNAME_LENGTH
from policy.model.errors import Invalid
from policy.model.text import check_text
from services.billing.selection import GroupBy
from services.billing.statements import JobCharge, Statement
from services.core.job_records import load_jobs
from services.core.paging import Page, check_page_size
from store.rows import read_row
from store.tables import charges
from store.tables.base import Json

_CURSOR = re.compile(r"u:([0-9]{1,18})|f:([0-9]{1,18}):([0-9]{1,18})")


class LineKey(NamedTuple):
    key: str | None


def check_line(line: LineKey | None) -> None:
    if line and line.key is not None:
        check_text(line.key, "line", MAX_USERNAME_LENGTH)


def on_line(statement: Statement, line: LineKey, table: Table) -> ColumnElement[bool]:
    """`Statement.key_of`, in SQL."""
    selection, row = statement.selection, table.c
    if selection.group_by is not GroupBy.COST_CENTRE:
        return row[selection.group_by.column] == line.key
    centres = {month: statement.cost_centres(month) for month in selection.months}
    return func.jsonb_extract_path_text(literal(centres, Json), row.month, row.team) == line.key


def count_charges(statement: Statement, line: LineKey | None) -> int:
    if line is None:
        return statement.total.charges
    return sum(each.own.charges for each in statement.lines(include_parents=False) if each.key == line.key)


async def list_charges(statement: Statement, line: LineKey | None, first: int, after: str | None) -> Page[JobCharge]:
    check_page_size(first)
    check_line(line)
    if not (cursor := _CURSOR.fullmatch(after or "u:0")):
        raise Invalid("after is not a cursor from this list.", field="after")
    selection, row = statement.selection, charges.c
    database, column = selection.caller.cluster.database, selection.group_by.column
    found = [
        (f"u:{each.job.id}", each)
        for each in statement.uncharged
        if cursor[1] and each.job.id > int(cursor[1])
        if line is None or statement.key_of(each.charge.month, getattr(each.job, column)) == line.key
    ]
    if len(found) <= first:
        # A job that has ended since the statement was read is already listed.
        listed = [each.job.id for each in statement.uncharged]
        finished = select(row.job_id, row.origin, *(row[name] for name in Charge._fields)).where(
            row.month.in_(selection.months), row.job_id.not_in(listed), *selection.covers(charges)
        )
        if line:
            finished = finished.where(on_line(statement, line, charges))
        if cursor[2]:
            position = (literal(int(number), BigInteger) for number in cursor.group(2, 3))
            finished = finished.where(tuple_(row.gpu_us, row.job_id) < tuple_(*position))
        rows = await database.rows(finished.order_by(row.gpu_us.desc(), row.job_id.desc()).limit(first + 1))
        jobs = await load_jobs(database, (each.job_id for each in rows))
        found += ((f"f:{r.gpu_us}:{r.job_id}", JobCharge(jobs[r.job_id], read_row(Charge, r), r.origin)) for r in rows)
    shown = found[:first]
    return Page([each for _, each in shown], len(found) > first, shown[-1][0] if shown else None)
