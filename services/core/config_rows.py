"""The configuration as rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Table, select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.config.settings import with_settings
from policy.model.config import Config, Drain, Profile, Project, Rate, Series, Settings, Team, User
from policy.model.dated import Booking, Grant
from store import tables


class Kind(NamedTuple):
    """One of the mappings in `Config`, and the table of the same name."""

    noun: str
    table: Table
    adapter: TypeAdapter[Any]

    @property
    def key(self) -> str:
        return self.table.primary_key.columns[0].name

    def of(self, config: Config) -> Mapping[str, Any]:
        entities: Mapping[str, Any] = getattr(config, self.table.name)
        return entities

    def row(self, entity: object) -> dict[str, Any]:
        dumped: dict[str, Any] = self.adapter.dump_python(entity, mode="json")
        return dumped


KINDS = (
    Kind("user", tables.users, TypeAdapter(User)),
    Kind("team", tables.teams, TypeAdapter(Team)),
    Kind("project", tables.projects, TypeAdapter(Project)),
    Kind("series", tables.series, TypeAdapter(Series)),
    Kind("profile", tables.profiles, TypeAdapter(Profile)),
    Kind("grant", tables.grants, TypeAdapter(Grant)),
    Kind("booking", tables.bookings, TypeAdapter(Booking)),
)
STORED_SETTINGS = TypeAdapter(Settings)
DRAINS = TypeAdapter(tuple[Drain, ...])


async def load_config(connection: AsyncConnection, pinned_settings: Mapping[str, str]) -> Config:
    entities: dict[str, Any] = {}
    for kind in KINDS:
        rows = await connection.execute(
            select(kind.table).order_by(kind.table.c.get("position", kind.table.c[kind.key]))
        )
        entities[kind.table.name] = {row[kind.key]: kind.adapter.validate_python(dict(row)) for row in rows.mappings()}
    rates: dict[str, tuple[Rate, ...]] = {}
    for rate in await connection.execute(select(tables.rates).order_by(tables.rates.c.number)):
        rates[rate.series] = (*rates.get(rate.series, ()), Rate(rate.price_micros, rate.effective_at))
    shared = (await connection.execute(select(tables.cluster.c.settings, tables.cluster.c.drains))).one()
    settings = with_settings(STORED_SETTINGS.validate_python(shared.settings), pinned_settings)
    return Config(settings, rates=rates, drains=DRAINS.validate_python(shared.drains), **entities)
