"""Finding one's way around a page of the console."""

import re

from playwright.sync_api import expect


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def field(scope, label):
    """By its whole label: a part may also match a field that loads later. A required field's label ends in a star."""
    labelled = scope.get_by_label(re.compile(rf"^{re.escape(label)}[ *]*$"))
    return labelled.and_(scope.locator("input, textarea, select, [role=textbox]"))


def row(scope, text):
    return scope.get_by_role("row").filter(has_text=text)


def visit(page, path, title):
    """As a link would, with no new document."""
    page.evaluate("path => { history.pushState(null, '', path); dispatchEvent(new PopStateEvent('popstate')) }", path)
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def choose(page, subject, item):
    """From the menu of a table's row."""
    button(page, f"Actions: {subject}").click()
    page.get_by_role("menuitem", name=item, exact=True).click()


def send_dialog(page, label):
    """Presses the dialog's button, and waits for the server to accept it."""
    button(page.get_by_role("dialog"), label).click()
    expect(page.get_by_role("dialog")).to_have_count(0)
