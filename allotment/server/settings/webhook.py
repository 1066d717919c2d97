"""The webhook, as the environment gives it."""

from typing import Annotated

from pydantic import AnyHttpUrl, BeforeValidator, Field
from pydantic_settings import NoDecode

from allotment.server.settings.environment import Variables
from services.core.change import NotificationKind
from services.core.outbox import Webhook
from services.notifications.webhook.signing import parse_secrets

_WORDS = BeforeValidator(lambda text: text.upper().replace(",", " ").split())


class WebhookSettings(Variables, env_prefix="ALLOT_WEBHOOK_"):
    url: AnyHttpUrl
    secret: str = ""
    notifications: Annotated[frozenset[NotificationKind], NoDecode, _WORDS, Field(default="")]


def configured_webhook() -> Webhook | None:
    if not WebhookSettings.is_set("url"):
        return None
    settings = WebhookSettings.read()
    return Webhook(str(settings.url), parse_secrets(settings.secret, "ALLOT_WEBHOOK_SECRET"), settings.notifications)
