"""The lists of a cluster file whose items have names."""

from collections.abc import Collection, Iterator

from policy.config.values import InputValue
from policy.model.text import quoted


def named_items(
    section: InputValue, name_key: str, keys: Collection[str]
) -> Iterator[tuple[str, InputValue, dict[str, InputValue]]]:
    """Each item of a list, with its name and its entries."""
    lines: dict[str, int | None] = {}
    for item in section.items():
        entries = item.keys([name_key, *keys], required=[name_key])
        name = entries[name_key].text()
        if name in lines:
            raise entries[name_key].invalid(f"{quoted(name)} is already on line {lines[name]}.")
        lines[name] = item.raw.line
        yield name, item, entries
