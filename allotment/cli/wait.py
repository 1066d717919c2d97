"""`allot wait`."""

import sys
import time
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli.api import client, connection, pages
from allotment.cli.follow import state_of
from allotment.cli.output import plain, say
from allotment.client.waiting import wait_for
from policy.model.errors import Invalid
from policy.model.units import SECOND, parse_duration

commands = typer.Typer()

TIMED_OUT = 124
"""As `timeout` exits."""
_SHOWN = 5
_JOBS = f"""query($f: JobFilter, $after: String) {{ jobs(filter: $f, first: {_SHOWN}, after: $after) {{
    nodes {{ id name state exitCode message }} pageInfo {{ hasNextPage endCursor }} }} }}"""


@commands.command()
def wait(
    jobs: Annotated[list[str] | None, typer.Argument(metavar="JOB...", help="Jobs, arrays, or tasks as 42_7.")] = None,
    label: Annotated[str | None, typer.Option(help="Your jobs with this label.")] = None,
    user: Annotated[str | None, typer.Option(help="With --label: this person's, in place of yours.")] = None,
    timeout: Annotated[str | None, typer.Option(help=f"Such as 2h. Then give up, and exit with {TIMED_OUT}.")] = None,
) -> None:
    """Wait until jobs have ended. Exit with 0 if all succeeded, and otherwise with 1 or a lone job's own code."""
    if bool(jobs) == bool(label) or (user and not label):
        raise Invalid("Name the jobs to wait for, or give --label.")
    deadline = None if timeout is None else time.monotonic() + parse_duration(timeout, "--timeout") / SECOND
    if label:
        targets = {f"Label {label}": client().labelled(label, user)}
    else:
        found = map(client().job, jobs or ())
        targets = {f"{job.kind} {job.id} ({job.name})": job.filter for job in found}
    codes = [_wait(title, wanted, deadline) for title, wanted in targets.items()]
    raise typer.Exit(codes[0] if len(codes) == 1 else int(any(codes)))


def _wait(title: str, wanted: dict[str, Any], deadline: float | None) -> int:
    def show(left: int) -> None:
        if sys.stderr.isatty():
            print("\r\x1b[K" + (plain(f"{title}: waiting for {left:,}") if left else ""), end="", file=sys.stderr)

    try:
        summary = wait_for(connection(), wanted, deadline and deadline - time.monotonic(), show)
    except TimeoutError:
        show(0)
        say(f"{title} has not ended yet, and goes on.")
        raise typer.Exit(TIMED_OUT) from None
    states = {"states": ["FAILED", "CANCELLED"]}
    wrong = [] if summary.all_succeeded else list(islice(pages(_JOBS, f=wanted | states), _SHOWN))
    if "id" in wanted:
        print(plain(f"{title}: {state_of(wrong[0]) if wrong else 'succeeded.'}"))
        # 124 would pass for a time-out.
        return 0 if not wrong else wrong[0]["exitCode"] if wrong[0]["exitCode"] not in (None, 0, TIMED_OUT) else 1
    print(plain(f"{title}: {summary}."))
    for job in wrong:
        print(plain(f"  Job {job['id']} ({job['name']}): {state_of(job)}"))
    return int(bool(wrong))
