"""The little that the backend needs to know of a Node, a Pod and a RayJob."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from kubernetes.utils import parse_quantity

from backends.interface import AttemptId
from backends.kuberay.api import Json
from policy.model.config import Series
from policy.model.units import Instant, to_gb, to_instant

ATTEMPT_LABEL = "allotment/attempt"
INSTALLATION_LABEL = "allotment/installation"
WHOLE_GPU = "nvidia.com/gpu"

_ORDINARY_WAITS = {None, "ContainerCreating", "PodInitializing"}
_OPERATORS_FINALIZER = "ray.io/rayjob-finalizer"


def resource_of(series: Series) -> str:
    return series.k8s_resource or WHOLE_GPU


@dataclass(frozen=True, slots=True)
class KubeNode:
    name: str
    labels: Mapping[str, str]
    capacity: Mapping[str, int]
    allocatable: Mapping[str, int]
    """Less than the capacity where the device plug-in finds a GPU unhealthy. It does not fall as pods arrive."""
    cordoned: bool
    taints: tuple[Json, ...]
    down_since: Instant | None
    cpus: float | None
    memory_gb: float | None


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    attempt: AttemptId | None
    node: str | None
    gpus: Mapping[str, int]
    finished: bool
    """Its containers have stopped for good, so it holds nothing."""
    deleted: bool
    being_set_up: bool
    """Its node is mounting its volumes, or fetching its image."""
    has_sandbox: bool
    """Its volumes are mounted and its network is up. Some kubelets say so only once they have its image too."""
    unready: bool
    """It runs, and does not pass KubeRay's probe."""
    rejected: bool
    """Its node's kubelet would not admit it."""
    head_ip: str | None
    exit_code: int | None
    """Of a container that failed by itself, and not because Kubernetes took the pod away."""
    trouble: str | None


@dataclass(frozen=True, slots=True)
class RayJob:
    attempt: AttemptId
    deleted: bool
    held_by_operator: bool
    """KubeRay's finalizer is on it."""
    deployment_status: str | None
    reason: str | None
    message: str | None
    dashboard: str | None

    @property
    def is_running(self) -> bool:
        return self.deployment_status == "Running" and not self.deleted


def read_node(body: Json) -> KubeNode:
    metadata, spec, status = body["metadata"], body["spec"], body["status"]
    ready: Json = next((each for each in status.get("conditions", ()) if each["type"] == "Ready"), {})
    changed_at = ready.get("lastTransitionTime") or metadata["creationTimestamp"]
    return KubeNode(
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        capacity=_extended(status.get("capacity", {})),
        allocatable=_extended(status.get("allocatable", {})),
        cordoned=spec.get("unschedulable", False),
        taints=tuple(taint for taint in spec.get("taints", ()) if taint["effect"] != "PreferNoSchedule"),
        down_since=None if ready.get("status") == "True" else to_instant(datetime.fromisoformat(changed_at)),
        cpus=float(parse_quantity(status.get("allocatable", {}).get("cpu", 0))) or None,
        memory_gb=to_gb(int(parse_quantity(status.get("allocatable", {}).get("memory", 0)))) or None,
    )


def read_pod(body: Json, jobs_namespace: str, installation: str) -> Pod | None:
    """None for the many pods that are neither an attempt's nor hold any device."""
    metadata, status = body["metadata"], body["status"]
    attempt = _attempt(metadata, installation) if metadata["namespace"] == jobs_namespace else None
    gpus = _requested(body["spec"])
    if not (attempt or gpus):
        return None
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    disruption = conditions.get("DisruptionTarget", {})
    evicted = disruption.get("status") == "True"
    deleted = "deletionTimestamp" in metadata
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    ends = (container["state"].get("terminated", {}) for container in containers)
    failure: Json = next((end for end in ends if end.get("exitCode")), {})
    waits = [container["state"].get("waiting", {}) for container in containers]
    obstacle: Json = next((wait for wait in waits if wait.get("reason") not in _ORDINARY_WAITS), {})
    unplaced = conditions["PodScheduled"] if conditions.get("PodScheduled", {}).get("status") == "False" else {}
    # With an init container, which KubeRay gives every worker, all read PodInitializing until the first one runs.
    creating = any(wait.get("reason") == "ContainerCreating" for wait in waits)
    idle = not any("running" in container["state"] for container in containers)
    is_head = metadata.get("labels", {}).get("ray.io/node-type") == "head"
    phase = status.get("phase")
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        attempt=attempt,
        node=body["spec"].get("nodeName"),
        gpus=gpus,
        finished=phase in ("Succeeded", "Failed"),
        deleted=deleted,
        being_set_up=phase == "Pending" and "nodeName" in body["spec"] and not obstacle and (creating or idle),
        has_sandbox=conditions.get("PodReadyToStartContainers", {}).get("status") == "True",
        unready=phase == "Running" and conditions.get("Ready", {}).get("status") == "False",
        rejected=phase == "Failed" and status.get("message", "").startswith("Pod was rejected"),
        head_ip=status.get("podIP") if is_head else None,
        exit_code=None if evicted or deleted else failure.get("exitCode"),
        trouble=_cause(disruption if evicted else unplaced or failure or obstacle or status) or None,
    )


def read_rayjob(body: Json, installation: str) -> RayJob | None:
    attempt = _attempt(body["metadata"], installation)
    if attempt is None:
        return None
    status = body.get("status", {})  # A new RayJob has none.
    return RayJob(
        attempt=attempt,
        deleted="deletionTimestamp" in body["metadata"],
        held_by_operator=_OPERATORS_FINALIZER in body["metadata"].get("finalizers", ()),
        deployment_status=status.get("jobDeploymentStatus"),
        reason=status.get("reason"),
        message=status.get("message"),
        dashboard=status.get("dashboardURL"),
    )


def _attempt(metadata: Json, installation: str) -> AttemptId | None:
    labels = metadata.get("labels", {})
    return AttemptId.parse(labels.get(ATTEMPT_LABEL, "")) if labels.get(INSTALLATION_LABEL) == installation else None


def _extended(resources: Mapping[str, str]) -> Counter[str]:
    """Devices have a vendor's domain in their name; CPUs, memory and disk do not."""
    return +Counter({name: int(parse_quantity(amount)) for name, amount in resources.items() if "/" in name})


def _requested(spec: Json) -> Counter[str]:
    """As kube-scheduler counts: init containers run one by one, and sidecars stay on beside all that follow."""
    lasting: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        peak |= lasting + _limits(container)
        if container.get("restartPolicy") == "Always":
            lasting += _limits(container)
    return peak | sum(map(_limits, spec["containers"]), lasting)


def _limits(container: Json) -> Counter[str]:
    return _extended(container.get("resources", {}).get("limits", {}))


def _cause(state: Json) -> str:
    return ": ".join(state[key].strip().rstrip(".") for key in ("reason", "message") if state.get(key))
