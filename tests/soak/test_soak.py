from copy import deepcopy

import pytest

from tests.soak.run import soak


@pytest.fixture(scope="module")
def evidence():
    return soak(seed=7, rounds=1)


def test_nothing_is_lost_doubled_or_misbilled_under_faults(evidence):
    assert evidence.findings() == []
    assert evidence.endings()["FINISHED"] > 10


def lose_a_job(evidence):
    evidence.jobs[:] = [job for job in evidence.jobs if job["id"] != min(evidence.promises.submitted.values())]


def run_an_attempt_twice(evidence):
    notes = next(iter(evidence.notes.values()))
    notes.append(("start", *notes[-1][1:]))


def share_one_gpu(evidence):
    for notes in evidence.notes.values():
        notes[0][2][:] = ["0"]


def pass_a_limit(evidence):
    for job in evidence.jobs:
        job["gpus"] *= 10


@pytest.mark.parametrize(
    ("tamper", "complaint"),
    [
        (lose_a_job, "is gone"),
        (run_an_attempt_twice, "ran twice"),
        (share_one_gpu, "GPU 0 was in two attempts"),
        (pass_a_limit, "past its limit"),
        (pass_a_limit, "the bill is"),
    ],
)
def test_the_auditor_notices(evidence, tamper, complaint):
    tamper(forged := deepcopy(evidence))
    assert any(complaint in finding for finding in forged.findings())
