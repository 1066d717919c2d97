"""Keep the registry's nodes as the backend finds them, and rest those on which jobs cannot start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from backends.interface import Report
from policy.model.config import Node, Series
from policy.model.units import MINUTE, Instant, format_duration
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.config.reconfigure import save_config
from services.core.change import Change, Topic
from services.core.cluster import Site

_REST_US = 5 * MINUTE
_MISSING_KEPT_US = 10 * MINUTE
"""While a head node or a device plug-in restarts, jobs should wait for the nodes and not be refused as too large."""


class Discovery:
    def __init__(self) -> None:
        self._seen: dict[str, tuple[object, dict[str, tuple[Node, Instant]]]] = {}
        """By series: what selected its nodes, and when each was last found."""

    def nodes(self, series: Series, found: Sequence[Node], now: Instant) -> tuple[Node, ...]:
        resting = {node.name: node.resting_until for node in series.nodes if (node.resting_until or 0) > now}
        nodes = (_resting(node, resting[node.name]) if node.name in resting else node for node in found)
        return tuple(sorted((*nodes, *self._missing(series, found, now)), key=attrgetter("name")))

    def _missing(self, series: Series, found: Sequence[Node], now: Instant) -> Iterator[Node]:
        selector = series.node_labels, series.k8s_resource
        selected_by, earlier = self._seen.get(series.id, (None, {}))
        seen = {node.name: (node, now) for node in found}
        for name, (node, at) in earlier.items() if selected_by == selector else ():
            if name not in seen and at > now - _MISSING_KEPT_US:
                seen[name] = node, at
                yield replace(node, unavailable=node.gpus)
        self._seen[series.id] = selector, seen

    async def run(self, context: TaskContext) -> str:
        cluster = context.cluster
        asked = dict(cluster.config.series)
        found = await context.backend.nodes(list(asked.values()))
        found = {id: self.nodes(asked[id], nodes, cluster.now()) for id, nodes in found.items()}
        if changed := {id: nodes for id, nodes in found.items() if nodes != asked[id].nodes}:
            async with cluster.change(None, term=context.term) as change:
                # A series that was changed meanwhile waits for the next look.
                series = {
                    id: replace(each, nodes=changed[id]) if id in changed and each == asked[id] else each
                    for id, each in change.config.series.items()
                }
                # Other people's work comes and goes all day, and would bury the rest of the audit log.
                is_news = any(_sizes(nodes) != _sizes(asked[id].nodes) for id, nodes in changed.items())
                await save_config(change, cluster.site, replace(change.config, series=series), audited=is_news)
        return f"{sum(map(len, found.values()))} nodes"


def discovery_task() -> BackgroundTask:
    return BackgroundTask("discovery", 5, Discovery().run, frozenset({Topic.CONFIG}), needs_backend=True)


async def rest_unfit_nodes(change: Change, site: Site, series_id: str, report: Report) -> None:
    """With the attempt's end, or the next plan would send the job straight back, and the whole queue after it."""
    series, until = change.config.series[series_id], change.now + _REST_US
    nodes = tuple(_resting(node, until) if node.name in report.unfit_nodes else node for node in series.nodes)
    rested = replace(change.config, series={**change.config.series, series_id: replace(series, nodes=nodes)})
    await save_config(change, site, rested, audited=False)
    for name in report.unfit_nodes:
        summary = (
            f"Rested node {name} for {format_duration(_REST_US)}: job {report.attempt.job_id} could not start there"
        )
        change.audit("series.node_rested", series_id, summary)


def _resting(node: Node, until: Instant | None) -> Node:
    return replace(node, unavailable=node.gpus, resting_until=until)


def _sizes(nodes: Sequence[Node]) -> dict[str, int]:
    return {node.name: node.gpus for node in nodes}
