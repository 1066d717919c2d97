"""A Kubernetes cluster for the KubeRay backend: two nodes of whole GPUs, one of MIG slices, and a played operator."""

import importlib.util
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from policy.model.config import Node, Series
from policy.model.units import MINUTE
from tests.support import kubernetes
from tests.support.kuberay_operator import Operator
from tests.support.kubernetes import ControlPlane
from tests.support.require import require

GPU = "nvidia.com/gpu"
SLICE = "nvidia.com/mig-3g.40gb"
LABELS = {"nvidia.com/gpu.product": "H100"}
WHOLE = Series("h100", (Node("gpu-1", 4), Node("gpu-2", 4)), node_labels=LABELS)
SLICED = Series("h100-3g", (Node("mig-1", 2),), k8s_resource=SLICE)


@dataclass(frozen=True)
class KubeRay:
    plane: ControlPlane
    operator: Operator

    def site(self, run_root, **changes):
        """The same folder gives the same installation."""
        from backends.kuberay.site import Site

        site = Site(
            installation=f"{zlib.crc32(bytes(run_root)):x}",
            run_root=run_root,
            kubeconfig=self.plane.kubeconfig,
            namespace=kubernetes.JOBS_NAMESPACE,
            volume_claim="allotment-runs",
            image="ray:test",
            ray_version="2.61.0",
            user_id=os.geteuid() or 1000,
            pod_spec={},
            start_timeout_us=10 * MINUTE,
            node_timeout_us=10 * MINUTE,
        )
        return replace(site, **changes)

    def backend(self, run_root, **changes):
        from backends.kuberay.backend import KubeRayBackend

        return KubeRayBackend(self.site(run_root, **changes))


@contextmanager
def kuberay_cluster(ray) -> Iterator[KubeRay]:
    require("the kubernetes client", importlib.util.find_spec("kubernetes"))
    for program in kubernetes.PROGRAMS:
        require(program, kubernetes.find_program(program))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubernetes")))
        plane = ControlPlane(folder)
        stack.callback(plane.stop)
        plane.start()
        for node in WHOLE.nodes:
            plane.add_node(node.name, {GPU: node.gpus}, LABELS)
        for node in SLICED.nodes:
            plane.add_node(node.name, {SLICE: node.gpus}, LABELS)
        operator = Operator(plane, ray, folder)
        stack.callback(operator.close)
        yield KubeRay(plane, operator)
        assert not operator.failures, operator.failures[0]
