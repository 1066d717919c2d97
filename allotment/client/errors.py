"""What goes wrong, with the API's own codes."""

from collections.abc import Sequence
from typing import Any

from allotment.client.reports import Reason


class AllotmentError(Exception):
    """`code` is one of the API's, such as FORBIDDEN or REFUSED, or else UNREACHABLE. REFUSED comes with `reasons`."""

    def __init__(
        self, message: str, code: str = "INVALID", field: str | None = None, reasons: Sequence[Reason] = ()
    ) -> None:
        super().__init__(message)
        self.code, self.field, self.reasons = code, field, list(reasons)

    @classmethod
    def of(cls, error: dict[str, Any]) -> "AllotmentError":
        more = error.get("extensions") or {}
        reasons = [Reason(each["code"], each["message"]) for each in more.get("reasons", ())]
        return cls(" ".join(error["message"].split()), more.get("code", "INTERNAL"), more.get("field"), reasons)


class Unreachable(AllotmentError):
    def __init__(self, message: str, *, may_have_arrived: bool = False) -> None:
        super().__init__(message, "UNREACHABLE")
        self.may_have_arrived = may_have_arrived
