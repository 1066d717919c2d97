"""Single sign-on, as the environment sets it up."""

from typing import TYPE_CHECKING

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from allotment.server.settings.environment import read_settings
from policy.model.config import Role
from policy.model.errors import Invalid
from services.identity.sso.settings import SsoSettings

if TYPE_CHECKING:
    from services.identity.sso.flow import SingleSignOn

_ADDRESS = r"^https?://[^\s?#]+$"


class OidcSettings(BaseSettings):
    """What is left out takes its default from `SsoSettings`."""

    model_config = SettingsConfigDict(env_prefix="ALLOT_OIDC_", env_ignore_empty=True, str_strip_whitespace=True)

    issuer: str | None = Field(None, pattern=_ADDRESS)
    client_id: str | None = None
    client_secret: str | None = Field(None, repr=False)
    internal_url: str | None = Field(None, pattern=_ADDRESS)
    label: str | None = None
    scopes: str | None = None
    username_claim: str | None = None
    group_claim: str | None = None
    group_prefix: str | None = None
    default_role: Role | None = None


def single_sign_on() -> "SingleSignOn | None":
    given = read_settings(OidcSettings).model_dump(exclude_none=True)
    if not given.keys() & {"issuer", "client_id"}:
        return None
    for needed in {"issuer", "client_id"} - given.keys():
        variable = f"ALLOT_OIDC_{needed.upper()}"
        raise Invalid(f"{variable}: must be set, for single sign-on.", field=variable)
    # Its libraries take a while to load, so only a server that uses them does.
    from services.identity.sso.flow import SingleSignOn

    return SingleSignOn(SsoSettings(**given))
