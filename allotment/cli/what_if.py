"""`allot what-if`."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from allotment.cli.api import ask
from allotment.cli.cluster_file import read_cluster_file
from allotment.cli.output import AsJson, duration, print_json, print_table, progress_bar, say
from allotment.cli.times import SPAN_FROM, SPAN_TO
from allotment.client import AllotmentError
from policy.model.text import count
from policy.model.units import format_cents

commands = typer.Typer()

_POLL_SECONDS = 0.25
_START = """mutation($changes: String!, $from: String!, $to: String!, $share: Float) {
    startWhatIf(changes: $changes, from: $from, to: $to, resumableShare: $share) { id } }"""
# The names are those of `allot simulate --json`.
_FOLLOW = """query($id: ID!) { whatIf(id: $id) { state progress error submitted result {
    replayed current { ...summary } proposed { ...summary } current_gpus: currentGpus proposed_gpus: proposedGpus
    same_jobs: sameJobs { compared gained lost } times current_use: currentUse proposed_use: proposedUse
    teams { team: teamKey current { ...summary } proposed { ...summary } worse_in: worseIn
        better_in: betterIn same_jobs: sameJobs { compared gained lost }
        current_use: currentUse proposed_use: proposedUse } } } }
    fragment summary on SimulationSummary { finished refused waiting gpu_seconds: gpuSeconds
        mean_wait_seconds: meanWaitSeconds p99_wait_seconds: p99WaitSeconds max_wait_seconds: maxWaitSeconds
        reclaims amount_micros: amount repeated_gpu_seconds: repeatedGpuSeconds pauses { cause count } }"""
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "MEAN WAIT": ("mean_wait_seconds", duration),
    "P99 WAIT": ("p99_wait_seconds", duration),
    "RECLAIMS": ("reclaims", "{:,}".format),
    "ALL PAUSES": ("pauses", lambda by_cause: f"{sum(by_cause.values()):,}"),
    "GPU-HOURS REPEATED": ("repeated_gpu_seconds", lambda seconds: f"{seconds / 3600:,.1f}"),
    "REFUSED": ("refused", "{:,}".format),
    "WAITING": ("waiting", "{:,}".format),
    "COST": ("amount_micros", format_cents),
}
_BARS = " ▁▂▃▄▅▆▇█"


@commands.command("what-if")
def what_if(
    changes: Annotated[Path, typer.Argument(help="A partial cluster file, or - for standard input.", allow_dash=True)],
    since: Annotated[str, SPAN_FROM],
    until: Annotated[str, SPAN_TO],
    resumable_share: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Such as 0.7: these jobs can resume, and say so with the changes."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replay the jobs submitted in a span, as things are and with some changes. Nothing is saved."""
    span = {"from": since, "to": until}
    run = _follow(ask(_START, changes=read_cluster_file(changes), share=resumable_share, **span)["id"])
    result = run["result"]
    for line in result, *result["teams"]:
        for side in line["current"], line["proposed"]:
            side["amount_micros"] = int(side["amount_micros"])
            side["pauses"] = {each["cause"]: each["count"] for each in side["pauses"]}
    if left_out := run["submitted"] - result["replayed"]:
        say(f"Left out: {left_out:,} that never ran, and so have no duration.")
    if as_json:
        print_json(result)
    else:
        _print_comparison(result)


def _follow(id: str) -> Any:
    try:
        with progress_bar("Replaying") as report:
            while (run := ask(_FOLLOW, id=id))["state"] == "RUNNING":
                report(run["progress"])
                time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        with suppress(AllotmentError):
            ask("mutation($id: ID!) { cancelWhatIf(id: $id) { id } }", id=id)
        raise
    if run["state"] != "DONE":
        raise AllotmentError(run["error"] or "The what-if was cancelled.")
    return run


def _print_comparison(result: dict[str, Any]) -> None:
    def cells(line: dict[str, Any]) -> list[str]:
        sides = ([show(line[side][key]) for side in ("current", "proposed")] for key, show in _COLUMNS.values())
        return [before if before == after else f"{before} -> {after}" for before, after in sides]

    def ways(team: dict[str, Any]) -> list[str]:
        return [", ".join(team[key]).lower().replace("_", " ") for key in ("worse_in", "better_in")]

    rows = [(team["team"] or "(no team)", *cells(team), *ways(team)) for team in result["teams"]]
    headers = "TEAM", *_COLUMNS, "WORSE OFF IN", "BETTER OFF IN"
    print_table(headers, [*rows, ("(all)", *cells(result), "", "")], _COLUMNS)
    compared, gained, lost = result["same_jobs"].values()
    if gained or lost:
        print(f"Waits are of the {count(compared, 'job')} that finish both times.", end=" ")
        print(f"Only with the changes: {gained:,}. Only without: {lost:,}.")
    most = max(result["current_gpus"], result["proposed_gpus"], 1)
    print(f"\nGPUs in use over the span, by {count(result['replayed'], 'job')}:")
    for side in "current", "proposed":
        use = result[f"{side}_use"]
        pairs = zip(use[::2], use[1::2], strict=True)
        bars = "".join(_BARS[round((len(_BARS) - 1) * sum(pair) / (2 * most))] for pair in pairs)
        print(f"{side:<8} |{bars}| mean {sum(use) / len(use):,.1f} of {result[f'{side}_gpus']:,}")
