"""Two admins: one closes nodes and books GPUs, and one keeps the books. The clock may be set under either."""

import time
from datetime import UTC, datetime, timedelta

from tests.soak.workload import NODES, TEAMS

_DRAIN = """mutation($node: String, $at: DateTime, $until: DateTime) {
    startDrain(node: $node, note: "Soak", at: $at, until: $until) { node } }"""
_END_DRAIN = "mutation($node: String, $at: DateTime) { endDrain(node: $node, at: $at) }"
_UNCORDON = "mutation($node: String!, $gpu: Int) { uncordon(node: $node, gpu: $gpu) }"
_CORDON = "mutation($node: String!, $gpu: Int) { cordon(node: $node, gpu: $gpu) { node } }"
_BOOK = "mutation($input: BookingInput!) { createBooking(input: $input) { id } }"
_ADJUST = """mutation($team: String, $amount: SignedMicros!, $reason: String!) {
    addAdjustment(team: $team, amount: $amount, reason: $reason, idempotencyKey: $reason) { id } }"""
_CLOSE = "mutation($period: String!) { closeMonth(period: $period) { number } }"
_STATEMENT = "query($period: String) { bill(period: $period) { closed total } }"
_OUT_OF_DATE = "INVALID", "NOT_FOUND"


def _in(workload, seconds):
    return datetime.now(UTC) + timedelta(workload.server.days_off, seconds)


def close_nodes(chance, workload):
    while not workload.stopping.wait(chance.uniform(0, 2)):
        node, soon, later = chance.choice(list(NODES)), _in(workload, 1).isoformat(), _in(workload, 3).isoformat()
        booking = {"team": "grey", "series": "test", "gpus": 6, "startsAt": soon, "endsAt": later}
        query, variables = chance.choice(
            [
                (_CORDON, {"node": node}),
                (_CORDON, {"node": node, "gpu": chance.choice(NODES[node])}),
                (_DRAIN, {"node": node}),
                (_DRAIN, {"node": node, "at": soon, "until": later}),
                (_BOOK, {"input": booking}),
            ]
        )
        sent_at = time.time()
        answer, answered_at = workload.call("admin", query, *_OUT_OF_DATE, **variables), time.time()
        time.sleep(chance.uniform(1, 3))
        if answer and not variables.keys() & {"at", "input"}:
            workload.promises.closures.append((node, variables.get("gpu"), answered_at, time.time()))
        open_everything(workload)
        if query is not _CORDON:
            workload.promises.clearings.append((sent_at, time.time()))


def open_everything(workload):
    """Also what the server has cordoned by itself."""
    for cordon in workload.call("admin", "{ cordons { node gpu } }") or ():
        workload.call("admin", _UNCORDON, *_OUT_OF_DATE, **cordon)
    for planned in "false", "true":
        for drain in workload.call("admin", f"{{ drains(planned: {planned}) {{ node at: since }} }}") or ():
            workload.call("admin", _END_DRAIN, *_OUT_OF_DATE, **drain)
    for booking in (workload.call("admin", "{ bookings { nodes { id } } }") or {}).get("nodes", ()):
        workload.call("admin", "mutation($id: ID!) { cancelBooking(id: $id) { id } }", *_OUT_OF_DATE, **booking)


def keep_books(chance, workload):
    """When the clock goes back, jobs end in the month that was closed."""
    promises, month = workload.promises, f"{datetime.now(UTC):%Y-%m}"
    while not workload.stopping.wait(chance.uniform(0, 2)):
        asked = {"team": chance.choice(list(TEAMS)), "amount": str(chance.choice([-1, 1]) * chance.randint(1, 10**7))}
        reason = f"{chance.getrandbits(48):x}"
        while not (workload.stopping.is_set() or workload.call("admin", _ADJUST, reason=reason, **asked)):
            time.sleep(0.2)
        if not workload.stopping.is_set():
            promises.adjustments[reason] = int(asked["amount"])
        if workload.server.days_off > 31:
            workload.call("admin", _CLOSE, *_OUT_OF_DATE, period=month)
        asked_at = time.time()
        if (bill := workload.call("admin", _STATEMENT, period=month)) and bill["closed"]:
            promises.statements.append((month, bill["total"], asked_at, time.time()))
