"""Inputs that change only the fields given."""

from collections.abc import Collection
from typing import Any, TypeVar

import strawberry

from policy.model.errors import Invalid
from schema.base import about

T = TypeVar("T")


def optional(description: str) -> Any:
    """A field for which being left out differs from being null."""
    return about(description, default=strawberry.UNSET)


def given(input: object, *, clearable: Collection[str] = ()) -> dict[str, Any]:
    """The fields that were sent. Null counts only for those that can be cleared."""
    sent = {name: value for name, value in vars(input).items() if value is not strawberry.UNSET}
    return {name: value for name, value in sent.items() if value is not None or name in clearable}


def stated(value: T, name: str) -> T:
    """For an argument whose null removes a limit, which leaving it out by mistake must not do."""
    if value is strawberry.UNSET:
        raise Invalid(f"{name}: give a value, or null to remove it.", field=name)
    return value
