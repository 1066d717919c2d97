"""`allot apply` and `allot export`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from allotment.cli.api import ask
from allotment.cli.output import AsJson, plain, print_json, say
from allotment.cli.preview import print_preview
from policy.config.windows import window_as_text
from policy.model.calendar import Window
from policy.model.errors import Invalid, OverLimit
from policy.model.text import count
from policy.model.units import format_instant, format_money

commands = typer.Typer()

_APPLY = """mutation($text: String!, $dryRun: Boolean!) {
    applyClusterFile(text: $text, dryRun: $dryRun) { kind entity name summary before after } }"""
_MARKS = {"CREATED": "+", "CHANGED": "~", "DELETED": "-"}
_UNLIMITED_AT_ZERO = "daily_gpu_hours", "storage_gb", "priority"
_NAME_FIELDS = "username", "key", "name", "id"


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(help="A cluster file, or - for standard input.", allow_dash=True)],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the difference and its effect.")] = False,
    as_json: AsJson = False,
) -> None:
    """Apply a cluster file, all or nothing, and print the difference. What it leaves out stays."""
    apply_and_report(read_cluster_file(file), dry_run=dry_run, as_json=as_json)


def apply_and_report(text: str, *, dry_run: bool = False, as_json: bool = False) -> None:
    differences = ask(_APPLY, text=text, dryRun=dry_run)
    if as_json:
        print_json(differences)
        return
    for difference in differences:
        print(plain(f"{_MARKS[difference['kind']]} {difference['entity']} {difference['name'] or ''}".rstrip()))
        for line in changed_fields(difference["before"], difference["after"]):
            print(f"    {plain(line)}")
    outcome = "would be made (dry run)" if dry_run else "made"
    print(f"{count(len(differences), 'change')} {outcome}." if differences else "No changes.")
    has_new_nodes = not dry_run and any("nodes" in (difference["after"] or ()) for difference in differences)
    if has_new_nodes and (warning := ask("{ isolation { elsewhereWarning } }")["elsewhereWarning"]):
        say(warning)
    if dry_run and differences:
        print_preview(text)


@commands.command()
def export(
    complete: Annotated[
        bool, typer.Option("--complete", help="Also state what is unset, so that applying it later unsets that again.")
    ] = False,
) -> None:
    """Print the live configuration as a cluster file."""
    sys.stdout.buffer.write(
        ask("query($complete: Boolean!) { clusterFile(complete: $complete) }", complete=complete).encode()
    )


def read_cluster_file(file: Path) -> str:
    from services.config.cluster_file import MAX_FILE_BYTES

    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as opened:
            data = opened.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise OverLimit(f"{file} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        return data.decode()
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{file}: line {line} is not UTF-8. Save the file as UTF-8.") from error


def changed_fields(before: dict[str, Any] | None, after: dict[str, Any] | None) -> Iterator[str]:
    """A line for each value that differs, such as `quota.max_concurrent_gpus: 4 -> 8`."""
    old, new = dict(_leaves(before or {})), dict(_leaves(after or {}))
    for path in old | new:
        was, now = old.get(path), new.get(path)
        if before is not None and after is not None:
            if was != now:
                yield f"{path}: {was or 'none'} -> {now or 'none'}"
        elif path not in _NAME_FIELDS and (was or now) != ("true" if path == "enabled" else "false"):
            yield f"{path}: {was or now}"
    if before and after and old == new and "nodes" in after:
        yield "nodes: other names, GPU indexes, CPUs or memory"


def _leaves(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The values that say something, as a cluster file would name and write them."""
    for name, value in fields.items():
        if value in (None, [], {}) or (name in _UNLIMITED_AT_ZERO and value == 0):
            continue
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        elif name in ("monthly_budget_micros", "amount_micros") and not prefix:
            yield name.removesuffix("_micros"), format_money(value)
        else:
            yield f"{prefix}{name}", _shown(name, value)


def _shown(name: str, value: Any) -> str:
    if isinstance(value, list) and name == "nodes":
        return f"{len(value)} with {sum(node['gpus'] for node in value)} GPUs"
    if isinstance(value, list) and name == "windows":
        value = [window_as_text(Window(**window)) for window in value]
    if isinstance(value, list) and name == "raises":
        return ", ".join(f"{_limit_of(each)} until {format_instant(each['until'])}" for each in value)
    if isinstance(value, int) and name in ("starts_at", "ends_at", "cancelled_at"):
        return format_instant(value)
    if isinstance(value, float):
        return f"{value:.15g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _limit_of(raised: dict[str, Any]) -> str:
    return " ".join(filter(None, [raised["series"], raised["limit"].removesuffix("_micros")]))
