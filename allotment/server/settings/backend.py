"""Each backend's settings, and the registry that finds a backend by its name."""

import ipaddress
import os
import pkgutil
from abc import abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel, Field, FilePath, HttpUrl, ValidationError

from allotment.server.settings.environment import AbsolutePath, Environment, Variables
from backends.interface import Backend
from backends.local.orders import find_account
from backends.ray.head_file import read_head
from policy.model.errors import Invalid
from policy.model.units import parse_duration
from services.core.unix_accounts import Isolation


class BackendSettings(Variables):
    @abstractmethod
    def arguments(self, state_dir: Path, installation: str) -> tuple[object, ...]:
        """For the backend's constructor."""

    @property
    def jobs_read_secrets(self) -> bool:
        """Unless they run as their submitters."""
        return False

    def check_safety(self, host: str, *, as_submitter: bool) -> str | None:
        return None


class LocalSettings(BackendSettings, env_prefix="ALLOT_LOCAL_"):
    user: str | None = None
    trust_users: bool = False

    def arguments(self, state_dir: Path, installation: str) -> tuple[object, ...]:
        return state_dir, self.user

    @property
    def jobs_read_secrets(self) -> bool:
        return self.user is None

    def check_safety(self, host: str, *, as_submitter: bool) -> str | None:
        if as_submitter and self.user:
            raise Invalid("ALLOT_LOCAL_USER: with ALLOT_RUN_AS=submitter, jobs share no account. Unset one of them.")
        if as_submitter:
            return None
        if self.user:
            find_account(self.user)
            return None
        if not self.trust_users and not is_loopback(host):
            raise Invalid(
                f"Anyone who can submit a job could read the admin's token, so the server will not listen on {host}. "
                "Set ALLOT_RUN_AS=submitter, ALLOT_LOCAL_USER for one account, or ALLOT_LOCAL_TRUST_USERS=true."
            )
        return "Jobs run as the server's own account and can read its secrets. Set ALLOT_RUN_AS=submitter."


class RaySettings(BackendSettings, env_prefix="ALLOT_RAY_", str_strip_whitespace=True):
    address: HttpUrl | None = None
    token: str | None = Field(None, pattern="^[!-~]*$", repr=False)
    start_timeout: str = "10m"
    run_as: str = Field("shared", validation_alias="ALLOT_RUN_AS")

    def arguments(self, state_dir: Path, installation: str) -> tuple[object, ...]:
        timeout_us = parse_duration(self.start_timeout, "ALLOT_RAY_START_TIMEOUT")
        head = None if self.address or self.token else read_head(state_dir.parent)
        if head and self.run_as != "submitter":
            raise Invalid("`allot node head` runs Ray as root, and so would every job. Set ALLOT_RUN_AS=submitter.")
        address, token = (head.dashboard, head.token) if head else (self.address, self.token)
        return str(address or "http://127.0.0.1:8265/"), token, installation, timeout_us

    @property
    def jobs_read_secrets(self) -> bool:
        return True


class KubeRaySettings(BackendSettings, env_prefix="ALLOT_KUBERAY_", str_strip_whitespace=True):
    run_root: AbsolutePath | None = Field(None, validation_alias="ALLOT_RUN_ROOT")
    kubeconfig: FilePath | None = None
    namespace: str = Field("allotment-jobs", pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
    volume_claim: str = "allotment-runs"
    ray_version: str = Field("2.61.0", pattern=r"^[0-9]+\.[0-9]+\.[0-9]+$")
    image: str | None = None
    user_id: int = Field(1000, ge=0)
    pod_spec: FilePath | None = None
    start_timeout: str = "20m"
    node_timeout: str = "2m"

    def arguments(self, state_dir: Path, installation: str) -> tuple[object, ...]:
        from backends.kuberay.site import Site  # It needs the `kubernetes` client, which is an extra.

        if self.run_root is None:
            raise Invalid("ALLOT_RUN_ROOT: the kuberay backend needs the path at which the shared volume is mounted.")
        site = Site(
            **self.model_dump(exclude={"image", "pod_spec", "start_timeout", "node_timeout"}),
            installation=installation,
            image=self.image or f"rayproject/ray:{self.ray_version}-gpu",
            pod_spec=_read_pod_spec(self.pod_spec) if self.pod_spec else {},
            start_timeout_us=parse_duration(self.start_timeout, "ALLOT_KUBERAY_START_TIMEOUT"),
            node_timeout_us=parse_duration(self.node_timeout, "ALLOT_KUBERAY_NODE_TIMEOUT"),
        )
        return (site,)


class _PodSpec(BaseModel, extra="allow"):
    """Only the fields that the backend reads. `allot doctor` has the API server check the rest."""

    affinity: dict[str, Any] = {}
    containers: list[dict[str, Any]] = []
    tolerations: list[dict[str, Any]] = []


def _read_pod_spec(path: Path) -> dict[str, Any]:
    try:
        return _PodSpec.model_validate(yaml.safe_load(path.read_bytes()) or {}).model_dump(exclude_unset=True)
    except (OSError, yaml.YAMLError) as error:
        raise Invalid(f"ALLOT_KUBERAY_POD_SPEC: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("spec", *first["loc"])))
        raise Invalid(f"ALLOT_KUBERAY_POD_SPEC: {place} in {path}: {first['msg']}.") from None


class Registration(NamedTuple):
    settings: type[BackendSettings]
    constructor: str
    """By name, so that only the chosen backend's libraries are imported."""


BACKENDS = {
    "local": Registration(LocalSettings, "backends.local.backend:LocalBackend"),
    "ray": Registration(RaySettings, "backends.ray.backend:RayBackend"),
    "kuberay": Registration(KubeRaySettings, "backends.kuberay.backend:KubeRayBackend"),
}


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise Invalid(f"ALLOT_BACKEND: {name!r} is not one of {', '.join(BACKENDS)}.", field="ALLOT_BACKEND")
    try:
        found: type[Backend] = pkgutil.resolve_name(BACKENDS[name].constructor)
    except ModuleNotFoundError as error:
        raise Invalid(f"ALLOT_BACKEND: {name} needs {error.name}: pip install 'allotment[{name}]'.") from error
    return found


def isolation_of(environment: Environment) -> Isolation:
    backend_class(environment.backend)
    as_submitter, own = environment.run_as == "submitter", BACKENDS[environment.backend].settings.read()
    return Isolation(as_submitter, environment.first_own_id, own.jobs_read_secrets and not as_submitter)


def check_backend(environment: Environment, host: str) -> str | None:
    """Raises if a server on `host` cannot or must not use this backend. Returns a warning, if there is one."""
    as_submitter = isolation_of(environment).as_submitter
    if as_submitter and os.geteuid() != 0:
        raise Invalid("ALLOT_RUN_AS: only a server that runs as root can give people run directories of their own.")
    return BACKENDS[environment.backend].settings.read().check_safety(host, as_submitter=as_submitter)


def make_backend(name: str, state_dir: Path, installation: str) -> Backend:
    """`installation` is a short lower-case id of the database, which keeps two that share a cluster apart."""
    return backend_class(name)(*BACKENDS[name].settings.read().arguments(state_dir, installation))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
