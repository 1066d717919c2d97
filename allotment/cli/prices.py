"""The price list."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, currency
from allotment.cli.options import DryRun, Yes, go_ahead
from allotment.cli.output import AsJson, local_time, print_json, print_table
from allotment.cli.times import service_time
from policy.model.units import format_cents, format_money, parse_money

admin_commands = typer.Typer()

_RATES = """query($all: Boolean!) { rates(includeWithdrawn: $all) {
    series pricePerHour effectiveFrom effectiveUntil inForce addedAt addedBy
    ... @include(if: $all) { withdrawnAt withdrawnBy } } }"""
_WITHDRAW = """mutation($series: String!, $from: DateTime!, $dryRun: Boolean!) {
    withdrawRate(series: $series, effectiveFrom: $from, dryRun: $dryRun) { pricePerHour effectiveFrom } }"""
_ARGUMENTS = "($series: String!, $price: Micros!, $from: DateTime)"
_RATE = "(series: $series, pricePerHour: $price, effectiveFrom: $from)"
_PREVIEW = f"""query{_ARGUMENTS} {{ previewRate{_RATE} {{
    rate {{ effectiveFrom }} previousPricePerHour runningGpus
    months {{ period origin jobCount gpuSeconds amount }} }} }}"""
_ADD = f"mutation{_ARGUMENTS} {{ addRate{_RATE} {{ series }} }}"


@admin_commands.command()
def prices(
    as_json: AsJson = False,
    withdrawn: Annotated[bool, typer.Option("--all", "--withdrawn", help="With --json: also those withdrawn.")] = False,
) -> None:
    """List the prices, per GPU-hour."""
    found = ask(_RATES, all=withdrawn or not as_json)
    if as_json:
        print_json(found)
        return
    price = f"PRICE ({currency()})"
    rows = (
        (
            *(rate["series"], format_money(int(rate["pricePerHour"]))),
            *(local_time(rate["effectiveFrom"]) or "all history", local_time(rate["effectiveUntil"])),
            *("withdrawn" if rate["withdrawnAt"] else "yes" * rate["inForce"], rate["addedBy"]),
        )
        for rate in found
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
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Add a price. Once in force it cannot be taken back, and a series' first price covers all history."""
    micros, unit = parse_money(price, "price"), currency()
    rate = {"series": series, "price": str(micros), "from": service_time(since, "--from")}
    preview = ask(_PREVIEW, **rate)
    what = f"{series} at {format_money(micros)} {unit} a GPU-hour"
    if (previous := preview["previousPricePerHour"]) is None:
        print(f"{what} is its first price, and covers all history" + (". It adds:" if preview["months"] else "."))
        print_bill_changes(preview["months"], unit)
    else:
        when = local_time(preview["rate"]["effectiveFrom"]) if since else "now"
        print(f"{what} follows {format_money(int(previous))}, from {when}. Time before then keeps its price.")
    if go_ahead("A price cannot be taken back once it is in force. Add it?", "added", dry_run=dry_run, yes=yes):
        ask(_ADD, **rate)
        print("Added.")


@admin_commands.command()
def price_withdraw(
    series: str,
    since: Annotated[
        str,
        typer.Option(
            "--from", metavar="TIME", help="When it was to take effect. With no offset, in the service's zone."
        ),
    ],
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Withdraw a price that is not yet in force."""
    named = {"series": series, "from": service_time(since, "--from")}
    rate = ask(_WITHDRAW, **named, dryRun=True)
    what = f"{series} at {format_money(int(rate['pricePerHour']))} {currency()} a GPU-hour"
    if rate["effectiveFrom"]:
        print(f"{what} from {local_time(rate['effectiveFrom'])} will not come into force. The price before it goes on.")
    else:
        print(
            f"{what} is its first price, which covers all history and stays. Only its date goes, which blocks others."
        )
    if go_ahead("Withdraw it?", "withdrawn", dry_run=dry_run, yes=yes):
        ask(_WITHDRAW, **named, dryRun=False)
        print("Withdrawn.")


def print_bill_changes(months: Iterable[dict[str, Any]], unit: str) -> None:
    headers = "MONTH", "JOBS", "GPU-HOURS", f"AMOUNT ({unit})"
    rows = [
        (
            each["period"] + (f" (for {each['origin']}, closed)" if each.get("origin") else ""),
            f"{each['jobCount']:,}",
            f"{each['gpuSeconds'] / 3600:,.2f}",
            format_cents(int(each["amount"])),
        )
        for each in months
    ]
    if rows:
        print_table(headers, rows, headers[1:])
