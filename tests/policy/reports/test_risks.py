import pytest

from policy.model.config import Config
from policy.model.observed import Observed
from policy.reports.risks import Risk, RiskCode, guarantee_risks
from services.config.cluster_file import merge_cluster_file

ONE_SERIES = "series: [{id: h100, gpus_per_node: 8}]"
TWO_SERIES = "series: [{id: h100, gpus_per_node: 8}, {id: a100, gpus_per_node: 8}]"


def team(key, gpus=None, *, parent="null", h100=None, more=None):
    limits = [f"max_concurrent_gpus: {gpus}"] * (gpus is not None)
    limits += [f"series: {{h100: {{max_concurrent_gpus: {h100}}}}}"] * (h100 is not None)
    return f"{{key: {key}, parent: {parent}, quota: {{{', '.join(limits)}}}, {more or f'projects: [{key}]'}}}"


def risks(rest, *teams, preemption=True):
    text = f"settings: {{preemption: {preemption}}}\n{rest}\nteams: [{', '.join(teams)}]"
    return guarantee_risks(merge_cluster_file(Config(), text), Observed())


@pytest.mark.parametrize(
    ("rest", "teams", "expected"),
    [
        (ONE_SERIES, [team("a", 4), team("b", 4), team("c", 0)], []),
        (ONE_SERIES, [team("a", 6), team("b", h100=4)], [Risk(RiskCode.OVER_CAPACITY, guaranteed=10, available=8)]),
        (ONE_SERIES, [team("a", 99, h100=4), team("b", 4), team("old", 8, more="archived: true")], []),
        (TWO_SERIES, [team("a", 10), team("b", 6)], []),
        (
            TWO_SERIES,
            [team("a", 8, h100=6), team("b", 8, h100=6)],
            [Risk(RiskCode.OVER_CAPACITY, series="h100", guaranteed=12, available=8)],
        ),
        (
            ONE_SERIES,
            [team("p", 8, more="projects: []"), team("x", 6, parent="p"), team("y", 6, parent="p")],
            [Risk(RiskCode.OVER_PARENT, "p", guaranteed=12, available=8)],
        ),
        (ONE_SERIES, [team("a", 4), team("b")], [Risk(RiskCode.TEAM_WITHOUT_LIMIT, "b")]),
        (ONE_SERIES, [team("p", more="projects: []"), team("x", 4, parent="p")], []),
        (ONE_SERIES, [team("p", 8), team("x", parent="p")], []),
        (
            ONE_SERIES,
            [team("p", 8, more="projects: []"), team("x", 4, parent="p"), team("y", parent="p")],
            [Risk(RiskCode.TEAM_WITHOUT_OWN_LIMIT, "y")],
        ),
        (TWO_SERIES, [team("a", 4), team("b", h100=4)], [Risk(RiskCode.TEAM_WITHOUT_LIMIT, "b", series="a100")]),
        (f"{ONE_SERIES}\nprojects: [open]", [team("a", 4)], [Risk(RiskCode.PROJECT_WITHOUT_TEAM, project="open")]),
        (f"{ONE_SERIES}\nprojects: [open]", [team("a", 0), team("b")], []),
    ],
)
def test_admins_are_warned_of_exactly_what_puts_a_guarantee_at_risk(rest, teams, expected):
    assert risks(rest, *teams) == expected


def test_caps_may_add_up_to_more_than_the_cluster():
    assert risks(ONE_SERIES, team("a", 8), team("b", 8), team("c"), preemption=False) == []


def test_a_warning_gives_its_numbers_in_words():
    (risk,) = risks(ONE_SERIES, team("a", 8), team("b", 8))
    assert risk.message == "Guarantees add up to 16 GPUs, but the cluster has 8. Lower some."
