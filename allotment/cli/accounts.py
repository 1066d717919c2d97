"""Signing in, and tokens."""

import json
import sys
from typing import Annotated

import typer

from allotment.cli.api import ask, pages
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table
from allotment.client.connection import Connection
from allotment.client.saved_login import DEFAULT_URL, Login, login_file
from allotment.private_file import write_private
from policy.model.errors import Invalid

commands = typer.Typer()
admin_commands = typer.Typer()


@commands.command()
def login(url: Annotated[str, typer.Argument(envvar="ALLOT_URL", help="The server's address.")] = DEFAULT_URL) -> None:
    """Save a server's address and an API token from its console. The token is asked for, or read from a pipe."""
    if not url.startswith(("http://", "https://")):
        raise Invalid(f"{url!r} is not an address such as https://allotment.example.com.")
    token = typer.prompt(f"API token from {url}", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    given = Login(url.rstrip("/"), token.strip())
    if not given.token:
        raise Invalid("No token was given. Make one in the console.")
    username = Connection(given).ask("{ me { username } }")["username"]
    try:
        login_file().parent.mkdir(parents=True, exist_ok=True)
        write_private(login_file(), json.dumps(given._asdict()))
    except OSError as error:
        raise Invalid(f"Cannot write {login_file()}: {error.strerror}.") from error
    print(f"Signed in to {given.url} as {plain(username)}.")


@admin_commands.command("login-link")
def login_link_by_admin(username: str) -> None:
    """Print a link that signs someone in, once."""
    print(ask("mutation($username: String!) { createSignInLink(username: $username) }", username=username))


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


@admin_commands.command()
def tokens(username: str, as_json: AsJson = False) -> None:
    """List someone's API tokens."""
    query = """query($username: String, $after: String) { tokens(username: $username, first: 500, after: $after) {
        nodes { id name createdAt expiresAt revokedAt } pageInfo { hasNextPage endCursor } } }"""
    found = list(pages(query, username=username))
    if as_json:
        print_json(found)
        return
    times = "createdAt", "expiresAt", "revokedAt"
    rows = ([token["id"], token["name"], *(local_time(token[key]) for key in times)] for token in found)
    print_table(["ID", "NAME", "MADE", "EXPIRES", "REVOKED"], rows)


@admin_commands.command()
def token_revoke(id: str) -> None:
    """End an API token."""
    token = ask("mutation($id: ID!) { revokeToken(id: $id) { name username } }", id=id)
    print(plain(f"Revoked the token {token['name']} of {token['username']}."))


@admin_commands.command()
def sso_unlink(username: str) -> None:
    """Part an account from its identity at the sign-in provider, so that another identity of that name can take it."""
    had_one = ask("mutation($username: String!) { unlinkIdentity(username: $username) }", username=username)
    print(plain(f"Unlinked {username}." if had_one else f"{username} had no identity."))
