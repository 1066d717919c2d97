"""The command reads as one thing."""

import re

import pytest
import typer.main
from typer.testing import CliRunner

from allotment.cli import make_app

ALLOT = typer.main.get_command(make_app())
ALSO_NAMED = {"--at": "--from", "--until": "--to", "--note": "--reason", "--cpus-per-node": "--cpus"}
ALSO_NAMED |= {"--actor": "--user", "--planned": "--all", "--withdrawn": "--all", "--follow": "-f", "--yes": "-y"}


def commands(command, path=()):
    yield path, command
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, (*path, name))


@pytest.mark.parametrize(("words", "group"), [((), ALLOT), (("admin",), ALLOT.commands["admin"])])
def test_help_lists_every_verb_once_under_a_heading_with_its_whole_sentence(words, group):
    listed = CliRunner().invoke(make_app(*words), [*words, "--help"]).output.partition("Commands:")[2]
    assert sorted(re.findall(r"^  ([a-z][\w-]*)  ", listed, re.MULTILINE)) == sorted(group.commands)
    assert listed.count("Commands:") >= 4
    assert "..." not in listed


def test_each_verb_alone_is_the_verb_of_the_whole_command():
    for verb, command in ALLOT.commands.items():
        alone = typer.main.get_command(make_app(verb)).commands
        assert {name: each.help for name, each in alone.items()} == {verb: command.help}


def test_the_same_thing_has_the_same_flag_everywhere():
    for path, command in commands(ALLOT):
        for names in (set(each.opts) for each in command.params):
            assert {ALSO_NAMED[name] for name in names & ALSO_NAMED.keys()} <= names, path
