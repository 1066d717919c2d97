"""Signatures as the Standard Webhooks specification describes them."""

import base64
import hmac
from collections.abc import Sequence

from policy.model.errors import Invalid
from policy.model.units import SECOND, Instant

_SECRET_PREFIX = "whsec_"


def parse_secrets(text: str, field: str) -> tuple[bytes, ...]:
    """One secret or, while it is being replaced, several with spaces between."""
    try:
        keys = tuple(base64.b64decode(word.removeprefix(_SECRET_PREFIX), validate=True) for word in text.split())
    except ValueError:
        keys = ()
    if not keys or not all(24 <= len(key) <= 64 for key in keys):
        raise Invalid(
            f"{field} must be {_SECRET_PREFIX} and then 24 to 64 random bytes in base64. "
            f'Make one with: echo "{_SECRET_PREFIX}$(openssl rand -base64 32)"',
            field=field,
        )
    return keys


def signed_headers(keys: Sequence[bytes], message_id: str, now: Instant, body: bytes) -> dict[str, str]:
    timestamp = str(now // SECOND)
    signed = f"{message_id}.{timestamp}.".encode() + body
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
