"""Complaints about a configuration, each naming its entity and its field."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from policy.model.errors import Invalid
from policy.model.text import quoted, suggestion


def check_number(value: float | None, field: str, least: int, most: int) -> None:
    # Written so that NaN fails too.
    if value is not None and not least <= value <= most:
        raise invalid(field, f"must be from {least:,} to {most:,}, not {value}.")


@contextmanager
def about(kind: str, name: str | None = None, *, field: str | None = None) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        subject = kind if name is None else f"{kind} {quoted(name)}"
        place = kind, *([] if name is None else [name]), *(error.place or [error.field or ""])
        raise Invalid(f"{subject}: {error}", field=field or error.field, place=place) from None


def invalid(field: str, problem: str) -> Invalid:
    return Invalid(f"{field}: {problem}", field=field)


def check_known(name: str | None, known: Collection[str], field: str, kind: str) -> None:
    if name is not None and name not in known:
        raise invalid(field, f"there is no {kind} {quoted(name)}.{suggestion(name, known)}")
