"""Decides whether an attempt is over, and why, from what its runner wrote and what Kubernetes shows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from backends.interface import AttemptId, Fault, Phase, Report
from backends.kuberay.blame import IMAGE_NEEDS, Blame, Culprit, blame, is_stuck_on_its_node
from backends.kuberay.objects import KubeNode, Pod, RayJob
from backends.kuberay.record import Record
from backends.kuberay.site import Site
from backends.ray.gpu_status import faults_in, unfit_in
from backends.ray.remote.protocol import Event
from backends.ray_jobs_api import last_line
from policy.model.health import FaultKind
from policy.model.units import SECOND, Instant, format_duration

_STOP_MARGIN_US = 20 * SECOND
"""Added to the grace, for the signal to arrive and the runner to write its final state."""

_OVER = {"Complete", "Failed", "ValidationFailed", "Suspended"}
_UNPULLABLE_IMAGE = re.compile(
    "InvalidImageName|ErrImageNeverPull|(ErrImagePull|ImagePullBackOff).*(not found|manifest unknown|access denied)",
    re.DOTALL,
)
_DELETED = "Its RayJob was deleted from Kubernetes, not through Allotment."


@dataclass(frozen=True, slots=True)
class Evidence:
    attempt: AttemptId
    site: Site
    record: Record
    state: Event
    """Read after the Kubernetes objects, so it already shows any end that they show."""
    remark: str
    """The last line that was not the runner's."""
    rayjob: RayJob | None
    pods: list[Pod]
    casualty: Pod | None
    """The first pod seen to fail or be deleted. KubeRay soon removes it, and the reason with it."""
    nodes: Mapping[str, KubeNode]
    now: Instant

    @property
    def abandoned(self) -> bool:
        return self.rayjob is None or self.rayjob.deleted

    def dead(self, node: str | None) -> bool:
        """Down for so long that nothing on it is waited for. Kubernetes would keep its pods until it came back."""
        found = self.nodes.get(node or "")
        if found is None:
            return node is not None
        return found.down_since is not None and self.now - found.down_since >= self.site.node_timeout_us

    def holding(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.finished and not self.dead(pod.node)]


def judge(evidence: Evidence) -> Report | None:
    if "ended_at" in evidence.state:
        return _as_the_runner_says(evidence)
    return _cut_short(evidence) if "started_at" in evidence.state else _never_started(evidence)


def why_pending(evidence: Evidence) -> str:
    if troubled := next((pod for pod in evidence.pods if pod.trouble), None):
        return f"Its pod {'cannot start' if troubled.node else 'cannot be placed'}: {troubled.trouble}."
    if evidence.rayjob is None or not evidence.rayjob.deployment_status:
        return "Waiting for the KubeRay operator to take up its RayJob."
    if len(evidence.pods) < len(evidence.record.nodes):
        return "Waiting for KubeRay to create its pods, which a ResourceQuota or an admission policy can prevent."
    return "Its pods are starting." if not evidence.rayjob.dashboard else "Ray is setting the job up."


def _as_the_runner_says(evidence: Evidence) -> Report:
    state, record = evidence.state, evidence.record
    # A runner that is late blames all its nodes. Here they had its pods ready, so the time went on its own set-up.
    late = "started_at" not in state and record.start_by is not None and state["ended_at"] > record.start_by
    return replace(
        _runners_end(evidence),
        unfit_nodes=() if late else unfit_in(state, record.nodes),
        faults=faults_in(state, evidence.attempt, record.nodes),
    )


def _runners_end(evidence: Evidence) -> Report:
    state = evidence.state
    if state.get("lost"):
        return _vanished(evidence, state["ended_at"], state.get("message"))
    if state.get("stopped") and evidence.record.stop_by is None:
        return _vanished(evidence, state["ended_at"], "It was stopped through Ray, not through Allotment.")
    return _report(
        evidence,
        Phase.ENDED,
        state.get("message"),
        at=state["ended_at"],
        exit_code=state.get("exit_code"),
        stopped=state.get("stopped", False),
        timed_out=state.get("timed_out", False),
    )


def _cut_short(evidence: Evidence) -> Report | None:
    """A pod that is being deleted still has its grace, so only what is really gone ends a running attempt."""
    record, seen_at = evidence.record, evidence.state["seen_at"]
    if record.stop_by is not None and evidence.now > record.stop_by + _STOP_MARGIN_US:
        message = "Ray did not stop it within the grace period, so its pods were deleted."
        return _report(evidence, Phase.ENDED, message, stopped=True)
    served = {pod.node for pod in evidence.pods if not pod.finished}
    for node in record.nodes:
        if evidence.dead(node) and evidence.now - seen_at >= evidence.site.node_timeout_us:
            return _report(evidence, Phase.LOST, f"Node {node} is down.")
        if node not in served:
            return _vanished(evidence, seen_at, f"Its pod on {node} is gone.")
    if evidence.rayjob and evidence.rayjob.deployment_status in _OVER:
        return _vanished(evidence, seen_at, _operator_message(evidence.rayjob))
    return None


