"""What a statement takes from the configuration. A closed month keeps its own copy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.config import Config, Rate
from policy.model.units import Instant
from store.rows import read_row
from store.tables import closed_months


@dataclass(frozen=True, slots=True)
class Terms:
    timezone: str
    currency: str
    team_names: Mapping[str, str]
    cost_centres: Mapping[str, str]
    user_names: Mapping[str, str]
    rates: Mapping[str, tuple[Rate, ...]]

    @classmethod
    def of(cls, config: Config) -> "Terms":
        return cls(
            config.settings.timezone,
            config.settings.currency,
            {key: team.display_name for key, team in config.teams.items()},
            {key: team.cost_centre for key, team in config.teams.items() if team.cost_centre},
            {name: user.display_name for name, user in config.users.items() if user.display_name},
            config.rates,
        )

    def applied_to(self, config: Config) -> Config:
        """With these prices, this currency and this time zone."""
        settings = replace(config.settings, timezone=self.timezone, currency=self.currency)
        return replace(config, settings=settings, rates=self.rates)


STORED_TERMS = TypeAdapter(Terms)


@dataclass(frozen=True, slots=True)
class ClosedMonth:
    month: str
    number: int
    closed_at: Instant
    closed_by: str
    terms: Terms


async def load_closed(connection: AsyncConnection, months: Collection[str]) -> dict[str, ClosedMonth]:
    wanted = select(closed_months).where(closed_months.c.month.in_(months)).order_by(closed_months.c.month)
    return {row.month: read_row(ClosedMonth, row) for row in await connection.execute(wanted)} if months else {}
