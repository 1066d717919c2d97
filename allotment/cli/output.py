"""Tables and JSON. Users' text is shown as text: never as markup, and never as a terminal's control codes."""

import json
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from policy.model.units import SECOND, format_duration

if TYPE_CHECKING:
    from rich.table import Table

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def plain(value: object) -> str:
    text = "" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(text: str) -> None:
    """On standard error, so that it stays out of a pipe."""
    print(plain(text), file=sys.stderr, flush=True)


def local_time(iso: str | None) -> str:
    return f"{datetime.fromisoformat(iso).astimezone():%Y-%m-%d %H:%M:%S %Z}" if iso else ""


def duration(seconds: float) -> str:
    return format_duration(round(seconds) * SECOND)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))  # Escaped to ASCII, so that it is valid JSON in any locale.


def working(label: str) -> AbstractContextManager[object]:
    """On a terminal, shows that long work of unknown length is going on, and for how long it has."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    progress = Progress(*columns, console=Console(stderr=True), transient=True)
    progress.add_task(plain(label), total=None)
    return progress


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. It shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(label, total=1)
        yield lambda done: progress.update(task, completed=done)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers: Collection[str] = ()) -> "Table":
    """`numbers` names the columns that align to the right."""
    from rich.table import Table
    from rich.text import Text

    made = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        made.add_column(header, justify="right" if header in numbers else "left", overflow="fold")
    for row in rows:
        made.add_row(*(Text(plain(cell)) for cell in row))
    return made


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers: Collection[str] = ()) -> None:
    """In a pipe, a row stays on one line. Rich takes a millisecond a row, so it is left the tables that must wrap."""
    from rich.cells import cell_len

    cells = [list(headers), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
    if sum(widths) + 2 * (len(widths) - 1) > room or any("\n" in cell for row in cells for cell in row):
        from rich.console import Console

        with (console := Console(width=room)).capture() as captured:
            console.print(table(headers, cells[1:], numbers))
        lines = captured.get().splitlines()
    else:

        def padded(cell: str, header: str, width: int) -> str:
            gap = " " * (width - cell_len(cell))
            return gap + cell if header in numbers else cell + gap

        lines = ["  ".join(map(padded, row, headers, widths)) for row in cells]
        lines[0] = typer.style(lines[0].rstrip(), bold=True) if sys.stdout.isatty() else lines[0]
    print("\n".join(line.rstrip() for line in lines))


def prospects(job: dict[str, Any]) -> list[str]:
    """The place and the expected start of a job, or of a check, that has them."""
    place = [f"Place in its series' queue: {job['queuePlace']:,}."] if job["queuePlace"] else []
    return place + ([job["forecast"]["message"]] if job["forecast"] else [])
