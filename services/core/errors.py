"""Expected failures, beyond those that `policy` raises."""

from collections.abc import Mapping, Sequence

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


class ChangedMeanwhile(Conflict):
    """`before` and `after` are what the other change did to the fields that this one would set."""

    def __init__(self, message: str, before: Mapping[str, object], after: Mapping[str, object], revision: int) -> None:
        super().__init__(message)
        self.details = {"before": before, "after": after, "revision": str(revision)}


class Unavailable(Expected):
    code = "UNAVAILABLE"


class Refused(Expected):
    code = "REFUSED"

    def __init__(self, message: str, reasons: Sequence[Reason]) -> None:
        super().__init__(message)
        self.reasons = reasons


class LeadershipLost(Exception):
    """Another server leads now."""
