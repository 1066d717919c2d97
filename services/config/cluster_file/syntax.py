"""YAML to a tree of texts with line numbers.

Built from the parser's events, because YAML's own typing would turn `no` into false, `20:00` into 1200 and `1.10`
into a float, would let a repeated key win silently, and puts no bound on what aliases expand to.
"""

from collections.abc import Iterator

import yaml

from policy.config.values import Raw
from policy.model.errors import Invalid, OverLimit
from policy.model.text import quoted

MAX_FILE_BYTES = 4_000_000
_MAX_VALUES = 500_000
_MAX_DEPTH = 20
_LOOKALIKES = {"\xa0": "a no-break space", "\u3000": "a full-width space", "\uff1a": "a full-width colon"}
_NULLS = ("", "~", "null", "Null", "NULL")


def parse_yaml(text: str) -> Raw:
    data = text.encode(errors="surrogatepass")
    if len(data) > MAX_FILE_BYTES:
        raise OverLimit(f"The file has {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    try:
        documents = _Tree(yaml.parse(data, Loader=yaml.CSafeLoader)).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise Invalid(f"line {line}: holds an unprintable character. Save the file as plain UTF-8 text.") from None
    if not documents:
        raise Invalid("The file is empty.")
    if len(documents) > 1:
        raise Invalid(f"line {documents[1].line}: a second document begins here. Join them by removing the ---.")
    return documents[0]


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> Invalid:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    lines = text.split("\n")
    content = "".join(lines[line - 1 : line])
    if "\t" in content[: len(content) - len(content.lstrip())]:
        return Invalid(f"line {line}: is indented with a tab. YAML needs spaces.")
    # These are hard to see, and the parser may stumble only on the line after.
    for number, near in list(enumerate(lines[:line], 1))[-2:]:
        for character, name in _LOOKALIKES.items():
            if character in near:
                return Invalid(f"line {number}: not valid YAML, probably because of {name} (U+{ord(character):04X}).")
    began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    return Invalid(f"line {line}: not valid YAML at {quoted(content.strip())}: {error.problem}{began}.")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Tree:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str | None, tuple[Raw, int]] = {}
        self._values = 0

    def documents(self) -> list[Raw]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        roots = (self._value(next(self._events), 0) for _ in starts)
        return [root for root in roots if root.value is not None]

    def _value(self, event: yaml.Event, depth: int) -> Raw:
        line, before = _line(event), self._values
        if depth > _MAX_DEPTH:
            raise Invalid(f"line {line}: is nested more than {_MAX_DEPTH} deep.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Invalid(f"line {line}: no anchor {quoted(event.anchor or '')} is complete before this alias.")
            raw, size = self._anchors[event.anchor]
            self._count(size, line)
            return raw
        self._count(1, line)
        if (tag := getattr(event, "tag", None)) and not tag.endswith(
            (":str", ":int", ":float", ":bool", ":map", ":seq")
        ):
            raise Invalid(f"line {line}: the tag {quoted(tag)} has no meaning here. Quote a text that begins with !.")
        if isinstance(event, yaml.ScalarEvent):
            raw = Raw(None if not event.style and event.value in _NULLS else event.value, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            raw = Raw([self._value(item, depth + 1) for item in self._children()], line)
        else:
            raw = Raw(self._mapping(depth), line)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = raw, self._values - before
        return raw

    def _mapping(self, depth: int) -> dict[str, Raw]:
        own: dict[str, Raw] = {}
        inherited: dict[str, Raw] = {}
        for key in self._children():
            line = _line(key)
            if not isinstance(key, yaml.ScalarEvent):
                raise Invalid(f"line {line}: a key must be a plain word.")
            if key.value in own:
                raise Invalid(f"line {line}: the key {quoted(key.value)} is already on line {own[key.value].line}.")
            raw = self._value(next(self._events), depth + 1)
            if key.value != "<<" or key.style:
                own[key.value] = Raw(raw.value, line)
                continue
            for source in raw.value if isinstance(raw.value, list) else [raw]:
                if not isinstance(source.value, dict):
                    raise Invalid(f"line {line}: << takes keys and values, or a list of them.")
                inherited = source.value | inherited
        return inherited | own

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > _MAX_VALUES:
            raise OverLimit(
                f"line {line}: the file holds more than {_MAX_VALUES:,} values, counting each use of an alias."
            )
