"""Keep the registry's nodes as the backend finds them."""

from dataclasses import replace

from scheduler.chores import Chore, Office
from services.change import Topic
from services.configuration import save_config


async def _discover_nodes(office: Office) -> str:
    cluster = office.cluster
    asked = dict(cluster.config.series)
    found = await office.backend.nodes(list(asked.values()))
    if changed := {id: nodes for id, nodes in found.items() if nodes != asked[id].nodes}:
        async with cluster.change(None, term=office.term) as change:
            # A series that an admin has changed meanwhile waits for the next look.
            series = {
                id: replace(each, nodes=changed[id]) if id in changed and each == asked[id] else each
                for id, each in change.config.series.items()
            }
            await save_config(change, cluster.site, replace(change.config, series=series))
    return f"{sum(map(len, found.values()))} nodes"


DISCOVERY = Chore("discovery", 5, _discover_nodes, frozenset({Topic.CONFIG}), needs_backend=True)
