"""Times in flags, by the service's zone."""

from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from allotment.cli.api import ask
from allotment.cli.job_flags import read_time

TIME_HELP = "Such as 2027-01-31T08:00 or 22:00, in the service's zone unless it has an offset; or +2h from now."

Until = Annotated[
    str | None,
    typer.Option("--until", "--to", metavar="TIME", help=f"A raise, which falls back by itself. {TIME_HELP}"),
]


@cache
def service_zone() -> ZoneInfo:
    return ZoneInfo(ask("{ settings { timezone } }")["timezone"])


def service_time(text: str | None, flag: str) -> str | None:
    return None if text is None else read_time(text, flag, service_zone()).isoformat()
