"""What `allot login` keeps: the server's address and a token, readable by their owner alone."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from allotment.client.errors import AllotmentError

DEFAULT_URL = "http://127.0.0.1:8080"


class Login(NamedTuple):
    url: str
    token: str


def login_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "allotment/login.json").expanduser()


def find_login(url: str | None = None, token: str | None = None) -> Login:
    """What is not given comes from the environment, or else from what was saved."""
    own_url = os.environ.get("ALLOT_URL", "").rstrip("/")
    url = (url or own_url).rstrip("/")
    # A token goes to its own server and no other.
    token = (token or (os.environ.get("ALLOT_TOKEN", "") if own_url in ("", url) else "")).strip()
    if url and token:
        return Login(url, token)
    saved = saved_login()
    if token:
        return Login(saved.url if saved else DEFAULT_URL, token)
    if saved and url in ("", saved.url):
        return saved
    raise AllotmentError("Set ALLOT_URL and ALLOT_TOKEN, or run `allot login`.", "UNAUTHENTICATED")


def saved_login() -> Login | None:
    try:
        return Login(**json.loads(login_file().read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, TypeError, ValueError) as error:
        raise AllotmentError(f"Cannot read {login_file()}. Run `allot login` again.", "UNAUTHENTICATED") from error
