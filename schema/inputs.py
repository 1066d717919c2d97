"""Inputs that change only the fields given."""

from collections.abc import Collection
from typing import Any

import strawberry

from schema.base import about


def optional(description: str) -> Any:
    """A field for which being left out differs from being null."""
    return about(description, default=strawberry.UNSET)


def given(input: object, *, clearable: Collection[str] = ()) -> dict[str, Any]:
    """The fields that were sent. Null counts only for those that can be cleared."""
    sent = {name: value for name, value in vars(input).items() if value is not strawberry.UNSET}
    return {name: value for name, value in sent.items() if value is not None or name in clearable}
