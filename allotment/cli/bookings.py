"""`allot book`, `allot bookings` and `allot calendar`."""

from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, pages
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table, say
from allotment.cli.times import TIME_HELP, service_time
from allotment.client import AllotmentError
from policy.model.text import count

commands = typer.Typer()
booking_commands = typer.Typer()

BOOKING = """id teamKey series gpus startsAt endsAt note state cancelledAt gpusInUse bookedGpuHours unusedGpuHours
    clash { code teams mostGpus message }"""
_LIST = f"""query($team: String, $all: Boolean!, $after: String) {{
    bookings(team: $team, includePast: $all, after: $after) {{
        nodes {{ {BOOKING} }} pageInfo {{ hasNextPage endCursor }} }} }}"""
_CHECK = "query($input: BookingInput!) { checkBooking(input: $input) { message } }"
_CREATE = f"mutation($input: BookingInput!) {{ createBooking(input: $input) {{ {BOOKING} }} }}"
_REQUEST = f"""mutation($input: BookingInput!, $reason: String!) {{
    requestBooking(input: $input, reason: $reason) {{ id state expiresAt booking {{ {BOOKING} }} }} }}"""
_CALENDAR = """query($from: DateTime!, $to: DateTime!) { calendar(startsAt: $from, endsAt: $to) {
    kind series gpus startsAt endsAt node note booking { id teamKey note } } }"""


@commands.command()
def book(
    team: Annotated[str, typer.Option(help="A team that you own.")],
    series: Annotated[str, typer.Option(help="The series' id.")],
    gpus: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many.")],
    since: Annotated[str, typer.Option("--from", metavar="TIME", help=TIME_HELP)],
    to: Annotated[str, typer.Option(metavar="TIME", help="Likewise.")],
    reason: Annotated[str | None, typer.Option(help="What it is for. It stands in the calendar.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say whether it fits.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask the admins to keep GPUs for your team between two times. An admin books them at once."""
    times = {"startsAt": service_time(since, "--from"), "endsAt": service_time(to, "--to")}
    wanted = {"team": team, "series": series, "gpus": gpus, "note": reason, **times}
    if dry_run:
        if clash := ask(_CHECK, input=wanted):
            raise AllotmentError(clash["message"])
        say("It breaks no guarantee and no other booking. Nothing was booked (dry run).")
    elif ask("{ me { role } }")["role"] == "ADMIN":
        made = ask(_CREATE, input=wanted)
        if as_json:
            print_json(made)
        else:
            print(f"Booking {made['id']}: {_in_words(made)}.")
    else:
        made = ask(_REQUEST, input=wanted, reason=reason or "No reason was given.")
        asked = f"Request {made['id']}: {_in_words(made['booking'])}."
        if as_json:
            print_json(made)
        else:
            print(f"{asked} An admin decides, before {local_time(made['expiresAt'])}.")
        if clash := made["booking"]["clash"]:
            say(f"As things stand it cannot be approved. {clash['message']}")


def _in_words(booking: dict[str, Any]) -> str:
    gpus = count(booking["gpus"], f"{booking['series']} GPU")
    start, end = local_time(booking["startsAt"]), local_time(booking["endsAt"])
    return f"{gpus} for team {booking['teamKey']} from {start} to {end}"


@booking_commands.callback(invoke_without_command=True)
def bookings(
    context: typer.Context,
    team: Annotated[str | None, typer.Option(help="Only this team's own.")] = None,
    past_too: Annotated[bool, typer.Option("--all", help="Those that are over or cancelled too.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List bookings with their unused GPU-hours, or cancel one."""
    if context.invoked_subcommand:
        return
    found = list(islice(pages(_LIST, team=team, all=past_too), limit))
    if as_json:
        print_json(found)
    elif found:
        numbers = "GPUS", "IN USE", "HOURS SO FAR", "UNUSED"
        print_table(("ID", "TEAM", "SERIES", "FROM", "TO", "STATE", *numbers, "NOTE"), map(_row, found), numbers)
        for each in found:
            if each["clash"]:
                print(plain(f"Booking {each['id']}: {each['clash']['message']}"))
    else:
        print("There are no bookings.")


def _row(booking: dict[str, Any]) -> tuple[object, ...]:
    return (
        *(booking["id"], booking["teamKey"], booking["series"]),
        *(local_time(booking["startsAt"]), local_time(booking["endsAt"]), booking["state"].lower()),
        *(booking["gpus"], booking["gpusInUse"], f"{booking['bookedGpuHours']:,.2f}"),
        *(f"{booking['unusedGpuHours']:,.2f}", booking["note"]),
    )


@booking_commands.command()
def cancel(id: Annotated[str, typer.Argument(metavar="BOOKING", help="Its id, from `allot bookings`.")]) -> None:
    """Give up what is left of a booking. Its jobs run on as ordinary ones."""
    made = ask(f"mutation($id: ID!) {{ cancelBooking(id: $id) {{ {BOOKING} }} }}", id=id)
    print(f"Cancelled booking {made['id']}: {_in_words(made)}.")


@commands.command()
def calendar(
    since: Annotated[str, typer.Option("--from", metavar="TIME", help=TIME_HELP)] = "now",
    days: Annotated[int, typer.Option(min=1, max=100, help="How many to show.")] = 14,
    as_json: AsJson = False,
) -> None:
    """Show bookings, maintenance and the times outside each series' windows."""
    start = service_time(since, "--from") or ""
    found = ask(_CALENDAR, **{"from": start, "to": (datetime.fromisoformat(start) + timedelta(days=days)).isoformat()})
    if as_json:
        print_json(found)
    elif found:
        rows = (
            (local_time(each["startsAt"]), local_time(each["endsAt"]) or "-", each["series"], each["gpus"], _what(each))
            for each in found
        )
        print_table(("FROM", "TO", "SERIES", "GPUS", "WHAT"), rows, ["GPUS"])
    else:
        print(f"Nothing is planned for those {count(days, 'day')}.")


def _what(entry: dict[str, Any]) -> str:
    if booking := entry["booking"]:
        return ": ".join(filter(None, [f"booking {booking['id']} of team {booking['teamKey']}", booking["note"]]))
    if entry["kind"] == "CLOSED":
        return "outside its time windows"
    return f"maintenance{' of ' + entry['node'] if entry['node'] else ''}: {entry['note']}"
