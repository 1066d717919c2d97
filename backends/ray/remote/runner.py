"""The entrypoint of an attempt's Ray job: takes the GPUs, runs the command, and says in the log how it goes."""

import json
import math
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from backends.local.mixer import Mixer
from backends.ray.remote import gpu_watch, rank
from backends.ray.remote.calls import Call, actor_call, local_call
from backends.ray.remote.gpu_tally import GpuTally, examine, with_ranks
from backends.ray.remote.leftovers import release_leftovers
from backends.ray.remote.protocol import (
    HEARTBEAT_SECONDS,
    NODE_ID_LABEL,
    NVML_TIMEOUT_SECONDS,
    ORPHAN_SECONDS,
    Event,
    Order,
)
from backends.ray.remote.writer import Writer
from backends.run_dir import attempt_of, extended_time_us

_TICK_SECONDS = 0.1
_CLOCK_OFFSET_NS = time.time_ns() - time.monotonic_ns()
_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


class _NeverStarted(Exception):
    pass


def main(order: Order, keeper_program: str, sampler_program: str) -> None:
    sys.exit(_Runner(order, keeper_program, sampler_program).run())


def _now() -> int:
    """By a clock that cannot be set, so that the attempt's length is true."""
    return (_CLOCK_OFFSET_NS + time.monotonic_ns()) // 1000


