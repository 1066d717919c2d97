"""A list of verbs under headings, in `--help`."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperGroup


def in_sections(sections: Mapping[str, str]) -> type[TyperGroup]:
    """`sections` has the verbs under each heading, between spaces."""

    class Sectioned(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            width = max(map(len, self.commands))
            for heading, verbs in sections.items():
                # The whole first sentence, which Typer would cut off at the end of the line.
                rows = [(verb.ljust(width), self.commands[verb].get_short_help_str(200)) for verb in verbs.split()]
                with formatter.section(f"{heading} Commands"):
                    formatter.write_dl(rows)

    return Sectioned
