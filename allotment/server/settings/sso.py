"""Single sign-on, as the environment sets it up."""

from typing import TYPE_CHECKING

from pydantic import Field

from allotment.server.settings.environment import Variables
from policy.model.config import Role
from services.identity.sso.settings import SsoSettings

if TYPE_CHECKING:
    from services.identity.sso.flow import SingleSignOn

_ADDRESS = r"^https?://[^\s?#]+$"


class OidcSettings(Variables, env_prefix="ALLOT_OIDC_", str_strip_whitespace=True):
    """What is left out takes its default from `SsoSettings`."""

    issuer: str = Field(pattern=_ADDRESS)
    client_id: str
    client_secret: str | None = Field(None, repr=False)
    internal_url: str | None = Field(None, pattern=_ADDRESS)
    label: str | None = None
    scopes: str | None = None
    username_claim: str | None = None
    group_claim: str | None = None
    unix_user_claim: str | None = None
    group_prefix: str | None = None
    default_role: Role | None = None


def single_sign_on() -> "SingleSignOn | None":
    if not (OidcSettings.is_set("issuer") or OidcSettings.is_set("client_id")):
        return None
    # Its libraries take a while to load, so only a server that uses them does.
    from services.identity.sso.flow import SingleSignOn

    return SingleSignOn(SsoSettings(**OidcSettings.read().model_dump(exclude_none=True)))
