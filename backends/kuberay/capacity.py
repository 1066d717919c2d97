"""Which GPUs of a Kubernetes cluster are ours to give, and who holds the others."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from backends.interface import AttemptId, GpuUse
from backends.kuberay.api import Json
from backends.kuberay.objects import KubeNode, Pod, resource_of
from backends.kuberay.site import Site
from policy.model.config import Node, Series


def matches(series: Series, node: KubeNode) -> bool:
    return resource_of(series) in node.capacity and series.node_labels.items() <= node.labels.items()


def series_nodes(
    registry: Sequence[Series],
    nodes: Sequence[KubeNode],
    pods: Sequence[Pod],
    open_attempts: Collection[AttemptId],
    site: Site,
) -> dict[str, dict[Node, int]]:
    """The scheduler counts the GPUs of open attempts itself. Every other pod's are unavailable."""
    held: Counter[tuple[str | None, str]] = Counter()
    for pod in pods:
        if not pod.finished and pod.attempt not in open_attempts:
            held.update({(pod.node, resource): count for resource, count in pod.gpus.items()})

    found: dict[str, dict[Node, int]] = {series.id: {} for series in registry}
    for series, node in _served(registry, nodes):
        resource = resource_of(series)
        usable = node.allocatable.get(resource, 0) if _takes_pods(node, site.tolerations(resource)) else 0
        free = max(usable - held[node.name, resource], 0)
        registered = Node(node.name, node.capacity[resource], cpus=node.cpus, memory_gb=node.memory_gb)
        found[series.id][registered] = registered.gpus - free
    return found


def gpu_use(
    registry: Sequence[Series],
    nodes: Sequence[KubeNode],
    pods: Sequence[Pod],
    open_attempts: Mapping[AttemptId, str],
) -> list[GpuUse]:
    """`open_attempts` gives each one's resource name. Pods that are being deleted are not reported."""
    registered = {(node.name, resource_of(series)) for series, node in _served(registry, nodes)}
    ours: Counter[AttemptId] = Counter()
    strays = []
    for pod in pods:
        if pod.finished or pod.deleted or pod.node is None:
            continue
        if pod.attempt is not None and pod.attempt in open_attempts:
            ours[pod.attempt] += pod.gpus.get(open_attempts[pod.attempt], 0)
        elif gpus := sum(count for resource, count in pod.gpus.items() if (pod.node, resource) in registered):
            strays.append(GpuUse(None, gpus, f"pod {pod.namespace}/{pod.name} on {pod.node}"))
    return [GpuUse(attempt, gpus, f"the pods of attempt {attempt}") for attempt, gpus in ours.items()] + strays


def _served(registry: Sequence[Series], nodes: Sequence[KubeNode]) -> Iterator[tuple[Series, KubeNode]]:
    """Where two series match the same GPUs, the first in the registry has them, so that none is counted twice."""
    for node in sorted(nodes, key=lambda node: node.name):
        taken = set()
        for series in registry:
            if matches(series, node) and resource_of(series) not in taken:
                taken.add(resource_of(series))
                yield series, node


def _takes_pods(node: KubeNode, tolerations: Sequence[Json]) -> bool:
    if node.cordoned or node.down_since is not None:
        return False
    return all(any(_tolerates(each, taint) for each in tolerations) for taint in node.taints)


def _tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )
