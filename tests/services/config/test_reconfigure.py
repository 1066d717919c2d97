from dataclasses import replace

import pytest

from policy.model.config import Config, Drain
from services.config.cluster_file import merge_cluster_file
from services.config.reconfigure import differences

CONFIG = merge_cluster_file(
    Config(),
    "{series: [{id: h100}], profiles: [{id: large, series: h100}], teams: [{key: vision}], users: [{username: ada}]}",
)


def summaries(old, new):
    return [difference.summary for difference in differences(old, new)]


@pytest.mark.parametrize(
    ("changes", "summary"),
    [
        ("teams: [{key: speech}]", "Created team speech"),
        (
            "teams: [{key: vision, monthly_budget: 5, cost_centre: x}]",
            "Changed team vision: monthly budget, cost centre",
        ),
        ("teams: [{key: vision, archived: true}]", "Archived team vision"),
        ("users: [{username: ada, enabled: false}]", "Disabled user ada"),
        ("users: [{username: ada, enabled: false, sso: true}]", "Changed user ada: enabled, single sign-on"),
        ("profiles: [{id: large, series: h100, gpus: 2, memory_gb: 64}]", "Changed profile large: GPUs, memory"),
        ("settings: {min_runtime: 1m}", "Changed settings: min_runtime"),
        ("rates: [{series: h100, price: 2.5}]", "Priced series h100 at 2.50 a GPU-hour"),
    ],
)
def test_a_change_is_summed_up_in_plain_words(changes, summary):
    assert summaries(CONFIG, merge_cluster_file(CONFIG, changes)) == [summary]


def test_a_drain_and_its_end_are_summed_up_in_plain_words():
    drained = replace(CONFIG, drains=(Drain("", 0, series="h100"),))
    assert summaries(CONFIG, drained) == ["Drained h100"]
    assert summaries(drained, CONFIG) == ["Ended the drain of h100"]
