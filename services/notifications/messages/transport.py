"""All use of Apprise. It takes half a second to load and it blocks, so it is imported late and runs in threads."""

import asyncio
import logging
import os
import re
import threading
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from policy.model.errors import Invalid

_MAIL_SCHEMES = {"mailto", "mailtos"}
# Not all that Apprise has: others run programs on the server's host, use its devices, or read its files.
_CHAT_SCHEMES = {
    *("dingtalk", "discord", "feishu", "gchat", "json", "jsons", "lark", "matrix", "matrixs", "mmost", "mmosts"),
    *("rocket", "rockets", "slack", "telegram", "tgram", "webex", "wecombot", "workflow", "workflows", "wxteams"),
    "zulip",
}
_TIME_OUT_SECONDS = 60
"""For a whole message. Apprise's own are for each read, which a receiver that trickles never reaches."""


@dataclass(frozen=True)
class Destination:
    url: str = field(repr=False)
    address: str | None = None
    """For mail."""


_logged = ContextVar[list[str]]("logged")


def _capture_log(record: logging.LogRecord) -> bool:
    """Apprise says why it failed only in its log, along with URLs and tokens. That goes no further than the sender."""
    if record.levelno >= logging.WARNING or str(record.msg).startswith("Socket Exception"):
        _logged.get([]).append(record.getMessage())
    return False


logging.getLogger("apprise").addFilter(_capture_log)
logging.getLogger("apprise").setLevel(logging.DEBUG)


def _plugin(url: str, schemes: set[str]) -> Any:
    """None for a URL that is not valid, or not allowed."""
    from apprise import Apprise, AppriseAsset
    from apprise.plugins import url_to_dict

    # Its parsers raise whatever they meet, and the text may quote the URL.
    with suppress(Exception):
        parts = url_to_dict(url)  # type: ignore[no-untyped-call]
        # A template is a file that Apprise would read and send.
        if parts and parts["schema"] in schemes and not parts.get("template"):
            # Otherwise a chat shows Apprise's name, and fetches its icon from the web.
            sender = AppriseAsset(app_id="Allotment", app_desc="Allotment", image_url_mask="", image_url_logo="")
            return Apprise.instantiate({"overflow": "truncate", **parts}, sender)
    return None


def is_mail_url(url: str) -> bool:
    plugin = _plugin(url, _MAIL_SCHEMES)
    return plugin is not None and bool(plugin.smtp_host)


async def chat_service(url: str) -> str:
    """The name of the service, such as Slack, if this URL may be a chat's."""
    if (plugin := await asyncio.to_thread(_plugin, url, _CHAT_SCHEMES)) is None:
        raise Invalid(
            "url: is not the Apprise URL of a supported chat, such as slack://…, mmosts://… or jsons://…. "
            "Templates are not allowed.",
            field="url",
        )
    return str(plugin.service_name)


async def send(destination: Destination, title: str, body: str) -> str | None:
    """What went wrong, if anything, in words that hold nothing of the URL."""
    outcome = Future[str | None]()
    outcome.set_running_or_notify_cancel()
    # The process would wait for a pool's thread before it exits.
    threading.Thread(target=lambda: outcome.set_result(_send(destination, title, body)), daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(outcome), _TIME_OUT_SECONDS)
    except TimeoutError:
        return "the receiver did not answer in time"


def _send(destination: Destination, title: str, body: str) -> str | None:
    _logged.set([])
    try:
        plugin = _plugin(destination.url, _MAIL_SCHEMES if destination.address else _CHAT_SCHEMES)
        if plugin is None:
            return "the URL is no longer valid"
        if destination.address:
            plugin.targets = [(False, destination.address)]
        # A chat's text holds no markup, and Apprise's escapes for Markdown would break its links.
        form = "markdown" if plugin.resolve_format("text") == "markdown" and not destination.address else "text"
        return None if plugin.notify(body=body, title=title, body_format=form) else _cause_in(" ".join(_logged.get()))
    except Exception as error:
        return f"Apprise failed with {type(error).__name__}"


def _cause_in(log_text: str) -> str:
    if status := re.search(r"error=(\d{3})\b", log_text):
        return f"the receiver answered HTTP {status[1]}"
    if status := re.search(r"\(([45]\d\d), b", log_text):
        return f"the mail server answered {status[1]}"
    if "timed out" in log_text:
        return "the receiver did not answer in time"
    if re.search("SSL|TLS", log_text):
        return "TLS failed, or the receiver's certificate is not trusted"
    if number := re.search(r"\[Errno (-?\d{1,3})]", log_text):
        cause = "no such host" if int(number[1]) < 0 else os.strerror(int(number[1]))
        return f"the receiver could not be reached ({cause})"
    return "the receiver did not take the message"
