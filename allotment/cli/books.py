"""`allot admin` for the month's end: closing it, adjustments and credits."""

from typing import Annotated, Any

import typer

from allotment.cli.api import ask, currency
from allotment.cli.billing import ADJUSTMENT, BILL, By, print_bill
from allotment.cli.options import DryRun, Yes, confirm, go_ahead
from allotment.cli.output import local_time, plain, print_table, working
from allotment.cli.times import service_time
from policy.model.errors import Invalid
from policy.model.text import count, first_few
from policy.model.units import format_cents, format_money, parse_money

admin_commands = typer.Typer()

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. Whoever may see the bill sees it.")]
Since = Annotated[str, typer.Option("--from", metavar="TIME", help="With no offset, in the service's zone.")]

_PREVIEW_CLOSE = f"""query($period: String!) {{
    previewMonthClose(period: $period) {{ number fingerprint earlierOpenMonths bill {{ {BILL} }} }} }}"""
_CLOSE = """mutation($period: String!, $total: SignedMicros, $fingerprint: String) {
    closeMonth(period: $period, expectedTotal: $total, fingerprint: $fingerprint) { number } }"""
_ADJUST = """mutation($team: String, $job: ID, $amount: SignedMicros!, $reason: String!, $key: String) {
    addAdjustment(team: $team, jobId: $job, amount: $amount, reason: $reason, idempotencyKey: $key) { id period } }"""
_TARGETS = {
    "team": "query($name: String!) { teamSpend(team: $name) { period } }",
    "job": "query($name: ID!) { job(id: $name) { name amount project user { username } } }",
}
_REVERSE = "mutation($id: ID!, $reason: String!) { reverseAdjustment(id: $id, reason: $reason) { id period } }"
_CREDIT = """{ number period since until jobCount amount runningJobCount stillWrong
    teams { teamKey jobCount amount } }"""
_PREVIEW_PRICE_CREDIT = f"""query($series: String!, $price: Micros!, $from: DateTime!, $to: DateTime) {{
    previewPriceCredit(series: $series, pricePerHour: $price, from: $from, to: $to) {_CREDIT} }}"""
_CREDIT_PRICE = f"""mutation($series: String!, $price: Micros!, $from: DateTime!, $to: DateTime,
    $amount: SignedMicros, $reason: String!) {{ creditPrice(series: $series, pricePerHour: $price, from: $from, to: $to,
    expectedAmount: $amount, reason: $reason) {_CREDIT} }}"""
_PREVIEW_LOSS_CREDIT = f"""query($node: String, $from: DateTime!, $to: DateTime) {{
    previewLossCredit(node: $node, from: $from, to: $to) {_CREDIT} }}"""
_CREDIT_LOSSES = f"""mutation($node: String, $from: DateTime!, $to: DateTime,
    $amount: SignedMicros, $reason: String!) {{ creditLosses(node: $node, from: $from, to: $to,
    expectedAmount: $amount, reason: $reason) {_CREDIT} }}"""
_REVERSE_CREDIT = (
    f"mutation($number: Int!, $reason: String!) {{ reverseCredit(number: $number, reason: $reason) {_CREDIT} }}"
)


