"""`allot cp`."""

from typing import Annotated

import typer

from allotment.cli.api import client
from allotment.cli.output import working
from allotment.client import AllotmentError
from policy.model.arrays import JobReference
from policy.model.errors import Invalid
from policy.model.text import first_few

commands = typer.Typer()


@commands.command()
def cp(
    source: Annotated[str, typer.Argument(metavar="JOB:PATH", help="In its run directory. JOB: alone is all of it.")],
    destination: Annotated[str, typer.Argument(metavar="DEST", help="On this computer.")],
) -> None:
    """Copy a file or a folder from a job of yours. An array's tasks each get a folder, named by the index."""
    id, colon, path = source.partition(":")
    if not colon or not JobReference.read(id):
        raise Invalid("Write the source as JOB:PATH, such as 42:results. To send files, use `allot submit --upload`.")
    with working("Copying"):
        left_out = client().job(id).download(path or ".", destination)
    if left_out:
        names = first_few([repr(name) for name in left_out], 5)
        raise AllotmentError(
            f"Copied all but {names}: missing, unreadable, no plain file, or a link that leads outside."
        )
