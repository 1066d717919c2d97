"""`allot import`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from allotment.cli.api import connection
from allotment.cli.options import SeriesFor, UntypedSeries
from allotment.cli.output import AsJson, plain, print_json, working
from allotment.cli.prices import print_bill_changes
from policy.model.errors import Invalid
from policy.model.text import count, first_few

commands = typer.Typer()

_NAMES_SHOWN = 10


@commands.command("import")
def import_jobs(
    file: Annotated[
        Path, typer.Argument(help="A jobs CSV, or `sacct -P` or `--json` output; - is standard input.", allow_dash=True)
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    untyped_series: UntypedSeries = None,
    series_for: SeriesFor = None,
    id_prefix: Annotated[
        str | None, typer.Option(help="Put this before each id, to tell one cluster's jobs from another's.")
    ] = None,
    accept_similar_names: Annotated[
        bool, typer.Option("--accept-similar-names", help="Add new names even if they are like known ones.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Put past jobs into the ledger, all or nothing. Jobs that it already has are skipped."""
    from services.history.jobs_file import check_size

    options: dict[str, Any] = {"dryRun": dry_run, "untypedSeries": untyped_series, "idPrefix": id_prefix}
    options["fileName"] = None if str(file) == "-" else plain(file.name)
    options |= {"seriesFor": series_for, "acceptSimilarNames": accept_similar_names or None}
    query = {name: value for name, value in options.items() if value is not None}
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as opened, working(f"Importing {file.name}"):
            check_size(os.fstat(opened.fileno()).st_size)
            chunks = iter(lambda: opened.read(1 << 20), b"")
            with connection().transfer("POST", "/files/import", params=query, content=chunks) as reply:
                report = connection().data_of(reply)["importJobs"]
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from error
    if as_json:
        print_json(report)
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    from services.history.jobs_file import LeftOut

    jobs, would = count(report["jobCount"], "job"), report["dryRun"]
    if report["months"]:
        print(f"Would import {jobs}, adding to these bills:" if would else f"Imported {jobs}, adding to these bills:")
        print_bill_changes(report["months"], report["currency"])
    else:
        print("There are no new jobs to import.")
    if report["skippedCount"]:
        print(f"Skipped {count(report['skippedCount'], 'job')} that the ledger already has.")
    if report["differingCount"]:
        print(
            f"Of those, {report['differingCount']:,} differ from the ledger's job of the same id, the first on line "
            f"{report['firstDifferingLine']}. The ledger's stand. If this file is another cluster's, import it with "
            "--id-prefix, which makes every job in it a new one."
        )
    if report["leftOut"]:
        print("Rows left out: " + ", ".join(f"{each['rows']:,} {LeftOut[each['cause']]}" for each in report["leftOut"]))
    for title, names in (
        ("New users, disabled", report["newUsers"]),
        ("New projects, archived and with no team", report["newProjects"]),
        ("Series with no price yet, counted as 0", report["unpricedSeries"]),
    ):
        if names:
            print(plain(f"{title}: {first_few(names, _NAMES_SHOWN)}"))
    if would:
        for each in report["similarNames"]:
            print(plain(f"The new {each['kind']} {each['name']!r} is like {each['known']!r}."))
        if report["similarNames"]:
            print("Correct those in the file, or import it with --accept-similar-names.")
        print("Nothing was changed (dry run).")
