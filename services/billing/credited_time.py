"""The SQL that finds what a credit owes to each attempt.

Each of a credit's adjustments records the time that it is for. While it stands, no other pays for that time again.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Numeric, Select, and_, column, func, literal, select, true, values
from sqlalchemy.dialects.postgresql import TSTZMULTIRANGE

from policy.billing.pricing import priced_spans
from policy.model.config import Config
from policy.model.jobs import EndedBy
from policy.model.units import SECOND, Instant, Span
from services.billing.adjustments import IS_NOT_REVERSED
from services.core.ledger import PAYER, rounded
from store.tables import adjustments, attempts, jobs
from store.tables.base import Timestamp

_attempt, _made = attempts.c, adjustments.c
_ITS_CREDITS = _made.job_id == _attempt.job_id, _made.attempt == _attempt.number, IS_NOT_REVERSED


@dataclass(frozen=True, slots=True)
class WrongPrice:
    series: str
    price_micros: int
    """The right one."""
    since: Instant
    until: Instant | None


@dataclass(frozen=True, slots=True)
class LostAttempts:
    node: str | None
    since: Instant
    until: Instant | None


def owed_for_price(config: Config, wrong: WrongPrice, span: Span) -> Select[Any]:
    """The difference to the right price, for the time in the span that has no credit yet."""
    pieces = [(wrong.series, *piece) for piece in priced_spans(config.rates[wrong.series], *span)]
    prices = _prices([piece for piece in pieces if piece[-1] != wrong.price_micros])
    earlier = func.unnest(_made.credited_time).column_valued("earlier", joins_implicitly=True)
    credited = select(func.range_agg(earlier)).select_from(adjustments).where(*_ITS_CREDITS).correlate(attempts)
    time = func.multirange(_time_at(prices)).op("-")(
        func.coalesce(credited.scalar_subquery(), func.tstzmultirange(), type_=TSTZMULTIRANGE)
    )
    left = func.unnest(time).table_valued("span").render_derived().lateral()
    gpu_us = _gpu_us(left.c.span)
    amount = rounded(func.sum(gpu_us) * wrong.price_micros) - rounded(func.sum(gpu_us * prices.c.price))
    return _by_attempt(prices, left.c.span, amount).join(left, true()).where(_attempt.ended_at > span[0])


def owed_for_losses(config: Config, lost: LostAttempts, span: Span) -> Select[Any]:
    """All that an attempt that was lost in the span cost, less what has been credited of it."""
    prices = _prices([(id, *piece) for id, rates in config.rates.items() for piece in priced_spans(rates, 0, span[1])])
    credited = select(func.coalesce(func.sum(_made.amount_micros), 0)).where(*_ITS_CREDITS).correlate(attempts)
    amount = -(rounded(func.sum(_gpu_us(_time_at(prices)) * prices.c.price)) + credited.scalar_subquery())
    on_node = true() if lost.node is None else _attempt.shares.contains([{"node": lost.node}])
    in_span = _attempt.ended_at >= span[0], _attempt.ended_at < span[1]
    was_lost = _attempt.ended_by.in_([EndedBy.LOST, EndedBy.NODE_FAULT]), *in_span
    return _by_attempt(prices, _time_at(prices), amount).where(on_node, *was_lost)


def _prices(pieces: list[tuple[str, Instant, Instant, int]]) -> Any:
    times = column("since", Timestamp), column("until", Timestamp)
    table = values(column("series", jobs.c.series.type), *times, column("price", BigInteger), name="prices")
    # SQL has no empty list of values.
    return table.data(pieces or [("", 0, 0, 0)])


def _time_at(prices: Any) -> ColumnElement[Any]:
    ran = func.tstzrange(_attempt.started_at, _attempt.ended_at)
    return ran.op("*")(func.tstzrange(prices.c.since, prices.c.until))


def _gpu_us(span: ColumnElement[Any]) -> ColumnElement[Any]:
    seconds = func.extract("epoch", func.upper(span).op("-")(func.lower(span))).cast(Numeric)
    return seconds * literal(SECOND) * jobs.c.gpus


def _by_attempt(prices: Any, span: ColumnElement[Any], amount: ColumnElement[Any]) -> Select[Any]:
    """Only released attempts, whose times can no longer change."""
    at_price = and_(
        prices.c.series == jobs.c.series, _attempt.started_at < prices.c.until, _attempt.ended_at > prices.c.since
    )
    return (
        select(_attempt.job_id, _attempt.number.label("attempt"), *(jobs.c[name] for name in PAYER))
        .add_columns(func.range_agg(span).label("credited_time"), amount.label("amount_micros"))
        .select_from(attempts.join(jobs).join(prices, at_price))
        .where(_attempt.released_at.is_not(None))
        .group_by(_attempt.job_id, _attempt.number, jobs.c.id)
        .having(amount != 0)
    )
