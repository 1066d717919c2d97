"""One series' nodes: what is free on each, and where a job would go."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import nsmallest
from itertools import compress, count
from operator import add, sub
from typing import NamedTuple

from policy.model.config import Config, Cordon, Drain, Series
from policy.model.jobs import Demand, Job, Placement, Size
from policy.model.observed import Observed
from policy.scheduling.hosts import ROWS, Host, Needs, Room, hosts_of


class Shape(NamedTuple):
    nodes: int
    each: int
    """GPUs."""
    needs: Needs | None = None
    """None where the series' nodes count neither CPUs nor memory."""
    only: frozenset[int] | None = None
    """For a job with no GPU, which no lack of GPUs keeps off a drained or dead node: the others."""
    barred: frozenset[int] = frozenset()
    """The nodes whose maintenance would begin under this job."""

    def fits_at(self, room: Sequence[int], at: int) -> bool:
        has_place = room[at] >= self.each if self.only is None else at in self.only
        return has_place and at not in self.barred and (self.needs is None or max(self.needs.lack(room, at)) <= 0)

    def fitting(self, room: Sequence[int]) -> list[int]:
        if self.only is not None:
            return [at for at in sorted(self.only) if self.fits_at(room, at)]
        gpus = room[: len(room) // ROWS] if self.needs else room
        with_any = compress(count(), gpus)  # On a full cluster, few nodes.
        found = [at for at in with_any if gpus[at] >= self.each and at not in self.barred]
        return [at for at in found if self.fits_at(room, at)] if self.needs else found


def less(room: Room, kept: Room | None) -> Room:
    return room if kept is None else list(map(sub, room, kept))


def fits(room: Sequence[int], shape: Shape) -> bool:
    if shape.nodes == 1 and shape.each and shape.needs is None and not shape.barred:
        return max(room, default=0) >= shape.each
    return len(shape.fitting(room)) >= shape.nodes


class Pool:
    """`free` is negative if a node shrank under its jobs."""

    def __init__(self, series: Series, config: Config, observed: Observed, hosts: Mapping[str, Host]) -> None:
        self.series, self.total = series, series.gpus
        self.index = {node.name: position for position, node in enumerate(series.nodes)}
        self.drains = {node.name: drain for drain in config.drains for node in drain.nodes_in(series)}
        self.planned: list[tuple[Drain, frozenset[int]]] = [
            (drain, frozenset(self.index[node.name] for node in nodes))
            for drain in config.planned_drains
            if (nodes := drain.nodes_in(series))
        ]
        """Earliest first, each with its nodes' positions."""
        self.next_drains = {series.nodes[at].name: drain for drain, nodes in reversed(self.planned) for at in nodes}
        self._barred: dict[int, frozenset[int]] = {}
        self.cordons: dict[str, dict[int | None, Cordon]] = {}
        """By node and GPU. None is the whole node."""
        for cordon in (each for each in config.cordons if each.node in self.index):
            if cordon.device is None or cordon.device in series.nodes[self.index[cordon.node]].indexes:
                self.cordons.setdefault(cordon.node, {})[cordon.device] = cordon
        own = [hosts[name] for name in self.index]
        self.hosts = own if any(any(host.size) for host in own) else []
        self.neighbours: tuple[str, ...] = (series.id,)
        """This series, and those with which it shares CPUs or memory."""
        columns = ((*host.size, host.gpus, *host.spare) for host in self.hosts)
        rows = [amount for row in zip(*columns, strict=True) for amount in row]
        self.whole = [node.gpus for node in series.nodes] + rows
        self.available = [observed.available(series.id, node) for node in series.nodes]
        """But for drains and cordons."""
        closed = self.drains.keys() | {name for name, cordons in self.cordons.items() if None in cordons}
        gpus = [
            0 if name in closed else max(0, self.available[at] - len(self.cordons.get(name, ())))
            for name, at in self.index.items()
        ]
        self._open = frozenset(
            at
            for at, node in enumerate(series.nodes)
            if node.name not in closed and (self.available[at] or not node.gpus)
        )
        self.usable = gpus + rows
        self.usable_gpus = sum(gpus)
        self.free = list(self.usable)
        self.releasing = [0] * len(self.usable)
        self.unheld = self.free
        """Less what a plan holds for takers and keeps for bookings."""
        self.smallest = Shape(1, 1, Needs(self.hosts, 1, Size(1, 1)) if self.hosts else None)
        self._shapes: dict[tuple[int, int | None, Size], Shape | None] = {}

    def copy(self) -> "Pool":
        clone = object.__new__(Pool)
        clone.__dict__.update(self.__dict__)
        clone.free, clone.releasing, clone.unheld = list(self.free), list(self.releasing), list(self.unheld)
        return clone

    def under_planned(self, drains: int) -> frozenset[int]:
        """The nodes of the first so many planned drains."""
        if drains not in self._barred:
            self._barred[drains] = frozenset(at for _, nodes in self.planned[:drains] for at in nodes)
        return self._barred[drains]

    def gpus_in(self, room: Room) -> Room:
        return room[: len(self.index)] if self.hosts else room

    def shape(self, demand: Demand) -> Shape | None:
        """Split a job equally over the fewest nodes. None if the registered nodes could never hold it."""
        key = demand.gpus, demand.nodes, demand.asked
        if key not in self._shapes:
            counts = [demand.nodes] if demand.nodes else range(1, min(len(self.index), demand.gpus or 1) + 1)
            shapes = (self.shaped(demand, nodes) for nodes in counts if demand.gpus % nodes == 0)
            found = next((shape for shape in shapes if fits(self.whole, shape)), None)
            self._shapes[key] = found._replace(only=self._open) if found and not demand.gpus else found
        return self._shapes[key]

    def shaped(self, demand: Demand, nodes: int) -> Shape:
        """Over so many nodes, whether or not they are there and open."""
        each = demand.gpus // nodes
        needs = Needs(self.hosts, each, demand.asked) if self.hosts else None
        return Shape(nodes, each, needs, None if each else frozenset(self.index.values()))

    def add(self, counts: Room, demand: Demand, nodes: Placement, sign: int, sizes: Sequence[Size] = ()) -> None:
        """Without `sizes`, the least that it needs. A node that this series does not have is skipped."""
        each, width = demand.gpus // len(nodes), len(self.index)
        for rank, name in enumerate(nodes):
            if (at := self.index.get(name)) is None:
                continue
            if demand.series == self.series.id:
                counts[at] += sign * each
            if self.hosts:
                size = sizes[rank] if sizes else self.hosts[at].least(each, demand.asked)
                for row, amount in enumerate((*size, each, *(() if each else size)), 1):
                    counts[at + row * width] += sign * amount

    def add_run(self, counts: Room, job: Job, sign: int = 1) -> None:
        if job.run:
            self.add(counts, job.demand, job.run.nodes, sign, job.run.sizes)
            for name in job.run.nodes if self.cordons else ():
                if gpus := self.cordoned_under(job, name):
                    counts[self.index[name]] -= sign * gpus

    def room_without(self, room: Room, jobs: Iterable[Job]) -> Room:
        """If these jobs of this series had gone."""
        room, index, is_plain = list(room), self.index, not (self.hosts or self.cordons)
        for job in jobs:
            if is_plain and job.run and len(job.run.nodes) == 1 and (at := index.get(job.run.nodes[0])) is not None:
                room[at] += job.demand.gpus
            else:
                self.add_run(room, job)
        return room

    def cordoned_under(self, job: Job, node: str) -> int:
        """How many of its GPUs there are cordoned singly. They are not usable, so it frees nothing by leaving them."""
        if node not in self.cordons or not (job.run and job.run.devices) or job.demand.series != self.series.id:
            return 0
        return len(self.cordons[node].keys() & job.run.devices[job.run.nodes.index(node)])

    def size_at(self, job: Job, at: int) -> Size:
        """What a running job has on one of its nodes."""
        if not (self.hosts and job.run):
            return Size()
        if job.run.sizes:
            return job.run.sizes[job.run.nodes.index(self.series.nodes[at].name)]
        return self.hosts[at].least(job.demand.gpus // len(job.run.nodes), job.demand.asked)

    def spread(self, demand: Demand, nodes: Placement) -> Room:
        counts = [0] * len(self.usable)
        self.add(counts, demand, nodes, 1)
        return counts

    def sizes(self, demand: Demand, nodes: Placement, room: Room) -> tuple[Size, ...]:
        """What a job that starts there is given."""
        needs = self.shaped(demand, len(nodes)).needs if self.hosts else None
        return tuple(needs.given(room, self.index[name]) for name in nodes) if needs else ()

    def open_now(self) -> Room:
        """Not a copy: it changes with the plan."""
        return self.unheld

    def open_soon(self) -> Room:
        """What will be free and not held once the jobs that are stopping have gone."""
        return list(map(add, self.open_now(), self.releasing))

    def fits_on(self, room: Room, demand: Demand, nodes: Placement) -> bool:
        shape = self.shaped(demand, len(nodes))
        return all(name in self.index and shape.fits_at(room, self.index[name]) for name in nodes)

    def fullest(self, room: Sequence[int], shape: Shape) -> Placement:
        """The fullest nodes that fit, which keeps whole nodes free for large jobs."""
        return self._best([(room[at], at) for at in shape.fitting(room)], shape)

    def emptiest(self, room: Sequence[int], shape: Shape) -> Placement:
        """Of those that could hold it."""
        needs = shape.needs
        lack = [(-room[at], max(needs.lack(room, at)) if needs else 0, at) for at in shape.fitting(self.usable)]
        return self._best(lack, shape)

    def _best(self, ranked: Sequence[tuple[int, ...]], shape: Shape) -> Placement:
        positions = sorted(entry[-1] for entry in nsmallest(shape.nodes, ranked))
        return tuple(self.series.nodes[position].name for position in positions)


def pools_of(config: Config, observed: Observed) -> dict[str, Pool]:
    hosts = hosts_of(config)
    pools = {id: Pool(series, config, observed, hosts) for id, series in config.series.items()}
    counting = {id: pool for id, pool in pools.items() if pool.hosts}
    for id, pool in counting.items():
        pool.neighbours = tuple(key for key, other in counting.items() if key == id or pool.index.keys() & other.index)
    return pools


def pools_around(pools: Mapping[str, Pool], series: str) -> list[Pool]:
    """Those in which a job of this series takes anything."""
    return [pools[id] for id in pools[series].neighbours] if series in pools else []
