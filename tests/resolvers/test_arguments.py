"""Every argument of the schema, left out where it may be and far too long where it is text."""

import pytest
from graphql import (
    get_named_type,
    get_nullable_type,
    is_input_object_type,
    is_leaf_type,
    is_list_type,
    is_required_argument,
    parse,
    value_from_ast_untyped,
)

from tests.support.company import company
from tests.support.operations import MUTATIONS, QUERIES, root_of, spelt_out

LONG = "9s" * 60_000
WHOLE_FILES = {"applyClusterFile.text", "importJobs.text", "startWhatIf.changes"}
CALLS = [("query", call, allowed) for call, allowed in QUERIES] + [
    ("mutation", call, allowed) for call, allowed in MUTATIONS
]


@pytest.fixture(scope="module")
def scene():
    with company() as scene:
        yield scene


def with_long_text(type, value):
    """Each way to put the long text into one place of this value."""
    type = get_nullable_type(type)
    if getattr(type, "name", "") in ("String", "ID", "Micros", "Time"):
        yield "", LONG
    elif is_list_type(type):
        yield from ((place, [each]) for place, each in with_long_text(type.of_type, (value or [None])[0]))
    elif is_input_object_type(type):
        value = value or ({"maxConcurrentGpus": 1} if "maxConcurrentGpus" in type.fields else {})
        for name, field in type.fields.items():
            for place, each in with_long_text(field.type, value.get(name)):
                yield f".{name}{place}", value | {name: each}


def tries(scene):
    """For each call: its name, its arguments' definitions and values, and a function that sends it with others."""
    server, ids = scene
    for kind, call, allowed in CALLS:
        (node,) = parse(spelt_out(kind, call, ids, "")).definitions[0].selection_set.selections
        name, user = node.name.value, "admin" if "admin" in allowed else min(allowed)
        field = root_of(kind).fields[name]

        def send(values, kind=kind, name=name, field=field, user=user):
            declared = ", ".join(f"${key}: {field.args[key].type}" for key in values)
            given = ", ".join(f"{key}: ${key}" for key in values)
            selection = "" if is_leaf_type(get_named_type(field.type)) else "{ __typename }"
            query = f"{kind}({declared}) {{ {name}({given}) {selection} }}".replace("()", "")
            return server.post(user, query, **values).json().get("errors", [])

        yield (
            name,
            field.args,
            {each.name.value: value_from_ast_untyped(each.value) for each in node.arguments or ()},
            send,
        )


def test_no_text_of_any_length_is_stored_repeated_or_fatal(scene):
    wrong = []
    for name, arguments, values, send in tries(scene):
        for key, argument in arguments.items():
            for place, value in with_long_text(argument.type, values.get(key)):
                errors = send(values | {key: value})
                is_stored = not errors and name in root_of("mutation").fields and f"{name}.{key}" not in WHOLE_FILES
                if is_stored or any(e["extensions"]["code"] == "INTERNAL" or len(e["message"]) > 2000 for e in errors):
                    wrong.append(f"{name}.{key}{place}: {str(errors)[:200]}")
    assert not wrong, "\n".join(wrong)


def test_each_optional_argument_may_be_left_out(scene):
    wrong = []
    for name, arguments, values, send in tries(scene):
        for key in (key for key, argument in arguments.items() if not is_required_argument(argument)):
            errors = send({other: value for other, value in values.items() if other != key})
            wrong += [f"{name}.{key}" for error in errors if error["extensions"]["code"] == "INTERNAL"]
    assert wrong == []
