"""The price list."""

import sys
from collections.abc import Iterable
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from allotment.cli.api import ask, connection
from allotment.cli.output import AsJson, local_time, print_json, print_table
from policy.model.units import format_cents, format_money, parse_money, to_datetime

admin_commands = typer.Typer()

_RATES = """{ settings { currency }
    rates { series pricePerHour effectiveFrom effectiveUntil inForce addedAt addedBy } }"""
_ARGUMENTS = "($series: String!, $price: Micros!, $from: DateTime)"
_RATE = "(series: $series, pricePerHour: $price, effectiveFrom: $from)"
_PREVIEW = f"""query{_ARGUMENTS} {{ previewRate{_RATE} {{
    rate {{ effectiveFrom }} previousPricePerHour runningGpus months {{ period jobCount gpuSeconds amount }} }} }}"""
_ADD = f"mutation{_ARGUMENTS} {{ addRate{_RATE} {{ series }} }}"


@admin_commands.command()
def prices(as_json: AsJson = False) -> None:
    """List the prices, per GPU-hour."""
    found = connection().ask_all(_RATES)
    if as_json:
        print_json(found["rates"])
        return
    price = f"PRICE ({found['settings']['currency']})"
    rows = (
        (
            *(rate["series"], format_money(int(rate["pricePerHour"]))),
            *(local_time(rate["effectiveFrom"]) or "all history", local_time(rate["effectiveUntil"])),
            *("yes" * rate["inForce"], rate["addedBy"]),
        )
        for rate in found["rates"]
    )
    print_table(["SERIES", price, "FROM", "UNTIL", "IN FORCE", "ADDED BY"], rows, [price])


# A negative price is to be refused as one, and not as an unknown option.
@admin_commands.command(context_settings={"ignore_unknown_options": True})
def price_add(
    series: str,
    price: Annotated[str, typer.Argument(help="Per GPU-hour, such as 2.50.")],
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="With no offset, in the service's zone. [default: now]")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what it would do, and add nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first on a terminal.")] = False,
) -> None:
    """Add a price. It cannot be taken back, and a series' first price covers all history."""
    from policy.config.values import InputValue, Raw

    micros, settings = parse_money(price, "price"), ask("{ settings { currency timezone } }")
    instant = None if since is None else InputValue(Raw(since), "--from").instant(ZoneInfo(settings["timezone"]))
    rate = {
        "series": series,
        "price": str(micros),
        "from": None if instant is None else to_datetime(instant).isoformat(),
    }
    preview = ask(_PREVIEW, **rate)
    what = f"{series} at {format_money(micros)} {settings['currency']} a GPU-hour"
    if (previous := preview["previousPricePerHour"]) is None:
        print(f"{what} is its first price, and covers all history" + (". It adds:" if preview["months"] else "."))
        print_bill_changes(preview["months"], settings["currency"])
    else:
        when = local_time(preview["rate"]["effectiveFrom"]) if since else "now"
        print(f"{what} follows {format_money(int(previous))}, from {when}. Time before then keeps its price.")
    if dry_run:
        print("Nothing was added (dry run).")
        return
    if sys.stdin.isatty() and not yes:
        typer.confirm("A price cannot be taken back. Add it?", abort=True)
    ask(_ADD, **rate)
    print("Added.")


def print_bill_changes(months: Iterable[dict[str, Any]], currency: str) -> None:
    headers = "MONTH", "JOBS", "GPU-HOURS", f"AMOUNT ({currency})"
    rows = [
        (
            each["period"],
            f"{each['jobCount']:,}",
            f"{each['gpuSeconds'] / 3600:,.2f}",
            format_cents(int(each["amount"])),
        )
        for each in months
    ]
    if rows:
        print_table(headers, rows, headers[1:])
