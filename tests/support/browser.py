"""Chromium in front of a real server. `tests/console/conftest.py` makes these fixtures available."""

import fcntl
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.require import require

ROOT = Path(__file__).resolve().parents[2]
WEB = ROOT / "web"
BUILT = ROOT / "allotment" / "console"
CHROMIUM_NAMES = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Pages live too briefly to repay the optimising compilers.
NO_OPTIMISING = "--js-flags=--no-opt --no-maglev"
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 375, "height": 740}
PATIENCE_MS = 45_000
STEP_PAUSE_MS = int(os.environ.get("ALLOT_TEST_STEP_PAUSE_MS", "0"))


def build_console_if_stale():
    require("The console's packages (scripts/setup web)", (WEB / "node_modules").exists())
    sources = [path for path in (WEB / "src").rglob("*") if path.is_file() and "gql" not in path.parts]
    sources += [path for path in WEB.iterdir() if path.is_file()] + [ROOT / "schema" / "schema.graphql"]
    with (WEB / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        page = BUILT / "index.html"
        if not page.exists() or page.stat().st_mtime < max(path.stat().st_mtime for path in sources):
            subprocess.run(["npm", "run", "--silent", "build"], cwd=WEB, check=True)


@contextmanager
def launch_chromium():
    require("Chromium", CHROMIUM)
    build_console_if_stale()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*OFFLINE_FLAGS, NO_OPTIMISING], slow_mo=STEP_PAUSE_MS
        )


class Browsers:
    """Opens separate browsers, and keeps the errors that any of them logs."""

    def __init__(self, chromium):
        self._chromium, self._contexts, self._errors, self._expected = chromium, [], [], []

    def open(self, server, user, path="/", **options):
        """A page, signed in unless `user` is None. Options are Playwright's: viewport, locale, color_scheme."""
        defaults = {"viewport": DESKTOP, "locale": "en-US", "reduced_motion": "reduce"}
        context = self._chromium.new_context(base_url=server.url, **defaults | options)
        context.set_default_timeout(PATIENCE_MS)
        self._contexts.append(context)
        if user:
            secret = sign_in_link(server, user).partition("#link=")[2]
            assert context.request.post("/auth/link", data={"link": secret}).ok
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and self._errors.append(message.text))
        page.on("pageerror", lambda error: self._errors.append(error.stack))
        page.goto(path)
        return page

    def allow_error(self, pattern):
        """For a test that makes a request fail on purpose, which Chromium logs."""
        self._expected.append(pattern)

    def close(self):
        unexpected = [error for error in self._errors if not any(re.search(each, error) for each in self._expected)]
        for context in self._contexts:
            context.close()
        assert not unexpected, f"Errors in the browser's console: {unexpected}"


@contextmanager
def own_browsers():
    """For a test among asyncio tests, which cannot share a Chromium that stays open."""
    with launch_chromium() as browser:
        opened = Browsers(browser)
        yield opened
        opened.close()


def sign_in_link(server, user):
    return server.ask("admin", "mutation($user: String!) { createSignInLink(username: $user) }", user=user)


def await_loaded(page):
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def assert_accessible(page):
    """No serious or critical finding of axe-core, and nothing wider than the screen."""
    await_loaded(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate((WEB / "node_modules" / "axe-core" / "axe.min.js").read_text())
    page.evaluate("""() => Promise.allSettled(document.getAnimations()
        .filter((each) => each.effect.getTiming().iterations !== Infinity).map((each) => each.finished))""")
    findings = [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not findings, f"{page.url}\n" + "\n".join(findings)
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0, f"{page.url} scrolls sideways"


# Playwright keeps an event loop running for as long as it is open, which would break later asyncio tests.
@pytest.fixture(scope="module")
def chromium():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def browsers(chromium):
    """Fails the test if a browser logs an error."""
    opened = Browsers(chromium)
    yield opened
    opened.close()