class _Runner:
    def __init__(self, order: Order, keeper_program: str, sampler_program: str) -> None:
        self._order, self._keeper_program, self._sampler_program = order, keeper_program, sampler_program
        self._log = Writer(1, is_shared=order["in_pods"])
        self._tally = GpuTally([int(bundle["resources"].get("GPU", 0)) for bundle in order["bundles"]])
        self._state: Event = {}
        self._reported_at = -math.inf
        self._ranks: list[Call] = []
        self._heard_at: dict[int, int] = {}
        """When each rank that still has processes last answered."""
        self._started: set[int] = set()
        self._exited: set[int] = set()
        self._ending = False
        self._last_heard_at: int | None = None

    def run(self) -> int:
        signal.signal(signal.SIGTERM, self._note_signal)
        ray.init(log_to_driver=False, logging_level="ERROR")
        signal.signal(signal.SIGTERM, self._note_signal)  # Ray has put its own handler in
        bundles = self._order["bundles"]
        group = ray.util.placement_group(
            [bundle["resources"] for bundle in bundles],
            strategy="STRICT_SPREAD",
            bundle_label_selector=[bundle["labels"] for bundle in bundles],
        )
        try:
            self._wait_to_start(lambda: group.wait(1), unfit_if_late=range(len(bundles)))
            self._watch(self._prepare_gang(group) if self._order["gang"] else self._prepare_driver(group))
            self._examine()
        except _NeverStarted:
            pass
        except ray.exceptions.RayError as error:
            self._state.update({"lost": True, "message": f"A node failed as the job was starting: {_cause(error)}"})
        self._release(group)
        self._state["ended_at"] = self._last_heard_at or _now()
        self._report()
        self._log.flush()
        self._log.sync()
        return 1 if self._state.get("lost") else self._state.get("exit_code", 1)

    def _note_signal(self, *_: object) -> None:
        self._state.setdefault("signalled_at", _now())

    def _report(self) -> None:
        self._state["seen_at"] = min(self._heard_at.values(), default=_now())
        self._state["sequence"] = self._state.get("sequence", 0) + 1
        self._reported_at = time.monotonic()
        self._log.write(self._state.copy())

    def _heartbeat(self) -> None:
        if time.monotonic() - self._reported_at >= HEARTBEAT_SECONDS:
            self._report()

    def _wait_to_start(self, ready: Callable[[], object], unfit_if_late: Iterable[int] = ()) -> None:
        while "signalled_at" not in self._state:
            if _now() > self._order["start_by"]:
                self._state.update({"lost": True, "message": "Ray did not give it its GPUs in time."})
                self._state["unfit_ranks"] = list(unfit_if_late)
                raise _NeverStarted
            if ready() and "signalled_at" not in self._state:
                self._state.pop("message", None)
                return
            if self._chosen_node_died():
                self._state.update({"lost": True, "message": "One of its nodes died before the job could start."})
                raise _NeverStarted
            self._state["message"] = "Waiting for Ray to give it its GPUs on the chosen nodes."
            self._heartbeat()
        self._state.pop("message", None)
        self._state["stopped"] = True
        raise _NeverStarted

    def _chosen_node_died(self) -> bool:
        chosen = {bundle["labels"].get(NODE_ID_LABEL) for bundle in self._order["bundles"]}
        return any(node["NodeID"] in chosen and not node["Alive"] for node in ray.nodes())

    def _prepare_gang(self, group: Any) -> list[dict[str, str]]:
        """Each rank's variables."""
        for module in rank, gpu_watch:
            ray.cloudpickle.register_pickle_by_value(module)
        actor_class: Any = ray.remote(rank.Rank)
        actors = [
            actor_class.options(
                num_cpus=bundle["resources"].get("CPU", 0),
                num_gpus=bundle["resources"].get("GPU", 0),
                max_concurrency=2,
                enable_task_events=False,
                scheduling_strategy=PlacementGroupSchedulingStrategy(group, index),
            ).remote()
            for index, bundle in enumerate(self._order["bundles"])
        ]
        watch = self._sampler_program, self._order["in_pods"], NVML_TIMEOUT_SECONDS
        if faults := with_ranks(self._gather([actor.check.remote(*watch) for actor in actors])):
            self._state.update({"lost": True, "faults": faults, "message": "Its GPUs failed the check before a start."})
            raise _NeverStarted
        places = self._gather([actor.locate.remote() for actor in actors])
        self._ranks = [actor_call(actor) for actor in actors]
        master = {"MASTER_ADDR": places[0][1], "MASTER_PORT": str(places[0][2])}
        return [
            master | {"NODE_RANK": str(index), "CUDA_VISIBLE_DEVICES": place[0]} for index, place in enumerate(places)
        ]

    def _gather(self, answers: list[Any]) -> Any:
        self._wait_to_start(lambda: not ray.wait(answers, num_returns=len(answers), timeout=1)[1])
        return ray.get(answers)

    def _prepare_driver(self, group: Any) -> list[dict[str, str]]:
        """The GPUs have proved free, and are let go for the driver to take."""
        placed = ray.util.placement_group_table(group)["bundles_to_node_id"]
        self._order["env"]["ALLOT_RAY_NODE_IDS"] = ",".join(placed[index] for index in sorted(placed))
        ray.util.remove_placement_group(group)
        config = json.loads(os.environ[_JOB_CONFIG])
        config["runtime_env"]["env_vars"] = self._order["env"]  # for the driver's actors and tasks
        self._ranks = [local_call(rank.Rank())]
        rays_own = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        return [rays_own | {_JOB_CONFIG: json.dumps(config), "CUDA_VISIBLE_DEVICES": ""}]

    def _follow(self, index: int, env: dict[str, str], answers: "queue.Queue[tuple[int, Any]]") -> None:
        call = self._ranks[index]
        try:
            order = dict(self._order, env=self._order["env"] | env)
            if order.pop("limits"):
                order["limits"] = [self._order["limits"][index]]
            if self._order["gang"] and not self._order["in_pods"]:
                order["orphan_seconds"] = ORPHAN_SECONDS
            call("start", self._keeper_program, order)
            gone = False
            while not gone:
                output, news = call("poll")
                answers.put((index, (output, news)))
                gone = news["gone"]
        except Exception as error:
            answers.put((index, error))

    def _watch(self, envs: list[dict[str, str]]) -> None:
        answers: queue.Queue[tuple[int, Any]] = queue.Queue(maxsize=64)
        for index, env in enumerate(envs):
            self._heard_at[index] = _now()
            threading.Thread(target=self._follow, args=(index, env, answers), daemon=True).start()
        told: set[int] = set()
        mixer = Mixer(len(envs))
        while self._heard_at:
            with suppress(queue.Empty):
                index, answer = answers.get(timeout=_TICK_SECONDS)
                if isinstance(answer, Exception):
                    self._lose(index, answer)
                else:
                    output, news = answer
                    self._hear(index, news)
                    self._log.write_output(mixer.add(index, output, time.monotonic()))
            self._log.write_output(mixer.due(time.monotonic() if self._heard_at else math.inf))
            if self._out_of_time():
                self._state["timed_out"] = self._ending = True
            if self._ending or "signalled_at" in self._state:
                for index in self._started - told:  # each in a thread, so that a dead node delays no other
                    threading.Thread(target=self._stop, args=(index,), daemon=True).start()
                told |= self._started
            if len(self._started) == len(envs) and (readings := self._tally.due(_now())):
                self._log.write(readings)
            self._heartbeat()

    def _examine(self) -> None:
        state = self._state
        failed = "started_at" in state and state.get("exit_code") and not (state.get("stopped") or "timed_out" in state)
        if (failed or state.get("lost")) and (faults := examine(self._ranks, self._heartbeat)):
            state["faults"] = faults

    def _stop(self, index: int) -> None:
        with suppress(ray.exceptions.RayError):
            self._ranks[index]("stop")

    def _hear(self, index: int, news: dict[str, Any]) -> None:
        self._heard_at[index] = self._last_heard_at = _now()
        self._tally.add(index, news["sample"])
        if news.get("started") and index not in self._started:
            self._started.add(index)
            if len(self._started) == len(self._ranks):
                self._state["started_at"] = self._heard_at[index]
                self._report()
                self._log.flush()
        if "exit_code" in news and index not in self._exited:
            self._exited.add(index)
            self._note_exit(index, news, last=len(self._exited) == len(self._ranks))
        if news["gone"]:
            if news.get("verdict"):
                self._state["message"] = news["verdict"]
            del self._heard_at[index]

    def _note_exit(self, index: int, news: dict[str, Any], last: bool) -> None:
        code = news["exit_code"]
        self._state["exit_code"] = self._state.get("exit_code") or code
        if self._ending or self._state.get("stopped"):
            return
        if news.get("signalled"):
            self._state["stopped"] = True
        elif code or last:
            if "message" in news:
                self._state["message"] = news["message"]
                if news["unfit"]:  # a driver runs on the head node, whichever nodes its GPUs are on
                    self._state.update({"lost": True, "unfit_ranks": [index] if self._order["gang"] else []})
            elif code and len(self._ranks) > 1:
                self._state["message"] = f"Node {index} exited with code {code}, which ended the others."
            self._ending = True

    def _lose(self, index: int, error: Exception) -> None:
        del self._heard_at[index]
        if not self._ending:
            self._state.update({"lost": True, "message": f"Node {index} of the job was lost: {_cause(error)}"})
            self._ending = True

    def _out_of_time(self) -> bool:
        left, state = self._order["time_left_us"], self._state
        if left is None or "started_at" not in state or self._ending or "signalled_at" in state:
            return False
        if (ran_us := _now() - state["started_at"]) >= left:
            left = extended_time_us(self._order["run_dir"], attempt_of(self._order["env"]))
            self._order["time_left_us"] = left
        return ran_us >= left

    def _release(self, group: Any) -> None:
        try:
            ray.util.remove_placement_group(group)
            if not self._order["gang"]:
                release_leftovers(self._order["submission_id"])
        except Exception as error:  # the job's outcome must still be told
            self._state.setdefault("message", f"Ray may still hold some of its GPUs: {_cause(error)}")


def _cause(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2].strip()[:300]
