"""Every variable that Allotment reads from the environment."""

from allotment.server.settings.backend import BACKENDS
from allotment.server.settings.environment import Environment
from allotment.server.settings.sso import OidcSettings
from allotment.server.settings.webhook import WebhookSettings
from policy.config.settings import SETTING_VARIABLES

_GROUPS = Environment, OidcSettings, WebhookSettings, *(backend.settings for backend in BACKENDS.values())

SERVER_VARIABLES = {*SETTING_VARIABLES.values(), *(group.name_of(f) for group in _GROUPS for f in group.model_fields)}
CLIENT_VARIABLES = {"ALLOT_URL", "ALLOT_TOKEN"}
