"""A job's attempts, and where each ran."""

from backends.interface import Share
from policy.model.jobs import EndedBy
from schema.base import Time, about, filled_from, object_type, publish_enum
from services.core.job_records import AttemptRecord

publish_enum(
    EndedBy,
    "What ended an attempt. FINISHED: the command itself, whatever its exit code. FAULT: the server failed on it."
    " RESTORED: it began, or was stopped, after a backup that was then restored."
    " YIELDED: it gave way, at the end of its turn or as a"
    " guest on reserved GPUs. MOVED: it went to other nodes, to leave GPUs together for another job."
    " CLOSED: its submitter was done with an interactive job. IDLE: nobody used it. UNMET ends only jobs that wait."
    " BOOKED: a team's booking needed its GPUs. NODE_FAULT: its node or a GPU failed, which is not counted against it;"
    " a job that stays PAUSED by it met several such faults in a row. GPUS_IDLE: idleStopAfter paused it.",
)


@object_type
class NodeShare:
    """An attempt's GPUs on one node."""

    node: str = about("The node's name.")
    cards: list[int] = about("The GPUs' indexes. On Ray and Kubernetes only their number matters.")
    cpus: float | None = about("The CPUs that it was given there. Null where the node does not count them.")
    memory_gb: float | None = about("The same for memory.")

    @classmethod
    def of(cls, share: Share) -> "NodeShare":
        return filled_from(share.size, cls, node=share.node, cards=list(share.devices))


@object_type
class Attempt:
    """One run of a job. startedAt to endedAt is the metered time."""

    number: int = about("From 1.")
    created_at: Time = about("When it was given its GPUs.")
    started_at: Time | None = about("When it began to run. Null if it has not, or never did.")
    ended_at: Time | None = about(
        "When its processes were gone or, for a pause by the system, when that began, plus any grace that it used"
        " beyond the free one."
    )
    released_at: Time | None = about("When its processes were gone and its GPUs free.")
    ended_by: EndedBy | None = about("What ended it.")
    exit_code: int | None = about("128 plus the signal's number where a signal ended it.")
    message: str | None = about("What the backend says of it, for a caller who may read the job's logs.")
    reclaimed_for: str | None = about("With RECLAIMED: the key of the team that needed the GPUs.")
    is_guest: bool = about("Whether it started on GPUs that were reserved for another job.")
    shares: list[NodeShare] = about("Where it ran.")

    @classmethod
    def of(cls, record: AttemptRecord, *, may_read: bool) -> "Attempt":
        shares = list(map(NodeShare.of, record.shares))
        return filled_from(record, cls, message=record.message if may_read else None, shares=shares)
