"""No field of a job's specification is dropped on its way. A new field fails here until every place knows it."""

import inspect
from dataclasses import fields, replace

from allotment.cli.submit import submit
from backends.interface import AttemptId, Phase
from backends.ray.backend import RayBackend
from policy.model.specs import JobSpec, LaunchMode, Program, part_of
from policy.model.units import HOUR, MINUTE
from scheduler.dispatcher import Dispatcher
from schema.submissions import EnvVarInput, SubmitJobInput
from services.core.access import Caller
from services.jobs.control import JobAction, retry
from services.jobs.deferred import settle_deferred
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
    output="%j.out",
    begin_at=1,
    idempotency_key="once",
)
# No one job can have them all.
CHANGES = [{"array": "4%1"}, {"interactive": True, "resumable": None}, {"upload": "0" * 64}, {"run_dir_of": "1"}]


async def test_every_field_goes_from_the_request_to_the_row_to_a_retry_and_to_the_launch(desk):
    await desk.apply("profiles: [{id: wide, series: test, gpus: 2, cpus: 1}]")
    desk.cluster.site = replace(desk.cluster.site, backend=RayBackend)
    (upload := desk.cluster.site.uploads.path("ada", "0" * 64)).parent.mkdir(parents=True)
    upload.touch()
    await desk.report(await desk.run(), Phase.ENDED, exit_code=0)
    desk.cluster.site.run_dir(1).mkdir(parents=True)
    defaults, seen = part_of(JobSpec(project="", profile=""), JobSpec), set()
    for changes in CHANGES:
        wanted = await survives(desk, replace(SENT, **changes).request())
        seen |= {name for name in wanted if wanted[name] != defaults[name]}
    assert seen == defaults.keys()
    assert (wanted["time_limit_us"], wanted["grace_us"], wanted["env"]) == (6 * HOUR, 5 * MINUTE, {"SEED": "1"})


async def survives(desk, request):
    caller, submissions = Caller(desk.cluster, "ada"), Submissions(desk.cluster)
    (first,) = await submissions.submit(caller, [request._replace(idempotency_key=None)])
    wanted = part_of(await desk.job(first.id), JobSpec)
    filled_in = {name for name, value in part_of(request.spec, JobSpec).items() if wanted[name] != value}
    assert filled_in <= {"name", "array_id", "array_index", "run_dir_of", "after", "resumable"}
    await desk.act(JobAction.CANCEL, first.id)
    (second,) = await retry(caller, submissions, [first.id], skip_others=False)
    await settle_deferred(desk.cluster)
    await desk.schedule()
    stored = await desk.job(second.id)
    assert part_of(stored, JobSpec) == wanted
    live = desk.cluster.snapshot.jobs[second.id]
    launch = Dispatcher(desk.cluster, None, None, None, None)._launch(AttemptId(second.id, 1), live, stored, None)
    assert part_of(launch, Program).items() <= wanted.items()
    await desk.report(second.id, Phase.ENDED, exit_code=0)
    return wanted


def test_the_command_has_a_flag_for_every_field_of_the_request():
    flags = {"labels": "label", "grace_period": "grace", "run_dir_of": "inside", "begin_at": "begin"}
    asked = {flags.get(field.name, field.name) for field in fields(SubmitJobInput)} - {"idempotency_key"}
    assert asked <= inspect.signature(submit).parameters.keys()
