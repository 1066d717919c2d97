"""Holds the API against what clients were promised and what the jobs wrote down. It imports none of the product."""

import math
import time
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

# How long a busy machine may take between a process's note and its supervisor's.
SLACK_SECONDS = 5
DAY = 86_400
SYSTEM_PAUSES = ("RECLAIMED", "WINDOW", "DRAINED", "YIELDED", "MOVED", "BOOKED", "NODE_FAULT")


def seconds(text):
    """The true time of one that the server wrote. Its clock is off by whole days, and a soak is far shorter."""
    at = text and datetime.fromisoformat(text).timestamp()
    return at and at - round((at - time.time()) / DAY) * DAY


def read_journal(text):
    """By job, attempt, rank and process: its notes as (kind, time, GPUs)."""
    notes = defaultdict(list)
    for line in text.splitlines():
        kind, job, attempt, rank, at, pid, gpus = line.split()
        notes[job, int(attempt), int(rank), pid].append((kind, float(at), gpus.split(",")))
    return notes


def touches(restores, start, end):
    """Whether a restore may have undone something that happened in this time."""
    return any(start <= settled and end >= backed_up for backed_up, settled in restores)


def promises_kept(jobs, promises):
    by_name = defaultdict(list)
    for job in jobs:
        by_name[job["name"]] += [] if job["retryOf"] else [job["id"]]
        ends = [attempt["endedBy"] == "FINISHED" for attempt in job["attempts"]]
        if job["state"] not in ("SUCCEEDED", "FAILED", "CANCELLED") or any(ends[:-1]):
            yield f"job {job['id']} did not end once: {job}"
        if job["id"] in promises.cancelled and job["state"] != "CANCELLED":
            yield f"job {job['id']} was cancelled, but is {job['state']}"
    for name, ids in by_name.items():
        if len(ids) > 1:
            yield f"{name} was submitted once, but is jobs {ids}"
    for name, id in promises.submitted.items():
        if id not in by_name[name]:
            yield f"job {id} ({name}) was acknowledged, and is gone"


def ties_held(jobs, ties, restores):
    by_id, in_array = {job["id"]: job for job in jobs}, defaultdict(list)
    for job in (job for job in jobs if not job["retryOf"]):
        spans = [(seconds(each["createdAt"]), seconds(each["endedAt"])) for each in job["attempts"]]
        if job["array"]:
            in_array[job["array"]["id"]].append((spans[0][0], spans[-1][1]) if spans else (0, 0))
        if spans and job["name"] in ties and not touches(restores, seconds(job["submittedAt"]), spans[0][0]):
            awaited = by_id.get(ties[job["name"]])  # One that is gone is a finding of its own.
            if awaited and spans[0][0] < seconds(awaited["endedAt"]):
                yield f"job {job['id']} began before job {awaited['id']} had ended"
    for id, spans in in_array.items():
        if len(spans) != 3:
            yield f"array {id} has {len(spans)} of its 3 tasks"
        elif max(spans)[0] < min(end for _, end in spans) and not touches(restores, min(spans)[0], max(spans)[1]):
            yield f"array {id} ran more than 2 tasks at once"


def closures_held(jobs, closures, restores):
    for id, attempt in ((job["id"], each) for job in jobs for each in job["attempts"]):
        at = seconds(attempt["createdAt"])
        for node, gpu, since, until in closures:
            is_there = any(share["node"] == node and gpu in (None, *share["cards"]) for share in attempt["shares"])
            if is_there and since < at < until and not touches(restores, since - SLACK_SECONDS, until):
                yield f"job {id} was placed on {node}, GPU {gpu}, while that was closed"


def books_held(adjustments, promises):
    made = Counter((each["reason"], int(each["amount"])) for each in adjustments)
    yield from (f"the adjustment {key} was made twice" for key, times in made.items() if times > 1)
    yield from (
        f"the adjustment {key} was acknowledged, and is gone" for key in promises.adjustments.items() - made.keys()
    )
    for (month, total, since, _), (_, later, _, until) in pairwise(promises.statements):
        if total != later and not touches(promises.restores, since, until):
            yield f"the closed month {month} changed from {total} to {later}"


def nothing_ran_twice(notes, restores):
    spans, starts = defaultdict(list), Counter()
    for (job, attempt, rank, _), written in notes.items():
        starts[job, attempt, rank] += sum(kind == "start" and not touches(restores, at, at) for kind, at, _ in written)
        if starts[job, attempt, rank] > 1:
            yield f"attempt {attempt} of job {job} ran twice"
        for resource in f"rank {rank} of job {job}", *(f"GPU {gpu}" for gpu in written[0][2]):
            spans[resource].append((written[0][1], written[-1][1], job, attempt))
    for resource, used in spans.items():
        for earlier, later in pairwise(sorted(used)):
            if later[0] < earlier[1]:
                yield f"{resource} was in two attempts at once: {earlier} and {later}"


