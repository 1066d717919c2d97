"""What quotas and budgets would have refused or held, had they been enforced."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import bindparam, text

from policy.config.spans import read_span
from policy.model.reasons import GateCode
from policy.model.units import Instant
from services.core.access import Caller
from store.rows import read_row
from store.tables.base import Timestamp

MAX_LINES = 500

# A team's limit holds a job. A personal one refuses it, unless it was met only at the start, with the remedy WAIT.
_LINES = (
    text("""
    WITH met AS (
        SELECT id, username, team, submitted_at, reason->>'team' AS limit_team,
            coalesce(reason->'inner', reason)->>'code' AS code,
            coalesce(reason->'inner', reason)->>'series' AS series,
            reason->>'team' IS NULL AND reason->>'remedy' <> 'WAIT' AS refuses
        FROM jobs, jsonb_array_elements(overlooked) AS reason
        WHERE overlooked IS NOT NULL AND submitted_at >= :since AND submitted_at < :until
    ), lines AS (
        SELECT GROUPING(username, team, code) AS left_out, username, team, limit_team, code, series,
            count(DISTINCT id) FILTER (WHERE refuses) AS refused, count(DISTINCT id) AS stopped,
            max(submitted_at) AS last_at
        FROM met GROUP BY GROUPING SETS (
            (), (username), (team), (limit_team, code, series), (username, team, limit_team, code, series)
        )
    )
    SELECT left_out, username, team, limit_team, code, series, refused, stopped - refused AS held, last_at FROM (
        SELECT *, row_number() OVER (
            PARTITION BY left_out ORDER BY stopped DESC, username, team, limit_team, code, series
        ) AS rank FROM lines
    ) AS ranked WHERE rank <= :most ORDER BY rank
    """)
    .bindparams(bindparam("since", type_=Timestamp), bindparam("until", type_=Timestamp), most=MAX_LINES)
    .columns(last_at=Timestamp)
)
# GROUPING sets a bit for each of the user, the team and the limit that a line is not grouped by.
_IN_FULL, _BY_USER, _BY_TEAM, _BY_LIMIT, _TOTAL = 0b000, 0b011, 0b101, 0b110, 0b111


class SoftModeLine(NamedTuple):
    username: str | None
    team: str | None
    limit_team: str | None
    code: GateCode | None
    series: str | None
    refused: int
    held: int
    last_at: Instant | None
    """None only in the total of a report with no lines."""


class SoftModeReport(NamedTuple):
    refused: int
    held: int
    by_user: list[SoftModeLine]
    by_team: list[SoftModeLine]
    by_limit: list[SoftModeLine]
    lines: list[SoftModeLine]


async def soft_mode_report(caller: Caller, since: str | None, until: str | None) -> SoftModeReport:
    caller.require_admin()
    start, end = read_span(since, until, caller.cluster.config.settings.zone)
    groups: defaultdict[int, list[SoftModeLine]] = defaultdict(list)
    for row in await caller.cluster.database.rows(_LINES, {"since": start, "until": end}):
        groups[row.left_out].append(read_row(SoftModeLine, row))
    (total,) = groups[_TOTAL]
    return SoftModeReport(total.refused, total.held, *(groups[by] for by in (_BY_USER, _BY_TEAM, _BY_LIMIT, _IN_FULL)))
