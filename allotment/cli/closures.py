"""`allot admin` for drains and cordons."""

from datetime import datetime
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, connection
from allotment.cli.options import Yes, confirm
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table, say
from allotment.cli.times import TIME_HELP, service_time
from allotment.client import AllotmentError
from policy.model.text import count

admin_commands = typer.Typer()

DrainedSeries = Annotated[str | None, typer.Option(help="Only this series.")]
DrainedNode = Annotated[str | None, typer.Option(help="Only this node.")]
CordonedNode = Annotated[str, typer.Option(help="The node's name.")]
Gpu = Annotated[int | None, typer.Option(min=0, max=2**31 - 1, metavar="INDEX", help="Only this GPU of it.")]

_DRAIN = "series node note since until planned remainingJobs empty bookingsCut"
_DRAINS = f"query($planned: Boolean!) {{ drains(planned: $planned) {{ {_DRAIN} }} }}"
_CORDON = "node gpu note since fault remainingJobs"


@admin_commands.command()
def drain(
    note: Annotated[str, typer.Option("--reason", "--note", help="Why, for those whose jobs wait.")],
    series: DrainedSeries = None,
    node: DrainedNode = None,
    at: Annotated[
        str | None, typer.Option("--at", "--from", metavar="TIME", help=f"Have it empty by then. {TIME_HELP}")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--until", "--to", metavar="TIME", help="When it ends by itself.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Return once it has begun and all jobs have gone.")] = False,
) -> None:
    """Start nothing on the cluster, a series or a node, and pause what runs there: now, or for a planned time."""
    mutation = f"""mutation($note: String!, $series: String, $node: String, $at: DateTime, $until: DateTime) {{
        startDrain(note: $note, series: $series, node: $node, at: $at, until: $until) {{ {_DRAIN} }} }}"""
    times = {"at": service_time(at, "--at"), "until": service_time(until, "--until")}
    status = ask(mutation, note=note, series=series, node=node, **times)
    if cut := status["bookingsCut"]:
        say(f"It leaves too few GPUs for {count(len(cut), 'booking')}: {', '.join(cut)}.")
    if wait and (status["planned"] or status["remainingJobs"]):
        say(f"Waiting for the jobs on {_place(status)} to stop.")
        status = _wait_until_empty(status)
    end = f" until {local_time(status['until'])}" if status["until"] else ""
    if status["planned"]:
        print(plain(f"Planned a drain of {_place(status)} from {local_time(status['since'])}{end or ', with no end'}."))
    else:
        print(plain(f"Drained {_place(status)}{end}: {_progress(status)}."))


def _wait_until_empty(drain: dict[str, Any]) -> dict[str, Any]:
    for _ in connection().subscribe("subscription { changes }"):
        there = _drains_at(drain["series"], drain["node"])
        status = next((each for each in there if each["since"] == drain["since"]), None)
        if status is None:
            raise AllotmentError("Someone ended the drain before it was empty.")
        if status["empty"] and not status["planned"]:
            return status
    raise AllotmentError("The server stopped reporting. `allot admin drains` shows the status.")


def _drains_at(series: str | None, node: str | None) -> list[dict[str, Any]]:
    return [each for each in ask(_DRAINS, planned=True) if (each["series"], each["node"]) == (series, node)]


@admin_commands.command()
def undrain(
    series: DrainedSeries = None,
    node: DrainedNode = None,
    at: Annotated[
        str | None, typer.Option("--at", "--from", metavar="TIME", help="Call off the one planned for this minute.")
    ] = None,
    yes: Yes = False,
) -> None:
    """End a drain, so that its jobs resume. Where there is only a planned one, call that off."""
    there, since = _drains_at(series, node), service_time(at, "--at")
    if since:
        there = [each for each in there if _minute(each["since"]) == _minute(since)]
    only = there[0] if len(there) == 1 else None
    if only and only["planned"] and not since:
        # It may be meant for a drain that has ended already.
        planned_for = local_time(only["since"])
        confirm(f"No drain is in force there. Call off the one planned for {planned_for}?", yes=yes)
    mutation = """mutation($series: String, $node: String, $at: DateTime) {
        endDrain(series: $series, node: $node, at: $at) }"""
    ask(mutation, series=series, node=node, at=only["since"] if only else since)
    place = _place({"series": series, "node": node})
    if only and only["planned"]:
        print(plain(f"Called off the drain of {place} that was planned for {local_time(only['since'])}."))
    else:
        print(plain(f"Ended the drain of {place}."))


def _minute(iso: str) -> datetime:
    return datetime.fromisoformat(iso).replace(second=0, microsecond=0)


@admin_commands.command()
def drains(
    planned: Annotated[
        bool, typer.Option("--all", "--planned", help="With --json: those still to come as well.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the drains, and whether each is empty yet."""
    found = ask(_DRAINS, planned=planned or not as_json)
    if as_json:
        print_json(found)
        return
    rows = (
        (_place(each), local_time(each["since"]), local_time(each["until"]), _progress(each), each["note"])
        for each in found
    )
    print_table(("PLACE", "SINCE", "UNTIL", "STATUS", "NOTE"), rows)


def _place(drain: dict[str, Any]) -> str:
    return next((f"{kind} {drain[kind]}" for kind in ("node", "series") if drain[kind]), "the cluster")


def _progress(drain: dict[str, Any]) -> str:
    if drain["planned"]:
        return "planned"
    return f"{count(drain['remainingJobs'], 'job')} still stopping" if drain["remainingJobs"] else "empty"


@admin_commands.command()
def cordon(
    node: CordonedNode,
    gpu: Gpu = None,
    note: Annotated[str | None, typer.Option("--reason", "--note", help="Why, for those whose jobs wait.")] = None,
) -> None:
    """Start nothing on a node or on one of its GPUs, and let what runs there finish."""
    mutation = f"""mutation($node: String!, $gpu: Int, $note: String) {{
        cordon(node: $node, gpu: $gpu, note: $note) {{ {_CORDON} }} }}"""
    made = ask(mutation, node=node, gpu=gpu, note=note)
    print(plain(f"Cordoned {_cordoned(made)}: {_running(made)}."))


@admin_commands.command()
def uncordon(node: CordonedNode, gpu: Gpu = None) -> None:
    """Lift the cordon of a node or of one of its GPUs. A fault that lasts brings it back."""
    ask("mutation($node: String!, $gpu: Int) { uncordon(node: $node, gpu: $gpu) }", node=node, gpu=gpu)
    print(plain(f"Lifted the cordon of {_cordoned({'node': node, 'gpu': gpu})}."))
    if left := [_cordoned(each) for each in ask("{ cordons { node gpu } }") if each["node"] == node]:
        print(plain(f"Still cordoned: {', '.join(left)}."))


@admin_commands.command()
def cordons(as_json: AsJson = False) -> None:
    """List the cordoned nodes and GPUs, and why."""
    found = ask(f"{{ cordons {{ {_CORDON} }} }}")
    if as_json:
        print_json(found)
        return
    rows = (
        (
            _cordoned(each),
            local_time(each["since"]),
            "a fault" if each["fault"] else "an admin",
            _running(each),
            each["note"],
        )
        for each in found
    )
    print_table(("PLACE", "SINCE", "BY", "STATUS", "NOTE"), rows)


def _cordoned(cordon: dict[str, Any]) -> str:
    return f"node {cordon['node']}" if cordon["gpu"] is None else f"GPU {cordon['gpu']} of {cordon['node']}"


def _running(cordon: dict[str, Any]) -> str:
    return f"{count(cordon['remainingJobs'], 'job')} still there" if cordon["remainingJobs"] else "empty"
