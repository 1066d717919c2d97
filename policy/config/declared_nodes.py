"""Nodes that an admin declares. The local backend runs them all on one host, so each gets its own GPU indexes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

from policy.config.complaints import check_number
from policy.config.validation import MAX_GPUS_PER_NODE, MAX_NODES
from policy.model.config import Config, Node, Series
from policy.model.errors import Invalid

MAX_DECLARED_GPUS = 200_000


def uniform_gpus(nodes: Sequence[Node]) -> int | None:
    """The GPUs on each node, where all have the same number."""
    sizes = {node.gpus for node in nodes}
    return sizes.pop() if len(sizes) == 1 else None


def size_of(node: Node) -> dict[str, Any]:
    return {"cpus": node.cpus, "memory_gb": node.memory_gb}


def uniform_size(nodes: Sequence[Node]) -> dict[str, Any] | None:
    return size_of(nodes[0]) if len({(node.cpus, node.memory_gb) for node in nodes}) == 1 else None


def with_node_sizes(config: Config, sizes: Mapping[str, Mapping[str, Any]]) -> Config:
    """CPUs and memory, by name. They are the machine's, so they change in every series that it serves."""

    def resized(series: Series) -> Series:
        return replace(
            series, nodes=tuple(replace(n, **sizes[n.name]) if sizes.get(n.name) else n for n in series.nodes)
        )

    return replace(config, series={id: resized(series) for id, series in config.series.items()})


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
    machines = {node.name: node for series in config.series.values() for node in series.nodes}
    nodes = {series.id: list(series.nodes) for series in config.series.values()}
    for id, listed in declared.items():
        usual = uniform_size(nodes[id]) or {}
        nodes[id] = [replace(n, **(size_of(machines[n.name]) if n.name in machines else usual)) for n in listed]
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
