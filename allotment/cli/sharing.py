"""Turns, checkpoints and standings in words."""

from collections.abc import Iterator
from typing import Any

from allotment.cli.output import duration, local_time
from policy.model.text import count

STANDING = "name gpuHours share ratio"
SHARING = f"""resumable noBorrow checkpointAt savesOnSignal atRiskSeconds turn {{ seconds yields endsAt dueAt }}
    standing {{ teams {{ {STANDING} }} user {{ {STANDING} }} }}"""


def sharing_notes(job: dict[str, Any]) -> Iterator[str]:
    is_guest = job["state"] == "RUNNING" and job["attempts"][-1]["isGuest"]
    if is_guest:
        yield "It started on GPUs that were reserved for another job."
    if is_guest and job["resumable"] and not job["noBorrow"]:
        yield "It gives way at any time to a job that has waited long."
    elif job["turn"]:
        yield from _turn_notes(job["turn"])
    saved = job["checkpointAt"] and f"It last reported a checkpoint at {local_time(job['checkpointAt'])}."
    if job["atRiskSeconds"] is not None:
        yield saved or "It has reported no checkpoint."
        at_risk = f"Work at risk: {duration(job['atRiskSeconds'])} on {count(job['gpus'], 'GPU')}."
        yield "No work is at risk: it saved when it was last told to stop." if job["savesOnSignal"] else at_risk
    elif saved:
        yield saved
    if job["standing"]:
        yield from standing_notes(job["standing"]["teams"], job["standing"]["user"])


def _turn_notes(turn: dict[str, Any]) -> Iterator[str]:
    if turn["yields"]:
        yield f"It has given way {count(turn['yields'], 'time')}, and its turn doubles each time."
    if turn["endsAt"]:
        yield f"Its turn is {duration(turn['seconds'])}: from {local_time(turn['endsAt'])} it may have to give way."
    elif turn["dueAt"] and turn["yields"]:
        yield f"It is due another turn from {local_time(turn['dueAt'])}."


def standing_notes(teams: list[dict[str, Any]], user: dict[str, Any] | None) -> Iterator[str]:
    yield "Under fair share, lower recent use goes first: the team's, then the person's."
    for team in teams:
        name = f"Team {team['name']}" if team["name"] else "Jobs with no team"
        yield f"  {name}: {team['ratio']:,.2f} GPU-hours a GPU ({team['gpuHours']:,.2f} over {team['share']})."
    if user:
        yield f"  {user['name']}: {user['gpuHours']:,.2f} GPU-hours."
