"""A month's end from the command line, against a real server."""

import csv
import json

import pytest

from tests.support.books import DEPARTMENT, HEADER

NOVEMBER = HEADER + "1,ada,detector,test,2,2020-11-02,36000\n2,bo,asr,old,1,2020-11-03,1800\n"


@pytest.fixture
def server(new_server):
    new_server.apply(DEPARTMENT)
    return new_server


def said(server, line, *more, **options):
    return " ".join(server.cli(*line.split(), *more, **options).stdout.split())


def test_a_month_is_closed_put_right_and_exported(server, tmp_path):
    said(server, "import -", input=NOVEMBER)
    preview = said(server, "admin month-close 2020-11 --dry-run")
    assert "The series old has no price, so its 0.5 GPU-hours" in preview
    assert "Nothing was closed" in preview
    assert "Closed 2020-11 as statement 1." in said(server, "admin month-close 2020-11")
    assert "(for 2020-11, closed) 1" in said(server, "import -", input=HEADER + "3,bo,asr,test,1,2020-11-04,3600\n")
    assert "Made adjustment 1" in said(server, "admin adjust --team vision --amount=-12.50 --reason", "Outage")
    assert "Reversed by adjustment 2" in said(server, "admin adjust-reverse 1 --reason", "Wrong team")
    said(server, "admin adjust --job 1 --amount 0.25 --reason Support")
    credit = "admin credit-price test 0.50 --from 2020-11-01 --reason Mistyped"
    assert "Total 2 -10.50 The right price is not in force yet" in said(server, credit, "--dry-run")
    assert "Made credit 1" in said(server, credit)
    assert "nothing to credit" in said(server, credit)
    assert "nothing to credit" in said(server, "admin credit-lost --from 2020-11-01 --reason Failed")

    bill = said(server, "bill") + said(server, "bill --period 2020-10..2020-12")
    for part in "2020-11 speech 1 1.00 1.00", "-12.50 admin Outage", "2020-11 is statement 1":
        assert part in bill
    assert "(no cost centre) 2 20.50 20.00 Total" in said(server, "bill --period 2020-Q4 --by cost-centre")
    said(server, "admin set fiscal_year_start=11")
    assert json.loads(said(server, "bill --period FY2021-Q1 --json"))["months"] == ["2020-11", "2020-12", "2021-01"]
    said(server, "bill --by cost-centre --period 2020-Q4 --csv", tmp_path / "bill.csv")
    with (tmp_path / "bill.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["statement"], row["amount"]) for row in rows] == [("1", "20.000000"), ("1", "0.000000")]
    assert "Total 2 10.50" in said(server, "admin credit-reverse 1 --reason", "It was right")


def test_a_mistyped_year_is_withdrawn(server):
    said(server, "admin price-add test 9 --from 2062-01-01")
    assert "Withdrawn." in said(server, "admin price-withdraw test --from 2062-01-01")
    assert "Added." in said(server, "admin price-add test 2")
    assert "withdrawn admin" in said(server, "admin prices")
    assert [rate["pricePerHour"] for rate in json.loads(said(server, "admin prices --json"))] == ["1000000", "2000000"]


def test_a_download_that_is_given_up_frees_its_turn(server):
    rows = (f"n{number},ada,detector,test,1,2019-01-02,60\n" for number in range(30_000))
    said(server, "import -", input=HEADER + "".join(rows))
    asked = {"params": {"period": "2019"}, "headers": {"Authorization": f"Bearer {server.token('admin')}"}}
    for _ in range(3):
        with server.http.stream("GET", "/files/bill.csv", **asked) as reply:
            assert next(line for line in reply.iter_lines() if "detector" in line).startswith(",2019-01,job,")
    assert len(server.http.get("/files/bill.csv", **asked).text.splitlines()) == 30_001
