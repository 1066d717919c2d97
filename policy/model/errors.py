"""Failures that a user is meant to read."""

from typing import ClassVar


class Expected(Exception):
    """Its message is one plain line; `code` is the GraphQL error's `extensions.code`."""

    code: ClassVar[str]

    def __init__(self, message: str, *, field: str | None = None, place: tuple[str, ...] = ()) -> None:
        """`place` leads to the part of a configuration that is at fault, such as team, vision, quota, priority."""
        super().__init__(message)
        self.field, self.place = field, place


class Invalid(Expected):
    code = "INVALID"


class OverLimit(Expected):
    code = "LIMIT"
