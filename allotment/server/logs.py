"""The server's log: a line for each event, as text or as JSON, with anything that looks like a secret taken out."""

import json
import logging
import re
from datetime import UTC, datetime

from allotment.server.settings.environment import Environment
from services.core.credentials import SECRET_PREFIX

_SECRETS = re.compile(rf"{SECRET_PREFIX}[\w-]{{43}}|(?<=://)[^\s/@:]*:[^\s/]+(?=@)|(?<=Bearer )[\w.~+/=-]{{16,}}")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _without_secrets(super().format(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _without_secrets(record.getMessage()),
            # The same for every event of a kind, so that they can be counted, with the parts that differ beside it.
            "event": _without_secrets(str(record.msg)),
            "values": [v if isinstance(v, int | float) else _without_secrets(str(v)) for v in record.args or ()],
        }
        if record.exc_info:
            event["exception"] = _without_secrets(self.formatException(record.exc_info))
        return json.dumps(event)


def _without_secrets(text: str) -> str:
    return _SECRETS.sub("[secret]", text)


def start_logging(environment: Environment) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Json() if environment.log_format == "json" else _Text("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(level=environment.log_level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # At lower levels these would write down addresses, headers and messages that carry secrets.
    for chatty in "alembic", "authlib", "httpcore", "httpx", "kubernetes", "urllib3", "uvicorn", "websockets":
        logging.getLogger(chatty).setLevel(max(logging.WARNING, logging.root.level))
    # It prints a traceback for each dead connection that it closes, and the outage is logged anyway.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
