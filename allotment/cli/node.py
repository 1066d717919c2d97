"""`allot node`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from allotment.cli.options import pair

if TYPE_CHECKING:
    from allotment.node.machine import Machine

commands = typer.Typer(help="Make this machine a node, with Ray. Run these as root.", no_args_is_help=True)

RunRoot = Annotated[Path, typer.Option(envvar="ALLOT_RUN_ROOT", help="The folder that all machines share.")]
Folder = Annotated[Path, typer.Option("--dir", help="Where Ray keeps its own files, on this machine's disk.")]
Ip = Annotated[str | None, typer.Option(help="This machine's address, as the others reach it.")]
Name = Annotated[str | None, typer.Option(help="By default the host's name.")]
Series = Annotated[str | None, typer.Option(help="The kind of its GPUs. By default from their model, such as h100.")]
Gpus = Annotated[int | None, typer.Option(min=0, help="By default those that NVML finds.")]
Cpus = Annotated[int | None, typer.Option(min=1, help="For jobs. By default all.")]
Memory = Annotated[float | None, typer.Option(min=0.1, max=10**6, help="For jobs. By default nine tenths.")]
Labels = Annotated[
    list[str] | None, typer.Option("--node-label", "--label", metavar="KEY=VALUE", help="For a series' node_labels.")
]
Systemd = Annotated[bool, typer.Option("--systemd", help="Install and start a unit, and do not run in the foreground.")]

_RUN_ROOT, _FOLDER = Path("/srv/allotment"), Path("/var/lib/allotment-node")


@commands.command()
def head(
    run_root: RunRoot = _RUN_ROOT,
    ip: Ip = None,
    name: Name = None,
    series: Series = None,
    gpus: Gpus = None,
    cpus: Cpus = None,
    memory_gb: Memory = None,
    label: Labels = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="On which other machines join.")] = 6379,
    dashboard_port: Annotated[int, typer.Option(min=1, max=65535, help="For the server, on loopback.")] = 8265,
    folder: Folder = _FOLDER,
    systemd: Systemd = False,
) -> None:
    """Start the first node, on the machine that runs the server."""
    from allotment.node.start import start_head

    machine = _machine(name, series, gpus, cpus, memory_gb, label)
    start_head(machine, ip, port, dashboard_port, run_root.absolute(), folder.absolute(), as_unit=systemd)


@commands.command()
def join(
    address: Annotated[str, typer.Argument(help="The head's, as `allot node head` and the console show it.")],
    run_root: RunRoot = _RUN_ROOT,
    ip: Ip = None,
    name: Name = None,
    series: Series = None,
    gpus: Gpus = None,
    cpus: Cpus = None,
    memory_gb: Memory = None,
    label: Labels = None,
    folder: Folder = _FOLDER,
    systemd: Systemd = False,
) -> None:
    """Add this machine to the cluster."""
    from allotment.node.start import start_member

    machine = _machine(name, series, gpus, cpus, memory_gb, label)
    start_member(machine, ip, address, run_root.absolute(), folder.absolute(), as_unit=systemd)


def _machine(
    name: str | None,
    series: str | None,
    gpus: int | None,
    cpus: int | None,
    memory_gb: float | None,
    labels: list[str] | None,
) -> "Machine":
    from allotment.node.machine import this_machine

    return this_machine(name, series, gpus, cpus, memory_gb, dict(pair(text, "--node-label") for text in labels or ()))
