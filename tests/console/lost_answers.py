"""Mutations that reach the server, but whose answers never reach the browser."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.pages import button


@contextmanager
def answers_lost(browsers, page):
    def lose(route):
        if not route.request.post_data_json["query"].lstrip().startswith("mutation"):
            return route.fallback()
        route.fetch()
        return route.abort()

    browsers.allow_error("ERR_FAILED")
    page.route("**/graphql", lose)
    yield
    page.unroute_all(behavior="wait")


def press_unanswered(browsers, page, label):
    """The button of the open dialog, which stays open."""
    dialog = page.get_by_role("dialog")
    with answers_lost(browsers, page):
        button(dialog, label).click()
        expect(dialog.get_by_role("alert")).to_contain_text("this may have been done already")
