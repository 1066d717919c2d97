"""The settings that only the environment gives."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AnyHttpUrl, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings

from backends.log_file import DEFAULT_LIMIT_BYTES
from policy.config.settings import SETTINGS, with_settings
from policy.model.config import Settings
from policy.model.errors import Invalid
from services.core import upload_store
from services.core.unix_accounts import OWN_IDS, Isolation

AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Variables(BaseSettings, env_ignore_empty=True):
    """A group of variables with one prefix."""

    @classmethod
    def name_of(cls, field: str) -> str:
        return str(cls.model_fields[field].validation_alias or cls.model_config["env_prefix"] + field).upper()

    @classmethod
    def is_set(cls, field: str) -> bool:
        return any(value and name.upper() == cls.name_of(field) for name, value in os.environ.items())

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        try:
            return cls(**overrides)
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0])
            variable = cls.name_of(field) if field in cls.model_fields else field
            raise Invalid(f"{variable}: {first['msg']}.", field=variable) from None


class Environment(Variables, env_prefix="ALLOT_"):
    database_url: str | None = Field(None, repr=False)
    data_dir: AbsolutePath = Path("~/.local/share/allotment")
    run_root: AbsolutePath | None = None
    public_url: str | None = None
    backend: str = "local"
    run_as: Literal["shared", "submitter"] = "shared"
    first_own_id: int = Field(Isolation().first_own_id, ge=65_536, le=2**31 - 1 - OWN_IDS)
    rate_limit: int = Field(2000, ge=1)
    job_log_limit_mb: int = Field(DEFAULT_LIMIT_BYTES // 10**6, ge=1, le=10**6)
    upload_limit_mb: int = Field(upload_store.DEFAULT_LIMIT_BYTES // 10**6, ge=1, le=10**5)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("public_url")
    @classmethod
    def _as_an_origin(cls, url: str | None) -> str | None:
        """Normalised like a browser's Origin header, with which it is compared."""
        if url is None:
            return None
        if not re.fullmatch(r"https?://[^\s/?#@]+/?", url, re.IGNORECASE):
            raise PydanticCustomError("url", "must be an address with no path, such as https://allotment.example.com")
        return str(AnyHttpUrl(url)).rstrip("/")


def read_environment(data_dir: Path | None = None) -> Environment:
    """`data_dir` is the command line's, which overrides the variable."""
    return Environment.read(data_dir=data_dir) if data_dir else Environment.read()


def pinned_settings() -> dict[str, str]:
    pinned = {key: value for key, setting in SETTINGS.items() if (value := os.environ.get(setting.variable))}
    try:
        with_settings(Settings(), pinned)
    except Invalid as error:
        variables = ", ".join(SETTINGS[key].variable for key in pinned if key in str(error))
        raise Invalid(f"{variables or 'The environment'}: {error}") from None
    return pinned
