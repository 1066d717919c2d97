"""Drops from the staged jobs those that the ledger already has."""

from typing import NamedTuple

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.text import quoted
from policy.model.units import HOUR, MINUTE, format_duration
from services.history.jobs_file.model import at_line

_US = "(extract(epoch FROM {}) * 1000000)::bigint".format
# Format 1 kept several runs as attempts of one job, and put #2 after the id of those that had other GPUs.
_RUNS = f"""
    SELECT regexp_replace(imported_id, '#[0-9]+$', '') AS imported_id, username, series, gpus, state,
        {_US("attempts.started_at")} AS started_us, {_US("attempts.ended_at")} AS ended_us,
        attempts.ended_at = jobs.ended_at AS is_last
    FROM jobs JOIN attempts ON attempts.job_id = jobs.id WHERE imported_id IS NOT NULL
"""
_DROP = """
    WITH matched AS (
        SELECT staged.ctid AS place, bool_or({same}) AS is_same FROM staged JOIN {ledger} AS known
            ON known.imported_id = staged.imported_id AND ({matches})
        GROUP BY staged.ctid
    ), dropped AS (DELETE FROM staged USING matched WHERE staged.ctid = place RETURNING line, is_same)
    SELECT count(*), count(*) FILTER (WHERE NOT is_same), min(line) FILTER (WHERE NOT is_same) FROM dropped
"""
# A spreadsheet drops the seconds of a time.
_BY_ID = _DROP.format(
    ledger="jobs",
    matches="true",
    same=f"""(known.username, known.series, known.gpus * known.used_us) = (staged.username, staged.series, gpu_us)
        AND abs({_US("known.ended_at")} - staged.ended_us) < {MINUTE}""",
)
_BY_ID_AND_TIME = _DROP.format(
    ledger=f"({_RUNS})",
    matches="""known.started_us < staged.ended_us AND staged.started_us < known.ended_us
        OR (known.started_us, known.ended_us) = (staged.started_us, staged.ended_us)""",
    same="""(known.username, known.series, known.gpus, known.started_us, known.ended_us)
        = (staged.username, staged.series, staged.gpus, staged.started_us, staged.ended_us)""",
)
# No job completes twice, in the same time and whole quarters of an hour apart. Zones lie up to 14 hours from UTC.
_IN_ANOTHER_ZONE = f"""
    SELECT line, staged.imported_id, staged.started_us - known.started_us FROM staged JOIN ({_RUNS}) AS known
        USING (imported_id, username, series, gpus, state)
    WHERE state = 'SUCCEEDED' AND is_last AND staged.ended_us - staged.started_us = known.ended_us - known.started_us
        AND abs(staged.started_us - known.started_us) BETWEEN 1 AND {14 * HOUR}
        AND mod(staged.started_us - known.started_us, {15 * MINUTE}) = 0
    ORDER BY line LIMIT 1
"""


class Known(NamedTuple):
    skipped: int
    differing: int
    """Those of the skipped whose user, GPUs or times are not what the ledger has."""
    first_differing_line: int | None


async def drop_known(connection: AsyncConnection, *, ids_repeat: bool) -> Known:
    if ids_repeat and (shifted := (await connection.execute(text(_IN_ANOTHER_ZONE))).first()):
        line, id, shift_us = shifted
        when = f"{format_duration(abs(shift_us))} {'earlier' if shift_us > 0 else 'later'}"
        raise at_line(line, f"the ledger has job {quoted(id)} {when}. Run sacct in the same time zone as before.")
    return Known(*(await connection.execute(text(_BY_ID_AND_TIME if ids_repeat else _BY_ID))).one())
