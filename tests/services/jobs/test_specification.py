"""No field of a job's specification is dropped on its way. A new field fails here until every place knows it."""

import inspect
from dataclasses import fields, replace

from allotment.cli.submit import submit
from backends.interface import AttemptId
from backends.ray.backend import RayBackend
from policy.model.specs import JobSpec, LaunchMode, Program, part_of
from policy.model.units import HOUR, MINUTE
from scheduler.dispatcher import Dispatcher
from schema.submissions import EnvVarInput, SubmitJobInput
from services.core.access import Caller
from services.jobs.control import JobAction, retry
from services.jobs.submissions import Submissions

SENT = SubmitJobInput(
    project="detector",
    profile="wide",
    command=["train", "--fast"],
    gpus=4,
    nodes=1,
    cpus=3,
    memory_gb=5,
    name="run",
    labels=["sweep"],
    env=[EnvVarInput(name="SEED", value="1")],
    workdir="/data",
    image="own:1",
    mode=LaunchMode.DRIVER,
    runtime_env={"pip": ["numpy"]},
    time_limit="6h",
    grace_period="5m",
    no_borrow=True,
    resumable=True,
    wait_for_quota=True,
    idempotency_key="once",
)


async def test_every_field_goes_from_the_request_to_the_row_to_a_retry_and_to_the_launch(desk):
    await desk.apply("profiles: [{id: wide, series: test, gpus: 2, cpus: 1}]")
    desk.cluster.site = replace(desk.cluster.site, backend=RayBackend)
    caller, submissions, request = Caller(desk.cluster, "ada"), Submissions(desk.cluster), SENT.request()
    wanted = part_of(request.spec, JobSpec)
    defaults = part_of(JobSpec(project="", profile=""), JobSpec)
    assert [name for name in wanted if wanted[name] == defaults[name]] == []
    assert (wanted["time_limit_us"], wanted["grace_us"], wanted["env"]) == (6 * HOUR, 5 * MINUTE, {"SEED": "1"})

    (first,) = await submissions.submit(caller, [request])
    assert part_of(await desk.job(first.id), JobSpec) == wanted
    await desk.act(JobAction.CANCEL, first.id)
    (second,) = await retry(caller, submissions, [first.id], skip_others=False)
    await desk.schedule()
    stored = await desk.job(second.id)
    assert part_of(stored, JobSpec) == wanted
    live = desk.cluster.snapshot.jobs[second.id]
    launch = Dispatcher(desk.cluster, None, None, None, None)._launch(AttemptId(second.id, 1), live, stored, None)
    assert part_of(launch, Program).items() <= wanted.items()


def test_the_command_has_a_flag_for_every_field_of_the_request():
    flags = {"labels": "label", "grace_period": "grace"}
    asked = {flags.get(field.name, field.name) for field in fields(SubmitJobInput)} - {"idempotency_key"}
    assert asked <= inspect.signature(submit).parameters.keys()
