"""Changes to the settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from policy.config.settings import with_settings
from policy.model.config import Config
from services.config.edits.quotas import changed_quota
from services.core.lookup import without


def update_settings(config: Config, values: Mapping[str, Any]) -> Config:
    """Values as in the cluster file, except that `default_quota` holds `QuotaChanges`."""
    settings = with_settings(config.settings, without(values, "default_quota"))
    if "default_quota" in values:
        settings = replace(settings, default_quota=changed_quota(settings.default_quota, values["default_quota"]))
    return replace(config, settings=settings)
