"""`allot simulate`: the scheduler on a virtual clock, with no server."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from allotment.cli.cluster_file import read_cluster_file
from allotment.cli.options import SeriesFor, UntypedSeries, pair
from allotment.cli.output import duration, print_table, progress_bar, say
from policy.model.errors import Expected, Invalid
from policy.model.text import first_few
from policy.model.units import format_cents, parse_duration

if TYPE_CHECKING:
    from policy.model.config import Config
    from scheduler.simulation.results import Simulation, Summary


commands = typer.Typer()


@commands.command()
def simulate(
    cluster_file: Annotated[Path, typer.Argument(help="A cluster file, as for `allot apply`.")],
    jobs_file: Annotated[Path, typer.Argument(help="A jobs CSV, or the output of `sacct -P` or `sacct --json`.")],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as preemption=true.")
    ] = None,
    checkpoint_every: Annotated[
        str | None, typer.Option(metavar="DURATION", help="A paused job keeps only whole intervals of its attempt.")
    ] = None,
    untyped_series: UntypedSeries = None,
    series_for: SeriesFor = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every job, its attempts and the bills.")] = False,
) -> None:
    """Run a file of jobs through the scheduler on a virtual clock, with no server."""
    # Imported here, so that every other command starts without them.
    from scheduler.simulation import results, simulator
    from services.history.jobs_file import SeriesNames, check_jobs, read_jobs_file

    every_us = None if checkpoint_every is None else parse_duration(checkpoint_every, "--checkpoint-every")
    if every_us == 0:
        raise Invalid("--checkpoint-every: must be longer than 0s. Leave it out to keep all progress.")
    config = _read_config(cluster_file, overrides or [])
    series = SeriesNames.of(untyped_series, series_for or [])
    with _naming_in_errors(jobs_file), jobs_file.open("rb") as file:
        past = read_jobs_file(file, config.settings.zone, series, to_simulate=True)
        check_jobs(past.jobs, config)
    if past.left_out:
        say("Left out: " + ", ".join(f"{rows:,} {cause}" for cause, rows in past.left_out.items()))
    if unknown := sorted({job.project for job in past.jobs if job.team is None} - config.projects.keys()):
        names = first_few(list(map(repr, unknown)), 10)
        say(f"Projects that {cluster_file} does not name have no team: {names}")
    if config.settings.turn_us is not None and not config.settings.lending:
        say("No turns are taken: `turn` needs `enforce` and `preemption`.")
    # Each plan makes thousands of short-lived objects.
    gc.set_threshold(20_000)
    with progress_bar("Simulating") as report:
        submissions = simulator.workloads_of(past.jobs, config)
        simulation = simulator.simulate(config, submissions, checkpoint_every_us=every_us, report=report)
    if as_json:
        typer.echo(json.dumps(results.as_json(simulation)))
    else:
        _print_table(simulation, results.summarize(simulation.jobs))


def _read_config(path: Path, overrides: list[str]) -> "Config":
    from policy.config.settings import with_settings
    from policy.config.validation import check_config
    from policy.model.config import Config
    from services.config.cluster_file import merge_cluster_file

    text = read_cluster_file(path)
    with _naming_in_errors(path):
        config = merge_cluster_file(Config(), text)
    values = dict(pair(override, "--set") for override in overrides)
    with _naming_in_errors("--set"):
        config = replace(config, settings=with_settings(config.settings, values))
        check_config(config)
    return config


@contextmanager
def _naming_in_errors(source: Path | str) -> Iterator[None]:
    try:
        yield
    except Expected as error:
        raise type(error)(f"{source}: {error}") from None
    except OSError as error:
        raise Invalid(f"Cannot read {source}: {error.strerror}.") from None


def _print_table(simulation: "Simulation", total: "Summary") -> None:
    cost = f"COST ({simulation.config.settings.currency})"
    headers = "TEAM", "FINISHED", "REFUSED", "WAITING", "GPU-HOURS", "MEAN WAIT", "P99 WAIT", "RECLAIMS", cost
    rows = []
    for team, line in (*simulation.by_team().items(), ("(all)", total)):
        counts = (f"{count:,}" for count in (line.finished, line.refused, line.waiting))
        waits = duration(line.mean_wait_seconds), duration(line.p99_wait_seconds)
        hours, amount = f"{line.gpu_seconds / 3600:,.1f}", format_cents(line.amount_micros)
        rows.append((team or "(no team)", *counts, hours, *waits, f"{line.reclaims:,}", amount))
    print_table(headers, rows, headers[1:])
    if pauses := ", ".join(f"{count:,} {cause.lower()}" for cause, count in total.pauses.items() if count):
        share = total.repeated_gpu_seconds / (total.gpu_seconds or 1)
        typer.echo(
            f"Pauses: {pauses}. Work repeated: {total.repeated_gpu_seconds / 3600:,.1f} GPU-hours ({share:.1%})."
        )
