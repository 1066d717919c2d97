"""A turn, taken on a real server with any backend."""

from tests.support.server import JOB
from tests.support.waiting import until

# The shell reports a checkpoint as it starts, and another when it is told to stop.
REPORTING = [
    "sh",
    "-c",
    """[ -f saved ] && echo resumed && exit
    trap 'sleep 0.1; touch saved "$ALLOT_CHECKPOINT_FILE"; exit' TERM
    touch "$ALLOT_CHECKPOINT_FILE"; (echo ready; exec sleep 600) & wait""",
]
_FIELDS = f"{JOB} checkpointAt savesOnSignal atRiskSeconds turn {{ seconds yields endsAt }}"


def take_a_turn(server, user, project, gpus, profile="test"):
    """Two such jobs must not fit together, and one must be beyond its team's guarantee."""
    server.apply("settings: {turn: 1s}")
    try:
        first = server.submit(user, project, gpus, REPORTING, profile, resumable=True, waitForQuota=True)
        server.await_output(first, "ready")
        running = until("its report", lambda: (job := server.job(first, fields=_FIELDS))["checkpointAt"] and job)
        assert running["turn"]["seconds"] == 1
        assert running["turn"]["endsAt"] > running["attempts"][0]["startedAt"]
        assert 0 <= running["atRiskSeconds"] <= running["gpuSeconds"] / gpus + 1
        assert "Work at risk" in server.cli("why", first).stdout
        second = server.submit(user, project, gpus, ["true"], profile, resumable=True, waitForQuota=True)
        server.reach(first, "SUCCEEDED")
    finally:
        server.apply("settings: {turn: off}")
    done, (taken,) = server.job(first, fields=_FIELDS), server.job(second)["attempts"]
    yielded, resumed = done["attempts"]
    assert (yielded["endedBy"], yielded["reclaimedFor"], done["savesOnSignal"]) == ("YIELDED", None, True)
    assert yielded["endedAt"] < done["checkpointAt"] < taken["startedAt"] < resumed["startedAt"]
    told = [each["message"] for each in server.ask(user, "{ myNotifications { nodes { message } } }")["nodes"]]
    assert any(f"gave way to job {second}" in text and "last reported a checkpoint" in text for text in told)
