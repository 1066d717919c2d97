"""The ways in which a sign-in fails, and what the sign-in page says of each."""

from enum import Enum

from policy.model.errors import Expected


class Refusal(Enum):
    BAD_PASSWORD = "That name and password do not match."
    LINK_INVALID = "That sign-in link has been used or has expired. Ask an admin for another."
    ACCOUNT_DISABLED = "Your account is disabled. An admin can enable it."
    SSO_OFF = "Single sign-on is not set up on this server."
    SSO_UNAVAILABLE = "The sign-in provider is not answering. Try again soon; passwords and API tokens still work."
    SSO_DENIED = "The sign-in provider did not let you in."
    SSO_EXPIRED = "That sign-in took too long or was begun in another browser. Try again."
    SSO_REFUSED = (
        "The sign-in provider's answer could not be trusted. An admin will find the cause in the server's log."
    )
    SSO_BAD_NAME = "The sign-in provider sent no name that can be used as an account's. Tell an admin."
    SSO_NAME_TAKEN = (
        "Another account already has your name. If it is yours, ask an admin to mark it for single sign-on."
    )


class SignInFailed(Expected):
    code = "UNAUTHENTICATED"

    def __init__(self, refusal: Refusal, detail: str = "") -> None:
        super().__init__(refusal.value)
        self.refusal = refusal
        self.detail = detail
        """For the server's log, not for the visitor. It holds no secret."""
