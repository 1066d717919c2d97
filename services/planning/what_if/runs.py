"""Starting, following and cancelling a what-if. Its row is all that servers share, so any of them can answer for it."""

import asyncio
import json
import logging
import pickle
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, and_, bindparam, delete, func, insert, select, update

from policy.config.spans import read_span
from policy.model import specs
from policy.model.config import Config
from policy.model.errors import Invalid, OverLimit
from policy.model.text import quoted, suggestion
from policy.model.units import MINUTE, SECOND, Instant, Span
from services.config.cluster_file import merge_cluster_file, with_lines_of
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import NotFound
from services.core.side_process import SideProcess, side_process
from services.planning.what_if.question import Question, for_replay
from store.database import DatabaseUnavailable
from store.rows import read_row
from store.tables import attempts, jobs, what_ifs
from store.tables.base import Timestamp

log = logging.getLogger(__name__)

MAX_JOBS = 250_000
MAX_RUNNING = 2
MAX_KEPT = 20
_REPORT_SECONDS = 0.5
_ABANDONED_AFTER_US = MINUTE
_SERVER_STOPPED = "The server that was running it stopped. Start it again."

_row = what_ifs.c
_started_at = attempts.c.started_at
_ended_at = func.coalesce(attempts.c.ended_at, func.greatest(bindparam("now", type_=Timestamp), _started_at))
_duration_us = func.sum(func.extract("epoch", _ended_at.op("-")(_started_at)) * SECOND).cast(BigInteger)
_RAN = (
    select(*jobs.c[specs.COLUMNS], jobs.c.imported_id.is_not(None).label("is_imported"))
    .add_columns(_duration_us.label("duration_us"))
    .join_from(jobs, attempts)
    .where(
        _started_at.is_not(None), jobs.c.submitted_at >= bindparam("since"), jobs.c.submitted_at < bindparam("until")
    )
    .group_by(jobs.c.id)
    .order_by(jobs.c.submitted_at, jobs.c.id)
    .limit(MAX_JOBS)
)


class WhatIfState(StrEnum):
    RUNNING = "RUNNING"
    DONE = "DONE"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


class WhatIfRun(NamedTuple):
    id: int
    requested_by: str
    created_at: Instant
    changes: str
    resumable_share: float | None
    since: Instant
    until: Instant
    submitted: int
    state: WhatIfState
    progress: float
    seen_at: Instant
    error: str | None


_RUNS = select(*(_row[name] for name in WhatIfRun._fields)).order_by(_row.id.desc())


def proposed_config(config: Config, changes: str) -> Config:
    """As `apply` would make it, except that prices may be replaced, since nothing is billed."""
    merged = merge_cluster_file(replace(config, rates={}, withdrawn_rates=frozenset()), changes)
    with with_lines_of(changes):
        _refuse_unknown_names(config, merged)
    rates = dict(config.rates)
    for series, listed in merged.rates.items():
        since = listed[0].effective_at
        kept = (r for n, r in enumerate(rates.get(series, ())) if since and (n == 0 or (r.effective_at or 0) < since))
        rates[series] = (*kept, *listed)
    return replace(merged, rates=rates)


def _refuse_unknown_names(today: Config, proposed: Config) -> None:
    """No past job belongs to something new, so its name is a typo, unless it is a team that takes over projects."""
    in_use = {key for project in proposed.projects.values() for key in proposed.path(project.team)}
    new = {
        "team": (today.teams, proposed.teams.keys() - in_use),
        "project": (today.projects, proposed.projects.keys()),
        "user": (today.users, proposed.users.keys()),
        "series": (today.series, proposed.series.keys()),
    }
    for noun, (known, names) in new.items():
        for name in sorted(names - known.keys()):
            message = f"There is no {noun} {quoted(name)}, so no past job would be affected.{suggestion(name, known)}"
            raise Invalid(message, field="changes", place=(noun, name))


async def list_what_ifs(caller: Caller, id: int | None = None) -> list[WhatIfRun]:
    caller.require_admin()
    rows = await caller.cluster.database.rows(_RUNS if id is None else _RUNS.where(_row.id == id))
    runs = [read_row(WhatIfRun, row) for row in rows]
    abandoned_before = caller.cluster.now() - _ABANDONED_AFTER_US
    return [
        run._replace(state=WhatIfState.FAILED, error=_SERVER_STOPPED)
        if run.state is WhatIfState.RUNNING and run.seen_at < abandoned_before
        else run
        for run in runs
    ]


async def what_if_result(caller: Caller, id: int) -> dict[str, Any] | None:
    caller.require_admin()
    result: dict[str, Any] | None = await caller.cluster.database.scalar(select(_row.result).where(_row.id == id))
    return result


