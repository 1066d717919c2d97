from dataclasses import dataclass, field

from policy.model.config import Role


@dataclass(frozen=True, slots=True)
class SsoSettings:
    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    internal_url: str | None = None
    """Keycloak's address as the server reaches it, where that is not the browser's."""
    label: str = "single sign-on"
    scopes: str = "openid profile email"
    username_claim: str = "preferred_username"
    group_claim: str | None = None
    unix_user_claim: str | None = None
    group_prefix: str = ""
    default_role: Role = Role.OPERATOR
