"""The webhook, as the environment gives it."""

from pydantic import AnyHttpUrl
from pydantic_settings import BaseSettings, SettingsConfigDict

from allotment.server.settings.environment import read_settings
from policy.model.errors import Invalid
from policy.model.text import quoted
from services.core.change import NotificationKind
from services.core.outbox import Webhook
from services.notifications.webhook.signing import parse_secrets


class WebhookSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLOT_WEBHOOK_", env_ignore_empty=True)

    url: AnyHttpUrl | None = None
    secret: str = ""
    notifications: str = ""


def configured_webhook() -> Webhook | None:
    settings = read_settings(WebhookSettings)
    if settings.url is None:
        return None
    kinds = frozenset(settings.notifications.upper().replace(",", " ").split())
    if unknown := sorted(kinds - set(NotificationKind)):
        raise Invalid(f"ALLOT_WEBHOOK_NOTIFICATIONS: {quoted(unknown[0])} is not one of {', '.join(NotificationKind)}.")
    return Webhook(str(settings.url), parse_secrets(settings.secret, "ALLOT_WEBHOOK_SECRET"), kinds)
