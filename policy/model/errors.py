"""Failures that a user is meant to read."""

from typing import ClassVar


class Expected(Exception):
    """Its message is one plain line; `code` is the GraphQL error's `extensions.code`."""

    code: ClassVar[str]

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Invalid(Expected):
    code = "INVALID"


class OverLimit(Expected):
    code = "LIMIT"
