"""Reasons in plain English."""

from policy.model.config import Settings
from policy.model.reasons import GateCode, GateDetail, Reason, Remedy, WaitCause
from policy.model.text import count
from policy.model.units import Instant, format_cents, to_datetime

PERSONAL_LIMITS = {
    GateCode.CONCURRENT_GPUS: "GPUs",
    GateCode.CONCURRENT_JOBS: "jobs",
    GateCode.DAILY_GPU_HOURS: "GPU-hours a day",
    GateCode.STORAGE: "storage",
}
_REMEDIES = {
    Remedy.WAIT: "It will start by itself.",
    Remedy.WAIT_FOR_QUOTA: "Try again then, or submit with --wait-for-quota to queue it.",
    Remedy.REQUEST_QUOTA: "Ask an admin for quota, with `allot approvals request`.",
    Remedy.REQUEST_EXCEPTION: "Wait, or ask for an exception with `allot approvals request`.",
    Remedy.CLEAN: "Free some space with `allot clean`.",
    Remedy.CHANGE_JOB: "Submit it in another shape or on another profile.",
    Remedy.ASK_ADMIN: "Ask an admin.",
}
_IF_WAITING_IS_NOT_ENOUGH = {
    Remedy.WAIT: "",
    Remedy.REQUEST_EXCEPTION: "Waiting is not enough. Ask for an exception with `allot approvals request`.",
}
_CAUSES = {
    WaitCause.RESERVED: "Job {job} has waited long, and has reserved them.",
    WaitCause.CLAIMED: "Job {job} is within its guarantee and will soon reclaim, so no borrower starts in its way.",
    WaitCause.RESERVING: "It has waited long, so GPUs are reserved for it as they come free.",
    WaitCause.OVER_GUARANTEE: "Its team would be over its guarantee with this job, so it cannot reclaim.",
    WaitCause.NO_GUARANTEE: "No guarantee covers it, so it cannot reclaim.",
    WaitCause.NO_VICTIMS: "It is within its guarantee, but pausing the borrowers that it may would not make room.",
    WaitCause.NO_BORROW_JOBS: "Jobs that never borrow are in its way, and those are not reclaimed.",
    WaitCause.AWAITS_TURN: "It can take a turn at {when}, when enough borrowers have had theirs.",
    WaitCause.HAD_ITS_TURN: "It has run before, so jobs that are due a turn go first.",
    WaitCause.WOULD_NOT_YIELD: "It could take a turn if it were resumable, or had a time limit within one turn.",
    WaitCause.TOO_LONG: "It could take a turn if it had a time limit within one turn.",
}


def local_time(instant: Instant, settings: Settings) -> str:
    return f"{to_datetime(instant).astimezone(settings.zone):%Y-%m-%d %H:%M} {settings.timezone}"


def explain(reason: Reason, settings: Settings, *, with_numbers: bool = True, can_wait: bool = True) -> str:
    """What blocks the job, when it clears and what can be done. `can_wait` is about all of the job's reasons."""
    if reason.detail is GateDetail.NEVER:
        return f"{describe(reason, settings)} Retry what went wrong, and then this job."
    remedy = (_REMEDIES if can_wait else _REMEDIES | _IF_WAITING_IS_NOT_ENOUGH)[reason.remedy]
    return f"{describe(reason, settings, with_numbers=with_numbers)} {remedy}".rstrip()


