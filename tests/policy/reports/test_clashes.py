import pytest

from policy.reports.clashes import clash_of
from tests.support.stories import ZERO, at, booked, cluster

RAISED = "teams: [{key: b, raises: [{until: '%s', quota: {max_concurrent_gpus: 8}}]}]"
BY_SERIES = "teams: [{key: b, quota: {series: {g: {max_concurrent_gpus: 6}}}}]"


@pytest.mark.parametrize(
    ("words", "changes", "expected"),
    [
        ("2x8 a:8 b:8", [booked("a 8 0 60")], None),
        ("2x8 a:8 b:8", [booked("a 9 0 60")], ("GUARANTEE", ["b"], 8)),
        ("2x8 a:8 b:8 preemption=false", [booked("a 16 0 60")], None),
        ("2x8 a:8 b:0", [booked("a 17 0 60")], ("CAPACITY", [], 16)),
        ("2x8 a:0 b:0", [booked("b 10 30 90", "a 8 0 60")], ("BOOKING", ["b"], 6)),
        ("2x8 a:0 b:0", [booked("b 10 60 90", "a 16 0 60")], None),
        ("2x8 a:0 b:0 c:0", [booked("b 8 0 30", "c 8 30 60", "a 8 0 60")], None),
        ("2x8 a:0 b:4 c:4", [booked("b 6 0 60", "a 8 0 60")], ("GUARANTEE", ["b", "c"], 6)),
        ("2x8 p:8 p/a:4 p/b:4", [booked("a 6 0 60")], ("GUARANTEE", ["b"], 4)),
        ("2x8 p:8 p/a:4 c:4", [booked("a 12 0 60")], None),
        ("2x8 p:8 p/a:4", [booked("p 1 0 60", "a 1 30 90")], ("BOOKING", ["p"], 0)),
        ("1x8 a:8 b:8", [booked("a 8 0 60")], None),
        ("2x8 a:0 b:4", [RAISED % at(30), booked("a 12 0 60")], ("GUARANTEE", ["b"], 8)),
        ("2x8 a:0 b:4", [RAISED % at(30), booked("a 12 30 60")], None),
        ("1x8 t=1x8 a:0 b:-", [BY_SERIES, booked("a 4 0 60")], ("GUARANTEE", ["b"], 2)),
        ("1x8 t=1x8 a:0 b:-", [BY_SERIES, booked("a 8 0 60 t")], None),
    ],
)
def test_what_the_last_booking_would_break(words, changes, expected):
    config = cluster(words, *changes)
    clash = clash_of(config, config.bookings[str(len(config.bookings))], ZERO)
    assert (clash and (clash.code, list(clash.teams), clash.most_gpus)) == expected
