"""API tokens and passwords."""

import strawberry

from schema.base import PageInfo, Time, about, filled_from, object_type
from services.identity import tokens


@object_type
class NewToken:
    """An API token that has just been made."""

    id: strawberry.ID = about("For revokeToken.")
    secret: str = about("Shown only this once.")
    expires_at: Time = about("When it stops working.")


@object_type
class Token:
    """An API token, without its secret."""

    id: strawberry.ID = about("For revokeToken.")
    username: str = about("Whose it is.")
    name: str = about("What it is for.")
    created_at: Time = about("When it was made.")
    expires_at: Time = about("When it stops working.")
    revoked_at: Time | None = about("When it was revoked, if it was.")

    @classmethod
    def of(cls, token: tokens.ApiToken) -> "Token":
        return filled_from(token, cls)


@object_type
class TokenConnection:
    """A page of API tokens."""

    nodes: list[Token] = about("Newest first.")
    page_info: PageInfo = about("Whether more follow.")


@object_type
class PasswordStatus:
    """What the caller needs to know before setPassword."""

    is_set: bool = about("Whether they have a password.")
    needs_current: bool = about("Whether setPassword will ask for it. Not after signing in by link or single sign-on.")
