"""`allot sbatch`."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, client, connection
from allotment.cli.output import plain, say
from allotment.cli.slurm.bundle import COMMAND, send_bundle
from allotment.cli.slurm.runtime.flags import IGNORE_FLAG, Diagnostics, Flag, UsageError
from allotment.cli.slurm.script import SBATCH, check_steps, directives, read_script
from allotment.cli.slurm.translation import Site, translate
from allotment.cli.submit import preview
from allotment.client.submission import job_input, send
from policy.model.errors import Invalid

commands = typer.Typer()

_FLAGS_OF_VARIABLES = {"timelimit": "time", "array-inx": "array", "mem-per-node": "mem"}
_FIELDS = "id message launch { notApplied { message } }"


@commands.command(context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True})
def sbatch(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar="[FLAG...] SCRIPT [ARG...]")] = None,
) -> None:
    """Queue a Slurm batch script, with its #SBATCH lines, in this directory and with this environment.

    It takes sbatch's flags, which win over the script's, such as --wrap, --parsable, --wait and --test-only. With no
    script, it reads one from standard input. --account is the project, and --partition or the type of GPU is the
    profile; --project, --profile and allotment.toml can give them too, and --image an image.

    A flag that cannot be honoured is named. If it would change what runs, nothing is submitted without
    --ignore-unsupported.
    """
    try:
        own, rest = SBATCH.read(words or [])
        if any(flag.name == "help" for flag in own):
            print(context.get_help())
        else:
            _submit(own, rest)
    except UsageError as error:
        raise Invalid(plain(error)) from None


def _submit(own: list[Flag], rest: list[str]) -> None:
    diagnostics = Diagnostics()
    script, name = _script(own, rest)
    written = directives(script, diagnostics, ignore_pbs=any(flag.name == "ignore-pbs" for flag in own))
    given = SBATCH.honoured([*written, *_from_variables(diagnostics), *own], diagnostics)
    if "wrap" in given and given["wrap"].where:
        diagnostics.refuse(given["wrap"], "it belongs on the command line")
    check_steps(script, diagnostics)
    try:
        options, submitted = translate(given, name, rest[1:], _site(), diagnostics)
    finally:
        for line in diagnostics.notes + diagnostics.refusals:
            say(line)
    if diagnostics.refusals and "ignore-unsupported" not in given:
        raise UsageError(
            f"Nothing was submitted. Change what cannot be honoured, or go on without it with {IGNORE_FLAG}."
        )
    job = job_input(options) | {"command": COMMAND}
    if "test-only" in given:
        preview([job], as_json=False)
        return
    job["upload"] = send_bundle(connection(), script, submitted, options["nodes"])
    ((sent,),) = send(connection(), [job], _FIELDS)
    if "parsable" in given or "quiet" not in given:
        print(sent["id"] if "parsable" in given else f"Submitted batch job {sent['id']}", flush=True)
    for each in *sent["launch"]["notApplied"], sent:
        if each["message"]:
            say(each["message"])
    if "wait" in given:
        tasks = client().job(sent["id"]).wait().tasks()
        raise typer.Exit(max(0 if task.succeeded else task.exit_code or 1 for task in tasks))


def _script(own: list[Flag], rest: list[str]) -> tuple[str, str]:
    """Its text, and the name that a job has by default."""
    if unknown := [flag for flag in own if flag.name not in SBATCH and not flag.value]:
        # The next word could be its value, or the script.
        raise UsageError(f"{unknown[0]} is no flag that Allotment knows.")
    if wrapped := [flag.value for flag in own if flag.name == "wrap"]:
        if rest:
            raise UsageError("Give either --wrap or a script.")
        return f"#!/bin/sh\n{wrapped[-1]}\n", "wrap"
    if not rest and sys.stdin.isatty():
        raise UsageError("Give a script, or --wrap COMMAND.")
    return (read_script(rest[0]), plain(os.path.basename(rest[0]))) if rest else (read_script(None), "sbatch")


def _from_variables(diagnostics: Diagnostics) -> Iterator[Flag]:
    """Such as SBATCH_ACCOUNT. As in Slurm, they win over the script, and the command line wins over them."""
    for variable, value in os.environ.items():
        if variable.startswith("SBATCH_"):
            name = variable.removeprefix("SBATCH_").lower().replace("_", "-")
            if (name := _FLAGS_OF_VARIABLES.get(name, name)) in SBATCH:
                yield Flag(name, value, variable)
            else:
                diagnostics.notes.append(f"The variable {variable} is not applied: Allotment knows no such flag.")


def _site() -> Site:
    @cache
    def largest_node(series: str) -> int:
        listed: list[dict[str, Any]] = ask("{ series { id nodes { total } } }")
        return max((node["total"] for each in listed if each["id"] == series for node in each["nodes"]), default=0)

    found = connection().ask_all(
        "{ me { username } profiles { id series } projects(canSubmit: true, first: 2) { nodes { name } } }"
    )
    return Site(
        found["me"]["username"],
        {each["id"]: each["series"] for each in found["profiles"]},
        largest_node,
        [each["name"] for each in found["projects"]["nodes"]],
    )
