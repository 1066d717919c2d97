"""What is observed, as rows."""

from collections.abc import Mapping

from pydantic import TypeAdapter
from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.observed import NodeState, Observed
from services.core.change import Change, Topic
from store.tables import series, storage

_STATES = TypeAdapter(dict[str, NodeState])


async def load_observed(connection: AsyncConnection) -> Observed:
    states = await connection.execute(select(series.c.id, series.c.node_states))
    nodes = {row.id: _STATES.validate_python(row.node_states) for row in states}
    return Observed(nodes, {row.username: row.bytes for row in await connection.execute(select(storage))})


async def save_node_states(change: Change, series_id: str, states: Mapping[str, NodeState]) -> None:
    await change.connection.execute(update(series).where(series.c.id == series_id).values(node_states=states))
    change.touch(Topic.CONFIG)
