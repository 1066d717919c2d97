"""Who is calling, and their tokens."""

from typing import Annotated

from schema.base import about, arg, object_type, resolver
from schema.context import Info
from schema.users import User
from services import accounts


@object_type
class NewToken:
    """An API token that has just been made."""

    secret: str = about("Shown only this once.")


@object_type
class AccountQueries:
    @resolver
    def me(self, info: Info) -> User:
        """The caller."""
        return User(record=info.context.caller.user)


@object_type
class AccountMutations:
    @resolver
    async def create_token(
        self,
        info: Info,
        name: Annotated[str, arg("What it is for.")],
        username: Annotated[str | None, arg("For admins: whose it is. By default the caller's.")] = None,
        days: Annotated[int, arg("How long it lasts.")] = accounts.DEFAULT_TOKEN_DAYS,
    ) -> NewToken:
        """Make an API token."""
        return NewToken(secret=await accounts.create_token(info.context.caller, username, name, days))