async def cancel_what_if(caller: Caller, id: int) -> WhatIfRun:
    """Its server sees this with its next report of progress, and ends the process."""
    caller.require_admin()
    await _update(caller.cluster, id, state=WhatIfState.CANCELLED)
    return await _find(caller, id)


async def _find(caller: Caller, id: int) -> WhatIfRun:
    if not (found := await list_what_ifs(caller, id)):
        raise NotFound(f"There is no what-if {id}. Only the last {MAX_KEPT} are kept.", field="id")
    return found[0]


def _is_running(now: Instant) -> ColumnElement[bool]:
    return and_(_row.state == WhatIfState.RUNNING, _row.seen_at >= now - _ABANDONED_AFTER_US)


async def _update(cluster: Cluster, id: int, **values: object) -> bool:
    """Whether it was still running."""
    now = cluster.now()
    statement = update(what_ifs).where(_row.id == id, _is_running(now)).values(seen_at=now, **values)
    return bool(await cluster.database.rows(statement.returning(_row.id)))


class WhatIfs:
    def __init__(self, cluster: Cluster, module: str) -> None:
        """`module` is the program that replays."""
        self._cluster, self._module = cluster, module
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(
        self, caller: Caller, changes: str, since: str, until: str, resumable_share: float | None = None
    ) -> WhatIfRun:
        caller.require_admin()
        if resumable_share is not None and not 0 <= resumable_share <= 1:
            raise Invalid("The share of resumable jobs must be from 0 to 1, such as 0.7.", field="resumableShare")
        current = self._cluster.config
        span = read_span(since, until, current.settings.zone)
        proposed = await asyncio.to_thread(proposed_config, current, changes)
        row = {"changes": changes, "since": span[0], "until": span[1], "submitted": await self._count(span)}
        row["resumable_share"] = resumable_share
        # The lock only keeps two servers from both taking the last place: no revision is made.
        async with self._cluster.change(caller.username) as change:
            execute = change.connection.execute
            if (await execute(select(func.count()).where(_is_running(change.now)))).scalar_one() >= MAX_RUNNING:
                raise OverLimit(f"{MAX_RUNNING} what-ifs are running already. Wait for one, or cancel it.")
            row |= {"requested_by": caller.username, "created_at": change.now, "seen_at": change.now}
            id = (await execute(insert(what_ifs).values(row).returning(_row.id))).scalar_one()
            await execute(delete(what_ifs).where(_row.id <= id - MAX_KEPT, ~_is_running(change.now)))
        question = Question(for_replay(current, current), for_replay(proposed, current), span, resumable_share)
        task = asyncio.create_task(self._run(id, question))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await _find(caller, id)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _count(self, span: Span) -> int:
        inside = select(jobs.c.id).where(jobs.c.submitted_at >= span[0], jobs.c.submitted_at < span[1])
        count: int = await self._cluster.database.scalar(
            select(func.count()).select_from(inside.limit(MAX_JOBS + 1).subquery())
        )
        if count > MAX_JOBS:
            raise OverLimit(
                f"More than {MAX_JOBS:,} jobs were submitted in that span. Choose a shorter one.", field="to"
            )
        if not count:
            raise Invalid("No job was submitted in that span. `allot import` brings in history.", field="from")
        return count

    async def _run(self, id: int, question: Question) -> None:
        progress = [0.0]
        replay = asyncio.create_task(self._replay(question, progress))
        outcome: dict[str, object] = {"state": WhatIfState.FAILED, "error": _SERVER_STOPPED}
        try:
            while not (await asyncio.wait([replay], timeout=_REPORT_SECONDS))[0]:
                with suppress(DatabaseUnavailable):
                    if not await _update(self._cluster, id, progress=progress[0]):
                        return
            outcome = {"state": WhatIfState.DONE, "progress": 1, "result": replay.result()}
        except DatabaseUnavailable as error:
            outcome["error"] = str(error)
        except Exception:
            log.exception("What-if %s failed", id)
            outcome["error"] = "The replay failed. The server's log says why."
        finally:
            replay.cancel()
            await asyncio.wait([replay])
            with suppress(DatabaseUnavailable):
                await _update(self._cluster, id, **outcome)

    async def _replay(self, question: Question, progress: list[float]) -> Any:
        async with side_process(self._module) as process:
            await self._send(process, question)
            # A line for each step of progress, then an empty one, then the result.
            while line := (await process.output.readline()).strip():
                progress[0] = float(line)
            result = await process.output.read()
        return json.loads(result)

    async def _send(self, process: SideProcess, question: Question) -> None:
        process.input.write(pickle.dumps(question))
        values = {"now": self._cluster.now(), "since": question.span[0], "until": question.span[1]}
        async with self._cluster.database.consistent_read() as connection:
            async for rows in (await connection.stream(_RAN, values)).partitions(1000):
                process.input.write(pickle.dumps([row._asdict() for row in rows]))
                await process.input.drain()
        process.input.write(pickle.dumps(None))