def describe(reason: Reason, settings: Settings, *, with_numbers: bool = True) -> str:
    """The same without the remedy."""
    inner, owner = reason.inner or reason, f"Team {reason.team}" if reason.team else "The submitter"
    gpus = f"{inner.series} GPU" if inner.series else "GPU"
    when = inner.clears_at and local_time(inner.clears_at, settings)
    needs = f"this job needs {inner.requested}"
    until_one_ends = "" if (inner.requested or 1) > (inner.limit or 0) else " It clears when a job ends."
    begins = inner.begins_at and local_time(inner.begins_at, settings)
    if begins and inner.code not in (GateCode.BOOKED, GateCode.MAINTENANCE):
        unbooked = reason._replace(inner=inner._replace(begins_at=None))
        return f"{describe(unbooked, settings)} From {begins}, jobs that fit in its booking pass this limit."
    if reason.code in PERSONAL_LIMITS and not with_numbers:
        return f"The submitter is at their limit on {PERSONAL_LIMITS[reason.code]}." + (
            f" It clears at {when}." if when else ""
        )
    match inner.code:
        case GateCode.NO_QUOTA:
            return "The submitter has no quota."
        case GateCode.ACCOUNT_DISABLED:
            return "The submitter's account is disabled."
        case GateCode.SUBMITTER_IS_AUDITOR:
            return "The submitter is now an auditor, and an auditor's jobs do not start."
        case GateCode.NOT_A_MEMBER:
            return f"The submitter may no longer submit for team {inner.note}, which would pay."
        case GateCode.NOT_SCHEDULING:
            return f"No job can start at present. {inner.note}"
        case GateCode.CONCURRENT_GPUS if inner.detail is GateDetail.HELD:
            use = f"{owner} is using {inner.used} of {count(inner.limit, gpus)}"
            return f"{use}; {needs}, and the room that is left is held for job {inner.held_for}, which goes first."
        case GateCode.CONCURRENT_GPUS if inner.detail is GateDetail.NO_BORROW:
            guarantee = count(inner.limit, gpus)
            return f"{owner} is guaranteed {guarantee} and is using {inner.used}; {needs} and may not borrow."
        case GateCode.CONCURRENT_GPUS:
            return f"{owner} may use {count(inner.limit, gpus)} and is using {inner.used}; {needs}.{until_one_ends}"
        case GateCode.BORROW_LIMIT:
            ceiling = count(inner.limit, gpus)
            return f"{owner} may use {ceiling} with borrowing and is using {inner.used}; {needs}.{until_one_ends}"
        case GateCode.CONCURRENT_JOBS:
            return f"{owner} may have {count(inner.limit, 'job')} at once and has {inner.used}.{until_one_ends}"
        case GateCode.DAILY_GPU_HOURS:
            used, limit = count(inner.used, f"{gpus}-hour"), count(inner.limit, "hour")
            return f"{owner} has used {used} today, of {limit} a day. It clears at {when}."
        case GateCode.STORAGE:
            used = f"{inner.used:.3g} GB"
            return f"The submitter's run directories and logs hold {used}, and the limit is {inner.limit:g} GB."
        case GateCode.MONTHLY_BUDGET | GateCode.GRANT:
            spent, budget = (format_cents(int(amount or 0)) for amount in (inner.used, inner.limit))
            amounts = f" ({spent} of {budget} {settings.currency})" if with_numbers else ""
            if inner.code is GateCode.GRANT:
                return f"The grant {inner.note} is spent{amounts}. It binds until {when}."
            return f"{owner} has spent its monthly budget{amounts}." + (f" It clears at {when}." if when else "")
        case GateCode.MEMBER_GPUS:
            use = f"{owner} lets the submitter use {count(inner.limit, 'GPU')}, and they are using {inner.used}"
            if inner.detail is GateDetail.HELD:
                return f"{use}; {needs}, and the room that is left is held for job {inner.held_for}, which goes first."
            return f"{use}; {needs}.{until_one_ends}"
        case GateCode.BOOKED:
            booked = f"Team {inner.note} has booked {count(inner.limit, gpus)}"
            if begins:
                return f"{booked} from {begins} until {when}, and this job could not be gone or paused in time."
            return f"{booked} until {when}, and those that are free are kept for it."
        case GateCode.PROFILE_NOT_ALLOWED:
            return f"The submitter's quota does not allow the profile {inner.note}."
        case GateCode.TOO_LARGE if inner.detail:
            amount = count(inner.limit, "CPU") if inner.detail is GateDetail.CPUS else f"{inner.limit:,g} GB of memory"
            half = "" if inner.requested else " A job with no GPU may take half of a node."
            return f"The nodes of {inner.series} can give it at most {amount} each.{half}"
        case GateCode.TOO_LARGE if not inner.requested:
            return f"{inner.series} has too few nodes for it."
        case GateCode.TOO_LARGE:
            wanted, total = count(inner.requested, "GPU"), count(inner.limit, "GPU")
            return f"The nodes of {inner.series} ({total} in all) cannot hold {wanted} in equal shares as asked."
        case GateCode.TIME_WINDOW:
            return f"{inner.series} is outside its time windows, and opens at {when}."
        case GateCode.MAINTENANCE:
            return _maintenance(inner, begins or "", when or "")
        case GateCode.CAPACITY:
            causes = (_CAUSES[cause].format(job=inner.held_for, when=when) for cause in inner.causes)
            return " ".join([_shortage(inner, when or ""), *causes])
        case GateCode.DEPENDENCY:
            return _dependency(inner)
        case GateCode.BEGIN_TIME:
            return f"It was asked not to begin before {when}."
        case GateCode.ARRAY_THROTTLE:
            return f"Its array lets {count(inner.limit, 'task')} go at once, and others are ahead of it."
        case GateCode.TEAM_QUOTA:
            raise ValueError("TEAM_QUOTA only wraps the reason of another limit.")


