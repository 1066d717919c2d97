"""The settings that only the environment gives."""

import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from policy.config import Config, Settings
from policy.errors import Invalid
from policy.validation import check_config
from services.settings_text import SETTING_VARIABLES, with_settings

S = TypeVar("S", bound=BaseSettings)


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLOT_", env_ignore_empty=True)

    database_url: str | None = None
    data_dir: Path = Path("~/.local/share/allotment")
    run_root: Path | None = None
    public_url: str | None = None
    backend: str = "local"


def read_settings(settings: type[S]) -> S:
    try:
        return settings()
    except ValidationError as error:
        first = error.errors()[0]
        variable = f"{settings.model_config.get('env_prefix')}{first['loc'][0]}".upper()
        raise Invalid(f"{variable}: {first['msg']}.", field=variable) from None


def pinned_settings() -> dict[str, str]:
    pinned = {key: os.environ[variable] for key, variable in SETTING_VARIABLES.items() if os.environ.get(variable)}
    try:
        check_config(Config(with_settings(Settings(), pinned)))
    except Invalid as error:
        variables = ", ".join(SETTING_VARIABLES[key] for key in pinned if key in str(error))
        raise Invalid(f"{variables or 'The environment'}: {error}") from None
    return pinned
