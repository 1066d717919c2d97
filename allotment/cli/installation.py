"""Commands that look after an installation, on its server's host."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from allotment.cli.output import AsJson, plain, print_json
from allotment.cli.serve import DataDir
from policy.model.errors import Invalid

commands = typer.Typer()


@commands.command()
def doctor(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """On the server, with its environment: check the installation, and say how to mend what is wrong."""
    from allotment.server.doctor import examine
    from allotment.server.settings.environment import read_environment

    found = examine(read_environment(data_dir))
    if as_json:
        # Scripts find a check by its subject, which was released under this name.
        print_json([asdict(each) | ({"subject": "Cards"} if each.subject == "GPUs" else {}) for each in found])
    else:
        for each in found:
            print(plain(f"{'ok  ' if each.ok else 'FAIL'}  {each.subject}: {each.detail}"))
            if each.remedy and not each.ok:
                print(plain(f"      {each.remedy}"))
    sys.stdout.flush()
    if failed := sum(not each.ok for each in found):
        raise Invalid(f"{failed} of {len(found)} checks failed.")


@commands.command()
def login_link(username: str, data_dir: DataDir = None) -> None:
    """On the server: print a link that signs someone in, once."""
    import asyncio

    from allotment.server.on_host import database_url, open_cluster
    from allotment.server.settings.environment import read_environment
    from services.identity.sessions import issue_link

    async def make_link(url: str) -> str:
        async with open_cluster(environment, url) as cluster, cluster.change(None) as change:
            return await issue_link(change, cluster.site.public_url, username)

    environment = read_environment(data_dir)
    with database_url(environment) as url:
        print(asyncio.run(make_link(url)))


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    data_dir: DataDir = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """On the server: copy the database to a file. The server may be running."""
    from allotment.server.backups import back_up
    from allotment.server.settings.environment import read_environment

    if file.exists() and not force:
        raise Invalid(f"{file} exists. Choose another name, or add --force.")
    back_up(read_environment(data_dir), file)
    print(f"Wrote {file} ({file.stat().st_size:,} bytes). Run directories and logs are not in it.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `allot backup`.")],
    data_dir: DataDir = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a database that is not empty.")] = False,
) -> None:
    """On the server, with all servers stopped: fill the database from a backup, wholly or not at all."""
    from allotment.server.backups import restore_from
    from allotment.server.settings.environment import read_environment
    from services.operations.restores import MOST_LISTED

    undone = restore_from(read_environment(data_dir), file, replace=force)
    print(f"Restored {file}. Tokens and passwords are those of the backup; `allot login-link admin` signs you in.")
    if undone:
        print("Warning: these changes came after the backup, and are undone. Make again those that still hold:")
        print(*(f"  {plain(summary)}" for summary in undone), sep="\n")
        if len(undone) == MOST_LISTED:
            print(f"These are only the latest {MOST_LISTED}.")
