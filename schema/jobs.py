"""Jobs, and pages of them."""

from typing import Annotated

import strawberry

from policy.billing.pricing import job_amount, time_by_price
from policy.model.jobs import EndedBy, JobState
from policy.model.units import SECOND
from policy.scheduling.preemption.cost import time_at_risk_us
from policy.scheduling.preemption.victims import reclaimable_from
from policy.scheduling.recent_use import NO_TEAM
from policy.scheduling.tally import user_scope
from schema.arrays import JobArray, JobDependency
from schema.attempts import Attempt
from schema.base import Micros, PageInfo, Time, about, arg, filled_from, object_type, publish_enum, resolver, time_of
from schema.context import Context, Info
from schema.forecasts import StartForecast
from schema.launches import JobLaunch
from schema.reasons import GateReason, gate_reasons
from schema.sharing import JobStanding, Standing, Turn
from schema.teams import Team
from schema.users import User
from schema.utilisation import JobGpuUse, gpu_use_of
from services.billing import prices
from services.core.job_records import JobRecord, reason_from_json
from services.core.turns import take_large_turn
from services.jobs import queue
from services.jobs.control import JobAction, applies
from services.jobs.logs import tail_of_logs

LOG_PATH = "/files/jobs/{id}/log"
FILES_PATH = "/files/jobs/{id}/files"

publish_enum(JobState, "A queued job has been admitted: waiting is not a failure.")
publish_enum(JobAction, "What a person can do to a job.")


@object_type
class JobControl:
    """A pause, resumption or cancellation of a job."""

    action: JobAction = about("What was done.")
    at: Time = about("When.")
    by: str | None = about("Who did it. Null where the server set the job aside after a fault.")


@object_type
class PricedTime:
    """The part of a job's metered time that had one price."""

    price_per_hour: Micros = about("For all its GPUs together.")
    seconds: float = about("How long it ran at that price.")