def _maintenance(reason: Reason, begins: str, when: str) -> str:
    nodes, note = f"The {reason.series} nodes that it needs", reason.note or ""
    note += "." * note[-1:].isalnum()
    if reason.detail is GateDetail.CORDONED:
        return f"{reason.series} GPUs that it could use are cordoned until an admin lifts that: {note}"
    if begins:
        span = f"from {begins} until {when}" if when else f"from {begins}"
        advice = "Until a grace period before that, a job starts there if it is resumable or short enough."
        return f"{nodes} have maintenance {span}, and it could not be gone or paused by then: {note} {advice}"
    return f"{nodes} are drained, and it waits until {when or 'that ends'}: {note}"


def _dependency(reason: Reason) -> str:
    named = ", ".join(f"all of array {each.id}" if each.is_array else f"job {each.id}" for each in reason.awaited)
    if more := int(reason.used or 0) - len(reason.awaited):
        named += f" and {more:,} more"
    if reason.detail is GateDetail.NEVER:
        return f"It can never start: it needs {named} to succeed, which did not happen."
    return f"It waits for {named} to {'succeed' if reason.detail is GateDetail.AFTER_SUCCESS else 'end'}."


def _shortage(reason: Reason, when: str) -> str:
    wanted = count(reason.requested, f"{reason.series} GPU")
    free = f"{int((reason.limit or 0) - (reason.used or 0))} of {reason.limit}"
    match reason.detail:
        case GateDetail.CPUS | GateDetail.MEMORY:
            lacking = "too few CPUs" if reason.detail is GateDetail.CPUS else "too little memory"
            if not reason.requested:
                return f"The {reason.series} nodes have {lacking} to spare for a job with no GPU."
            return f"It needs {wanted}; {free} are free, but on nodes with {lacking} free."
        case GateDetail.HELD if not reason.requested:
            return f"The CPUs and memory that are free on the {reason.series} nodes are held for another job."
        case GateDetail.NO_FREE_CARDS if not reason.requested:
            return f"Too few {reason.series} nodes are up."
        case GateDetail.RECLAIMING:
            return f"It needs {wanted}, held for it while the jobs on them stop."
        case GateDetail.PROTECTED:
            return f"It needs {wanted}; the jobs that borrowed them cannot be reclaimed until {when}."
        case GateDetail.HELD:
            return f"It needs {wanted}; those that are free are held for another job."
        case GateDetail.SCATTERED:
            return f"It needs {wanted}; {free} are free, but scattered over too many nodes."
        case GateDetail.NO_FREE_CARDS:
            return f"It needs {wanted}; {free} are free."
        case _:
            raise ValueError(f"{reason.detail} is not a kind of shortage.")
