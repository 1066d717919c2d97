from tests.support.browser import browsers, chromium  # noqa: F401
