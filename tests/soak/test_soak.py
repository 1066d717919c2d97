import math
from copy import deepcopy

import pytest

from tests.soak.clock import LIBRARY
from tests.soak.run import soak
from tests.soak.workload import NODES
from tests.support.require import require


@pytest.fixture(scope="module")
def evidence():
    require("libfaketime", LIBRARY)
    return soak(seed=7, rounds=1)


def test_nothing_is_lost_doubled_or_misbilled_under_faults(evidence):
    assert not (findings := evidence.findings()), "\n".join(findings)
    assert evidence.endings()["FINISHED"] > 10


def lose_a_job(evidence):
    lost = min(evidence.promises.submitted.values())
    evidence.promises.ties.update({job["name"]: lost for job in evidence.jobs})
    evidence.jobs[:] = [job for job in evidence.jobs if job["id"] != lost]


def run_an_attempt_twice(evidence):
    for notes in evidence.notes.values():
        notes.append(("start", *notes[-1][1:]))


def run_on_for_nothing(evidence):
    for notes in evidence.notes.values():
        notes.append(("beat", notes[-1][1] + 2, notes[-1][2]))


def share_one_gpu(evidence):
    for notes in evidence.notes.values():
        notes[0][2][:] = ["0"]


def pass_a_limit(evidence):
    for job in evidence.jobs:
        job["gpus"] *= 10


def close_every_node(evidence):
    evidence.promises.restores.clear()
    evidence.promises.closures += [(node, None, 0, math.inf) for node in NODES]


def wait_for_the_last_job(evidence):
    last = max(evidence.jobs, key=lambda job: int(job["id"]))["id"]
    evidence.promises.ties.update({job["name"]: last for job in evidence.jobs})


def repeat_the_adjustments(evidence):
    evidence.adjustments.extend(evidence.adjustments)


def change_a_closed_month(evidence):
    evidence.promises.statements += [("2020-01", total, 0, 0) for total in ("1", "2")]


@pytest.mark.parametrize(
    ("tamper", "complaint"),
    [
        (lose_a_job, "is gone"),
        (run_an_attempt_twice, "ran twice"),
        (run_on_for_nothing, "ran on unmetered"),
        (run_on_for_nothing, "cheat ran on two GPUs"),
        (share_one_gpu, "GPU 0 was in two attempts"),
        (pass_a_limit, "past its limit"),
        (pass_a_limit, "the bill is"),
        (close_every_node, "while that was closed"),
        (wait_for_the_last_job, "began before"),
        (repeat_the_adjustments, "made twice"),
        (change_a_closed_month, "the closed month 2020-01 changed"),
    ],
)
def test_the_auditor_notices(evidence, tamper, complaint):
    tamper(forged := deepcopy(evidence))
    assert any(complaint in finding for finding in forged.findings())
