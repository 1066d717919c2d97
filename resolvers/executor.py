"""Makes an answer within bounded memory, however large the data or long the subscription."""

from typing import Any

from graphql import Executor, GraphQLError
from strawberry.execution import optimized_is_awaitable
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from policy.model.errors import OverLimit
from resolvers.limits import MAX_OBJECTS, too_many_objects

MAX_TEXT = 50_000_000


class CountingExecutor(StrawberryGraphQLCoreExecutionContext):
    """A query does not say how long its unpaged lists and its texts are, so they are counted as the answer is made."""

    _objects = _text = 0
    _refusal: OverLimit | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.is_awaitable = optimized_is_awaitable  # type: ignore[assignment]  # Strawberry gives it only to queries
        self._subfields: dict[tuple[object, ...], Any] = {}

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
            raise self._refusal
        return super().execute_collected_subfields(*arguments)

    def complete_leaf_value(self, return_type: Any, result: Any) -> Any:  # type: ignore[override]
        if type(result) is str:
            self._text += len(result)
            if self._text > MAX_TEXT:
                self._refusal = OverLimit(f"An answer may hold {MAX_TEXT:,} characters of text. Ask for less.")
                raise self._refusal
        return Executor.complete_leaf_value(return_type, result)

    def handle_field_error(self, *arguments: Any) -> None:
        if self._refusal:
            # Past every nullable field to the top, so that there is one error and no more work.
            raise GraphQLError(str(self._refusal), original_error=self._refusal)
        super().handle_field_error(*arguments)
