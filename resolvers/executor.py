"""Makes an answer in short steps and within bounded memory, however large the data or long the subscription."""

import asyncio
from collections.abc import Callable
from json.encoder import encode_basestring_ascii
from typing import Any

from graphql import Executor, GraphQLError
from strawberry.execution import optimized_is_awaitable
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from policy.model.errors import OverLimit
from resolvers.limits import MAX_OBJECTS, too_many_objects
from services.core.turns import is_slice_over, take_large_turn

MAX_TEXT = 50_000_000
_SMALL_OBJECTS = 3000
_SHORT_TEXT = 1000


class CountingExecutor(StrawberryGraphQLCoreExecutionContext):
    """A query does not say how long its unpaged lists and its texts are, so they are counted as the answer is made."""

    _objects = _text = 0
    _refusal: OverLimit | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.is_awaitable = optimized_is_awaitable  # type: ignore[assignment]  # Strawberry gives it only to queries
        self._subfields: dict[tuple[object, ...], Any] = {}

    def execute_root_grouped_field_set(self, root_type: Any, root: Any, fields: Any, serially: bool, place: Any) -> Any:
        """One after another, in a query too: two hundred aliases must not hold their rows all at once."""
        return super().execute_root_grouped_field_set(root_type, root, fields, True, place)

    def collect_subfields(self, return_type: Any, field_details_list: Any) -> Any:
        """Remembered by the query's nodes. graphql-core's own memory would grow with each event of a subscription."""
        key = (return_type, *[id(details.node) for details in field_details_list])
        if key not in self._subfields:
            self._subfields[key] = super().collect_subfields(return_type, field_details_list)
        return self._subfields[key]

    def execute_collected_subfields(self, *arguments: Any) -> Any:
        self._objects += 1
        if self._objects > MAX_OBJECTS:
            self._refusal = too_many_objects()
        if self._refusal:
            raise self._refusal
        if is_slice_over():
            return self._later(super().execute_collected_subfields, *arguments)
        return super().execute_collected_subfields(*arguments)

    async def _later(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        if self._objects > _SMALL_OBJECTS:
            await take_large_turn()
        if is_slice_over():
            await asyncio.sleep(0)
        result = execute(*arguments)
        return await result if self.is_awaitable(result) else result

    def complete_leaf_value(self, return_type: Any, result: Any) -> Any:  # type: ignore[override]
        if type(result) is str:
            self._text += len(result if len(result) < _SHORT_TEXT else encode_basestring_ascii(result))
            if self._text > MAX_TEXT:
                self._refusal = OverLimit(f"An answer may hold {MAX_TEXT:,} characters of text. Ask for less.")
                raise self._refusal
        return Executor.complete_leaf_value(return_type, result)

    def handle_field_error(self, *arguments: Any) -> None:
        if self._refusal:
            # Past every nullable field to the top, so that there is one error and no more work.
            raise GraphQLError(str(self._refusal), original_error=self._refusal)
        super().handle_field_error(*arguments)
