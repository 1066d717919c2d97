"""How much one operation may ask for. A query's text is parsed, measured and validated once, and then remembered."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, TypeVar

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLSyntaxError,
    InlineFragmentNode,
    IntValueNode,
    ListValueNode,
    ObjectValueNode,
    OperationDefinitionNode,
    SelectionSetNode,
    ValueNode,
    VariableNode,
    get_operation_ast,
    parse,
)
from strawberry.extensions import SchemaExtension
from strawberry.schema.schema import validate_document
from strawberry.types.graphql import OperationType

from policy.model.errors import OverLimit
from services.core.paging import MAX_PAGE
from services.core.turns import breathe, end_large_turn, take_large_turn

MAX_QUERY_LENGTH = 1_000_000
MAX_TOKENS = 60_000
MAX_DEPTH = 16
MAX_FIELDS = 2000
MAX_ALIASES = 200
MAX_OBJECTS = 50_000
MAX_VARIABLE_VALUES = 200_000
MAX_VARIABLE_TEXT = 10_000_000

_SHORT_LENGTH, _FEW_FRAGMENTS = 600, 10
_REMEMBERED_LENGTH, _REMEMBERED_TOGETHER, _MOST_REMEMBERED = 10_000, 200_000, 256

T = TypeVar("T")

validated: ContextVar[asyncio.Future[None] | None] = ContextVar("validated", default=None)
"""For whoever starts an operation as a task. It is done when the operation is about to execute."""

PageSize = int | str
"""A number, or the name of the variable that gives it."""


@dataclass
class Document:
    tree: DocumentNode
    objects: dict[str | None, Counter[tuple[PageSize, ...]]] = field(default_factory=dict)
    """By operation: how many objects are selected inside each nesting of pages."""
    defaults: dict[str, int] = field(default_factory=dict)
    uses: Counter[str] = field(default_factory=Counter)
    """How often each variable is used."""
    is_valid: bool = False


_remembered: dict[str, Document] = {}
"""The least recently used first."""


async def read_document(query: str) -> Document:
    if document := _remembered.pop(query, None):
        return _remembered.setdefault(query, document)
    document = await _in_thread_if_long(query, lambda: _read(query))
    if len(query) <= _REMEMBERED_LENGTH:
        _remembered[query] = document
        while len(_remembered) > _MOST_REMEMBERED or sum(map(len, _remembered)) > _REMEMBERED_TOGETHER:
            del _remembered[next(iter(_remembered))]
    return document


async def _in_thread_if_long(query: str, work: Callable[[], T]) -> T:
    """Parsing and validating cannot pause, and take seconds for the longest queries. Those go to a thread."""
    if len(query) <= _SHORT_LENGTH and query.count("...") < _FEW_FRAGMENTS:
        return work()
    await take_large_turn()
    return await asyncio.to_thread(work)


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
                self._document.uses.update(name for each in node.arguments or () for name in _variables_in(each.value))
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


def _variables_in(value: ValueNode) -> Iterator[str]:
    if isinstance(value, VariableNode):
        yield value.name.value
    elif isinstance(value, ListValueNode | ObjectValueNode):
        for part in value.values if isinstance(value, ListValueNode) else (each.value for each in value.fields):
            yield from _variables_in(part)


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


def _check_variables(document: Document, variables: Mapping[str, Any]) -> None:
    """A large value that is used a thousand times makes as much work as a thousand copies of it."""
    held = spelt_out = text = 0
    for name, variable in variables.items():
        values, uses = [variable], max(1, document.uses[name])
        for value in values:
            if isinstance(value, str):
                text += uses * len(value)
            elif isinstance(value, dict | list):
                if held + len(values) + len(value) > MAX_VARIABLE_VALUES:
                    raise OverLimit(f"An operation's variables may hold {MAX_VARIABLE_VALUES:,} values.")
                values += value.values() if isinstance(value, dict) else value
        held, spelt_out = held + len(values), spelt_out + uses * len(values)
    if spelt_out > MAX_VARIABLE_VALUES or text > MAX_VARIABLE_TEXT:
        most = f"{MAX_VARIABLE_VALUES:,} values and {MAX_VARIABLE_TEXT:,} characters"
        raise OverLimit(f"Counted once for each use, an operation's variables may hold {most}. Send less at once.")


class Limits(SchemaExtension):
    async def on_parse(self) -> AsyncIterator[None]:
        self._document = await read_document(self.execution_context.query or "")
        self.execution_context.graphql_document = self._document.tree
        yield

    async def on_validate(self) -> AsyncIterator[None]:
        context, document = self.execution_context, self._document
        errors: list[GraphQLError] = []
        try:
            _check_variables(document, context.variables or {})
            _check_objects_asked_for(document, context.operation_name, context.variables or {})
        except OverLimit as error:
            errors = [GraphQLError(str(error), original_error=error)]
        if not errors and not document.is_valid:
            validate = partial(validate_document, context.schema._schema, document.tree, context.validation_rules)
            errors = await _in_thread_if_long(context.query or "", validate)
            document.is_valid = not errors
        context.pre_execution_errors = errors
        if (
            not errors
            and get_operation_ast(document.tree, context.operation_name)
            and context.operation_type is OperationType.SUBSCRIPTION
        ):
            end_large_turn()
        await breathe()
        if waiter := validated.get():
            waiter.set_result(None)
        yield
