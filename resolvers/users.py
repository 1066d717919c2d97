"""Accounts and their quotas."""

from typing import Annotated

from strawberry import UNSET

from policy.model.config import Config, Role
from schema.base import After, First, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.disabling import DisableOutcome, DisablePreview
from schema.inputs import given, stated
from schema.quotas import QuotaInput, Until, quota_changes
from schema.users import User, UserConnection, UserInput
from services.config import directory
from services.config.administration import as_admin
from services.config.edits import quotas, users
from services.jobs import disabling

Username = Annotated[str, arg("The account's name.")]


@object_type
class UserQueries:
    @resolver
    def user(self, info: Info, username: Username) -> User | None:
        """The caller's own account or, for admins, auditors and teams' owners, anyone's."""
        found = directory.get_user(info.context.caller, username)
        return User(record=found) if found else None

    @resolver
    def users(
        self,
        info: Info,
        search: Annotated[str | None, arg("Part of a username or display name, in any letter case.")] = None,
        first: First = 50,
        after: After = None,
    ) -> UserConnection:
        """Accounts by name. For admins and auditors, and for teams' owners, who choose members from them."""
        page, total = directory.list_users(info.context.caller, search, first, after)
        nodes = [User(record=user) for user in page.items]
        return UserConnection(nodes=nodes, total_count=total, page_info=PageInfo.of(page))

    @resolver
    def preview_disable(self, info: Info, username: Username) -> DisablePreview:
        """The jobs and teams that disabling this account leaves behind. For admins."""
        disabling.check_disabling(info.context.caller, username)
        return DisablePreview(username=username)


@object_type
class UserMutations:
    @resolver
    async def create_user(
        self,
        info: Info,
        username: Username,
        role: Annotated[Role, arg("What it may do.")] = Role.OPERATOR,
        display_name: Annotated[str | None, arg("The person's name.")] = None,
        sso: Annotated[bool, arg("Whether the first single sign-on with this name takes the account.")] = False,
    ) -> User:
        """Open an account, with the default quota if there is one. For admins."""

        def edit(config: Config) -> Config:
            return users.create_user(config, username, role=role, display_name=display_name or None, sso=sso)

        await as_admin(info.context.caller, edit)
        return User.named(info.context.config, username)

    @resolver
    async def update_user(
        self, info: Info, username: Username, input: Annotated[UserInput, arg("What to change.")]
    ) -> User:
        """Change an account's role, name or Unix account, or disable or enable it. For admins."""
        changes = given(input, clearable=["display_name", "unix_user"])
        await as_admin(info.context.caller, lambda config: users.update_user(config, username, **changes))
        return User.named(info.context.config, username)

    @resolver
    async def disable_user(
        self,
        info: Info,
        username: Username,
        cancel_jobs: Annotated[bool, arg("Cancel all its unfinished jobs, even those newer than a preview.")] = False,
    ) -> DisableOutcome:
        """Disable an account, and then cancel its jobs in steps. A repeat does whatever is left. For admins."""
        cancelled = await disabling.disable(info.context.caller, username, cancel_jobs=cancel_jobs)
        return DisableOutcome(cancelled_jobs=cancelled)

    @resolver
    async def set_user_quota(
        self,
        info: Info,
        username: Username,
        quota: Annotated[
            QuotaInput | None, arg("What to change. Null removes the quota, and so stops submitting.")
        ] = UNSET,
        until: Until = None,
    ) -> User:
        """Change a personal quota. For admins."""
        await as_admin(
            info.context.caller,
            lambda config: quotas.set_user_quota(config, username, quota_changes(stated(quota, "quota")), until),
        )
        return User.named(info.context.config, username)

    @resolver
    async def end_user_raises(self, info: Info, username: Username) -> User:
        """Take a person's raised limits back to the usual ones now. For admins."""
        await as_admin(info.context.caller, lambda config: quotas.end_user_raises(config, username))
        return User.named(info.context.config, username)
