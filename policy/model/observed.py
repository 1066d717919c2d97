"""What the service has measured, as against what admins set."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from policy.model.config import Node
from policy.model.units import Instant


@dataclass(frozen=True, slots=True)
class NodeState:
    unavailable: int = 0
    """GPUs that are there but not ours to give: the node is down or cordoned, or others' pods hold them."""
    resting_until: Instant | None = None
    """A start failed here for no fault of its job, so all the GPUs are unavailable until then."""


@dataclass(frozen=True, slots=True)
class Observed:
    nodes: Mapping[str, Mapping[str, NodeState]] = field(default_factory=dict)
    """By series and node. A node that is left out is well."""
    storage_bytes: Mapping[str, int] = field(default_factory=dict)
    """By user."""

    def available(self, series: str, node: Node) -> int:
        state = self.nodes.get(series, {}).get(node.name)
        return max(0, node.gpus - state.unavailable) if state else node.gpus
