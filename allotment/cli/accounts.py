"""Tokens."""

from typing import Annotated

import typer

from allotment.cli.client import ask

admin_commands = typer.Typer()


@admin_commands.command()
def token_create(
    username: str,
    name: Annotated[str, typer.Option(help="What the token is for.")] = "command line",
    days: Annotated[int, typer.Option(help="How long it lasts.")] = 90,
) -> None:
    """Make an API token for someone, and print it and nothing else."""
    mutation = """mutation($username: String, $name: String!, $days: Int!) {
        createToken(username: $username, name: $name, days: $days) { secret } }"""
    print(ask(mutation, username=username, name=name, days=days)["secret"])
