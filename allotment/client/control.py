"""Cancels, pauses, resumes or retries any number of jobs."""

from collections.abc import Iterator, Sequence
from typing import Any

from allotment.client.connection import Connection
from allotment.client.submission import MAX_BATCH

_CONTROL = """mutation(
    $action: JobAction!, $ids: [ID!]!, $keepRunDir: Boolean! = false, $timeLimit: String, $once: Boolean! = false
) { controlJobs(action: $action, ids: $ids, keepRunDir: $keepRunDir, timeLimit: $timeLimit, once: $once) {
    id state retryOf } }"""


def control(connection: Connection, action: str, ids: Sequence[str], **retry_options: object) -> Iterator[Any]:
    """`ids` are in queue order. Gives the jobs that were changed, or the retries, as each batch is done."""
    # Last first, or each job stopped would hand its GPUs to the next one in the list.
    ordered = ids[::-1] if action in ("CANCEL", "PAUSE") else sorted(ids, key=lambda id: (len(id), id))
    for start in range(0, len(ordered), MAX_BATCH):
        yield from connection.ask(_CONTROL, action=action, ids=ordered[start : start + MAX_BATCH], **retry_options)
