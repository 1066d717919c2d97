"""Settings that variables pin. A pin hides the stored value, which is in force again once the variable is gone."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.config.settings import SETTINGS
from policy.config.validation import check_config
from policy.model.config import Config, Settings
from policy.model.errors import Invalid
from services.core.cluster import Cluster
from services.core.config_rows import STORED_SETTINGS
from store import tables
from store.database import Database


async def stored_settings(source: Database | AsyncConnection) -> Settings:
    return STORED_SETTINGS.validate_python(await source.scalar(select(tables.cluster.c.settings)))


def without_pins(config: Config, stored: Settings, pinned: Iterable[str]) -> Settings:
    """The settings to store. Once there is a price, the currency is kept even if pinned: it is the price's unit."""
    keys = (key for key in pinned if key != "currency" or not any(config.rates.values()))
    fields = (key + SETTINGS[key].form.suffix for key in keys)
    return replace(config.settings, **{field: getattr(stored, field) for field in fields})


async def check_pins(cluster: Cluster) -> None:
    """Each pin may be right alone, and not go with what is stored."""
    config, pinned = cluster.config, cluster.site.pinned_settings
    stored = await stored_settings(cluster.database)
    try:
        if config.settings.currency != stored.currency and any(config.rates.values()):
            raise Invalid(f"prices exist in {stored.currency}, so the currency can no longer be changed.")
        check_config(Config(replace(config.settings, default_quota=None)))
    except Invalid as error:
        if variables := ", ".join(SETTINGS[key].variable for key in pinned if key in str(error)):
            raise Invalid(f"{variables}: {error}") from None
        raise Invalid(f"Without its pins, {error} Pin one of the two again, and change the other.") from None
