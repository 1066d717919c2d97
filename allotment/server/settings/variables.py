"""Every variable that Allotment reads from the environment."""

from allotment.server.settings.backend import BACKENDS
from allotment.server.settings.environment import Environment, Variables
from allotment.server.settings.mail import MailSettings
from allotment.server.settings.sso import OidcSettings
from allotment.server.settings.webhook import WebhookSettings
from policy.config.settings import SETTINGS

_GROUPS: list[type[Variables]] = [Environment, MailSettings, OidcSettings, WebhookSettings]
_GROUPS += (backend.settings for backend in BACKENDS.values())

SERVER_VARIABLES = {setting.variable for setting in SETTINGS.values()}
SERVER_VARIABLES |= {group.name_of(field) for group in _GROUPS for field in group.model_fields}
CLIENT_VARIABLES = {"ALLOT_URL", "ALLOT_TOKEN"}
