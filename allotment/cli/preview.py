"""What a cluster file would do to the live queue."""

from typing import Any

from allotment.cli.api import ask
from allotment.cli.output import local_time, plain
from policy.model.text import count

_SHOWN = 20
_PREVIEW = """query($text: String!) { previewChange(input: {clusterFile: $text}) {
    startCount starts { job { ...named } afterReclaim }
    pauseCount pauses { job { ...named } pausedBy reclaimedFor at }
    laterPauseCount laterPauses { job { ...named } pausedBy reclaimedFor at }
    overLimitCount overLimit { job { ...named } reclaimable }
    waitCount newlyHeldCount waits { job { ...named } newlyHeld reasons { message } } } }
    fragment named on Job { id name gpus series user { username } }"""
_CAUSES = {
    "WINDOW": "outside the time windows",
    "DRAINED": "drained",
    "YIELDED": "giving way",
    "MOVED": "moved",
    "BOOKED": "for a booking",
}


def print_preview(cluster_file: str) -> None:
    preview = ask(_PREVIEW, text=cluster_file)
    if not any(number for name, number in preview.items() if name.endswith("Count")):
        return
    print("\nOn the live queue:")
    starts = [(start["job"], "once its GPUs are released" * start["afterReclaim"]) for start in preview["starts"]]
    _print_jobs(preview["startCount"], "would start", starts)
    _print_jobs(preview["pauseCount"], "would be paused", [(p["job"], _why(p)) for p in preview["pauses"]])
    _print_jobs(
        preview["laterPauseCount"], "would be paused later", [(p["job"], _why(p)) for p in preview["laterPauses"]]
    )
    over = [(each["job"], "it could be reclaimed" * each["reclaimable"]) for each in preview["overLimit"]]
    _print_jobs(preview["overLimitCount"], "would run on over a limit", over)
    waits = [(w["job"], " ".join(r["message"] for r in w["reasons"]), w["newlyHeld"]) for w in preview["waits"]]
    _print_jobs(preview["newlyHeldCount"], "would wait for a new reason", [w[:2] for w in waits if w[2]])
    others = preview["waitCount"] - preview["newlyHeldCount"]
    _print_jobs(others, "would go on waiting", [w[:2] for w in waits if not w[2]])


def _why(pause: dict[str, Any]) -> str:
    cause = _CAUSES.get(pause["pausedBy"], f"reclaimed for {pause['reclaimedFor']}")
    return f"{cause}, at {local_time(pause['at'])}" if pause["at"] else cause


def _print_jobs(total: int, fate: str, jobs: list[tuple[dict[str, Any], str]]) -> None:
    if not total:
        return
    print(f"  {count(total, 'job')} {fate}")
    for job, note in jobs[:_SHOWN]:
        named = f"{job['id']} {job['name']} ({job['user']['username']}, {job['gpus']} {job['series']})"
        print(plain(f"    {named}{': ' * bool(note)}{note}"))
    if jobs and total > (shown := len(jobs[:_SHOWN])):
        print(f"    and {total - shown:,} more")
