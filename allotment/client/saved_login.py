"""What `allot login` keeps: the server's address and a token, readable by their owner alone."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from policy.model.errors import Invalid


class Login(NamedTuple):
    url: str
    token: str


def login_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "allotment/login.json").expanduser()


def saved_login() -> Login | None:
    try:
        return Login(**json.loads(login_file().read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, TypeError, ValueError) as error:
        raise Invalid(f"Cannot read {login_file()}. Run `allot login` again.") from error
