"""A real server on a real Kubernetes control plane, through GraphQL. The operator and the kubelets are played."""

from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest
from playwright.sync_api import expect

from tests.support.browser import own_browsers
from tests.support.kuberay import GPU, SLICE
from tests.support.kuberay_operator import MISSING_IMAGE
from tests.support.kubernetes import JOBS_NAMESPACE, PODS, RAYJOBS
from tests.support.pages import button, choose, field, send_dialog
from tests.support.relay import Relay
from tests.support.researcher import upload_reach_and_copy_back
from tests.support.sbatch import check_two_node_script
from tests.support.server import CHECKPOINTING, JOB, Server
from tests.support.turns import take_a_turn
from tests.support.waiting import until

CLUSTER = f"""
settings: {{enforce: true, preemption: true, min_runtime: 0s, watchdog: stop}}
series:
  - {{id: h100, node_labels: {{nvidia.com/gpu.product: H100, kubernetes.io/hostname: gpu-1}}}}
  - {{id: slice, k8s_resource: {SLICE}}}
rates: [{{series: h100, price: "3.60"}}, {{series: slice, price: "1.20"}}]
teams:
  - key: vision
    quota: {{series: {{h100: {{max_concurrent_gpus: 4}}, slice: {{max_concurrent_gpus: 2}}}}}}
    members: {{ada: member}}
    projects: [detector]
  - {{key: guests, quota: {{max_concurrent_gpus: 0}}, members: {{bo: member}}, projects: [trial]}}
users:
  - {{username: ada, quota: {{max_concurrent_gpus: 8, series: {{slice: {{max_concurrent_gpus: 2}}}}}}}}
  - {{username: bo, quota: {{max_concurrent_gpus: 8}}}}
"""
NODES = "{ series { id nodes { name total } } }"
FINDINGS = "{ findings { nodes { kind gpus stopped message clearedAt job { id } } } }"


@pytest.fixture(scope="module")
def relay(kuberay):
    with Relay(kuberay.plane.port) as started:
        yield started


@pytest.fixture(scope="module")
def shared_server(kuberay, relay, tmp_path_factory):
    settings = {
        "ALLOT_BACKEND": "kuberay",
        "ALLOT_RUN_ROOT": str(tmp_path_factory.mktemp("runs")),
        "ALLOT_KUBERAY_KUBECONFIG": str(kuberay.plane.kubeconfig_for("allotment", relay.port)),
    }
    with Server(**settings) as started:
        started.apply(CLUSTER)
        until("the nodes are discovered", lambda: all(each["nodes"] for each in started.ask("ada", NODES)))
        yield started


@pytest.fixture
def server(shared_server, relay):
    yield shared_server
    relay.mend()
    shared_server.cancel_all()
    shared_server.apply("series: [{id: slice, windows: []}]")
    for id in {each["id"] for each in shared_server.ask("admin", NODES)} - {"h100", "slice"}:
        shared_server.ask("admin", "mutation($id: String!) { deleteSeries(id: $id) }", id=id)


def metered_us(attempt):
    start, end = (datetime.fromisoformat(attempt[key]) for key in ("startedAt", "endedAt"))
    return (end - start) // timedelta(microseconds=1)


def pod_of(kuberay, server, id):
    run_dir = server.job(id, fields="launch { runDir }")["launch"]["runDir"]
    (pod,) = (pod for pod in kuberay.plane.items(PODS) if f"'{run_dir}'" in str(pod["spec"]))
    return pod["metadata"]


def test_an_upload_is_reached_by_a_shell_and_a_port_and_copied_back(server, tmp_path):
    upload_reach_and_copy_back(server, "ada", "detector", "h100", tmp_path)


def test_a_slurm_script_runs_unchanged_on_two_nodes(server):
    def apply(cluster, nodes):
        server.apply(cluster)
        until("the nodes are discovered", lambda: len(server.ask("ada", NODES)[0]["nodes"]) == nodes)

    apply("series: [{id: h100, node_labels: {nvidia.com/gpu.product: H100}}]", 2)
    try:
        check_two_node_script(server, "ada", "detector", "h100")
    finally:
        server.cancel_all()
        apply(CLUSTER, 1)


def test_a_turn_is_taken(server):
    take_a_turn(server, "bo", "trial", 3, "h100")


