"""The two objects that make an attempt: a Secret with all that the user wrote, and a RayJob that anyone may read."""

import json
import math
import shlex
from dataclasses import replace
from typing import Any

from backends.environment import account_environment
from backends.interface import Account, Launch, Share
from backends.kuberay.api import Json
from backends.kuberay.objects import ATTEMPT_LABEL, INSTALLATION_LABEL, resource_of
from backends.kuberay.record import transcript_path
from backends.kuberay.site import Site
from backends.ray import bundle
from policy.model.specs import LaunchMode
from policy.model.units import GB, SECOND, Instant

_VOLUME = "runs"
_SHUTDOWN_S = 30
_OPERATOR_MARGIN_S = 60
_RANK_LABEL = "allotment/rank"
_RAYS_MEMORY_ON_HEAD = 2 * GB
_RAYS_MEMORY_ON_WORKER = GB // 2
_HEAD_PORTS = {"gcs-server": 6379, "dashboard": 8265}
# KubeRay runs a container's command in the shell that then starts Ray. A home that works is kept: Ray may be in it.
_FIND_A_HOME = 'test -w "$HOME" || export HOME="$ALLOT_RUN_DIR"'


def manifests(site: Site, launch: Launch, token: str, start_by: Instant) -> tuple[Json, Json]:
    """The Secret and the RayJob. Raises Invalid for a launch that could never run."""
    name = site.name(launch.attempt)
    # The pods are the placement, and Kubernetes holds them to their CPUs and memory: Ray only assigns the GPUs.
    # Left to itself Ray would shuffle the ranks, and a rank's fault would be laid on another's node.
    ranks = range(len(launch.shares))
    places = [{_RANK_LABEL: str(rank)} if len(ranks) > 1 else {} for rank in ranks]
    inside = replace(launch, cpus=None, memory_gb=None, account=None)
    runtime_env = bundle.runtime_env(inside, name, places, start_by, in_pods=True)
    variables = runtime_env.pop("env_vars")
    metadata = {"name": name, "labels": _labels(site, launch)}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "immutable": True,
        "stringData": {"auth_token": token, **variables},
    }
    from_secret = [{"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}} for key in variables]
    transcript = transcript_path(site, launch.attempt)
    # Mount only the file, so that the job cannot put a link in its place.
    head_only = {"env": from_secret, "volumeMounts": [_mount(site, str(transcript))]}
    quoted = shlex.quote(str(transcript))
    rayjob = {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        # KubeRay would replace a lost head pod, and submit the job again.
        "metadata": metadata | {"annotations": {"ray.io/disable-provisioned-head-restart": "true"}},
        "spec": {
            "jobId": name,
            "submissionMode": "HTTPMode",
            "entrypoint": f"test ! -s {quoted} && {bundle.ENTRYPOINT} >>{quoted} 2>&1",
            "runtimeEnvYAML": json.dumps(runtime_env, ensure_ascii=False),
            "backoffLimit": 0,
            # These two give the GPUs back while no server is running.
            "shutdownAfterJobFinishes": True,
            "preRunningDeadlineSeconds": math.ceil(site.start_timeout_us / SECOND) + _OPERATOR_MARGIN_S,
            "rayClusterSpec": {
                "rayVersion": site.ray_version,
                "authOptions": {"mode": "token", "secretName": name},
                "headGroupSpec": _group(site, launch, 0, head_only),
                "workerGroupSpecs": [
                    {"groupName": f"node-{rank}", "replicas": 1, "minReplicas": 1, "maxReplicas": 1}
                    | _group(site, launch, rank, {})
                    for rank in ranks[1:]
                ],
            },
        },
    }
    return secret, rayjob


def _labels(site: Site, launch: Launch) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "allotment",
        INSTALLATION_LABEL: site.installation,
        ATTEMPT_LABEL: str(launch.attempt),
    }


def _mount(site: Site, path: str) -> Json:
    return {"name": _VOLUME, "mountPath": path, "subPath": path.removeprefix(str(site.run_root)).lstrip("/")}


def _resources(launch: Launch, rank: int) -> Json:
    requests = {resource_of(launch.series): str(len(launch.shares[rank].devices))}
    if launch.cpus:
        requests["cpu"] = f"{math.ceil(launch.cpus * 1000)}m"
    limits = dict(requests)
    if launch.memory_gb:
        # Ray shares the container. The request stays what the scheduler counted, or the pod might not fit its node.
        rays_own = _RAYS_MEMORY_ON_WORKER if rank else _RAYS_MEMORY_ON_HEAD
        requests["memory"] = str(round(launch.memory_gb * GB))
        limits["memory"] = str(round(launch.memory_gb * GB) + rays_own)
    return {"requests": requests, "limits": limits}


def _variables(launch: Launch, share: Share, from_site: list[Json]) -> list[Json]:
    """The site's variables override `defaults`, and not `fixed`. The API server refuses a name that comes twice."""
    defaults = {
        # Ray would start an idle worker for each CPU, which with no limit means each of the host's.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
        # PyTorch fails where the image has no name for the user id.
        "USER": "allot",
        "LOGNAME": "allot",
    }
    if launch.mode is LaunchMode.GANG:  # or Ray sets 1, since a rank's actor reserves no CPU
        defaults["OMP_NUM_THREADS"] = str(max(1, int(launch.cpus or share.size.cpus or 1)))
    # The image's own home is another user's, and the submitter's is not mounted.
    without_home = replace(launch, account=launch.account and launch.account._replace(home=None, shell="/bin/sh"))
    fixed = {
        "RAY_USAGE_STATS_ENABLED": "0",
        # Ray would kill a job near its memory limit before the kernel did, and it would look lost and run again.
        "RAY_memory_monitor_refresh_ms": "0",
        "ALLOT_RUN_DIR": str(launch.run_dir),
        # CUDA's images ask for all of a node's GPUs, which only a pod's own request overrides.
        **({} if share.devices else {"NVIDIA_VISIBLE_DEVICES": "void"}),
        **account_environment(without_home),
    }
    kept = [each for each in from_site if each.get("name") not in fixed]
    taken = {each.get("name") for each in kept}
    ours = (defaults | fixed).items()
    return kept + [{"name": name, "value": value.replace("$", "$$")} for name, value in ours if name not in taken]


def _head_ports(from_site: list[Json]) -> list[Json]:
    """Any ports on the head's container replace all of its Service's, by which KubeRay and the workers reach it."""
    kept = [
        each
        for each in from_site
        if each.get("name") not in _HEAD_PORTS and each.get("containerPort") not in _HEAD_PORTS.values()
    ]
    return kept + [{"name": name, "containerPort": port} for name, port in _HEAD_PORTS.items()]


def _container(site: Site, launch: Launch, rank: int, from_site: Json) -> Json:
    container: Json = _merged(
        from_site,
        {
            "name": "ray",
            "image": launch.image or site.image,
            "resources": _resources(launch, rank),
            "volumeMounts": [_mount(site, str(launch.run_dir))],
            # For a pod that somebody else deletes: the hook returns when the job has had its SIGTERM and its grace.
            "lifecycle": {"preStop": {"exec": {"command": ["ray", "job", "stop", site.name(launch.attempt)]}}},
        },
    )
    container["env"] = _variables(launch, launch.shares[rank], from_site.get("env") or [])
    if rank == 0 and from_site.get("ports"):
        container["ports"] = _head_ports(from_site["ports"])
    if not (launch.account or from_site.get("command") or from_site.get("args")):
        container["command"] = [_FIND_A_HOME]
    return container


def _group(site: Site, launch: Launch, rank: int, container_extras: Json) -> Json:
    share, additions = launch.shares[rank], dict(site.pod_spec)
    site_container, *sidecars = additions.pop("containers", None) or [{}]
    # Not nodeName, which would go around kube-scheduler and its count of free GPUs.
    this_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [share.node]}]}
    spec = _merged(
        additions,
        {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": _identity(launch.account) if launch.account else {"runAsUser": site.user_id},
            "terminationGracePeriodSeconds": math.ceil(launch.grace_us / SECOND) + _SHUTDOWN_S,
            "nodeSelector": dict(launch.series.node_labels),
            "volumes": [{"name": _VOLUME, "persistentVolumeClaim": {"claimName": site.volume_claim}}],
            "containers": [_merged(_container(site, launch, rank, site_container), container_extras), *sidecars],
        },
    )
    spec["tolerations"] = site.tolerations(resource_of(launch.series))
    spec["affinity"] = spec.get("affinity", {}) | {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [this_node]}}
    }
    return {
        # KubeRay guesses the number from resource names, and does not know every slice's.
        "rayStartParams": {"num-gpus": str(len(share.devices)), "labels": f"{_RANK_LABEL}={rank}"},
        "template": {"metadata": {"labels": _labels(site, launch)}, "spec": spec},
    }


def _identity(account: Account) -> Json:
    return {"runAsUser": account.uid, "runAsGroup": account.gid, "supplementalGroups": list(account.groups)}


def _merged(base: Any, over: Any) -> Any:
    """Maps are merged and lists joined. Of two plain values, `over` wins."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    return over
