"""What the server asks of a runner, and what the runner tells it through the Ray job's log."""

from typing import Any, TypedDict

PREFIX = "@allotment "
"""Starts each line that holds an Event. The log's other lines are Ray's own."""

HEARTBEAT_SECONDS = 2
NODE_ID_LABEL = "ray.io/node-id"


class Bundle(TypedDict):
    """One node's share."""

    resources: dict[str, float]
    labels: dict[str, str]


class Order(TypedDict):
    submission_id: str
    command: list[str]
    env: dict[str, str]
    run_dir: str
    workdir: str
    output: str | None
    gang: bool
    bundles: list[Bundle]
    grace_us: int
    time_left_us: int | None
    start_by: int
    """After this instant the command is not started, since the server will have given the attempt up."""
    account: Any
    """As in a local order, and so are the limits. Without one, the command runs as Ray's account."""
    limits: list[Any]


class Event(TypedDict, total=False):
    """A piece of the job's output, or else all that is known of the attempt so far."""

    output: str
    """Bytes that are not UTF-8 are escaped as surrogates."""
    sequence: int
    seen_at: int
    started_at: int
    signalled_at: int
    ended_at: int
    exit_code: int
    stopped: bool
    timed_out: bool
    lost: bool
    unfit_ranks: list[int]
    """Those whose nodes are why it could not start."""
    message: str
