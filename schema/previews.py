"""A change that is not saved yet, and what it would do to the live queue; and the report on soft mode."""

from policy.model.jobs import EndedBy
from policy.model.reasons import GateCode
from schema.base import Micros, Time, about, filled_from, input_type, object_type
from schema.hardware import SeriesInput
from schema.jobs import Job
from schema.quotas import QuotaInput
from schema.reasons import GateReason
from schema.settings import SettingsInput
from services.planning import soft_mode


@input_type
class TeamQuotaChange:
    """As for setTeamQuota."""

    team: str = about("The team's key.")
    quota: QuotaInput | None = about("What to change. Null removes the quota.", default=None)


@input_type
class UserQuotaChange:
    """As for setUserQuota."""

    username: str = about("The account's name.")
    quota: QuotaInput | None = about("What to change. Null removes the quota.", default=None)


@input_type
class TeamBudgetChange:
    """As for setTeamBudget."""

    team: str = about("The team's key.")
    budget: Micros | None = about("For each month. Null removes it.", default=None)


@input_type
class SeriesChange:
    """As for updateSeries."""

    id: str = about("The series' id.")
    input: SeriesInput = about("What to change.")


@input_type
class DrainPlace:
    """With neither field, the whole cluster."""

    series: str | None = about("A series' id.", default=None)
    node: str | None = about("A node's name.", default=None)


@input_type
class ChangeInput:
    """A change of the configuration. The parts that are given are applied in this order."""

    cluster_file: str | None = about("As for applyClusterFile.", default=None)
    settings: SettingsInput | None = about("As for updateSettings.", default=None)
    team_quota: TeamQuotaChange | None = about("A team's quota.", default=None)
    user_quota: UserQuotaChange | None = about("A personal quota.", default=None)
    team_budget: TeamBudgetChange | None = about("A team's monthly budget.", default=None)
    series: SeriesChange | None = about("A series' nodes or time windows.", default=None)
    start_drain: DrainPlace | None = about("A place to drain.", default=None)
    end_drain: DrainPlace | None = about("A drain to end.", default=None)


@object_type
class PreviewedStart:
    """A job that would start."""

    job: Job = about("The job, as it is now.")
    after_reclaim: bool = about("Whether GPUs would be held for it until the jobs on them have stopped.")


@object_type
class PreviewedPause:
    """A job that would be paused."""

    job: Job = about("The job, as it is now.")
    paused_by: EndedBy = about("RECLAIMED, YIELDED, MOVED, WINDOW, DRAINED or BOOKED.")
    reclaimed_for: str | None = about("With RECLAIMED: the key of the team that would get the GPUs.")
    at: Time | None = about("Among laterPauses: when, if nothing is submitted and jobs run to their time limits.")


@object_type
class PreviewedExcess:
    """A job that would go on running, over a limit on GPUs or jobs that it is within now."""

    job: Job = about("The job, as it is now.")
    reclaimable: bool = about("Whether its GPUs would count as borrowed, so that another team could have it paused.")


@object_type
class PreviewedWait:
    """A queued job that would go on waiting."""

    job: Job = about("The job, as it is now.")
    reasons: list[GateReason] = about("What it would wait for.")
    newly_held: bool = about("Whether a limit, window or drain that does not hold it now would.")


@object_type
class ChangePreview:
    """What the scheduler would do. Each list has at most 100 jobs, and a count of all."""

    starts: list[PreviewedStart] = about("In the order in which they would start.")
    start_count: int = about("How many would start.")
    pauses: list[PreviewedPause] = about("In the order in which they would be paused.")
    pause_count: int = about("How many would be paused at once.")
    later_pauses: list[PreviewedPause] = about("Running jobs that it would have paused within a week, earliest first.")
    later_pause_count: int = about("How many would be paused later.")
    looked_ahead_to: Time | None = about("Set if the queue is too busy to look a week ahead: how far laterPauses goes.")
    over_limit: list[PreviewedExcess] = about("By id.")
    over_limit_count: int = about("How many would run on over a limit.")
    waits: list[PreviewedWait] = about("The newly held first, then in queue order.")
    wait_count: int = about("How many of the queued jobs would go on waiting.")
    newly_held_count: int = about("How many of those would be newly held.")


@object_type
class SoftModeLine:
    """Jobs that met a limit which was not enforced. Fields that a list is not grouped by are null."""

    username: str | None = about("The submitter.")
    team_key: str | None = about("The team that paid.")
    code: GateCode | None = about("The kind of limit.")
    limit_team_key: str | None = about("The team whose limit it is. Null for a personal one.")
    series: str | None = about("The series, for a limit on only one.")
    refused: int = about("Jobs that would have been refused.")
    held: int = about("Other jobs, which would have had to wait.")
    last_at: Time = about("When the latest of them was submitted.")

    @classmethod
    def of(cls, line: soft_mode.SoftModeLine) -> "SoftModeLine":
        return filled_from(line, cls, team_key=line.team, limit_team_key=line.limit_team)


@object_type
class SoftModeReport:
    """What would have been refused or held while enforcement was off. Each list has the 500 lines with most jobs."""

    refused: int = about("Jobs that would have been refused.")
    held: int = about("Other jobs, which would have had to wait.")
    by_user: list[SoftModeLine] = about("A line for each submitter.")
    by_team: list[SoftModeLine] = about("A line for each team that paid.")
    by_limit: list[SoftModeLine] = about("A line for each limit. A job counts under each that it met.")
    lines: list[SoftModeLine] = about("A line for each submitter, team and limit.")

    @classmethod
    def of(cls, report: soft_mode.SoftModeReport) -> "SoftModeReport":
        return cls(
            refused=report.refused,
            held=report.held,
            by_user=list(map(SoftModeLine.of, report.by_user)),
            by_team=list(map(SoftModeLine.of, report.by_team)),
            by_limit=list(map(SoftModeLine.of, report.by_limit)),
            lines=list(map(SoftModeLine.of, report.lines)),
        )
