"""Every variable that Allotment reads from the environment."""

from pydantic_settings import BaseSettings

from allotment.server.settings.backend import LocalSettings, RaySettings
from allotment.server.settings.environment import Environment
from allotment.server.settings.kuberay import KubeRaySettings
from allotment.server.settings.sso import OidcSettings
from allotment.server.settings.webhook import WebhookSettings
from policy.config.settings import SETTING_VARIABLES

_GROUPS: tuple[type[BaseSettings], ...] = (
    Environment,
    LocalSettings,
    RaySettings,
    KubeRaySettings,
    OidcSettings,
    WebhookSettings,
)

SERVER_VARIABLES = frozenset(SETTING_VARIABLES.values()) | {
    str(field.validation_alias or f"{group.model_config.get('env_prefix')}{name}").upper()
    for group in _GROUPS
    for name, field in group.model_fields.items()
}
CLIENT_VARIABLES = frozenset({"ALLOT_URL", "ALLOT_TOKEN"})
