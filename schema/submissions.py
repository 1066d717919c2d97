"""What is sent to submit or find jobs, and the answers to a check or a refusal."""

from collections.abc import Mapping
from typing import Any

import strawberry
from strawberry.scalars import JSON
from strawberry.types import get_object_definition
from strawberry.utils.str_converters import to_camel_case

from policy.model.arrays import JobReference, parse_array
from policy.model.errors import Invalid
from policy.model.jobs import JobState
from policy.model.specs import JobSpec, LaunchMode
from policy.model.text import quoted
from policy.model.units import parse_duration
from schema.base import Micros, PageInfo, Time, about, input_type, object_type, resolver
from schema.context import Info
from schema.forecasts import StartForecast
from schema.jobs import price_per_hour
from schema.launches import NotApplied
from schema.reasons import GateReason, gate_reasons
from schema.teams import Team
from services.core.paging import parse_id
from services.jobs import queue, submissions
from services.jobs.requests import JobRequest


@input_type
class EnvVarInput:
    """One environment variable."""

    name: str = about("Letters, digits and underscores.")
    value: str = about("Never returned by the API.")


@input_type
class SubmitJobInput:
    """A job to run."""

    project: str = about("Decides which team pays.")
    profile: str = about("A series' id, or a named profile.")
    command: list[str] = about("Program and arguments; no shell is involved.")
    gpus: int | None = about("GPUs on all nodes together, or 0. By default the profile's, or 1.", default=None)
    nodes: int | None = about("By default the fewest that divide the GPUs evenly.", default=None)
    cpus: float | None = about("On each node. By default the profile's, or its GPUs' share of the node.", default=None)
    memory_gb: float | None = about("The same for memory.", default=None)
    name: str | None = about("Everyone can see it. By default its program and script.", default=None)
    labels: list[str] | None = about("Up to 20 tags, by which jobs can be found together.", default=None)
    env: list[EnvVarInput] | None = about("Its own environment variables.", default=None)
    workdir: str | None = about("An absolute path. By default its run directory.", default=None)
    image: str | None = about("On Kubernetes: the image, in place of the profile's.", default=None)
    mode: LaunchMode | None = about("By default GANG. DRIVER needs Ray or KubeRay.", default=None)
    runtime_env: JSON | None = about("On Ray or KubeRay: a Ray runtime environment.", default=None)
    time_limit: str | None = about("Such as 6h, over all attempts. The job fails when it is reached.", default=None)
    grace_period: str | None = about("Such as 5m: the time between SIGTERM and SIGKILL.", default=None)
    no_borrow: bool = about("Start only within the team's guarantee.", default=False)
    resumable: bool | None = about("It continues from its own checkpoint. By default as its profile.", default=None)
    wait_for_quota: bool = about("Queue it where a personal limit will clear by itself.", default=False)
    interactive: bool = about("It ends when nobody uses a shell or port of it, and never restarts.", default=False)
    upload: str | None = about("From POST /files/uploads: a directory to begin its run directory.", default=None)
    run_dir_of: str | None = about(
        "A job of the caller's, whose run directory it shares. Unless afterAny names that job, `after` is taken to.",
        default=None,
    )
    output: str | None = about(
        "A file, from its working directory, to which its log is added. %j is its id, %x its name, %u its submitter,"
        " %A its array and %a its index.",
        default=None,
    )
    array: str | None = about(
        "Such as 0-199%8: a task for each index, eight at a time. The answer is the first task.", default=None
    )
    after: list[str] | None = about(
        "It starts once these have succeeded: a job or array (42), a task (42_7), a sweep (42_all), or the"
        " caller's jobs with a label.",
        default=None,
    )
    after_any: list[str] | None = about("The same, once they have ended in any way.", default=None)
    begin_at: Time | None = about("It does not start before this.", default=None)
    idempotency_key: str | None = about("Sending the same key again returns the first job.", default=None)

    def request(self) -> JobRequest:
        """A field goes to the specification's field of the same name, unless it is converted here."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        given |= {"command": tuple(self.command), "labels": tuple(self.labels or ()), "name": self.name or None}
        given["begin_at"] = self.begin_at or None
        given["env"] = {variable.name: variable.value for variable in self.env or ()}
        for name, field in ("time_limit", "time_limit_us"), ("grace_period", "grace_us"):
            if name in given:
                given[field] = parse_duration(given.pop(name), to_camel_case(name))
        key = given.pop("idempotency_key", None)
        after = tuple((text, name == "after") for name in ("after", "after_any") for text in given.pop(name, ()))
        indexes, given["throttle"] = parse_array(given.pop("array")) if "array" in given else ((), None)
        run_dir_of = given.pop("run_dir_of", None)
        return JobRequest(JobSpec(**given), key, indexes=indexes, after=after, run_dir_of=run_dir_of)


def _build_submission(cls: type, given: Mapping[str, Any], _: object) -> SubmitJobInput:
    """Strawberry's own way resolves every field's type again for each job, which was half the time of a batch."""
    fields = {_PYTHON_NAMES[name]: value for name, value in given.items() if value is not None}
    fields["env"] = [EnvVarInput(**variable) for variable in fields.get("env") or ()]
    return SubmitJobInput(**fields)


_SUBMISSION = get_object_definition(SubmitJobInput, strict=True)
_SUBMISSION.from_input = _build_submission
_PYTHON_NAMES = {to_camel_case(field.python_name): field.python_name for field in _SUBMISSION.fields}


@input_type
class JobFilter:
    """A job must match every part that is given."""

    states: list[JobState] | None = about("Any of these states.", default=None)
    team: str | None = about("This team, or one that was below it at submission.", default=None)
    project: str | None = about("This project.", default=None)
    user: str | None = about("This submitter.", default=None)
    series: str | None = about("This series.", default=None)
    label: str | None = about("This label among its labels.", default=None)
    search: str | None = about("Part of its name, submitter or project, in any case; or its id.", default=None)
    id: strawberry.ID | None = about("This one job.", default=None)
    named: str | None = about("A job (42), an array (42), a task (42_7) or a sweep (42_all).", default=None)
    array: strawberry.ID | None = about("The jobs of this array or sweep.", default=None)
    latest_tries: bool = about("In lists and summaries, leave out the jobs that have been retried.", default=False)
    fold_arrays: bool = about(
        "In lists, one job stands for each array or sweep: the first unfinished one or, with none left, the first.",
        default=False,
    )


def wanted_by(given: JobFilter | None) -> queue.JobFilter:
    if given is None:
        return queue.JobFilter()
    named = None if given.named is None else JobReference.read(given.named)
    if given.named is not None and named is None:
        raise Invalid(f"{quoted(given.named)} is not a job such as 42, or a task such as 42_7.", field="named")
    return queue.JobFilter(
        frozenset(JobState if given.states is None else given.states),
        None if given.id is None else parse_id(given.id),
        given.team,
        given.project,
        given.user,
        given.series,
        given.label,
        given.search or None,
        named,
        None if given.array is None else parse_id(given.array, "array"),
        given.fold_arrays,
        given.latest_tries,
    )


@object_type
class JobCheck:
    """What would become of a job if it were submitted now."""

    check: strawberry.Private[submissions.JobCheck]

    @resolver
    def admitted(self) -> bool:
        """False if it would be refused. An admitted job with no reasons would start at once."""
        return self.check.admitted

    @resolver
    def reasons(self, info: Info) -> list[GateReason]:
        """What would refuse it or, if it is admitted, what it would wait for."""
        return gate_reasons(self.check.reasons, info.context.caller)

    @resolver
    def queue_place(self, info: Info) -> int | None:
        """If it would wait: the place that it would take in its series' queue, from 1."""
        is_in_queue = self.check.would_wait and not self.check.job.is_deferred
        return info.context.cluster.current_plan().order.place(self.check.job) if is_in_queue else None

    @resolver
    async def forecast(self, info: Info) -> StartForecast | None:
        """If it would wait: when it would be expected to start."""
        if not self.check.would_wait:
            return None
        expected = await info.context.services.forecasts.of_unsubmitted(self.check.job)
        return StartForecast.of(expected, info.context.config.settings)

    @resolver
    def overlooked_reasons(self, info: Info) -> list[GateReason]:
        """What would refuse it, were quotas enforced."""
        return gate_reasons(self.check.overlooked, info.context.caller)

    @resolver
    def not_applied(self, info: Info) -> list[NotApplied]:
        """What it would ask for in vain on this backend."""
        return NotApplied.all_of(self.check.draft, info.context.cluster)

    @resolver
    def gpus(self) -> int:
        """The GPUs that it would take."""
        return self.check.draft.gpus

    @resolver
    def team(self, info: Info) -> Team | None:
        """The team that would pay."""
        return Team.keyed(info.context.config, self.check.draft.team)

    @resolver
    def price_per_hour(self, info: Info) -> Micros | None:
        """What all its GPUs would cost for an hour. Null where the series has no price."""
        return price_per_hour(info.context, self.check.draft)


@object_type
class Refusal:
    """A submission that was refused."""

    id: strawberry.ID = about("That of its entry in the audit log.")
    at: Time = about("When.")
    name: str = about("The name that the job would have had.")
    project: str = about("Its project.")
    profile: str = about("Its profile.")
    gpus: int = about("The GPUs asked for.")
    reasons: list[GateReason] = about("What refused it, with the numbers of that moment.")


@object_type
class RefusalConnection:
    """A page of refusals."""

    nodes: list[Refusal] = about("Newest first.")
    page_info: PageInfo = about("Where the page lies.")
