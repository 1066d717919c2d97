import pytest

from services.identity.throttle import Throttle, Throttled


def test_a_burst_is_allowed_then_the_steady_rate_and_refusals_cost_nothing():
    now = 0.0
    throttle = Throttle(0.125, 3, "Slow down.", lambda: now)
    for _ in range(3):
        throttle.take("ada")
    for _ in range(10):
        with pytest.raises(Throttled, match=r"Slow down\. Try again in 8 s\."):
            throttle.take("ada")
    throttle.take("bo")
    now = 8.0
    throttle.take("ada")
    throttle.give_back("ada")
    throttle.take("ada")
    with pytest.raises(Throttled):
        throttle.take("ada")
