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
from policy.model.units import GB, SECOND, Instant

_VOLUME = "runs"
_SHUTDOWN_S = 30
_OPERATOR_PATIENCE_S = 60


def manifests(site: Site, launch: Launch, token: str, start_by: Instant) -> tuple[Json, Json]:
    """The Secret and the RayJob. Raises Invalid for a launch that could never run."""
    name = site.name(launch.attempt)
    # The pods are the placement, and Kubernetes holds them to their CPUs and memory: Ray only assigns the GPUs.
    anywhere: list[dict[str, str]] = [{} for _ in launch.shares]
    inside = replace(launch, cpus=None, memory_gb=None, account=None)
    runtime_env = bundle.runtime_env(inside, name, anywhere, start_by)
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
    head, *workers = launch.shares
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
            "preRunningDeadlineSeconds": math.ceil(site.start_timeout_us / SECOND) + _OPERATOR_PATIENCE_S,
            "rayClusterSpec": {
                "rayVersion": site.ray_version,
                "authOptions": {"mode": "token", "secretName": name},
                "headGroupSpec": _group(site, launch, head, head_only),
                "workerGroupSpecs": [
                    {"groupName": f"node-{number}", "replicas": 1, "minReplicas": 1, "maxReplicas": 1}
                    | _group(site, launch, share, {})
                    for number, share in enumerate(workers, 1)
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


def _group(site: Site, launch: Launch, share: Share, container_extras: Json) -> Json:
    resource = resource_of(launch.series)
    amounts = {resource: str(len(share.devices))}
    if launch.cpus:
        amounts["cpu"] = f"{math.ceil(launch.cpus * 1000)}m"
    if launch.memory_gb:
        amounts["memory"] = str(round(launch.memory_gb * GB))
    homeless = replace(launch, account=launch.account and launch.account._replace(home=None, shell="/bin/sh"))
    container = {
        "name": "ray",
        "image": launch.image or site.image,
        "resources": {"requests": amounts, "limits": amounts},
        "env": [
            {"name": "RAY_USAGE_STATS_ENABLED", "value": "0"},
            # Ray would kill a job near its memory limit before the kernel did, and it would look lost and run again.
            {"name": "RAY_memory_monitor_refresh_ms", "value": "0"},
            # CUDA's images ask for all of a node's GPUs, which only a pod's own request overrides.
            *([] if share.devices else [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]),
            # The image's own home is another user's, and the submitter's is not mounted.
            *(
                {"name": name, "value": value.replace("$", "$$")}
                for name, value in account_environment(homeless).items()
            ),
        ],
        "volumeMounts": [_mount(site, str(launch.run_dir))],
        # For a pod that somebody else deletes: the hook returns when the job has had its SIGTERM and its grace.
        "lifecycle": {"preStop": {"exec": {"command": ["ray", "job", "stop", site.name(launch.attempt)]}}},
    }
    additions = dict(site.pod_spec)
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
            "containers": [_merged(site_container, _merged(container, container_extras)), *sidecars],
        },
    )
    spec["tolerations"] = site.tolerations(resource)
    spec["affinity"] = spec.get("affinity", {}) | {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [this_node]}}
    }
    return {
        # KubeRay guesses the number from resource names, and does not know every slice's.
        "rayStartParams": {"num-gpus": str(len(share.devices))},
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
