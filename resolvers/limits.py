"""How much one operation may ask for. A query's text is parsed, measured and validated once, and then remembered."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLSyntaxError,
    InlineFragmentNode,
    IntValueNode,
    OperationDefinitionNode,
    SelectionSetNode,
    VariableNode,
    parse,
)
from strawberry.extensions import SchemaExtension
from strawberry.schema.schema import validate_document

from policy.model.errors import OverLimit
from services.core.paging import MAX_PAGE

MAX_QUERY_LENGTH = 1_000_000
MAX_TOKENS = 60_000
MAX_DEPTH = 16
MAX_FIELDS = 2000
MAX_ALIASES = 200
MAX_OBJECTS = 50_000
MAX_VARIABLE_VALUES = 200_000

_REMEMBERED_LENGTH = 10_000

PageSize = int | str
"""A number, or the name of the variable that gives it."""


@dataclass
class Document:
    tree: DocumentNode
    objects: dict[str | None, Counter[tuple[PageSize, ...]]] = field(default_factory=dict)
    """By operation: how many objects are selected inside each nesting of pages."""
    defaults: dict[str, int] = field(default_factory=dict)
    is_valid: bool = False


def read_document(query: str) -> Document:
    return _remembered(query) if len(query) <= _REMEMBERED_LENGTH else _read(query)


def _read(query: str) -> Document:
    if len(query) > MAX_QUERY_LENGTH:
        raise OverLimit(f"A query may be {MAX_QUERY_LENGTH:,} characters long. Send large values as variables.")
    try:
        document = Document(parse(query, max_tokens=MAX_TOKENS))
        _Measure(document).all()
    except RecursionError:
        raise _too_deep() from None
    except GraphQLSyntaxError as error:
        if f"{MAX_TOKENS} tokens" in error.message:
            raise OverLimit(f"A query may have {MAX_TOKENS:,} tokens. Send large values as variables.") from None
        if "too deeply" in error.message:
            raise _too_deep() from None
        raise
    return document


_remembered = lru_cache(maxsize=256)(_read)


def _too_deep() -> OverLimit:
    return OverLimit(f"A query may be nested {MAX_DEPTH} deep.")


def too_many_objects() -> OverLimit:
    return OverLimit(f"An operation may ask for {MAX_OBJECTS:,} objects. Ask for fewer, or for smaller pages.")


class _Measure:
    """Walks the operations with their fragments spelt out, and stops at the first limit passed."""

    def __init__(self, document: Document) -> None:
        self._document, self._selections, self._aliases = document, 0, 0
        definitions = document.tree.definitions
        self._fragments = {each.name.value: each for each in definitions if isinstance(each, FragmentDefinitionNode)}

    def all(self) -> None:
        for operation in self._document.tree.definitions:
            if isinstance(operation, OperationDefinitionNode):
                found = Counter(self._objects(operation.selection_set, 1, (), frozenset()))
                self._document.objects[operation.name.value if operation.name else None] = found
                for variable in operation.variable_definitions or ():
                    if isinstance(size := _page_size(variable.default_value), int):
                        self._document.defaults[variable.variable.name.value] = size

    def _objects(
        self, selections: SelectionSetNode, depth: int, pages: tuple[PageSize, ...], spread: frozenset[str]
    ) -> Iterator[tuple[PageSize, ...]]:
        if depth > MAX_DEPTH:
            raise _too_deep()
        for node in selections.selections:
            self._selections += 1
            if self._selections > MAX_FIELDS:
                raise OverLimit(f"A query may select {MAX_FIELDS:,} fields.")
            if isinstance(node, FieldNode):
                self._aliases += node.alias is not None
                if self._aliases > MAX_ALIASES:
                    raise OverLimit(f"A query may have {MAX_ALIASES} aliases.")
                # An alias repeats a field's work, so it counts as an object even where it is a plain value.
                if node.selection_set or node.alias:
                    yield pages
                if node.selection_set:
                    sizes = (_page_size(each.value) for each in node.arguments or () if each.name.value == "first")
                    inside = (*pages, *(size for size in sizes if size is not None))
                    yield from self._objects(node.selection_set, depth + 1, inside, spread)
            elif isinstance(node, InlineFragmentNode):
                yield from self._objects(node.selection_set, depth, pages, spread)
            # Validation reports a fragment that is unknown or spreads itself.
            elif isinstance(node, FragmentSpreadNode) and (name := node.name.value) in self._fragments.keys() - spread:
                yield from self._objects(self._fragments[name].selection_set, depth, pages, spread | {name})


def _page_size(value: object) -> PageSize | None:
    if isinstance(value, IntValueNode):
        return int(value.value[:10])
    return value.name.value if isinstance(value, VariableNode) else None


def _check_objects_asked_for(document: Document, name: str | None, variables: Mapping[str, Any]) -> None:
    def size(page: PageSize) -> int:
        given = variables.get(page, document.defaults.get(page)) if isinstance(page, str) else page
        # The field itself refuses a page that is too large, and in better words.
        return given if isinstance(given, int) and 0 <= given <= MAX_PAGE else 1

    for operation, objects in document.objects.items():
        if name in (None, operation) and sum(n * prod(map(size, pages)) for pages, n in objects.items()) > MAX_OBJECTS:
            raise too_many_objects()


def _check_variables(variables: Mapping[str, Any]) -> None:
    values = list(variables.values())
    for value in values:
        if isinstance(value, dict | list):
            if len(values) + len(value) > MAX_VARIABLE_VALUES:
                raise OverLimit(f"An operation's variables may hold {MAX_VARIABLE_VALUES:,} values.")
            values += value.values() if isinstance(value, dict) else value


class Limits(SchemaExtension):
    def on_parse(self) -> Iterator[None]:
        self._document = read_document(self.execution_context.query or "")
        self.execution_context.graphql_document = self._document.tree
        yield

    def on_validate(self) -> Iterator[None]:
        context, document = self.execution_context, self._document
        errors: list[GraphQLError] = []
        try:
            _check_variables(context.variables or {})
            _check_objects_asked_for(document, context.operation_name, context.variables or {})
        except OverLimit as error:
            errors = [GraphQLError(str(error), original_error=error)]
        if not errors and not document.is_valid:
            errors = validate_document(context.schema._schema, document.tree, context.validation_rules)
            document.is_valid = not errors
        context.pre_execution_errors = errors
        yield
