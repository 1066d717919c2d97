"""`allot admin` for settings and the audit log."""

import json
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, pages
from allotment.cli.cluster_file import apply_and_report, changed_fields
from allotment.cli.options import pair
from allotment.cli.output import AsJson, local_time, print_json, print_table
from allotment.cli.quotas import QUOTA, quota_in_words
from allotment.client.submission import camel_case
from policy.config.settings import SETTINGS, with_settings
from policy.model.config import Settings

admin_commands = typer.Typer()

_AUDIT = """query($filter: AuditFilter, $first: Int!, $after: String) {
    auditLog(filter: $filter, first: $first, after: $after) {
        nodes { id at actor action subject summary before after } pageInfo { hasNextPage endCursor } } }"""


@admin_commands.command()
def settings(as_json: AsJson = False) -> None:
    """List the settings, and which of them the server's environment pins."""
    fields = {key: camel_case(key) for key in SETTINGS}
    found = ask(
        f"{{ settings {{ {' '.join(fields.values())} defaultQuota {{ {QUOTA} }} pinned {{ key variable }} }} }}"
    )
    if as_json:
        print_json(found)
        return
    pinned = {each["key"]: each["variable"] for each in found["pinned"]}
    rows = [(key, _as_written(key, found[field]), pinned.get(key)) for key, field in fields.items()]
    print_table(("KEY", "VALUE", "PINNED BY"), [*rows, ("default_quota", quota_in_words(found["defaultQuota"]), None)])


def _as_written(key: str, value: object) -> str:
    return str(value) if SETTINGS[key].form.api_type is str else str(value).lower().replace("_", "-")


@admin_commands.command("set")
def set_settings(values: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")]) -> None:
    """Change settings, such as enforce=true or min_runtime=15m."""
    changes = dict(pair(value, "set") for value in values)
    # Read here first, so that a complaint names the key and not a line of a file that nobody wrote.
    with_settings(Settings(), changes)
    apply_and_report(json.dumps({"settings": changes}))


@admin_commands.command()
def audit(
    words: Annotated[list[str] | None, typer.Argument(help="Words that an entry must all hold.")] = None,
    actor: Annotated[str | None, typer.Option("--user", "--actor", help="Who did it.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as team.changed, or team.")] = None,
    subject: Annotated[str | None, typer.Option(help="What it was done to.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Read the audit log, newest first."""
    wanted = {"search": " ".join(words or ()), "actor": actor, "action": action, "subject": subject}
    found = list(islice(pages(_AUDIT, filter=wanted, first=min(limit, 500)), limit))
    if as_json:
        print_json(found)
        return
    rows = ((local_time(each["at"]), each["actor"] or "(system)", each["action"], _what(each)) for each in found)
    print_table(("AT", "ACTOR", "ACTION", "WHAT"), rows)


def _what(entry: dict[str, Any]) -> str:
    before, after = entry["before"], entry["after"]
    details = "; ".join(changed_fields(before, after)) if isinstance(before, dict) and isinstance(after, dict) else ""
    return f"{entry['summary']} ({details})" if details else str(entry["summary"])
