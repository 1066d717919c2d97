"""Give every error a code. Anything unexpected is logged, and masked for the caller."""

import logging
from typing import Any

from graphql import GraphQLError
from strawberry.utils.str_converters import to_camel_case

from policy.model.errors import Expected
from policy.model.units import to_datetime
from schema.context import Context
from schema.reasons import GateReason, gate_reasons
from services.core.errors import ChangedMeanwhile, Refused

log = logging.getLogger(__name__)


def classify(error: GraphQLError, context: Context | None) -> None:
    if error.extensions and "code" in error.extensions:
        return
    cause = error.original_error
    if isinstance(cause, Expected):
        error.extensions = {"code": cause.code} | ({"field": cause.field} if cause.field else {})
        if isinstance(cause, Refused) and context:
            error.extensions["reasons"] = [_as_json(each) for each in gate_reasons(cause.reasons, context.caller)]
        if isinstance(cause, ChangedMeanwhile):
            error.extensions["changed"] = cause.details
    elif error.path is None and (cause is None or isinstance(cause, GraphQLError)):
        error.extensions = {"code": "INVALID"}
    else:
        log.error("Unexpected error at %s", error.path, exc_info=cause or error)
        error.message, error.extensions = (
            "Something went wrong on the server. It has been logged.",
            {"code": "INTERNAL"},
        )


def _as_json(reason: GateReason) -> dict[str, Any]:
    return {to_camel_case(name): value for name, value in vars(reason).items()} | {
        "inner": reason.inner and _as_json(reason.inner),
        "clearsAt": reason.clears_at and to_datetime(reason.clears_at).isoformat(),
    }
