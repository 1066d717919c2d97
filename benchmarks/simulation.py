"""A real month of a cluster, made a tenth smaller, with turns, fair share and the least loss."""

import csv
import os
import resource
import subprocess
import timeit
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from benchmarks.rig import Figures
from tests.support.server import ALLOT

_VENUS = Path(os.environ.get("ALLOT_SHARED_DIR", "../shared"), "data/helios-venus")
_NODES = 122


def busy_month() -> Figures:
    if not _VENUS.is_dir():
        print(f"Skipped, as the trace is not in {_VENUS}. See docs/what-if.md.")
        return {}
    with TemporaryDirectory() as folder:
        command = [*ALLOT, "simulate", _smaller_cluster(Path(folder)), _resumable_jobs(Path(folder)), "--json"]
        took = [_cpu_seconds(command) for _ in range(3)]
    line = min(timeit.repeat("sum(i*i for i in range(10**6))", number=5)) / 5
    return {"busy_month_cpu_s": median(took), "timeit_ms": 1000 * line}


def _smaller_cluster(folder: Path) -> Path:
    config = yaml.safe_load((_VENUS / "cluster.yaml").read_text())
    for quota in (team["quota"] for team in config["teams"]):
        quota["max_concurrent_gpus"] = quota["max_concurrent_gpus"] * _NODES // config["series"][0]["nodes"]
    config["series"][0]["nodes"] = _NODES
    config["settings"] |= {"turn": "1h", "victim_order": "least-loss", "queue_policy": "fair-share"}
    (path := folder / "cluster.yaml").write_text(yaml.safe_dump(config))
    return path


def _resumable_jobs(folder: Path) -> Path:
    with (
        (_VENUS / "jobs.csv").open(newline="") as source,
        (path := folder / "jobs.csv").open("w", newline="") as target,
    ):
        header, *rows = csv.reader(source)
        csv.writer(target).writerows([[*header, "resumable"], *([*row, "true"] for row in rows)])
    return path


def _cpu_seconds(command: list[object]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
