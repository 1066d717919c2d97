"""Where messages go, and what one looks like."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from policy.model.units import Instant, to_datetime


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    keys: tuple[bytes, ...] = field(repr=False)
    notification_kinds: frozenset[str] = frozenset()
    """Posted as well as every request and outcome."""


@dataclass(frozen=True)
class MailServer:
    url: str = field(repr=False)
    domain: str | None = None
    """Of the address of anyone for whom an admin has set none."""


def outbox_row(event: str, data: Mapping[str, object], now: Instant) -> dict[str, Any]:
    """The body is fixed here, so that every try sends the same bytes under the same id."""
    body = to_json({"type": event, "timestamp": to_datetime(now).isoformat(), "data": data}).decode()
    return {"message_id": f"msg_{secrets.token_hex(16)}", "body": body, "created_at": now, "next_try_at": now}
