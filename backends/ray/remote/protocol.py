"""What the server asks of a runner, and what the runner tells it through the Ray job's log."""

from typing import Any, TypedDict

PREFIX = "@allotment "
"""Starts each line that holds an Event. The log's other lines are Ray's own."""

HEARTBEAT_SECONDS = 2
ORPHAN_SECONDS = 60
"""A rank whose runner has been silent for this long kills its command, since Ray does not if the head has died."""
SAMPLE_SECONDS = 5
READINGS_SECONDS = 10
NVML_TIMEOUT_SECONDS = 20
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
    in_pods: bool
    """The Ray cluster is the attempt's own, and the log is a file on the run root."""
    bundles: list[Bundle]
    grace_us: int
    time_left_us: int | None
    start_by: int
    """After this instant the command is not started, since the server will have given the attempt up."""
    account: Any
    """As in a local order, and so are the limits. Without one, the command runs as Ray's account."""
    limits: list[Any]


class Sample(TypedDict):
    """Of one rank's GPUs."""

    readings: list[list[int] | None]
    """As gpu_probe.py gives them."""
    faults: list[list[Any]]
    """Each is the GPU's index on the node or None, the name of a `FaultKind`, and what was seen."""


class Event(TypedDict, total=False):
    """A piece of the job's output; or how its GPUs were at `read_at`; or else all that is known of the attempt."""

    output: str
    """Bytes that are not UTF-8 are escaped as surrogates."""
    read_at: int
    readings: list[list[list[int] | None]]
    """Each rank's."""
    faults: list[list[Any]]
    """As in a Sample, after the rank. In the last event, those of an attempt that failed or could not start."""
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
