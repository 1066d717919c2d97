"""A program written against a release keeps working: its schema, commands, flags, defaults and variables."""

import json
import re
import subprocess
import sys

from graphql import build_schema, find_breaking_changes, find_dangerous_changes
from graphql.utilities import DangerousChangeType

from allotment.server.settings.variables import CLIENT_VARIABLES, SERVER_VARIABLES
from backends.environment import STANDARD_VARIABLES
from resolvers.root import schema

DESCRIBE_COMMANDS = """
import json, typer.main
from allotment import cli

app = cli.make_app() if hasattr(cli, "make_app") else cli.app

def describe(command, path):
    yield path, {}
    arguments = 0
    for each in command.params:
        is_argument = each.param_type_name == "argument"
        arguments += is_argument
        names = [f"<{arguments}>"] if is_argument else each.opts + each.secondary_opts
        for name in names:
            members = getattr(each.type_descriptor.annotation, "__members__", {})
            yield f"{path} {name}", {
                "required": each.required,
                "aliases": [f"{path} {alias}" for alias in names],
                "default": str(each.default),
                "form": [each.nargs, each.multiple, getattr(each, "is_flag", False)],
                "choices": [choice.value for choice in members.values()],
            }
    for name, below in getattr(command, "commands", {}).items():
        yield from describe(below, f"{path} {name}")

print(json.dumps(dict(describe(typer.main.get_command(app), "allot"))))
"""


def commands(python):
    return json.loads(subprocess.check_output([*python, "-c", DESCRIBE_COMMANDS]))


def breaks(old, new):
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
        elif was:
            if now["form"] != was["form"] or not set(was["choices"]) <= set(now["choices"]):
                yield f"{name} takes other values"
            if not was["required"] and (now["required"] or now["default"] != was["default"]):
                yield f"{name} has another default"
    for name, now in new.items():
        if now.get("required") and old.keys().isdisjoint(now["aliases"]) and name.rpartition(" ")[0] in old:
            yield f"{name} is new and required"


def test_no_command_flag_or_default_has_changed(release):
    assert list(breaks(commands(release.python), commands([sys.executable]))) == []


def test_each_kind_of_break_in_the_commands_is_noticed():
    old = commands([sys.executable])
    required = old["allot extend --time-limit"]
    new = old | {"allot queue --owner": required | {"aliases": ["allot queue --owner"]}}
    new["allot extend --limit"] = required | {"aliases": ["allot extend --limit", "allot extend --time-limit"]}
    new["allot serve --port"] = old["allot serve --port"] | {"default": "80"}
    new["allot submit --mode"] = old["allot submit --mode"] | {"choices": ["gang"]}
    del new["allot submit --gpus"]
    assert sorted(breaks(old, new)) == [
        "allot queue --owner is new and required",
        "allot serve --port has another default",
        "allot submit --gpus is gone",
        "allot submit --mode takes other values",
    ]


def test_the_schema_has_only_grown(release):
    old, new = build_schema((release.folder / "schema/schema.graphql").read_text()), build_schema(schema.as_str())
    assert find_breaking_changes(old, new) == []
    changed_default = DangerousChangeType.ARG_DEFAULT_VALUE_CHANGE
    assert [change for change in find_dangerous_changes(old, new) if change.type is changed_default] == []


def test_every_variable_that_it_documented_is_still_read(release):
    manual = "".join(page.read_text() for page in release.folder.glob("docs/*.md"))
    documented = set(re.findall(r"`(ALLOT_[A-Z_]*[A-Z])`", manual)) - STANDARD_VARIABLES - {"ALLOT_RAY_NODE_IDS"}
    assert len(documented) > 40
    assert documented <= SERVER_VARIABLES | CLIENT_VARIABLES