def _never_started(evidence: Evidence) -> Report | None:
    record, rayjob, casualty = evidence.record, evidence.rayjob, evidence.casualty
    if record.stop_by is not None:
        about_to_start = evidence.state and evidence.now <= record.stop_by + _STOP_MARGIN_US
        return None if about_to_start else _report(evidence, Phase.ENDED, None, stopped=True)
    if rayjob is None or rayjob.deleted:
        return _report(evidence, Phase.LOST, _DELETED)
    for pod in filter(None, (casualty, *evidence.pods)):
        if found := blame(pod):
            return _refused(evidence, pod, found)
    if casualty and casualty.exit_code is not None:
        message = f"Its pod exited with code {casualty.exit_code} before the job began ({casualty.trouble})."
        advice = "Ask for more memory." if _out_of_memory(casualty) else IMAGE_NEEDS
        return _report(evidence, Phase.ENDED, f"{message} {advice}")
    if any(_UNPULLABLE_IMAGE.match(pod.trouble or "") for pod in evidence.pods):
        return _report(evidence, Phase.ENDED, why_pending(evidence))
    if dead := next((node for node in record.nodes if evidence.dead(node)), None):
        return _report(evidence, Phase.LOST, f"Node {dead} is down.")
    if rayjob.deployment_status in _OVER and rayjob.reason != "PreRunningDeadlineExceeded":
        if casualty or rayjob.deployment_status == "Suspended":
            return _vanished(evidence, evidence.now, _operator_message(rayjob))
        return _report(evidence, Phase.ENDED, f"It could not start. {evidence.remark or _operator_message(rayjob)}")
    if casualty and not casualty.deleted:
        return _vanished(evidence, evidence.now, None)
    if record.start_by is not None and evidence.now > record.start_by:
        return _too_late(evidence)
    return None


def _refused(evidence: Evidence, pod: Pod, found: Blame) -> Report:
    message = f"Node {pod.node} could not start its pod: {pod.trouble}."
    if found.culprit is Culprit.JOB:
        return _report(evidence, Phase.ENDED, f"Its pod cannot start: {pod.trouble}. {found.advice}")
    report = _report(evidence, Phase.LOST, message)
    if found.culprit is Culprit.NODE and pod.node:
        report = replace(report, unfit_nodes=(pod.node,))
    if found.broken_driver:
        fault = Fault(FaultKind.DRIVER, found.broken_driver, node=pod.node, seen_by=evidence.attempt)
        report = replace(report, faults=(fault,))
    return report


def _too_late(evidence: Evidence) -> Report:
    """A node that found no room for its pod, or could not set it up, is at fault. An image would fail anywhere."""
    pods, nodes = evidence.pods, evidence.record.nodes
    message = f"It had not started after {format_duration(evidence.site.start_timeout_us)}. {_why_late(evidence)}"
    if len(pods) < len(nodes):
        return _report(evidence, Phase.LOST, message)
    fit = {pod.node for pod in pods if not is_stuck_on_its_node(pod)}
    unfit = tuple(node for node in nodes if node not in fit)
    worth_another_try = unfit or any(pod.being_set_up for pod in pods)
    return replace(_report(evidence, Phase.LOST if worth_another_try else Phase.ENDED, message), unfit_nodes=unfit)


def _why_late(evidence: Evidence) -> str:
    if not any(pod.trouble for pod in evidence.pods):
        if slow := next((pod for pod in evidence.pods if pod.being_set_up), None):
            work = "fetching its image" if slow.has_sandbox else "mounting its volumes or setting up its pod"
            return f"Node {slow.node} was still {work}."
        if unready := next((pod for pod in evidence.pods if pod.unready), None):
            return f"Ray did not become ready in its pod on {unready.node}. {IMAGE_NEEDS}"
    return why_pending(evidence)


def _out_of_memory(pod: Pod) -> bool:
    return pod.exit_code is not None and (pod.trouble or "").startswith("OOMKilled")


def _vanished(evidence: Evidence, at: Instant, fallback: str | None) -> Report:
    """Lost, and so tried again, unless it ran out of memory: that would only happen again."""
    pod = evidence.casualty
    if pod and _out_of_memory(pod):
        message = f"Its pod on {pod.node} ran out of memory."
        return _report(evidence, Phase.ENDED, message, at=at, exit_code=pod.exit_code)
    if evidence.abandoned:
        return _report(evidence, Phase.LOST, _DELETED, at=at)
    if pod:
        fate = "was deleted" if pod.deleted else "failed"
        cause = f": {pod.trouble}." if pod.trouble else "."
        return _report(evidence, Phase.LOST, f"Its pod on {pod.node} {fate}{cause}", at=at)
    return _report(evidence, Phase.LOST, fallback, at=at)


def _operator_message(rayjob: RayJob) -> str:
    said = last_line(rayjob.message or rayjob.reason or "").rstrip(".")
    return f"KubeRay says {rayjob.deployment_status}{': ' if said else ''}{said}."


def _report(
    evidence: Evidence,
    phase: Phase,
    message: str | None,
    *,
    at: Instant | None = None,
    exit_code: int | None = None,
    stopped: bool = False,
    timed_out: bool = False,
) -> Report:
    started_at = evidence.state.get("started_at")
    ended_at = evidence.now if started_at is None else max(at or evidence.state["seen_at"], started_at)
    return Report(evidence.attempt, phase, started_at, ended_at, exit_code, stopped, timed_out, message)
