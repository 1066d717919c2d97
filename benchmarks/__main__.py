"""`python -m benchmarks [NAME...] [--beside-slurm]` prints a Markdown table. docs/performance.md gives the method."""

import argparse
import json
import shlex
import sys
from contextlib import redirect_stdout
from functools import reduce
from pathlib import Path
from typing import Any

from benchmarks import billing, large_cluster, noisy_neighbour, simulation, slurm, small_cluster, watchers
from benchmarks.rig import Figures
from tests.support.server import ALLOT

BENCHMARKS = {
    each.__name__: each
    for each in (
        small_cluster.long_queue,
        small_cluster.start,
        small_cluster.array,
        small_cluster.reclaim,
        small_cluster.trivial_jobs,
        small_cluster.durability,
        watchers.idle,
        watchers.subscribers,
        large_cluster.large_cluster,
        large_cluster.hard_cluster,
        billing.ledger,
        simulation.busy_month,
        noisy_neighbour.noisy_neighbour,
    )
}
# Each figure's title, and where Slurm's JSON has the same measure.
ROWS = {
    "command_start_ms": ("`allot submit` to the process's start, ms", "start.sbatch_to_start_ms.p50"),
    "command_queue_ms": ("`allot queue`, 10,000 waiting, ms", "queue.squeue_full_ms.median"),
    "command_whole_queue_ms": ("The same with every row, ms", "queue.squeue_full_ms.median"),
    "single_per_s": ("Single submissions, 8 clients, a second", "queue.submit_per_s.sbatch_x8.median"),
    "single_library_per_s": ("The same beside libslurm", "queue.submit_per_s.libslurm_x8.median"),
    "batched_per_s": ("Submissions in batches, a second", "queue.submit_per_s.libslurm_x8.median"),
    "array_ms": ("An array of 10,000 tasks is acknowledged, ms", None),
    "start_ms": ("Submit through the API to the process's start, ms", "start.sbatch_to_start_ms.p50"),
    "hand_over_ms": ("One job's end to the next one's start, 10,000 waiting, ms", "queue.handoff_ms.p50"),
    "reclaim_ms": ("Taker's submit to its start through a reclaim, ms", "preempt.sbatch_claim_to_start_ms.p50"),
    "page_ms": ("First 50 queue rows with reasons, 10,000 waiting, ms", "queue.squeue_first50_ms.median"),
    "trivial_per_s": ("500 trivial jobs end to end, a second", "short.libslurm_jobs_per_s.median"),
    "lost_of_200": ("Acknowledged jobs lost to `kill -9`, of 200", "durable.lost_of_200_after_sigkill.0"),
    "memory_mb": ("Server memory with 10,000 waiting, MB", None),
    "idle_percent": ("Idle server and database, % of a core", None),
    "subscriber_ms": ("A change reaches the median of 500 subscribers, ms", None),
    "large_hand_over_ms": ("Large cluster: hand-over, ms", None),
    "large_page_ms": ("Large cluster: first 50 queue rows, ms", None),
    "large_restart_s": ("Large cluster: `kill -9` to scheduling again, s", None),
    "large_memory_mb": ("Large cluster: server memory, MB", None),
    "hard_hand_over_ms": ("Hard cluster: hand-over, ms", None),
    "hard_request_median_ms": ("Hard cluster: a request meanwhile, at the median, ms", None),
    "hard_request_worst_ms": ("Hard cluster: a request meanwhile, at worst, ms", None),
    "hard_reclaims": ("Hard cluster: reclaims meanwhile", None),
    "hard_turns": ("Hard cluster: turns meanwhile", None),
    "hard_page_ms": ("Hard cluster: first 50 queue rows, ms", None),
    "hard_restart_s": ("Hard cluster: `kill -9` to scheduling again, s", None),
    "import_seconds": ("A million jobs: import, s", None),
    "bare_sum_ms": ("A million jobs: one bare SQL sum over the month, ms", None),
    "slowest_bill_ms": ("A million jobs: the month's bill, in its slowest grouping, ms", None),
    "days_ms": ("A million jobs: the month's series by day, ms", None),
    "unsummed_days_ms": ("The same in the seconds after the import, ms", None),
    "csv_seconds": ("A million jobs: the bill as CSV, s", None),
    "credit_seconds": ("A credit for 100,000 jobs, with its preview, s", None),
    "workbook_seconds": ("A workbook of 500,000 jobs, s", None),
    "workbook_peak_mb": ("A workbook of 500,000 jobs: memory at its peak, MB", None),
    "busy_month_cpu_s": ("Simulating the busy Venus month, s of CPU", None),
    "timeit_ms": ("The `timeit` line beside it, ms", None),
}


def slurm_figure(theirs: Any, path: str | None) -> float | None:
    """A file may nest its keys at the dots."""
    try:
        keys = [path] if path is None or path in theirs else path.split(".")
        return reduce(lambda part, key: part[int(key) if isinstance(part, list) else key], keys, theirs)
    except KeyError:
        return None


def shown(number: float | None) -> str:
    return "" if number is None else f"{number:,.{0 if number >= 10 or not number else 1}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--slurm", type=Path, help="Slurm's figures from the same machine and sitting, as JSON")
    parser.add_argument("--beside-slurm", action="store_true", help="install, start and measure Slurm first, as root")
    parser.add_argument("--allot", metavar="COMMAND", help="measure another build, such as an earlier release")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    names = options.names or list(BENCHMARKS)
    ALLOT[:] = shlex.split(options.allot) if options.allot else ALLOT
    of_slurm = json.loads(options.slurm.read_text()) if options.slurm else {}
    of_slurm |= slurm.measure(names) if options.beside_slurm else {}
    figures: Figures = {}
    for name in names:
        with redirect_stdout(sys.stderr):
            figures |= (measured := BENCHMARKS[name]())
            print(name, measured, flush=True)
    print("| Measure | Allotment | Slurm | Ratio |\n|---|--:|--:|--:|")
    for key, (title, path) in ROWS.items():
        if key in figures:
            theirs = slurm_figure(of_slurm, path)
            ratio = f"{figures[key] / theirs:.2f}×" if theirs else ""
            print(f"| {title} | {shown(figures[key])} | {shown(theirs)} | {ratio} |")
    if "quiet_median_ms" in figures:
        print("\n| Load | Median, ms | Worst, ms | Server's peak, MB |\n|---|--:|--:|--:|")
        for name, title in noisy_neighbour.TITLES.items():
            print(
                "|",
                title,
                *(f"| {shown(figures[f'{name}_{key}'])}" for key in ("median_ms", "worst_ms", "peak_mb")),
                "|",
            )


main()
