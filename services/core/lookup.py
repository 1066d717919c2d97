"""Finding what a caller named."""

from collections.abc import Mapping
from typing import TypeVar

from policy.model.text import quoted, suggestion
from services.core.errors import Conflict, NotFound

Entity = TypeVar("Entity")


def find(entities: Mapping[str, Entity], name: str, noun: str, field: str | None = None) -> Entity:
    if name not in entities:
        raise NotFound(f"There is no {noun} {quoted(name)}.{suggestion(name, entities)}", field=field or noun)
    return entities[name]


def require_new(entities: Mapping[str, object], name: str, noun: str, field: str) -> None:
    if name in entities:
        raise Conflict(f"The {noun} {quoted(name)} already exists.", field=field)


def without(entities: Mapping[str, Entity], name: str) -> dict[str, Entity]:
    return {key: entity for key, entity in entities.items() if key != name}
