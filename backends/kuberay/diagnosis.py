"""What `allot doctor` checks of the KubeRay backend. Objects are only ever created as a dry run."""

import os
from collections.abc import Sequence
from http import HTTPStatus

from backends.interface import AttemptId, BackendUnavailable, Diagnosis, Launch, Share
from backends.kuberay import capacity
from backends.kuberay.api import KubernetesApi, Rejected
from backends.kuberay.cluster import Cluster
from backends.kuberay.manifest import manifests
from backends.kuberay.objects import resource_of
from backends.kuberay.site import Site
from policy.model.config import Series

_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_ACROSS_THE_CLUSTER = {("", "nodes"): ("list", "watch"), ("", "pods"): ("list", "watch")}
_IN_THE_NAMESPACE = {
    ("ray.io", "rayjobs"): ("list", "watch", "create", "delete"),
    ("", "secrets"): ("create", "delete"),
}


async def diagnose(site: Site, registry: Sequence[Series]) -> list[Diagnosis]:
    cluster = Cluster(site)
    found = []
    try:
        version = (await cluster.api.call("GET", "/version"))["gitVersion"]
        found.append(Diagnosis("Kubernetes", True, f"The API server answers, and is {version}."))
        found.append(rights := await _rights(cluster.api, site))
        if rights.ok:
            found.append(await _trial(cluster.api, site))
            found += await _series(cluster, registry)
    except (BackendUnavailable, Rejected) as error:
        remedy = "Run the server in the cluster, or set ALLOT_KUBERAY_KUBECONFIG to a kubeconfig that works."
        found.append(Diagnosis("Kubernetes", False, str(error), remedy))
    finally:
        await cluster.api.close()
    return [*found, _account(site)]


async def _rights(api: KubernetesApi, site: Site) -> Diagnosis:
    missing = []
    for namespace, needs in (("", _ACROSS_THE_CLUSTER), (site.namespace, _IN_THE_NAMESPACE)):
        for (group, resource), verbs in needs.items():
            for verb in verbs:
                asked = {"namespace": namespace, "group": group, "resource": resource, "verb": verb}
                review = await api.call("POST", _ACCESS_REVIEWS, {"spec": {"resourceAttributes": asked}})
                if not review["status"]["allowed"]:
                    missing.append(f"{verb} {resource}{f' in {namespace}' if namespace else ''}")
    if missing:
        remedy = "Apply deploy/kubernetes/rbac.yaml, with the namespace in ALLOT_KUBERAY_NAMESPACE."
        return Diagnosis("Kubernetes rights", False, f"The server may not {', '.join(missing)}.", remedy)
    return Diagnosis("Kubernetes rights", True, "The server has all that it needs.")


async def _trial(api: KubernetesApi, site: Site) -> Diagnosis:
    shares = (Share("first", (0,)), Share("second", (0,)))
    launch = Launch(
        AttemptId(0, 0), Series("any"), shares, site.run_root / "0", site.run_root, 0, "doctor", command=("true",)
    )
    try:
        await api.create(site.rayjobs_path, manifests(site, launch, "", 0)[1], dryRun="All")
    except Rejected as error:
        remedy = "Install KubeRay 1.7 or later, and create the namespace."
        if error.status != HTTPStatus.NOT_FOUND:
            remedy = "Check ALLOT_KUBERAY_POD_SPEC, and that KubeRay is 1.7 or later."
        return Diagnosis("RayJobs", False, f"A trial RayJob in {site.namespace} is refused: {error}", remedy)
    return Diagnosis("RayJobs", True, f"The API server takes a trial RayJob in {site.namespace}.")


async def _series(cluster: Cluster, registry: Sequence[Series]) -> list[Diagnosis]:
    nodes = await cluster.nodes.load()
    served = capacity.series_nodes(registry, nodes, [], (), cluster.site)
    found = []
    for series in registry:
        subject, members = f"Series {series.id}", served[series.id]
        gpus = sum(node.gpus for node in members)
        usable = gpus - sum(members.values())
        if sum(capacity.matches(series, node) for node in nodes) > len(members):
            detail = "An earlier series matches some of the same GPUs, and has them."
            found.append(Diagnosis(subject, False, detail, "Give the two series different node_labels."))
        elif not members:
            labels = ", ".join(f"{key}={value}" for key, value in series.node_labels.items())
            detail = f"No node {f'labelled {labels} ' if labels else ''}offers {resource_of(series)}."
            remedy = "Compare its k8s_resource and node_labels with `kubectl describe nodes`."
            found.append(Diagnosis(subject, False, detail, remedy))
        elif not usable:
            remedy = "Bring its nodes back, or add tolerations for their taints to ALLOT_KUBERAY_POD_SPEC."
            found.append(Diagnosis(subject, False, "All of its nodes are down, cordoned or tainted.", remedy))
        else:
            found.append(Diagnosis(subject, True, f"{usable} of its {gpus} GPUs are on nodes that take pods."))
    return found


def _account(site: Site) -> Diagnosis:
    subject = "Jobs' account"
    if os.geteuid() in (0, site.user_id):
        return Diagnosis(subject, True, f"Jobs run as user {site.user_id}, whose files the server can make and remove.")
    detail = f"The server runs as user {os.geteuid()}, so jobs, as {site.user_id}, cannot write their run directories."
    return Diagnosis(subject, False, detail, "Run the server as the user in ALLOT_KUBERAY_USER_ID.")