@object_type
class Job:
    """A command, and the GPUs that it needs."""

    record: strawberry.Private[JobRecord]
    id: strawberry.ID = about("Ids rise in the order of submission.")
    name: str = about("Chosen by the submitter; by default its program and script. A task's ends in its index.")
    state: JobState = about("Where it is in its life.")
    gpus: int = about("Its GPUs, on all nodes together.")
    nodes: int | None = about("The number of nodes, if it asked for one.")
    cpus: float | None = about("On each node, if it or its profile asked. Its attempts say what it was given.")
    memory_gb: float | None = about("The same for memory.")
    series: str = about("The kind of GPU.")
    profile: str = about("The profile that it asked for.")
    project: str = about("Its project's name.")
    labels: list[str] = about("Tags by which jobs can be found together.")
    no_borrow: bool = about("Whether it starts only within its team's guarantee.")
    resumable: bool = about("Whether it continues from its own checkpoint, and so may go ahead and give way later.")
    checkpoint_at: Time | None = about("When it last touched ALLOT_CHECKPOINT_FILE.")
    saves_on_signal: bool = about("Whether it reported a checkpoint after it was last told to stop, and then exited.")
    wait_for_quota: bool = about("Whether it was to be queued, not refused, at a personal limit.")
    interactive: bool = about("Whether it ends when nobody uses it, and never starts again by itself.")
    begin_at: Time | None = about("It does not start before this.")
    array_index: int | None = about("For a task of an array: its ALLOT_ARRAY_INDEX.")
    run_dir_of: strawberry.ID | None = about("The job whose run directory it has, if not its own.")
    submitted_at: Time = about("When it was admitted.")
    ended_at: Time | None = about("When it finished.")
    paused_by: EndedBy | None = about("While PAUSED: why.")
    auto_resume: bool = about("While PAUSED: whether it returns to the queue by itself once its GPUs are released.")
    imported_id: str | None = about("For imported history: its id in the file.")

    @classmethod
    def of(cls, record: JobRecord) -> "Job":
        """Its plain fields are the record's, and are looked up only if they are asked for."""
        job = object.__new__(cls)
        job.record = record
        return job

    def __getattr__(self, name: str) -> object:
        return getattr(self.record, name)

    @resolver
    def user(self, info: Info) -> User:
        """Its submitter."""
        return User.named(info.context.config, self.record.username)

    @resolver
    def team(self, info: Info) -> Team | None:
        """The team that pays, as it was at submission."""
        return Team.keyed(info.context.config, self.record.team)

    @resolver
    def array(self) -> JobArray | None:
        """The array or sweep that it is part of."""
        return JobArray.of(self.record)

    @resolver
    def after(self) -> list[JobDependency]:
        """What it was to wait for."""
        return list(map(JobDependency.of, self.record.after))

    @resolver
    def gate_reasons(self, info: Info) -> list[GateReason]:
        """Every gate that blocks it. Empty unless it is QUEUED, and in the moment before it starts."""
        if self.state is not JobState.QUEUED:
            return []
        return gate_reasons(
            queue.reasons_for(info.context.cluster, self.record.id), info.context.caller, self.record.username
        )

    @resolver
    def queue_place(self, info: Info) -> int | None:
        """While QUEUED: its place in its series' queue, from 1. Jobs that can start pass those that cannot.

        Null while it waits for other jobs, for its time to begin or for its array's throttle.
        """
        cluster = info.context.cluster
        live = cluster.snapshot.jobs.get(self.record.id)
        is_in_queue = live and live.state is JobState.QUEUED and not live.is_deferred
        return cluster.current_plan().order.place(live) if live and is_in_queue else None

    @resolver
    def standing(self, info: Info) -> JobStanding | None:
        """Until it has finished, under fair share: what decides its place."""
        cluster, job = info.context.cluster, self.record
        if job.is_finished or (user := Standing.of(cluster, user_scope(job.username), job.username)) is None:
            return None
        teams = (Standing.of(cluster, team, team) for team in job.team_path or (NO_TEAM,))
        return JobStanding(teams=list(filter(None, teams)), user=user)

    @resolver
    def turn(self, info: Info) -> Turn | None:
        """Until it has finished, where turns are taken."""
        snapshot = info.context.cluster.snapshot
        return Turn.of(snapshot, snapshot.jobs.get(self.record.id), info.context.cluster.now())

    @resolver
    def at_risk_seconds(self, info: Info) -> float | None:
        """While RUNNING: how much of this attempt it would repeat if it were paused now, by what it has reported."""
        cluster = info.context.cluster
        live = cluster.snapshot.jobs.get(self.record.id)
        is_running = live and live.state is JobState.RUNNING
        return time_at_risk_us(cluster.snapshot, live, cluster.now()) / SECOND if live and is_running else None

    @resolver
    async def forecast(self, info: Info) -> StartForecast | None:
        """While it is QUEUED, or PAUSED with autoResume: when it is expected to start."""
        live = info.context.cluster.snapshot.jobs.get(self.record.id)
        if live is None or not (self.state is JobState.QUEUED or self.auto_resume):
            return None
        expected = await info.context.services.forecasts.of_waiting(live)
        return StartForecast.of(expected, info.context.config.settings) if expected else None

    @resolver
    def overlooked_reasons(self, info: Info) -> list[GateReason]:
        """What would have refused or held it, had quotas been enforced."""
        return gate_reasons(
            map(reason_from_json, self.record.overlooked or ()), info.context.caller, self.record.username
        )

    @resolver
    def attempts(self, info: Info) -> list[Attempt]:
        """Its runs, earliest first."""
        may_read = info.context.caller.may_read(self.record)
        return [Attempt.of(attempt, may_read=may_read) for attempt in self.record.attempts]

    @resolver
    def message(self, info: Info) -> str | None:
        """How it ended, where there is more to say than its exit code. For a caller who may read its logs."""
        return self.record.message if info.context.caller.may_read(self.record) else None

    @resolver
    def exit_code(self) -> int | None:
        """That of its last attempt, once it has finished."""
        return self.record.attempts[-1].exit_code if self.record.is_finished and self.record.attempts else None

    @resolver
    def gpu_seconds(self, info: Info) -> float:
        """GPUs times metered seconds, so far."""
        return self.record.gpu_us(info.context.cluster.now()) / SECOND

    @resolver
    def amount(self, info: Info) -> Micros | None:
        """Its cost so far. Null where its series has no price, or the caller may not see it."""
        job, context = self.record, info.context
        rates = context.config.rates.get(job.series)
        if not rates or not context.caller.may_see_cost(job):
            return None
        return Micros(job_amount(rates, job.gpus, job.spans(context.cluster.now())))

    @resolver
    async def gpu_use(self, info: Info) -> JobGpuUse | None:
        """How busy it has kept its GPUs. Null where nothing was measured."""
        return await gpu_use_of(info.context, self.record)

    @resolver
    def price_per_hour(self, info: Info) -> Micros | None:
        """What all its GPUs cost for an hour at today's price. Null as for amount."""
        return price_per_hour(info.context, self.record)

    @resolver
    def priced_time(self, info: Info) -> list[PricedTime]:
        """What its amount is made of, earliest price first. Empty where the amount is null."""
        job, context = self.record, info.context
        rates = context.config.rates.get(job.series, ()) if context.caller.may_see_cost(job) else ()
        parts = time_by_price(rates, job.spans(context.cluster.now()))
        return [PricedTime(price_per_hour=Micros(price * job.gpus), seconds=us / SECOND) for price, us in parts.items()]

    @resolver
    async def controls(self, info: Info) -> list[JobControl]:
        """Who paused, resumed or cancelled it, earliest first."""
        return [filled_from(each, JobControl) for each in await info.context.controls.load(self.record.id)]

    @resolver
    def time_limit_seconds(self) -> float | None:
        """How long it may run, over all attempts."""
        return None if self.record.time_limit_us is None else self.record.time_limit_us / SECOND

    @resolver
    def grace_seconds(self, info: Info) -> float:
        """How long it has between SIGTERM and SIGKILL."""
        own = self.record.grace_us
        return (info.context.config.settings.grace_period_us if own is None else own) / SECOND

    @resolver
    def reclaimable_from(self, info: Info) -> Time | None:
        """While it runs and its team is borrowing: from when it can be paused for another team. Otherwise null."""
        snapshot = info.context.cluster.snapshot
        live = snapshot.jobs.get(self.record.id)
        return time_of(reclaimable_from(snapshot, live, info.context.cluster.now())) if live else None

    @resolver
    def retry_of(self) -> strawberry.ID | None:
        """The id of the job of which this is a retry."""
        return None if self.record.retry_of is None else strawberry.ID(str(self.record.retry_of))

    @resolver
    def actions(self, info: Info) -> list[JobAction]:
        """What the caller may do to it now."""
        may = info.context.caller.may_control(self.record)
        return [action for action in JobAction if may and applies(action, self.record)]

    @resolver
    async def launch(self, info: Info) -> JobLaunch | None:
        """Its command. Null for imported history, and for a caller who may not read it."""
        if self.record.imported_id is not None or not info.context.caller.may_read(self.record):
            return None
        await take_large_turn()
        return JobLaunch.of(await info.context.programs.load(self.record.id), info.context.cluster)

    @resolver
    def log_path(self, info: Info) -> str | None:
        """Where on this server to GET all its output, with the same token or cookie. Null as for logs."""
        return LOG_PATH.format(id=self.id) if info.context.caller.may_read(self.record) else None

    @resolver
    def files_path(self, info: Info) -> str | None:
        """For its submitter: where to GET its run directory as a tar file or, with ?path=, a part of it."""
        is_own = info.context.caller.acts_as(self.record.username) and self.record.imported_id is None
        return FILES_PATH.format(id=self.id) if is_own else None

    @resolver
    async def logs(self, info: Info, tail: Annotated[int, arg("How many lines, within 2 MB.")] = 200) -> str | None:
        """The last lines of output, across attempts. Null for a caller who may not read them."""
        return await tail_of_logs(info.context.caller, self.record, tail)


def price_per_hour(context: Context, job: JobRecord) -> Micros | None:
    price = prices.price_per_hour(context.config, job.series, job.gpus, context.cluster.now())
    return Micros(price) if price is not None and context.caller.may_see_cost(job) else None


async def load_job(context: Context, id: int | None) -> Job | None:
    record = None if id is None else await context.jobs.load(id)
    return Job.of(record) if record else None


@object_type
class JobConnection:
    """A page of jobs."""

    wanted: strawberry.Private[queue.JobFilter]
    nodes: list[Job] = about("The jobs.")
    page_info: PageInfo = about("Where the page lies.")

    @resolver
    async def total_count(self, info: Info) -> int:
        """How many jobs match, on all pages."""
        return await queue.count_jobs(info.context.cluster, self.wanted)
