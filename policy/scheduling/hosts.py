"""The CPUs and memory of a series' nodes, and what a job needs of them.

A job that states neither is given its GPUs' share of the node. It can do with half of that. Jobs with no GPU must
leave that half to each idle GPU, and together take no more than the other half of the node, so they strand none.
"""

from collections.abc import Mapping, Sequence
from operator import sub
from typing import NamedTuple

from policy.model.config import Config
from policy.model.jobs import Size

Room = list[int]
"""A count of GPUs for each node of a series, in registry order. Where nodes have CPUs or memory, five more such rows
follow: thousandths of a CPU, megabytes, the GPUs of every series that the machine serves, and the CPUs and megabytes
that jobs with no GPU may still take."""
ROWS = 6


class Host(NamedTuple):
    """A machine, whichever series it serves."""

    size: Size
    gpus: int

    def share(self, gpus: int, asked: Size) -> Size:
        """With no GPU, it is one CPU unless stated, and the memory that goes with its CPUs."""
        cpus, memory = self.size
        if gpus:
            usual = Size(cpus * gpus // max(gpus, self.gpus), memory * gpus // max(gpus, self.gpus))
        else:
            own = asked.millicpus or min(1000, cpus // 2)
            usual = Size(own, memory * own // cpus if cpus else 0)
        return Size(cpus and (asked.millicpus or usual.millicpus), memory and (asked.memory_mb or usual.memory_mb))

    def least(self, gpus: int, asked: Size) -> Size:
        share = self.share(gpus, asked)
        return Size(*(full if stated or not gpus else full // 2 for full, stated in zip(share, asked, strict=True)))

    def kept_for(self, idle_gpus: int) -> Size:
        return self.least(idle_gpus, Size()) if idle_gpus > 0 else Size()

    @property
    def spare(self) -> Size:
        """For all jobs with no GPU together."""
        return Size(*map(sub, self.size, self.kept_for(self.gpus)))


def hosts_of(config: Config) -> Mapping[str, Host]:
    found: dict[str, Host] = {}
    for node in (node for series in config.series.values() for node in series.nodes):
        size, gpus = found.get(node.name, (Size(), 0))
        found[node.name] = Host(Size(*map(max, size, Size.of(node.cpus, node.memory_gb))), gpus + node.gpus)
    return found


class Needs:
    """Those of one kind of job, on each node of a series."""

    def __init__(self, hosts: Sequence[Host], gpus: int, asked: Size) -> None:
        self._hosts, self._gpus, self._asked = hosts, gpus, asked
        self._least: dict[Host, Size] = {}

    def lack(self, room: Sequence[int], at: int) -> Size:
        """Positive in what this node has too little of."""
        host, width = self._hosts[at], len(self._hosts)
        cpus, memory = self._least.get(host) or self._least.setdefault(host, host.least(self._gpus, self._asked))
        free_cpus, free_memory = room[at + width], room[at + 2 * width]
        if not self._gpus:
            kept = host.kept_for(room[at + 3 * width])
            free_cpus = min(free_cpus - kept.millicpus, room[at + 4 * width])
            free_memory = min(free_memory - kept.memory_mb, room[at + 5 * width])
        return Size(cpus and cpus - free_cpus, memory and memory - free_memory)

    def given(self, room: Sequence[int], at: int) -> Size:
        """Its share or, where less is left, its GPUs' part of that."""
        host, width = self._hosts[at], len(self._hosts)
        idle = max(1, self._gpus, room[at + 3 * width])
        left = (room[at + row * width] * self._gpus // idle for row in (1, 2))
        bounds = zip(host.least(self._gpus, self._asked), left, host.share(self._gpus, self._asked), strict=True)
        return Size(*(max(least, min(part, share)) for least, part, share in bounds))
