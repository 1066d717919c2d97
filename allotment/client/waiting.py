"""Waits for jobs to end, through restarts of the server."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from allotment.client.connection import Connection
from allotment.client.errors import AllotmentError
from allotment.client.reports import SUMMARY, Summary

UNFINISHED = ["QUEUED", "STARTING", "RUNNING", "PAUSED"]

_LONGEST_INTERVAL_SECONDS = 3
_OUTAGE_SECONDS = 600


def summary_of(connection: Connection, wanted: Mapping[str, Any]) -> Summary:
    return Summary(**connection.ask(f"query($f: JobFilter) {{ jobSummary(filter: $f) {{ {SUMMARY} }} }}", f=wanted))


def poll_forever() -> Iterator[None]:
    """Yields when it is time to ask again: often at first, and then every few seconds."""
    began = time.monotonic()
    while True:
        yield
        time.sleep(min(0.05 + (time.monotonic() - began) / 20, _LONGEST_INTERVAL_SECONDS))


def wait_for(
    connection: Connection,
    wanted: Mapping[str, Any],
    timeout: float | None = None,
    on_change: Callable[[int], None] = lambda _: None,
) -> Summary:
    """Until no job that matches the filter is unfinished. `on_change` hears how many still are."""
    began = heard_at = time.monotonic()
    query, left = "query($f: JobFilter) { jobs(first: 0, filter: $f) { totalCount } }", None
    for _ in poll_forever():
        try:
            # The server counts unfinished jobs in memory, so this is cheaper to poll than the summary.
            if left != (left := connection.ask(query, f={**wanted, "states": UNFINISHED})["totalCount"]):
                on_change(left)
            if not left and not (summary := summary_of(connection, wanted)).unfinished:
                break
            heard_at = time.monotonic()
        except AllotmentError as error:
            is_outage = error.code in ("UNREACHABLE", "UNAVAILABLE") and left is not None
            if not is_outage or time.monotonic() - heard_at > _OUTAGE_SECONDS:
                raise
        if timeout is not None and time.monotonic() - began >= timeout:
            raise TimeoutError(f"Not ended after {timeout:g} seconds.")
    return summary
