"""The rows of arrays and sweeps, and how their jobs stand."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import BigInteger, Integer, Text, any_, bindparam, func, select, text, update
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model import specs
from policy.model.arrays import array_name, task_name
from policy.model.jobs import JobState
from services.core.job_records import JobRecord, is_latest_try
from store.database import Database, rows_from
from store.tables import jobs

_job = jobs.c
_ids = any_(bindparam("ids", type_=ARRAY(BigInteger)))
_SAME = ", ".join(
    name
    for name in (*specs.COLUMNS, "team", "state", "is_deferred", "overlooked", "revision")
    if name not in ("name", "array_index")
)
_ADD_TASKS = text(
    f"INSERT INTO jobs ({_SAME}, name, array_index) SELECT {_SAME}, task.name, task.index"
    " FROM jobs, unnest(:names, :indexes) AS task (name, index) WHERE id = :first ORDER BY task.index"
).bindparams(bindparam("names", type_=ARRAY(Text)), bindparam("indexes", type_=ARRAY(Integer)))
_SET_ARRAY_ID = update(jobs).where(_job.id == _ids).values(array_id=bindparam("first"))
_STATES = (
    select(_job.array_id, _job.state, func.count())
    .where(_job.array_id == _ids, is_latest_try())
    .group_by(_job.array_id, _job.state)
)


async def group_as_array(connection: AsyncConnection, job_ids: Sequence[int]) -> None:
    """Makes these new jobs one array or sweep, which has the id of the first."""
    await connection.execute(_SET_ARRAY_ID, {"ids": list(job_ids), "first": job_ids[0]})


async def add_tasks(connection: AsyncConnection, first: JobRecord, indexes: Sequence[int]) -> None:
    """Copies of the first, made by the database, as there may be thousands."""
    name = array_name(first.name, is_sweep=False)
    names = [task_name(name, index) for index in indexes]
    await connection.execute(_ADD_TASKS, {"first": first.id, "names": names, "indexes": list(indexes)})


async def count_states(source: Database | AsyncConnection, ids: Collection[int]) -> dict[int, Counter[JobState]]:
    """By array. A job that has been retried is counted as its retry."""
    found: defaultdict[int, Counter[JobState]] = defaultdict(Counter)
    for id, state, count in await rows_from(source, _STATES, {"ids": list(ids)}):
        found[id][JobState(state)] = count
    return found