def test_whole_gpus_and_slices_are_lent_reclaimed_resumed_and_billed_each_at_its_price(server):
    assert {each["id"]: each["nodes"] for each in server.ask("ada", NODES)} == {
        "h100": [{"name": "gpu-1", "total": 4}],
        "slice": [{"name": "mig-1", "total": 2}],
    }
    sizes = {"h100": (3, 2, 3_600_000), "slice": (1, 2, 1_200_000)}
    borrowers = {id: server.submit("bo", "trial", gpus, CHECKPOINTING, id) for id, (gpus, _, _) in sizes.items()}
    for id in borrowers.values():
        server.await_output(id, "ready")
    owners = [server.submit("ada", "detector", gpus, ["true"], id) for id, (_, gpus, _) in sizes.items()]

    for (gpus, _, price), borrower, owner in zip(sizes.values(), borrowers.values(), owners, strict=True):
        server.reach(borrower, "SUCCEEDED")
        job, (taken,) = server.job(borrower, fields=f"{JOB} amount"), server.reach(owner, "SUCCEEDED")["attempts"]
        first, second = job["attempts"]
        assert (job["logs"], first["endedBy"], first["reclaimedFor"]) == ("ready\nresumed\n", "RECLAIMED", "vision")
        assert first["releasedAt"] <= taken["startedAt"] <= taken["releasedAt"] <= second["startedAt"]
        exact = Decimal(gpus * price * (metered_us(first) + metered_us(second))) / 3_600_000_000
        assert int(job["amount"]) == exact.quantize(1, ROUND_HALF_UP)


def test_a_slice_has_its_own_size_quota_and_window(server):
    def check(profile, gpus):
        job = {"project": "detector", "profile": profile, "gpus": gpus, "command": ["true"]}
        found = server.ask(
            "ada", "query($job: SubmitJobInput!) { checkJob(input: $job) { reasons { code } } }", job=job
        )
        return {reason["code"] for reason in found["reasons"]}

    assert (check("slice", 3), check("h100", 3)) == ({"TOO_LARGE", "CONCURRENT_GPUS"}, set())
    opens, closes = (f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (6, 7))
    server.apply({"series": [{"id": "slice", "windows": [{"from": opens, "to": closes}]}]})
    assert (check("slice", 1), check("h100", 1)) == ({"TIME_WINDOW"}, set())


def test_a_crash_during_an_outage_starts_nothing_twice_and_a_bad_image_costs_nothing(server, relay):
    relay.cut()
    until("the outage shows", lambda: server.ask("ada", "{ scheduler { backendProblem } }")["backendProblem"])
    id = server.submit("ada", "detector", 1, ["echo", "once"], "h100")
    until("its page says why", lambda: "cannot be reached" in str(server.job(id)["attempts"]))
    server.kill()
    relay.mend()
    server.start()
    bad = server.submit("ada", "detector", 1, ["true"], "h100", image=MISSING_IMAGE)

    job = server.reach(id, "SUCCEEDED")
    assert (job["logs"], len(job["attempts"])) == ("once\n", 1)
    job = server.reach(bad, "FAILED")
    assert (job["gpuSeconds"], "missing:latest: not found" in job["message"]) == (0, True)


def test_a_job_deleted_behind_our_back_resumes_from_its_checkpoint(kuberay, server):
    id = server.submit("ada", "detector", 1, CHECKPOINTING, "h100")
    server.await_output(id, "ready")
    kuberay.plane.delete(f"{RAYJOBS}/{pod_of(kuberay, server, id)['ownerReferences'][0]['name']}")

    job = server.reach(id, "SUCCEEDED")
    assert (job["logs"], [attempt["endedBy"] for attempt in job["attempts"]]) == (
        "ready\nresumed\n",
        ["LOST", "FINISHED"],
    )
    assert "RayJob was deleted" in job["attempts"][0]["message"]


