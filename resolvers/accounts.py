"""Who is calling, and the ways in which they can prove it."""

from typing import Annotated

import strawberry

from schema.accounts import NewToken, PasswordStatus, Token, TokenConnection
from schema.base import After, First, PageInfo, Time, arg, object_type, resolver
from schema.context import Info
from schema.users import User
from services.core.paging import parse_id
from services.identity import passwords, sessions, tokens
from services.identity.sso import identities

Whose = Annotated[str | None, arg("For admins: another person's name. By default the caller's.")]
Username = Annotated[str, arg("The account.")]


@object_type
class AccountQueries:
    @resolver
    def me(self, info: Info) -> User:
        """The caller."""
        return User(record=info.context.caller.user)

    @resolver
    async def tokens(
        self, info: Info, username: Whose = None, first: First = 50, after: After = None
    ) -> TokenConnection:
        """A person's API tokens, newest first, with the expired and revoked ones."""
        page = await tokens.list_tokens(info.context.caller, username, first, after)
        return TokenConnection(nodes=[Token.of(token) for token in page.items], page_info=PageInfo.of(page))

    @resolver
    async def password_status(self, info: Info) -> PasswordStatus:
        """Whether the caller has a password."""
        caller = info.context.caller
        return PasswordStatus(
            is_set=await passwords.has_password(caller), needs_current=await passwords.needs_current_password(caller)
        )


@object_type
class AccountMutations:
    @resolver
    async def create_token(
        self,
        info: Info,
        name: Annotated[str, arg("What it is for.")],
        username: Whose = None,
        days: Annotated[int, arg("How long it lasts.")] = tokens.DEFAULT_TOKEN_DAYS,
    ) -> NewToken:
        """Make an API token."""
        made = await tokens.create_token(info.context.caller, username, name, days)
        return NewToken(id=strawberry.ID(str(made.id)), secret=made.secret, expires_at=Time(made.expires_at))

    @resolver
    async def revoke_token(self, info: Info, id: Annotated[strawberry.ID, arg("The token.")]) -> Token:
        """End an API token and the sockets that it opened. For its owner and admins."""
        return Token.of(await tokens.revoke_token(info.context.caller, parse_id(id)))

    @resolver
    async def set_password(
        self,
        info: Info,
        password: Annotated[str, arg("10 to 1,024 characters.")],
        current_password: Annotated[str | None, arg("Needed where passwordStatus says so.")] = None,
    ) -> bool:
        """Set the caller's password, and end their other browser sessions. Returns true."""
        await passwords.set_password(info.context.caller, password, current_password)
        return True

    @resolver
    async def create_sign_in_link(self, info: Info, username: Username) -> str:
        """For admins: an address that signs this person in, once, within 24 hours."""
        return await sessions.create_link(info.context.caller, username)

    @resolver
    async def unlink_identity(self, info: Info, username: Username) -> bool:
        """For admins: part an account from its identity at the sign-in provider. Returns whether it had one."""
        return await identities.unlink_identity(info.context.caller, username)
