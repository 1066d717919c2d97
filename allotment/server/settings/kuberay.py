"""The KubeRay backend's settings in the environment."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import Field, FilePath
from pydantic_settings import BaseSettings, SettingsConfigDict

from policy.model.errors import Invalid
from policy.model.units import parse_duration

if TYPE_CHECKING:
    from backends.kuberay.site import Site

_POD_SPEC = "ALLOT_KUBERAY_POD_SPEC"


class KubeRaySettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLOT_KUBERAY_", env_ignore_empty=True, str_strip_whitespace=True)

    run_root: Path | None = Field(None, validation_alias="ALLOT_RUN_ROOT")
    kubeconfig: FilePath | None = None
    namespace: str = Field("allotment-jobs", pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
    volume_claim: str = "allotment-runs"
    ray_version: str = Field("2.61.0", pattern=r"^[0-9]+\.[0-9]+\.[0-9]+$")
    image: str | None = None
    user_id: int = Field(1000, ge=0)
    pod_spec: FilePath | None = None
    start_timeout: str = "20m"
    node_timeout: str = "2m"

    def site(self, installation: str) -> "Site":
        from backends.kuberay.site import Site  # It needs the `kubernetes` client, which is an extra.

        if self.run_root is None:
            raise Invalid("ALLOT_RUN_ROOT: the kuberay backend needs the path at which the shared volume is mounted.")
        return Site(
            installation=installation,
            run_root=self.run_root.expanduser().absolute(),
            kubeconfig=self.kubeconfig,
            namespace=self.namespace,
            volume_claim=self.volume_claim,
            image=self.image or f"rayproject/ray:{self.ray_version}-gpu",
            ray_version=self.ray_version,
            user_id=self.user_id,
            pod_spec=_read_pod_spec(self.pod_spec) if self.pod_spec else {},
            start_timeout_us=parse_duration(self.start_timeout, "ALLOT_KUBERAY_START_TIMEOUT"),
            node_timeout_us=parse_duration(self.node_timeout, "ALLOT_KUBERAY_NODE_TIMEOUT"),
        )


def _read_pod_spec(path: Path) -> dict[str, Any]:
    """Only what the backend itself reads is checked here. `allot doctor` has the API server check the rest."""
    try:
        spec = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise Invalid(f"{_POD_SPEC}: {' '.join(str(error).split())}") from None
    if not isinstance(spec, dict) or not isinstance(spec.get("affinity", {}), dict):
        raise Invalid(f"{_POD_SPEC}: {path} must hold the fields of a pod's spec, such as tolerations.")
    for key in ("containers", "tolerations"):
        if not isinstance(spec.get(key, []), list) or not all(isinstance(each, dict) for each in spec.get(key, [])):
            raise Invalid(f"{_POD_SPEC}: {key} in {path} must be a list of maps.")
    return spec
