"""Chooses the backend, and gives it its settings from the environment."""

import importlib.util
import ipaddress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, HttpUrl
from pydantic_settings import BaseSettings, SettingsConfigDict

from allotment.server.settings.environment import read_settings
from allotment.server.settings.kuberay import KubeRaySettings
from backends.interface import Backend
from backends.local.backend import LocalBackend
from backends.local.orders import find_account
from backends.ray.backend import RayBackend
from policy.model.errors import Invalid
from policy.model.units import parse_duration

if TYPE_CHECKING:
    from backends.kuberay.backend import KubeRayBackend


class LocalSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLOT_LOCAL_", env_ignore_empty=True)

    user: str | None = None
    trust_users: bool = False


class RaySettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLOT_RAY_", env_ignore_empty=True, str_strip_whitespace=True)

    address: HttpUrl = HttpUrl("http://127.0.0.1:8265")
    token: str | None = Field(None, pattern="^[!-~]*$", repr=False)
    start_timeout: str = "10m"


def _unknown(name: str) -> Invalid:
    return Invalid(f"ALLOT_BACKEND: {name!r} is not one of local, ray and kuberay.", field="ALLOT_BACKEND")


def backend_class(name: str) -> type[Backend]:
    """What a backend can do, without its settings or its libraries."""
    if name == "local":
        return LocalBackend
    if name == "ray":
        return RayBackend
    if name == "kuberay":
        return _kuberay()
    raise _unknown(name)


def make_backend(name: str, state_dir: Path, installation: str) -> Backend:
    """`installation` is a short lower-case id of the database, which keeps two that share a cluster apart."""
    if name == "local":
        return LocalBackend(state_dir, read_settings(LocalSettings).user)
    if name == "ray":
        ray = read_settings(RaySettings)
        timeout_us = parse_duration(ray.start_timeout, "ALLOT_RAY_START_TIMEOUT")
        return RayBackend(str(ray.address), ray.token, installation, timeout_us)
    if name == "kuberay":
        return _kuberay()(read_settings(KubeRaySettings).site(installation))
    raise _unknown(name)


def _kuberay() -> "type[KubeRayBackend]":
    if importlib.util.find_spec("kubernetes") is None:
        raise Invalid("ALLOT_BACKEND: kuberay needs its extra: pip install 'allotment[kuberay]'.")
    from backends.kuberay.backend import KubeRayBackend

    return KubeRayBackend


def local_trust_problem(host: str) -> str | None:
    """Why a server with the local backend must not start listening on this address, if there is a reason."""
    settings = read_settings(LocalSettings)
    if settings.user:
        try:
            find_account(settings.user)
        except Invalid as error:
            return str(error)
    if settings.user or settings.trust_users or is_loopback(host):
        return None
    return (
        f"Anyone who can submit a job could read the admin's token, so the server will not listen on {host}. "
        "Set ALLOT_LOCAL_USER to an account for jobs, or ALLOT_LOCAL_TRUST_USERS=true."
    )


def local_trust_warning() -> str | None:
    """What a server with the local backend says as it starts, if jobs would share its account."""
    if read_settings(LocalSettings).user:
        return None
    return "Jobs run as the server's own account and can read its secrets. Set ALLOT_LOCAL_USER to keep them apart."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
