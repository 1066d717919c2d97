"""What a name or a note may hold, and how a message quotes or counts one."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from policy.model.errors import Invalid

# Control characters, line separators, marks that reorder text, and what UTF-8 or a spreadsheet cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_QUOTED_LENGTH = 80
MAX_NAME_LENGTH = 128
MAX_NOTE_LENGTH = 1000


def check_text(value: str, field: str, max_length: int, *, multiline: bool = False) -> None:
    """Refuse a text that is blank, too long or not printable."""
    if not value.strip():
        raise Invalid(f"{field}: must not be empty.", field=field)
    if len(value) > max_length:
        raise Invalid(f"{field}: is {len(value):,} characters long; the limit is {max_length:,}.", field=field)
    if found := _UNPRINTABLE.search(re.sub("[\t\r\n]", "", value) if multiline else value):
        raise Invalid(f"{field}: holds the unprintable character U+{ord(found[0]):04X}.", field=field)


def check_name(value: str, field: str, max_length: int) -> None:
    """A name is looked up by its exact text, so a space that nobody sees would make it a different one."""
    check_text(value, field, max_length)
    if value != value.strip():
        raise Invalid(f"{field}: begins or ends with a space.", field=field)


def quoted(text: str) -> str:
    """Any text, made safe and short enough for a one-line message."""
    return repr(text if len(text) <= _QUOTED_LENGTH else f"{text[:_QUOTED_LENGTH]}…")


def on_one_line(text: str) -> str:
    """With a space for whatever cannot be printed."""
    return "".join(each if each.isprintable() else " " for each in text)


def count(number: float | None, noun: str) -> str:
    shown = f"{number:.6f}".rstrip("0") if number and 1e-6 <= number < 0.01 else f"{round(number or 0, 2):,}"
    return shown.removesuffix(".0") + f" {noun}{'s' * (number != 1)}"


def first_few(names: Sequence[str], shown: int) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def suggestion(text: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, with a space before it, or nothing."""
    nearest = get_close_matches(text[:_QUOTED_LENGTH], list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