@admin_commands.command()
def month_close(
    month: Annotated[str, typer.Argument(metavar="YYYY-MM", help="A month that is over.")],
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Fix a month's bill for good, and give its statement a number."""
    preview = ask(_PREVIEW_CLOSE, period=month)
    bill = preview["bill"]
    print_bill(bill, By.TEAM)
    print()
    if bill["unpricedSeries"]:
        print("Unpriced hours stay at 0 on this statement. A later first price bills them on the open month.")
    if not bill["lines"]:
        print(f"Nothing was billed in {month}. Is that the month that you mean?")
    if earlier := preview["earlierOpenMonths"]:
        print(f"Earlier months are still open: {first_few(earlier, 6)}.")
    print(f"This will be statement {preview['number']}. What comes for {month} later goes on the open month.")
    if go_ahead("A month cannot be opened again. Close it?", "closed", dry_run=dry_run, yes=yes):
        with working(f"Closing {month}"):
            closed = ask(_CLOSE, period=month, total=bill["total"], fingerprint=preview["fingerprint"])
        print(f"Closed {month} as statement {closed['number']}.")


@admin_commands.command()
def adjust(
    amount: Annotated[str, typer.Option(help="Such as 40, or --amount=-12.50 for a credit.")],
    reason: Reason,
    team: Annotated[str | None, typer.Option(help="The team whose bill it goes on.")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Or the job.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="Run again with the same key, it is made once.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Add an amount to this month's bill, or take one off."""
    micros = parse_money(amount, "--amount", signed=True)
    if (team is None) == (job is None):
        raise Invalid("Give either --team or --job.")
    if not micros:
        raise Invalid("--amount: must not be 0.")
    noun, name = ("job", job) if team is None else ("team", team)
    if (found := ask(_TARGETS[noun], name=name)) is None:
        raise Invalid(f"There is no {noun} {name}.")
    money = f"{format_money(abs(micros))} {currency()}"
    print(f"This {'takes ' + money + ' off' if micros < 0 else 'adds ' + money + ' to'} the bill of {noun} {name}.")
    if job is not None:
        cost, whose = int(found["amount"] or 0), f"by {found['user']['username']} in {found['project']}"
        print(
            plain(
                f"That is {found['name']}, {whose}. It cost {format_cents(cost)}{', which is less' * (cost < -micros)}."
            )
        )
    if go_ahead("An adjustment can be reversed, but not removed. Make it?", "adjusted", dry_run=dry_run, yes=yes):
        made = ask(_ADJUST, team=team, job=job, amount=str(micros), reason=reason, key=idempotency_key)
        print(f"Made adjustment {made['id']}, on the bill of {made['period']}.")


@admin_commands.command()
def adjust_reverse(
    id: Annotated[str, typer.Argument(help="The adjustment's, as `allot bill` lists it.")],
    reason: Reason,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Undo an adjustment by its opposite, on this month's bill."""
    wrong = ask(f"query($id: ID!) {{ adjustment(id: $id) {{ {ADJUSTMENT} }} }}", id=id)
    if wrong is None:
        raise Invalid(f"There is no adjustment {id}.")
    if wrong["reversedBy"]:
        raise Invalid(f"Adjustment {id} has already been reversed, by adjustment {wrong['reversedBy']}.")
    whose = f"job {wrong['jobId']}" if wrong["jobId"] else f"team {wrong['teamKey']}"
    print(plain(f"Adjustment {id} is {format_money(int(wrong['amount']))} for {whose}: {wrong['reason']}"))
    if go_ahead("Reverse it?", "reversed", dry_run=dry_run, yes=yes):
        made = ask(_REVERSE, id=id, reason=reason)
        print(f"Reversed by adjustment {made['id']}, on the bill of {made['period']}.")


@admin_commands.command()
def credit_price(
    series: str,
    price: Annotated[str, typer.Argument(help="What a GPU-hour should have cost, such as 2.50.")],
    since: Since,
    reason: Reason,
    to: Annotated[
        str | None, typer.Option(metavar="TIME", help="By default when the next price began, or now.")
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Credit the jobs that ran at a wrong price with the difference. No time is credited twice."""
    scope = {"series": series, "price": str(parse_money(price, "price"))} | _span(since, to)
    _credit(_PREVIEW_PRICE_CREDIT, _CREDIT_PRICE, scope, reason, dry_run=dry_run, yes=yes)


@admin_commands.command()
def credit_lost(
    since: Since,
    reason: Reason,
    to: Annotated[str | None, typer.Option(metavar="TIME", help="By default now.")] = None,
    node: Annotated[str | None, typer.Option(help="Only the attempts that ran on this node.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Credit the attempts that were lost, with their node or process, in this time. None is credited twice."""
    _credit(_PREVIEW_LOSS_CREDIT, _CREDIT_LOSSES, {"node": node} | _span(since, to), reason, dry_run=dry_run, yes=yes)


@admin_commands.command()
def credit_reverse(
    number: Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="The credit's.")], reason: Reason, yes: Yes = False
) -> None:
    """Reverse all of a credit's adjustments, so that their time can be credited again."""
    confirm(f"Reverse all of credit {number}?", yes=yes)
    with working("Reversing"):
        made = ask(_REVERSE_CREDIT, number=number, reason=reason)
    _print_teams(made)
    print(f"Reversed credit {number}, on the bill of {made['period']}.")


def _span(since: str, to: str | None) -> dict[str, str | None]:
    return {"from": service_time(since, "--from"), "to": service_time(to, "--to")}


def _credit(query: str, mutation: str, scope: dict[str, Any], reason: str, *, dry_run: bool, yes: bool) -> None:
    with working("Going through the jobs"):
        preview = ask(query, **scope)
    print(f"From {local_time(preview['since'])} to {local_time(preview['until'])}:")
    _print_teams(preview)
    if running := preview["runningJobCount"]:
        print(f"Left out: {count(running, 'job')} still running. Run this again once those have ended.")
    if preview["stillWrong"]:
        print("The right price is not in force yet. Add it with `allot admin price-add`.")
    if preview["jobCount"] and go_ahead("Make these adjustments?", "credited", dry_run=dry_run, yes=yes):
        with working("Going through the jobs"):
            made = ask(mutation, **scope | {"to": preview["until"]}, amount=preview["amount"], reason=reason)
        print(f"Made credit {made['number']}, on the bill of {made['period']}.")


def _print_teams(credit: dict[str, Any]) -> None:
    if not credit["teams"]:
        print("There is nothing to credit that has not been credited before.")
        return
    named = [*((each["teamKey"] or "(no team)", each) for each in credit["teams"]), ("Total", credit)]
    headers = "TEAM", "JOBS", f"AMOUNT ({currency()})"
    rows = ((name, f"{each['jobCount']:,}", format_cents(int(each["amount"]))) for name, each in named)
    print_table(headers, rows, headers[1:])
