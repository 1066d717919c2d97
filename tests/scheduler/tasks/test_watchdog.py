"""What the watchdog makes of successive checks. The tests of the backends run it on real clusters."""

import pytest

from backends.interface import AttemptId, GpuUse
from policy.model.units import MINUTE
from scheduler.tasks.watchdog import Watchdog
from services.hardware.findings import FindingKind

RUNNING, STOPPING, CLOSED = AttemptId(1, 2), AttemptId(2, 1), AttemptId(1, 1)
LEDGER = {RUNNING: 2, STOPPING: None}
USES = {
    "fair": GpuUse(RUNNING, 2, "two"),
    "over": GpuUse(RUNNING, 2.5, "more"),
    "unsure": GpuUse(RUNNING, 3, "more", certain=False),
    "idle": GpuUse(RUNNING, 1, "one", idle_gpus=1),
    "fraction": GpuUse(RUNNING, 1.5, "most", idle_gpus=0.5),
    "stopping": GpuUse(STOPPING, 8, "all"),
    "stray": GpuUse(None, 1, "Ray job 7: 1 in actor A"),
    "grown": GpuUse(None, 2, "Ray job 7: 2 in actor B"),
    "closed": GpuUse(CLOSED, 4, "left over"),
}


@pytest.mark.parametrize(
    ("checks", "verdicts"),
    [
        ("fair fair", "- -"),
        ("over over over", "OVERUSE OVERUSE! OVERUSE!"),
        ("over fair over", "OVERUSE - OVERUSE"),
        ("unsure unsure over unsure over over", "OVERUSE OVERUSE OVERUSE OVERUSE OVERUSE OVERUSE!"),
        ("stopping stopping", "- -"),
        ("stray grown fair stray", "- UNACCOUNTED - -"),
        ("closed closed", "- UNACCOUNTED"),
        ("idle idle idle idle", "- - IDLE IDLE"),
        ("idle idle fair idle idle", "- - - - -"),
        ("fraction fraction fraction", "- - -"),
    ],
)
def test_checks_five_minutes_apart(checks, verdicts):
    """`!` marks a job that would be stopped."""
    watchdog, said = Watchdog(), []
    for number, name in enumerate(checks.split()):
        findings, over_users = watchdog.check([USES[name]], LEDGER, (), number * 5 * MINUTE)
        said.append("".join(key[0] + "!" * (key in over_users) for key in findings) or "-")
    assert " ".join(said) == verdicts


def test_a_new_leader_keeps_open_findings_but_counts_its_own_checks_before_a_stop():
    reported = {(FindingKind.UNACCOUNTED, "Ray job 7"), (FindingKind.OVERUSE, str(RUNNING))}
    findings, over_users = Watchdog().check([USES["stray"], USES["over"]], LEDGER, reported, 0)
    assert (findings.keys(), over_users) == (reported, set())


def test_names_that_users_chose_become_one_short_line():
    findings, _ = Watchdog().check([GpuUse(RUNNING, 3, "actor a\0b\n\x1b[2J" + "x" * 9999)], LEDGER, (), 0)
    assert [each.detail for each in findings.values()] == ["actor a b  [2J".ljust(300, "x")]
