"""Finance's month end in the browser."""

import csv
import re
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.lost_answers import answers_lost, press_unanswered
from tests.support.books import DEPARTMENT, HEADER
from tests.support.browser import PHONE, assert_accessible
from tests.support.pages import button, choose, field, row, send_dialog, visit
from tests.support.server import Server


@pytest.fixture
def server():
    with Server(ALLOT_WATCHDOG="off") as server:
        server.apply(DEPARTMENT)
        yield server


def load(server, *rows):
    server.import_jobs(HEADER + "\n".join(rows))


def test_a_month_is_closed_and_what_comes_later_is_put_right_on_the_open_one(server, browsers):
    load(server, "a,ada,detector,test,8,2020-11-02,108000", "b,bo,asr,old,1,2020-11-03,10800")
    page = browsers.open(server, "admin", "/billing?period=2020-11")
    dialog, adjustments = page.get_by_role("dialog"), page.get_by_role("table", name="Adjustments")
    button(page, "Close the month").click()
    expect(dialog).to_contain_text(re.compile(r"\$240\.00.*old \(3 GPU-hours\)"))
    assert_accessible(page)
    load(server, "c,bo,asr,test,1,2020-11-04,36000")
    button(dialog, "Close it for good").click()
    expect(dialog).to_contain_text(re.compile(r"\$250\.00.*Nothing was closed"))
    expect(dialog.locator(":focus")).to_contain_text("Nothing was closed")
    with answers_lost(browsers, page):
        send_dialog(page, "Close it for good")
    expect(page.get_by_text("Statement 1.")).to_be_visible()

    load(server, "d,bo,asr,test,8,2020-11-05,1803600")
    button(page, "Adjust a bill").click()
    field(dialog, "Team").select_option("vision")
    field(dialog, "Amount").fill("12.50")
    field(dialog, "Reason").fill("=The outage")
    press_unanswered(browsers, page, "Make the adjustment")
    send_dialog(page, "Make the adjustment")
    expect(row(adjustments, "=The outage")).to_contain_text("-$12.50")
    expect(row(page.get_by_role("table", name="For months that were closed"), "November 2020")).to_contain_text(
        "$4,008.00"
    )
    expect(row(page, "Total")).to_contain_text("$3,995.50")

    button(page, "Credit a wrong price").click()
    field(dialog, "Wrong price").select_option(label="test: $1.00, its first price")
    field(dialog, "Right price per GPU-hour").fill("0.50")
    field(dialog, "Reason").fill("Mistyped")
    expect(dialog).to_contain_text(re.compile(r"-\$2,129\.003 jobs.*not in force yet"))
    assert_accessible(page)
    send_dialog(page, "Make the credit")
    expect(row(adjustments, "Mistyped")).to_have_count(3)
    choose(page, "Adjustment 1", "Reverse")
    field(dialog, "Reason").fill("Not theirs")
    send_dialog(page, "Reverse")
    expect(row(adjustments, "=The outage")).to_contain_text("reversed by #5")
    expect(row(page, "Total")).to_contain_text("$1,879.00")
    assert_accessible(page)
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    assert sum(Decimal(each["amount"]) for each in rows) == 1879

    button(page, "Credit lost attempts").click()
    field(dialog, "From (UTC)").fill("2020-11-01T00:00")
    expect(dialog).to_contain_text("There is nothing to credit")
    button(dialog, "Close").click()
    field(page, "Month").select_option(label="Q4 2020")
    page.get_by_text("By cost centre").click()
    expect(row(page, "No cost centre")).to_contain_text("$250.00")
    expect(page.get_by_text("Closed: November 2020 (statement 1).")).to_be_visible()

    member = browsers.open(server, "ada", "/billing", viewport=PHONE)
    expect(member.get_by_role("table", name="Adjustments").get_by_role("row")).to_have_count(4)
    expect(button(member, "Adjust a bill")).to_have_count(0)
    assert_accessible(member)


def test_a_long_name_in_a_charts_legend_fits_a_phone(server, browsers):
    name = "Speech_" * 12
    server.apply(f"teams: [{{key: speech, display_name: {name}}}]")
    load(server, "e,bo,asr,test,1,2019-05-04,3600")
    page = browsers.open(server, "admin", "/billing?period=2019-05", viewport=PHONE)
    expect(page.get_by_role("figure")).to_contain_text(name)
    assert_accessible(page)


def test_a_mistyped_year_is_withdrawn_and_the_fiscal_year_is_set(server, browsers):
    server.apply('rates: [{series: test, price: "9", effective_from: "2062-01-01T00:00:00Z"}]')
    page = browsers.open(server, "admin", "/admin/prices")
    button(row(page, "$9.00"), "Withdraw").click()
    send_dialog(page, "Withdraw")
    expect(row(page, "$9.00")).to_contain_text("Withdrawnby admin")

    visit(page, "/admin/settings", "Settings")
    field(page, "Fiscal year begins in").select_option(label="April")
    button(page, "Save").click()
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    visit(page, "/billing?period=FY2021", "Billing")
    expect(page.get_by_text("The sum of the bills from April 2020 to March 2021.")).to_be_visible()
    field(page, "Month").select_option(label="A range of months")
    expect(field(page, "Last month")).to_have_value("2021-03")
