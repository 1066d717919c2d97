"""The settings that only the environment gives."""

import os
import re
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, SettingsConfigDict

from policy.config.settings import SETTING_VARIABLES, with_settings
from policy.config.validation import check_config
from policy.model.config import Config, Settings
from policy.model.errors import Invalid

S = TypeVar("S", bound=BaseSettings)


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLOT_", env_ignore_empty=True)

    database_url: str | None = Field(None, repr=False)
    data_dir: Path = Path("~/.local/share/allotment")
    run_root: Path | None = None
    public_url: str | None = None
    backend: str = "local"
    rate_limit: int = Field(2000, ge=1)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("data_dir", "run_root")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @field_validator("public_url")
    @classmethod
    def _as_an_origin(cls, url: str | None) -> str | None:
        """As browsers write it, so that the two can be compared."""
        if url is None:
            return None
        if not re.fullmatch(r"https?://[^\s/?#@]+/?", url, re.IGNORECASE):
            raise PydanticCustomError("url", "must be an address with no path, such as https://allotment.example.com")
        return re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", url.lower().rstrip("/"))


def read_settings(settings: type[S]) -> S:
    try:
        return settings()
    except ValidationError as error:
        first = error.errors()[0]
        variable = f"{settings.model_config.get('env_prefix')}{first['loc'][0]}".upper()
        raise Invalid(f"{variable}: {first['msg']}.", field=variable) from None


def read_environment(data_dir: Path | None = None) -> Environment:
    """`data_dir` is the command line's, which goes before the variable."""
    environment = read_settings(Environment)
    if data_dir:
        environment.data_dir = data_dir.expanduser().absolute()
    return environment


def pinned_settings() -> dict[str, str]:
    pinned = {key: os.environ[variable] for key, variable in SETTING_VARIABLES.items() if os.environ.get(variable)}
    try:
        check_config(Config(with_settings(Settings(), pinned)))
    except Invalid as error:
        variables = ", ".join(SETTING_VARIABLES[key] for key in pinned if key in str(error))
        raise Invalid(f"{variables or 'The environment'}: {error}") from None
    return pinned
