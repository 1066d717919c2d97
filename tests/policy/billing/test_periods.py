import pytest

from policy.billing.periods import first_open, months_in
from policy.model.errors import Invalid


@pytest.mark.parametrize(
    ("period", "fiscal_start", "first", "last", "length"),
    [
        ("2026-09", 4, "2026-09", "2026-09", 1),
        ("2026-Q4", 4, "2026-10", "2026-12", 3),
        ("2026", 4, "2026-01", "2026-12", 12),
        ("FY2026", 1, "2026-01", "2026-12", 12),
        ("FY2026", 4, "2025-04", "2026-03", 12),
        ("FY2026-Q1", 10, "2025-10", "2025-12", 3),
        ("FY2026-Q2", 12, "2026-03", "2026-05", 3),
        ("2025-11..2026-02", 4, "2025-11", "2026-02", 4),
    ],
)
def test_a_period_is_these_months(period, fiscal_start, first, last, length):
    months = months_in(period, fiscal_start)
    assert (months[0], months[-1], len(months)) == (first, last, length)


@pytest.mark.parametrize("period", ["", "2026-13", "2026-Q5", "FY26", "2026-03..2026-02", "2000-01..2026-01", "FY1970"])
def test_anything_else_is_refused(period):
    with pytest.raises(Invalid, match=r"^period: "):
        months_in(period, 4)


def test_the_open_month_is_the_first_that_is_not_closed():
    assert first_open("2026-11", {"2026-11", "2026-12"}) == "2027-01"
