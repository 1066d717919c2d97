"""`allot notifications`, and `allot admin` for mail addresses and teams' chats."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from allotment.cli.api import ask
from allotment.cli.options import CLEAR, require_some, stated
from allotment.cli.output import AsJson, plain, print_json, print_table, say
from policy.model.errors import Invalid
from policy.model.text import quoted

commands = typer.Typer()
admin_commands = typer.Typer()

_CHOICES = "hasMailServer mailAddress kinds { kind console mail }"
_MINE = f"{{ notificationChoices {{ {_CHOICES} }} }}"
_ALL = "all"


def _kinds_option(help: str) -> Any:
    return typer.Option(metavar="KIND", help=f"{help} Such as job-failed, or {_ALL}. Repeatable, or with commas.")


@commands.callback(invoke_without_command=True)
def notifications(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what you hear in the console and by mail."""
    if context.invoked_subcommand is None:
        (print_json if as_json else _show)(ask(_MINE))


@commands.command("set")
def set_choices(
    console: Annotated[list[str] | None, _kinds_option("Show this kind in the console.")] = None,
    no_console: Annotated[list[str] | None, _kinds_option("Do not show it.")] = None,
    mail: Annotated[list[str] | None, _kinds_option("Mail this kind.")] = None,
    no_mail: Annotated[list[str] | None, _kinds_option("Do not mail it.")] = None,
) -> None:
    """Change what you hear: only the kinds given. A kind that is named wins over `all`."""
    known, changes = _known_kinds(), dict[str, dict[str, bool]]()
    for place, on, off in ("console", _words(console), _words(no_console)), ("mail", _words(mail), _words(no_mail)):
        if both := on & off:
            raise Invalid(f"{quoted(min(both))} is given with both --{place} and --no-{place}.")
        for word in sorted(on | off, key=lambda word: word != _ALL):
            for kind in _kinds(word, known):
                changes.setdefault(kind, {})[place] = word in on
    mutation = f"""mutation($choices: [NotificationChoiceInput!]!) {{
        setNotificationChoices(choices: $choices) {{ {_CHOICES} }} }}"""
    _show(ask(mutation, choices=[{"kind": kind, **fields} for kind, fields in require_some(changes).items()]))


def _show(choices: dict[str, Any]) -> None:
    kinds, said = choices["kinds"], {True: "yes", False: "no"}
    print_table(("KIND", "CONSOLE", "MAIL"), ((_word(k["kind"]), said[k["console"]], said[k["mail"]]) for k in kinds))
    if choices["hasMailServer"] and choices["mailAddress"]:
        print(plain(f"Mail goes to {choices['mailAddress']}."))
    elif any(kind["mail"] for kind in kinds):
        why = "you have no address" if choices["hasMailServer"] else "the server has no mail server"
        print(f"No mail can be sent: {why}. An admin can set one.")


def _known_kinds() -> list[str]:
    return [each["kind"] for each in ask(_MINE)["kinds"]]


def _word(kind: str) -> str:
    return kind.lower().replace("_", "-")


def _words(flags: Sequence[str] | None) -> set[str]:
    return {_word(word.strip()) for flag in flags or () for word in flag.split(",")}


def _kinds(word: str, known: Sequence[str]) -> list[str]:
    if found := [kind for kind in known if word in (_ALL, _word(kind))]:
        return found
    raise Invalid(f"There is no kind {quoted(word)}. There are: {', '.join(map(_word, known))}, and {_ALL}.")


@admin_commands.command()
def mail_set(username: str, address: Annotated[str, typer.Argument(help=f"Or {CLEAR}, for the default.")]) -> None:
    """Set where a person's mail goes."""
    mutation = """mutation($username: String!, $address: String) {
        setMailAddress(username: $username, address: $address) { mailAddress } }"""
    now = ask(mutation, username=username, address=None if address == CLEAR else address)["mailAddress"]
    print(plain(f"Mail for {username} goes to {now}." if now else f"{username} has no mail address."))
    if now and not ask(_MINE)["hasMailServer"]:
        say("No mail can be sent until the server has ALLOT_MAIL_URL.")


@admin_commands.command()
def mail_test(username: str) -> None:
    """Send a person a test mail, and say why if it fails."""
    ask("mutation($username: String!) { sendTestMail(username: $username) }", username=username)
    print("The mail server took the test.")


@admin_commands.command()
def chats(as_json: AsJson = False) -> None:
    """List the teams that have a chat, and what goes there."""
    found = [team for team in ask("{ teams(includeArchived: true) { key chat { service kinds } } }") if team["chat"]]
    if as_json:
        print_json(found)
    elif found:
        print_table(("TEAM", "SERVICE", "KINDS"), ((t["key"], t["chat"]["service"], _listed(t["chat"])) for t in found))
    else:
        print("No team has a chat that you may see. An admin sets one with `allot admin chat-set`.")


@admin_commands.command()
def chat_set(
    team: str,
    url: Annotated[
        str | None, typer.Argument(help=f"An Apprise URL; - to read it from standard input; or {CLEAR}.")
    ] = None,
    kind: Annotated[list[str] | None, _kinds_option("What goes there; at first, failures and budgets.")] = None,
) -> None:
    """Set a team's chat: only what is given. The URL is never shown again."""
    known = _known_kinds()
    kinds = [each for word in _words(kind) for each in _kinds(word, known)] or None
    given = require_some(stated(url=sys.stdin.readline().strip() if url == "-" else url, kinds=kinds))
    mutation = """mutation($team: String!, $url: String, $kinds: [NotificationKind!]) {
        setTeamChat(team: $team, url: $url, kinds: $kinds) { chat { service kinds } } }"""
    chat = ask(mutation, team=team, **({"url": None} if url == CLEAR else given))["chat"]
    print(plain(f"The {chat['service']} chat of {team} gets {_listed(chat)}." if chat else f"{team} has no chat."))


def _listed(chat: dict[str, Any]) -> str:
    return ", ".join(map(_word, chat["kinds"]))


@admin_commands.command()
def chat_test(team: str) -> None:
    """Send a test to a team's chat, and say why if it fails."""
    ask("mutation($team: String!) { sendTestChat(team: $team) }", team=team)
    print("The chat took the test.")
