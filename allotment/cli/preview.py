"""What a cluster file would do to the live queue."""

from typing import Any

from allotment.cli.output import plain
from allotment.client.api import ask
from policy.model.wording import count

_SHOWN = 20
_PREVIEW = """query($text: String!) { previewChange(input: {clusterFile: $text}) {
    startCount starts { job { ...named } afterReclaim }
    pauseCount pauses { job { ...named } pausedBy reclaimedFor }
    waitCount newlyHeldCount waits { job { ...named } newlyHeld reasons { message } } } }
    fragment named on Job { id name gpus series user { username } }"""
_CAUSES = {"WINDOW": "outside the time windows", "DRAINED": "drained"}


def print_preview(cluster_file: str) -> None:
    preview = ask(_PREVIEW, text=cluster_file)
    if not (preview["startCount"] or preview["pauseCount"] or preview["waitCount"]):
        return
    print("\nOn the live queue, at once:")
    starts = [(start["job"], "once its GPUs are released" * start["afterReclaim"]) for start in preview["starts"]]
    _print_jobs(preview["startCount"], "would start", starts)
    pauses = [(p["job"], _CAUSES.get(p["pausedBy"], f"reclaimed for {p['reclaimedFor']}")) for p in preview["pauses"]]
    _print_jobs(preview["pauseCount"], "would be paused", pauses)
    waits = [(w["job"], " ".join(r["message"] for r in w["reasons"]), w["newlyHeld"]) for w in preview["waits"]]
    _print_jobs(preview["newlyHeldCount"], "would wait for a new reason", [w[:2] for w in waits if w[2]])
    others = preview["waitCount"] - preview["newlyHeldCount"]
    _print_jobs(others, "would go on waiting", [w[:2] for w in waits if not w[2]])


def _print_jobs(total: int, fate: str, jobs: list[tuple[dict[str, Any], str]]) -> None:
    if not total:
        return
    print(f"  {count(total, 'job')} {fate}")
    for job, note in jobs[:_SHOWN]:
        named = f"{job['id']} {job['name']} ({job['user']['username']}, {job['gpus']} {job['series']})"
        print(plain(f"    {named}{': ' * bool(note)}{note}"))
    if jobs and total > (shown := len(jobs[:_SHOWN])):
        print(f"    and {total - shown:,} more")
