"""Getting into the console, and out of it."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in_link
from tests.support.server import Server


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.apply({"users": [{"username": "ana"}]})
        yield server


def test_a_link_signs_in_once(server, browsers):
    link = sign_in_link(server, "ana")
    page = browsers.open(server, None, link)
    expect(page.get_by_role("button", name="Account: ana")).to_be_visible()
    assert "link" not in page.url
    page.goto("/notifications")
    expect(page.get_by_text("Nothing is enforced.")).to_be_visible()
    assert_accessible(page)

    browsers.allow_error("401")
    second = browsers.open(server, None, link, locale="zh-CN")
    expect(second.get_by_role("alert")).to_contain_text("该登录链接已被使用或已过期")
    assert_accessible(second)
