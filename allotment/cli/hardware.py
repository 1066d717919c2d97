"""`allot admin` for series and profiles."""

import re
from typing import Annotated, Any

import typer

from allotment.cli.api import ask
from allotment.cli.options import CLEAR, clearable, finite_number, pair, require_some, stated, whole_number
from allotment.cli.output import AsJson, local_time, print_json, print_table
from policy.config.values import InputValue, Raw
from policy.config.windows import read_days
from policy.model.calendar import WEEKDAYS
from policy.model.errors import Invalid

admin_commands = typer.Typer()

DisplayName = Annotated[str | None, typer.Option(help=f"The name that people see, or {CLEAR}.")]
Nodes = Annotated[int | None, typer.Option(help="How many nodes to declare, on the local backend.")]
GpusPerNode = Annotated[int | None, typer.Option(help="The GPUs on each.")]
Resource = Annotated[str | None, typer.Option(help=f"Such as nvidia.com/mig-3g.40gb, or {CLEAR}.")]
Labels = Annotated[list[str] | None, typer.Option(metavar=f"KEY=VALUE|{CLEAR}", help="Finds its nodes. Replaces all.")]
Windows = Annotated[list[str] | None, typer.Option(help='Such as "mon,tue 20:00-08:00" or 20:00-08:00. Replaces all.')]
Gpus = Annotated[int | None, typer.Option(help="Its GPUs.")]
Spread = Annotated[str | None, typer.Option(metavar=f"N|{CLEAR}", help="Its nodes.")]
Cpus = Annotated[str | None, typer.Option(metavar=f"N|{CLEAR}", help="CPUs on each node.")]
Memory = Annotated[str | None, typer.Option(metavar=f"N|{CLEAR}", help="Memory on each node.")]
NodeCpus = Annotated[str | None, typer.Option("--cpus-per-node", "--cpus", metavar=f"N|{CLEAR}", help="On each node.")]
NodeMemory = Annotated[
    str | None, typer.Option("--memory-gb-per-node", "--memory-gb", metavar=f"N|{CLEAR}", help="On each node.")
]
Resumable = Annotated[bool | None, typer.Option(help="Whether its jobs are, unless they say otherwise.")]
Image = Annotated[str | None, typer.Option(help=f"Its container image, or {CLEAR}.")]

_COUNTS = "total", "inUse", "free", "blocked"
_COUNT_HEADERS = "TOTAL", "IN USE", "FREE", "BLOCKED"
_SIZES = {"CPUS FREE": "cpus", "GB FREE": "memoryGb"}
_SERIES = f"""{{ series {{ id displayName {" ".join(_COUNTS)} askedFor open opensAt k8sResource
    nodeLabels {{ key value }} windows {{ days from to }} }} }}"""
_NODES = f"""{{ series {{ id nodes {{ name {" ".join(_COUNTS)} drain {{ note }} cordons {{ gpu note fault }}
    cpus cpusFree memoryGb memoryGbFree
    holdings {{ jobId jobName username team {{ key }} gpus borrowedGpus stopping }} }} }} }}"""


@admin_commands.command("series")
def list_series(as_json: AsJson = False) -> None:
    """List the kinds of GPU, and how many of each are in use, free, blocked and asked for."""
    found = ask(_SERIES)
    if as_json:
        print_json(found)
        return
    numbers = *_COUNT_HEADERS, "ASKED FOR"
    rows = ((each["id"], *(each[name] for name in _COUNTS), each["askedFor"], _hours(each)) for each in found)
    print_table(("ID", *numbers, "WINDOWS"), rows, numbers)


def _hours(series: dict[str, Any]) -> str:
    windows = (
        f"{','.join(each['days']).lower() if len(each['days']) < 7 else 'daily'} {each['from']}-{each['to']}"
        for each in series["windows"]
    )
    closed = "" if series["open"] else f" (closed until {local_time(series['opensAt'])})"
    return ("; ".join(windows) or "always open") + closed


@admin_commands.command("nodes")
def list_nodes(as_json: AsJson = False) -> None:
    """List the nodes, and who holds their GPUs."""
    found = [{"series": series["id"], **node} for series in ask(_NODES) for node in series["nodes"]]
    if as_json:
        print_json(found)
        return
    sizes = {head: key for head, key in _SIZES.items() if any(node[key] for node in found)}

    def row(node: dict[str, Any]) -> list[object]:
        free = (node[key] and f"{node[f'{key}Free']:g} of {node[key]:g}" for key in sizes.values())
        return [node["name"], node["series"], *(node[name] for name in _COUNTS), *free, _holders(node)]

    print_table(("NODE", "SERIES", *_COUNT_HEADERS, *sizes, "HELD BY"), map(row, found), (*_COUNT_HEADERS, *sizes))


def _holders(node: dict[str, Any]) -> str:
    parts = [
        f"job {held['jobId']} of {held['team']['key'] if held['team'] else held['username']}: {held['gpus']}"
        + f" ({held['borrowedGpus']} borrowed)" * bool(held["borrowedGpus"])
        + " (stopping)" * held["stopping"]
        for held in node["holdings"]
    ]
    for cordon in node["cordons"]:
        cordoned = "cordoned" if cordon["gpu"] is None else f"GPU {cordon['gpu']} cordoned"
        parts.append(f"{cordoned}: {cordon['note']}" if cordon["note"] else cordoned)
    return "; ".join(parts + ([f"drained: {node['drain']['note']}"] if node["drain"] else []))