def test_the_watchdog_stops_an_over_user_and_only_reports_a_strangers_pod(kuberay, server):
    def check(user="admin"):
        server.ask("admin", 'mutation { runBackgroundTask(name: "watchdog") { name } }')
        until(
            "it has run",
            lambda: True not in (t["requested"] for t in server.ask("admin", "{ backgroundTasks { requested } }")),
        )
        return {each["kind"]: each for each in server.ask(user, FINDINGS)["nodes"]}

    id = server.submit("ada", "detector", 1, CHECKPOINTING, "h100", name="greedy")
    server.await_output(id, "ready")
    labels = {key: value for key, value in pod_of(kuberay, server, id)["labels"].items() if "allotment/" in key}
    pods = [
        kuberay.plane.add_pod("notebook", "gpu-1", {GPU: 1}),
        kuberay.plane.add_pod("scaled-up", "gpu-1", {GPU: 2}, JOBS_NAMESPACE, labels),
    ]
    try:
        found = until("it is stopped", lambda: (found := check()).get("OVERUSE", {}).get("stopped") and found)
        assert found["OVERUSE"]["message"].startswith(f"Job {id} (greedy) declared 1 GPU and uses 3")
        assert found["UNACCOUNTED"]["message"].endswith("holds 1 GPU: pod default/notebook on gpu-1.")
        assert (list(check("ada")), list(check("bo"))) == (["OVERUSE"], [])
        assert "default/notebook" in server.cli("admin", "findings").stdout
        assert "deletionTimestamp" not in kuberay.plane.get(pods[0])["metadata"]
    finally:
        for pod in pods:
            kuberay.plane.delete(pod, gracePeriodSeconds=0)

    job = server.reach(id, "FAILED")
    assert (job["attempts"][0]["endedBy"], job["message"]) == (
        "WATCHDOG",
        "Stopped by the watchdog: it declared 1 GPU and used 3.",
    )
    entries = server.ask("admin", '{ auditLog(filter: {action: "watchdog.stopped"}) { nodes { subject after } } }')
    assert entries["nodes"] == [{"subject": id, "after": {"state": "FAILED", "declared": 1, "used": 3}}]
    told = server.ask("ada", "{ myNotifications { nodes { kind data } } }")["nodes"]
    assert [each["data"]["stopped"] for each in told if each["kind"] == "WATCHDOG_FINDING"] == [True, False]
    until("both have cleared", lambda: all(each["clearedAt"] for each in check().values()))


def test_several_time_slices_on_a_node_are_refused_and_several_mig_slices_come_with_a_warning(server):
    query = "query($job: SubmitJobInput!) { checkJob(input: $job) { notApplied { option } } }"

    def warned(profile, gpus, **more):
        job = {"project": "detector", "profile": profile, "gpus": gpus, "command": ["true"], **more}
        return [each["option"] for each in server.ask("ada", query, job=job)["notApplied"]]

    server.apply(
        "series: [{id: renamed, k8s_resource: nvidia.com/gpu.shared},"
        " {id: labelled, node_labels: {nvidia.com/gpu.product: T4-SHARED}},"
        " {id: single, node_labels: {nvidia.com/gpu.product: H100-MIG-1g.10gb}}]"
    )
    assert warned("slice", 2) == warned("single", 2) == ["gpus"]
    assert warned("slice", 1) == warned("slice", 2, nodes=2) == warned("h100", 2) == []
    for profile in "renamed", "labelled":
        assert warned(profile, 1) == warned(profile, 2, nodes=2) == []
        job = {"project": "detector", "profile": profile, "gpus": 2, "command": ["true"]}
        error = server.error("ada", "mutation($job: SubmitJobInput!) { submitJob(input: $job) { id } }", job=job)
        assert f"Series {profile} is time slices" in error["message"]


def test_a_series_added_in_the_console_finds_its_nodes_by_resource_and_label(server):
    with own_browsers() as browsers:
        page = browsers.open(server, "admin", "/admin/hardware")
        button(page, "Add series").click()
        field(page, "Id").fill("second")
        field(page, "Node labels").fill("kubernetes.io/hostname=gpu-2")
        field(page, "Kubernetes resource").fill("not a resource")
        button(page.get_by_role("dialog"), "Add series").click()
        expect(page.get_by_role("dialog")).to_contain_text("is not a resource name")
        field(page, "Kubernetes resource").fill(GPU)
        send_dialog(page, "Add series")
        expect(page.get_by_role("region", name="second", exact=True).get_by_role("row").nth(1)).to_contain_text("gpu-2")
        choose(page, "second", "Delete")
        send_dialog(page, "Delete")
