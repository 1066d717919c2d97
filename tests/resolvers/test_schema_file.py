from pathlib import Path

from graphql import build_schema, find_breaking_changes, is_enum_type, is_scalar_type

from resolvers.root import schema
from tests.support.require import require_shared

ROOT = Path(__file__).parents[2]


def test_the_committed_schema_is_the_served_one():
    assert (ROOT / "schema/schema.graphql").read_text().strip() == schema.as_str().strip(), "Run `make schema`."


def test_the_schema_holds_its_fixed_part():
    contract = require_shared("spec/contract.graphql").read_text()
    assert find_breaking_changes(build_schema(contract), build_schema(schema.as_str())) == []


def test_every_type_field_and_argument_has_a_description():
    parts = {}
    for name, type in build_schema(schema.as_str()).type_map.items():
        if name.startswith("__"):
            continue
        parts[name] = type
        for field_name, field in ({} if is_scalar_type(type) or is_enum_type(type) else type.fields).items():
            parts[f"{name}.{field_name}"] = field
            parts |= {f"{name}.{field_name}({key})": arg for key, arg in getattr(field, "args", {}).items()}
    assert [name for name, part in parts.items() if not part.description] == []
