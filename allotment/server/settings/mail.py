"""The mail server, as the environment gives it."""

import re

from pydantic import Field

from allotment.server.settings.environment import Variables
from policy.model.errors import Invalid
from services.core.outbox import MailServer
from services.notifications.messages.destinations import DOMAIN
from services.notifications.messages.transport import is_mail_url


class MailSettings(Variables, env_prefix="ALLOT_MAIL_", str_strip_whitespace=True):
    url: str | None = Field(None, repr=False)
    domain: str | None = None


def configured_mail() -> MailServer | None:
    settings = MailSettings.read()
    if settings.domain and not re.fullmatch(DOMAIN, settings.domain):
        raise Invalid("ALLOT_MAIL_DOMAIN: must be what follows the @ of an address, such as example.com.")
    if not settings.url:
        return None
    if not is_mail_url(settings.url):
        raise Invalid(
            "ALLOT_MAIL_URL: must be a mailto:// or mailtos:// URL with a server and a sender, such as "
            "mailtos://smtp.example.com?user=NAME&pass=PASSWORD&from=allotment@example.com."
        )
    return MailServer(settings.url, settings.domain)
