"""Grants."""

from typing import Annotated

from schema.base import arg, object_type, resolver
from schema.context import Info
from schema.grants import Grant, GrantChanges, GrantInput
from schema.inputs import given
from services.billing.grants import list_grants
from services.config.administration import as_admin
from services.config.edits import dated
from services.core.lookup import find

Name = Annotated[str, arg("The grant's name.")]


def _grant(info: Info, name: str) -> Grant:
    return Grant.of(find(info.context.config.grants, name, "grant", "name"))


@object_type
class GrantQueries:
    @resolver
    def grants(
        self,
        info: Info,
        team: Annotated[str | None, arg("Only this team's own, and its projects'.")] = None,
        include_past: Annotated[bool, arg("Whether to list those that are over too.")] = False,
    ) -> list[Grant]:
        """Those whose spending the caller may see, the first to end first."""
        return list(map(Grant.of, list_grants(info.context.caller, team, include_past=include_past)))


@object_type
class GrantMutations:
    @resolver
    async def create_grant(self, info: Info, input: Annotated[GrantInput, arg("The grant.")]) -> Grant:
        """Give a team or a project an amount between two dates. For admins."""
        await as_admin(info.context.caller, lambda config: dated.create_grant(config, input.wanted()))
        return _grant(info, input.name)

    @resolver
    async def update_grant(
        self, info: Info, name: Name, input: Annotated[GrantChanges, arg("What to change.")]
    ) -> Grant:
        """Change a grant's amount or dates. For admins."""
        changes = {"amount_micros" if field == "amount" else field: value for field, value in given(input).items()}
        await as_admin(info.context.caller, lambda config: dated.update_grant(config, name, **changes))
        return _grant(info, name)

    @resolver
    async def delete_grant(self, info: Info, name: Name) -> bool:
        """Delete a grant, and with it the limit. No bill changes. For admins."""
        await as_admin(info.context.caller, lambda config: dated.delete_grant(config, name))
        return True
