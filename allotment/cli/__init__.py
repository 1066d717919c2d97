"""The `allot` command. Its modules import the server and other heavy parts only inside the commands that need them."""

import gc
import io
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from allotment.cli.sections import in_sections
from allotment.client import AllotmentError
from policy.model.errors import Expected

_MODULES = """submit jobs wait control slurm.command copy shell forward clean billing grants quotas bookings
    cluster_file imports accounts serve installation simulate what_if"""
"""Each has `commands`. The most used come first, as the search for a verb ends at the one that has it."""
_GROUPS = {
    "approvals": ("approvals", "commands"),
    "bookings": ("bookings", "booking_commands"),
    "node": ("node", "commands"),
    "notifications": ("notifications", "commands"),
    "admin": ("admin", "admin"),
}
_SECTIONS = {
    "Researcher": """login submit queue why logs wait cancel pause resume retry extend shell forward cp sbatch clean
        quota notifications""",
    "Team Lead": "approvals budgets top book bookings calendar",
    "Finance": "bill usage",
    "Admin": "admin apply export import simulate what-if",
    "Server": "demo serve doctor login-link backup restore node",
}


def make_app(verb: str | None = None) -> typer.Typer:
    """With a verb that it has, only that: importing and building them all takes longer than most take to run."""
    app = typer.Typer(
        help="Share one GPU cluster between teams: quotas, lending and bills.",
        cls=in_sections(_SECTIONS),
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    if verb in _GROUPS:
        app.add_typer(_part(*_GROUPS[verb]), name=verb)
        return app
    for module in _MODULES.split():
        for command in _part(module).registered_commands:
            if verb and verb == (command.name or getattr(command.callback, "__name__", "").replace("_", "-")):
                app.registered_commands = [command]
                return app
            app.registered_commands.append(command)
    for name, place in _GROUPS.items():
        app.add_typer(_part(*place), name=name)
    return app


def _part(module: str, name: str = "commands") -> typer.Typer:
    part: typer.Typer = getattr(import_module(f"allotment.cli.{module}"), name)
    return part


def _distribution() -> str:
    return "allotment" if find_spec("allotment.server") else "allotment-client"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"allot {version(_distribution())}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    gc.freeze()
    gc.enable()


def main() -> None:
    # Printing a name that the terminal cannot encode must not fail a command that has already done its work.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        make_app(next(iter(sys.argv[1:]), None))()
    except (Expected, AllotmentError) as error:
        sys.exit(f"allot: {error}")
    except ModuleNotFoundError:
        if _distribution() == "allotment":
            raise
        sys.exit("allot: That command needs the whole of Allotment. Only its client is installed here.")
