"""Allotment's Python client. The `allot` command and the server's assembly lie below, and are not offered."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from allotment.client import AllotmentError, Client, Job

__all__ = ["AllotmentError", "Client", "Job"]


def __getattr__(name: str) -> Any:
    # On first use, since every `allot` command and the server import this package too.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from allotment import client

    return getattr(client, name)