@admin_commands.command()
def series_add(
    id: str,
    nodes: Nodes = None,
    gpus_per_node: GpusPerNode = None,
    cpus_per_node: NodeCpus = None,
    memory_gb_per_node: NodeMemory = None,
    display_name: DisplayName = None,
    k8s_resource: Resource = None,
    node_label: Labels = None,
    window: Windows = None,
) -> None:
    """Register a kind of GPU."""
    changes = _series_input(nodes, gpus_per_node, display_name, k8s_resource, node_label, window)
    _save_series("create", id, changes | _size_input(cpus_per_node, memory_gb_per_node))


@admin_commands.command()
def series_set(
    id: str,
    nodes: Nodes = None,
    gpus_per_node: GpusPerNode = None,
    cpus_per_node: NodeCpus = None,
    memory_gb_per_node: NodeMemory = None,
    display_name: DisplayName = None,
    k8s_resource: Resource = None,
    node_label: Labels = None,
    window: Windows = None,
    no_windows: Annotated[bool, typer.Option("--no-windows", help="Keep it always open.")] = False,
) -> None:
    """Change a series: only the flags given."""
    changes = _series_input(nodes, gpus_per_node, display_name, k8s_resource, node_label, window)
    changes |= _size_input(cpus_per_node, memory_gb_per_node)
    _save_series("update", id, require_some(({"windows": []} if no_windows else {}) | changes))


def _series_input(
    nodes: int | None,
    gpus_per_node: int | None,
    display_name: str | None,
    resource: str | None,
    labels: list[str] | None,
    windows: list[str] | None,
) -> dict[str, Any]:
    changes = stated(nodes=nodes, gpusPerNode=gpus_per_node) | clearable(displayName=display_name, k8sResource=resource)
    if labels:
        pairs = (pair(label, "--node-label") for label in labels if label != CLEAR)
        changes["nodeLabels"] = [{"key": key, "value": value} for key, value in pairs]
    if windows:
        changes["windows"] = [_window(text) for text in windows]
    return changes


def _size_input(cpus: str | None, memory_gb: str | None) -> dict[str, Any]:
    return clearable(finite_number, cpusPerNode=cpus, memoryGbPerNode=memory_gb)


def _window(text: str) -> dict[str, object]:
    if not (found := re.fullmatch(r"\s*([A-Za-z, ]*?)\s*([0-9:]+)\s*-\s*([0-9:]+)\s*", text)):
        raise Invalid(f'--window: {text!r} is not like "mon,tue 20:00-08:00" or "20:00-08:00".')
    names = found[1].replace(",", " ").split()
    days = [WEEKDAYS[day].upper() for day in read_days(InputValue(Raw.of(names), "--window"))] if names else None
    return {"days": days, "from": found[2], "to": found[3]}


def _save_series(verb: str, id: str, changes: dict[str, Any]) -> None:
    mutation = f"mutation($id: String!, $input: SeriesInput!) {{ {verb}Series(id: $id, input: $input) {{ total }} }}"
    print(f"The series {id} has {ask(mutation, id=id, input=changes)['total']} GPUs.")


@admin_commands.command()
def series_delete(id: str) -> None:
    """Delete a series that has no jobs or prices."""
    ask("mutation($id: String!) { deleteSeries(id: $id) }", id=id)
    print(f"Deleted the series {id}.")


@admin_commands.command()
def profiles(as_json: AsJson = False) -> None:
    """List all that a job can ask for."""
    columns = "id", "series", "gpus", "nodes", "cpus", "memoryGb", "image", "resumable"
    found = ask(f"{{ profiles {{ named {' '.join(columns)} }} }}")
    if as_json:
        print_json(found)
        return
    numbers = "GPUS", "NODES", "CPUS", "MEMORY GB"
    rows = ([each[name] for name in columns[:-1]] + ["yes" * each["resumable"]] for each in found)
    print_table(("ID", "SERIES", *numbers, "IMAGE", "RESUMABLE"), rows, numbers)


@admin_commands.command()
def profile_add(
    id: str,
    series: Annotated[str, typer.Option(help="The kind of GPU.")],
    gpus: Gpus = None,
    nodes: Spread = None,
    cpus: Cpus = None,
    memory_gb: Memory = None,
    image: Image = None,
    resumable: Resumable = None,
) -> None:
    """Add a named profile."""
    _save_profile("create", id, _profile_input(series, gpus, nodes, cpus, memory_gb, image, resumable))


@admin_commands.command()
def profile_set(
    id: str,
    series: Annotated[str | None, typer.Option(help="The kind of GPU.")] = None,
    gpus: Gpus = None,
    nodes: Spread = None,
    cpus: Cpus = None,
    memory_gb: Memory = None,
    image: Image = None,
    resumable: Resumable = None,
) -> None:
    """Change a named profile: only the flags given."""
    _save_profile("update", id, require_some(_profile_input(series, gpus, nodes, cpus, memory_gb, image, resumable)))


def _profile_input(
    series: str | None,
    gpus: int | None,
    nodes: str | None,
    cpus: str | None,
    memory: str | None,
    image: str | None,
    resumable: bool | None,
) -> dict[str, Any]:
    amounts = clearable(whole_number, nodes=nodes) | clearable(finite_number, cpus=cpus, memoryGb=memory)
    return stated(series=series, gpus=gpus, resumable=resumable) | amounts | clearable(image=image)


def _save_profile(verb: str, id: str, changes: dict[str, Any]) -> None:
    mutation = f"""mutation($id: String!, $input: ProfileInput!) {{
        {verb}Profile(id: $id, input: $input) {{ gpus series }} }}"""
    saved = ask(mutation, id=id, input=changes)
    print(f"The profile {id} is {saved['gpus']} × {saved['series']}.")


@admin_commands.command()
def profile_delete(id: str) -> None:
    """Delete a named profile."""
    ask("mutation($id: String!) { deleteProfile(id: $id) }", id=id)
    print(f"Deleted the profile {id}.")
