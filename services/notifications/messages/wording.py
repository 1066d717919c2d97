"""One message from all that waits for a recipient. Notifications hold users' text, which must stay text."""

import re
from collections.abc import Sequence

from policy.model.text import count
from services.core.routing import Route

MOST_LISTED = {Route.MAIL: 20, Route.CHAT: 5}

_LINE_LENGTH = 400
_SUBJECT_LENGTH = 120
# No escape works in every chat. These become their full-width forms, which look alike and mean nothing.
# An underscore inside a word, as in many jobs' names, is not markup.
_MARKUP = re.compile(r"[@<>\[\]*`~|\\]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_TO_FULL_WIDTH = 0xFEE0


def compose(route: Route, first: Sequence[tuple[str, int | None]], total: int, public_url: str) -> tuple[str, str]:
    """The title and the body, from the message and job of the first few of `total` notifications."""
    parts = []
    for message, job_id in first:
        line = _one_line(message, _LINE_LENGTH)
        if route is Route.CHAT:
            line = _MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), line)
        parts.append(f"{line}\n{public_url}/jobs/{job_id}" if job_id else f"{line}\n{public_url}")
    if total > len(first):
        parts.append(f"And {total - len(first):,} more: {public_url}")
    if route is Route.CHAT:
        return f"Allotment: {count(total, 'notification')}", "\n\n".join(parts)
    parts.append(f"Choose what is mailed to you: {public_url}/account?tab=notifications")
    # A mail reader would decode what follows "=?", line breaks included.
    subject = _one_line(first[0][0], _SUBJECT_LENGTH).replace("=?", "= ?")
    return f"[Allotment] {subject}" + (f" (and {total - 1:,} more)" if total > 1 else ""), "\n\n".join(parts)


def _one_line(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
