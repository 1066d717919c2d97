"""An auditor changes nothing. Each mutation and subscription is refused to them unless it is listed here."""

from collections.abc import Callable
from typing import Any

from graphql import GraphQLResolveInfo, GraphQLSchema

from schema.context import Context

_OWN_SIGN_IN = {"setPassword", "createToken", "revokeToken", "setNotificationChoices", "markNotificationsRead"}
# Subscriptions are not all for watching: one opens a shell.
_WATCHING = {"changes", "jobUpdates", "notifications", "preemptionNotices"}


def guard_against_auditors(schema: GraphQLSchema) -> None:
    assert schema.mutation_type and schema.subscription_type
    for name, field in schema.mutation_type.fields.items():
        if name not in _OWN_SIGN_IN:
            field.resolve = _guarded(field.resolve)
    for name, field in schema.subscription_type.fields.items():
        if name not in _WATCHING:
            field.subscribe = _guarded(field.subscribe)


def _guarded(resolve: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(root: object, info: "GraphQLResolveInfo[Context]", /, **arguments: Any) -> Any:
        info.context.caller.refuse_auditor()
        return resolve(root, info, **arguments)

    return guarded
