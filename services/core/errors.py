"""Expected failures, beyond those that `policy` raises."""

from collections.abc import Sequence

from policy.model.errors import Expected
from policy.model.reasons import Reason


class Unauthenticated(Expected):
    code = "UNAUTHENTICATED"


class Forbidden(Expected):
    code = "FORBIDDEN"


class NotFound(Expected):
    code = "NOT_FOUND"


class Conflict(Expected):
    code = "CONFLICT"


class Unavailable(Expected):
    code = "UNAVAILABLE"


class Refused(Expected):
    code = "REFUSED"

    def __init__(self, message: str, reasons: Sequence[Reason]) -> None:
        super().__init__(message)
        self.reasons = reasons


class LeadershipLost(Exception):
    """Another server leads now."""
