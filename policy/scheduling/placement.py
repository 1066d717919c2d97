"""One series' nodes: what is free on each, and where a job would go."""

from collections.abc import Iterable, Sequence
from heapq import nsmallest
from operator import add, sub
from typing import NamedTuple

from policy.model.config import Drain, Series
from policy.model.jobs import Demand, Placement
from policy.model.observed import Observed

Room = list[int]
"""A count of GPUs for each node of a series, in registry order."""


class Shape(NamedTuple):
    nodes: int
    each: int


def less(room: Room, kept: Room | None) -> Room:
    return room if kept is None else list(map(sub, room, kept))


def fits(gpus: Sequence[int], shape: Shape) -> bool:
    if shape.nodes == 1:
        return max(gpus, default=0) >= shape.each
    return fitting_nodes(gpus, shape) >= shape.nodes


def fitting_nodes(gpus: Sequence[int], shape: Shape) -> int:
    return len([free for free in gpus if free >= shape.each])


class Pool:
    """`free` is negative if a node shrank under its jobs."""

    def __init__(self, series: Series, drains: Iterable[Drain], observed: Observed) -> None:
        self.series, self.total = series, series.gpus
        self.index = {node.name: position for position, node in enumerate(series.nodes)}
        self.drains: dict[str, Drain] = {}
        for drain in drains:
            if drain.series in (None, series.id):
                self.drains |= {name: drain for name in self.index if drain.node in (None, name)}
        self.usable = [0 if node.name in self.drains else observed.available(series.id, node) for node in series.nodes]
        self.free = list(self.usable)
        self.releasing = [0] * len(self.usable)
        self.held = [0] * len(self.usable)
        self._shapes: dict[tuple[int, int | None], Shape | None] = {}

    def copy(self) -> "Pool":
        clone = object.__new__(Pool)
        clone.__dict__.update(self.__dict__)
        clone.free, clone.releasing, clone.held = list(self.free), list(self.releasing), list(self.held)
        return clone

    def shape(self, demand: Demand) -> Shape | None:
        """Split a job equally over the fewest nodes. None if the registered nodes could never hold it."""
        key = demand.gpus, demand.nodes
        if key not in self._shapes:
            sizes = sorted((node.gpus for node in self.series.nodes), reverse=True)
            shapes = (
                Shape(nodes, demand.gpus // nodes)
                for nodes, size in enumerate(sizes, 1)
                if demand.nodes in (None, nodes) and demand.gpus % nodes == 0 and size * nodes >= demand.gpus
            )
            self._shapes[key] = next(shapes, None)
        return self._shapes[key]

    def add(self, counts: Room, nodes: Placement, gpus: int) -> None:
        """Add an equal share of `gpus` to each node's count. A node that has left the registry is skipped."""
        each = gpus // len(nodes)
        for name in nodes:
            if (position := self.index.get(name)) is not None:
                counts[position] += each

    def spread(self, nodes: Placement, gpus: int) -> Room:
        counts = [0] * len(self.usable)
        self.add(counts, nodes, gpus)
        return counts

    def open_now(self) -> Room:
        if not any(self.held):
            return self.free
        return list(map(sub, self.free, self.held))

    def open_soon(self) -> Room:
        """The GPUs that will be free and not held once the jobs that are stopping have gone."""
        return list(map(add, self.open_now(), self.releasing))

    def will_have_room(self, nodes: Placement, gpus: int) -> bool:
        """Whether these nodes will have room once the jobs that are stopping have gone."""
        positions = [self.index.get(name) for name in nodes]
        each = gpus // len(nodes)
        return all(at is not None and self.free[at] + self.releasing[at] - self.held[at] >= each for at in positions)

    def fullest(self, gpus: Sequence[int], shape: Shape) -> Placement:
        """The fullest nodes that fit, which keeps whole nodes free for large jobs."""
        if shape.nodes == 1:
            least = min(free for free in set(gpus) if free >= shape.each)
            return (self.series.nodes[gpus.index(least)].name,)
        return self._best([(free, at) for at, free in enumerate(gpus) if free >= shape.each], shape)

    def emptiest(self, gpus: Sequence[int], shape: Shape) -> Placement:
        large_enough = [(-free, at) for at, free in enumerate(gpus) if self.usable[at] >= shape.each]
        return self._best(large_enough, shape)

    def _best(self, ranked: list[tuple[int, int]], shape: Shape) -> Placement:
        positions = sorted(position for _, position in nsmallest(shape.nodes, ranked))
        return tuple(self.series.nodes[position].name for position in positions)
