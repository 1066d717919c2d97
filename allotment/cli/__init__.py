"""The `allot` command. Its modules import the server and other heavy parts only inside the commands that need them."""

import io
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from allotment.cli import (
    accounts,
    approvals,
    billing,
    bookings,
    clean,
    cluster_file,
    control,
    copy,
    grants,
    imports,
    installation,
    interactive,
    jobs,
    node,
    notifications,
    quotas,
    serve,
    simulate,
    submit,
    wait,
    what_if,
)
from allotment.cli.admin import admin
from allotment.cli.slurm import command as sbatch
from allotment.client import AllotmentError
from policy.model.errors import Expected

app = typer.Typer(
    help="Share one GPU cluster between teams: quotas, lending and bills.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(submit.commands)
app.add_typer(sbatch.commands)
app.add_typer(jobs.commands)
app.add_typer(wait.commands)
app.add_typer(control.commands)
app.add_typer(copy.commands)
app.add_typer(interactive.commands)
app.add_typer(clean.commands)
app.add_typer(billing.commands)
app.add_typer(grants.commands)
app.add_typer(quotas.commands)
app.add_typer(bookings.commands)
app.add_typer(cluster_file.commands)
app.add_typer(imports.commands)
app.add_typer(accounts.commands)
app.add_typer(serve.commands)
app.add_typer(installation.commands)
app.command()(simulate.simulate)
app.add_typer(approvals.commands, name="approvals")
app.add_typer(bookings.booking_commands, name="bookings")
app.add_typer(node.commands, name="node")
app.add_typer(notifications.commands, name="notifications")
app.add_typer(what_if.commands)
app.add_typer(admin, name="admin")


def _distribution() -> str:
    return "allotment" if find_spec("allotment.server") else "allotment-client"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"allot {version(_distribution())}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None: ...


def main() -> None:
    # Printing a name that the terminal cannot encode must not fail a command that has already done its work.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (Expected, AllotmentError) as error:
        sys.exit(f"allot: {error}")
    except ModuleNotFoundError:
        if _distribution() == "allotment":
            raise
        sys.exit("allot: That command needs the whole of Allotment. Only its client is installed here.")