def has_one_gpu(user, jobs, notes, promises):
    """A pause by the system frees her quota at once, and is none of her doing."""
    attempts = ((job["id"], each) for job in jobs if job["user"]["username"] == user for each in job["attempts"])
    own = {(id, each["number"]): each for id, each in attempts if not may_have_been_paused(each, promises)}
    spans = sorted((written[0][1], written[-1][1], key) for key, written in notes.items() if key[:2] in own)
    for a, b in pairwise(spans):
        if b[0] < a[1]:
            yield f"{user} ran on two GPUs at once: {a} and {b}, the first as {own[a[2][:2]]}"


def may_have_been_paused(attempt, promises):
    """Its time limit, or a restore, can hide that the system had paused it."""
    is_hidden = attempt["endedBy"] in ("TIME_LIMIT", "RESTORED")
    span = seconds(attempt["createdAt"]), seconds(attempt["releasedAt"])
    return was_paused(attempt) or (is_hidden and touches(promises.clearings, *span))


def limits_held(jobs, changes, first_limit, borrow_limit, restores):
    held = defaultdict(list)
    for job in jobs:
        for attempt in job["attempts"]:
            span = seconds(attempt["createdAt"]), seconds(attempt["endedAt"]), job["gpus"]
            if touches(restores, *span[:2]):
                continue
            held[job["user"]["username"], 0].append(span)
            held[job["team"]["key"], borrow_limit].append(span)
    for (scope, extra), spans in held.items():
        history = [(first_limit, 0, 0), *(change[1:] for change in changes if change[0] == scope)]
        for at, _, _ in spans:
            # A limit may be in force from when it was sent until a later one was acknowledged.
            possible = [
                limit
                for position, (limit, sent_at, _) in enumerate(history)
                if sent_at
                <= at
                <= min((acknowledged for _, _, acknowledged in history[position + 1 :]), default=math.inf)
            ]
            used = sum(gpus for start, end, gpus in spans if start <= at < end)
            if used > max(possible) + extra:
                yield f"{scope} held {used} GPUs at {at}, past its limit of {max(possible) + extra}"


def was_paused(attempt):
    return attempt["endedBy"] in SYSTEM_PAUSES or "before the pause" in (attempt["message"] or "")


def ledger_matches(jobs, notes, bill, promises, free_grace_seconds):
    attempts = {(job["id"], attempt["number"]): (job, attempt) for job in jobs for attempt in job["attempts"]}
    written, restores = defaultdict(list), promises.restores
    for (job, number, *_), lines in notes.items():
        written[job, number] += lines
    for key in written.keys() - attempts.keys():
        if not touches(restores, written[key][0][1], written[key][0][1]):
            yield f"attempt {key} ran, and is not in the ledger"
    for key, (job, attempt) in attempts.items():
        times, ends = [at for _, at, _ in written[key]], sum(kind == "end" for kind, _, _ in written[key])
        is_undone = touches(
            restores, min([seconds(attempt["createdAt"]), *times]), max([seconds(attempt["endedAt"]), *times])
        )
        # A command that leaves its work in the background has succeeded, whatever becomes of that.
        is_success = (attempt["endedBy"], job["state"]) == ("FINISHED", "SUCCEEDED") and "background" not in job["name"]
        if is_success and (not ends or (ends != len(attempt["shares"]) and not is_undone)):
            yield f"job {job['id']} succeeded with its work unfinished: {job}"
        if not is_undone:
            yield from (
                f"attempt {key} {fault}: {attempt}, {times}"
                for fault in _misbilled(attempt, times, promises, free_grace_seconds)
            )
    metered = sum(
        job["gpus"] * (seconds(attempt["endedAt"]) - seconds(attempt["startedAt"]))
        for job, attempt in attempts.values()
        if attempt["startedAt"]
    )
    # The price is one unit of the currency for each GPU-second.
    if abs(bill / 1e6 - metered) > 0.01:
        yield f"the bill is {bill / 1e6}, for {metered} GPU-seconds"


def _misbilled(attempt, times, promises, free_grace_seconds):
    start, end = seconds(attempt["startedAt"]), seconds(attempt["endedAt"])
    # One that is cancelled as its supervisor is killed is lost all the same. Either ends when it was last seen.
    was_lost = attempt["endedBy"] == "LOST" or "supervisor was killed" in (attempt["message"] or "")
    if start is None:
        if times and min(times) < end and not was_lost:
            yield "ran unmetered"
        return
    if times and touches(promises.clock_steps, seconds(attempt["createdAt"]), seconds(attempt["releasedAt"])):
        # A start that is heard of only after the clock was set has no true place in time, but its length is true.
        start, end = (min(times), min(times) + end - start)
    # One that reaches its time limit during a pause by the system keeps the free grace of that pause.
    was_cleared = attempt["endedBy"] == "TIME_LIMIT" and touches(promises.clearings, start, end)
    unmetered = max(times, default=end) - end - (free_grace_seconds if was_cleared else 0)
    if unmetered > 0.05 and not (was_lost or was_paused(attempt)):
        yield "ran on unmetered"
    if end > max([start, *times]) + SLACK_SECONDS:
        yield "is billed for time that it did not run"
    if times and abs(start - min(times)) > SLACK_SECONDS:
        yield "is metered from another time than it began"
