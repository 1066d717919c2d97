"""Flags that several commands share, and the reading of their values."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from policy.config.values import InputValue, Raw
from policy.model.errors import Invalid

CLEAR = "none"


def stated(**values: object) -> dict[str, Any]:
    """Without the flags that were left out."""
    return {name: value for name, value in values.items() if value is not None}


def clearable(read: Callable[[InputValue], object] = InputValue.text, /, **values: str | None) -> dict[str, Any]:
    """The flags that were given, each read as in a cluster file, with null for those given as `none`."""
    return {
        name: None if text == CLEAR else read(InputValue(Raw(text), _flag(name)))
        for name, text in stated(**values).items()
    }


def whole_number(given: InputValue) -> int:
    """One that GraphQL can carry, so that the server can answer with the field's own range."""
    number = given.whole_number()
    if abs(number) >= 2**31:
        raise given.invalid(f"{number} is far too large.")
    return number


def finite_number(given: InputValue) -> float:
    number = given.number()
    if abs(number) == float("inf"):
        raise given.invalid("is far too large.")
    return number


def require_some(changes: dict[str, Any]) -> dict[str, Any]:
    if not changes:
        raise Invalid("Nothing to change. --help lists the flags.")
    return changes


def pair(text: str, flag: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise Invalid(f"{flag}: {text!r} is not KEY=VALUE.")
    return key, value


def confirm(question: str, *, yes: bool) -> None:
    """Asks only on a terminal, and exits if the answer is no."""
    if sys.stdin.isatty() and not yes:
        typer.confirm(question, abort=True)


def go_ahead(question: str, done: str, *, dry_run: bool, yes: bool) -> bool:
    """After a command has said what it will do."""
    if dry_run:
        print(f"Nothing was {done} (dry run).")
    else:
        confirm(question, yes=yes)
    return not dry_run


def _flag(name: str) -> str:
    return "--" + "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in name)


DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what it would do, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first on a terminal.")]
UntypedSeries = Annotated[
    str | None, typer.Option(metavar="SERIES", help="The series of the GPUs whose type the file does not give.")
]
SeriesFor = Annotated[
    list[str] | None, typer.Option(metavar="TYPE=SERIES", help="The series of a GPU type, or of `shard`. Repeatable.")
]
