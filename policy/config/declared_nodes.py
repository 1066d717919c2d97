"""Nodes that an admin declares. The local backend runs them all on one host, so each gets its own GPU indexes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, islice

from policy.config.validation import MAX_GPUS_PER_NODE, MAX_NODES, check_number
from policy.model.config import Config, Node, Series
from policy.model.errors import Invalid

MAX_DECLARED_GPUS = 200_000


def uniform_gpus(nodes: Sequence[Node]) -> int | None:
    """The GPUs on each node, where all have the same number."""
    sizes = {node.gpus for node in nodes}
    return sizes.pop() if len(sizes) == 1 else None


def numbered_nodes(series: Series, nodes: int | None, gpus_per_node: int | None) -> tuple[Node, ...]:
    """So many equal nodes. Those there keep their names, which drains and jobs use. A number left out stays."""
    check_number(nodes, "nodes", 0, MAX_NODES)
    check_number(gpus_per_node, "gpus_per_node", 1, MAX_GPUS_PER_NODE)
    if nodes == 0:
        return ()
    nodes = nodes or len(series.nodes) or 1
    gpus = gpus_per_node or uniform_gpus(series.nodes)
    if gpus is None:
        raise Invalid("gpus_per_node: is needed, to say how many GPUs each node has.", field="gpus_per_node")
    _check_total(nodes * gpus)
    if (nodes, gpus) == (len(series.nodes), uniform_gpus(series.nodes)):
        return series.nodes
    kept = dict.fromkeys(node.name for node in series.nodes[:nodes])
    unused = (name for number in count(len(kept) + 1) if (name := f"{series.id}-{number}") not in kept)
    return tuple(Node(name, gpus) for name in (*kept, *islice(unused, nodes - len(kept))))


def with_declared_nodes(config: Config, declared: Mapping[str, Sequence[Node]]) -> Config:
    """Give these series these nodes. A node keeps the GPUs it had; new GPUs take the lowest free indexes."""
    nodes = {series.id: list(declared.get(series.id, series.nodes)) for series in config.series.values()}
    _check_total(sum(node.gpus for each in nodes.values() for node in each))
    incomplete = []
    for series_id in declared:
        before = {node.name: node for node in config.series[series_id].nodes}
        for position, node in enumerate(nodes[series_id]):
            old = before.get(node.name)
            if old and old.gpus == node.gpus and node.devices in ((), old.devices):
                nodes[series_id][position] = old
            elif not node.devices:
                nodes[series_id][position] = replace(node, devices=old.devices[: node.gpus] if old else ())
                incomplete.append((series_id, position))
    unnumbered = set(incomplete)
    taken = {
        device
        for series_id, each in nodes.items()
        for position, node in enumerate(each)
        for device in (node.devices if (series_id, position) in unnumbered else _devices(node))
    }
    free = (device for device in count() if device not in taken)
    for series_id, position in incomplete:
        node = nodes[series_id][position]
        nodes[series_id][position] = replace(
            node, devices=(*node.devices, *islice(free, node.gpus - len(node.devices)))
        )
    return replace(config, series={id: replace(series, nodes=tuple(nodes[id])) for id, series in config.series.items()})


def _devices(node: Node) -> tuple[int, ...]:
    return node.devices or tuple(range(node.gpus))


def _check_total(gpus: int) -> None:
    if gpus > MAX_DECLARED_GPUS:
        raise Invalid(f"nodes: that makes {gpus:,} GPUs; the limit is {MAX_DECLARED_GPUS:,}.", field="nodes")
