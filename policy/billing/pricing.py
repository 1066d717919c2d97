"""What metered time costs. A cost stays exact, in micros times microseconds per hour, until it is rounded once."""

from collections.abc import Iterable, Iterator, Sequence

from policy.model.config import Rate
from policy.model.units import HOUR, Instant, Span


def priced_spans(rates: Sequence[Rate], start: Instant, end: Instant) -> Iterator[tuple[Instant, Instant, int]]:
    """Cut a span where the price changes, giving each piece with its price."""
    for rate in reversed(rates):
        since = start if rate is rates[0] or rate.effective_at is None else max(start, rate.effective_at)
        if since < end:
            yield since, end, rate.price_micros
            end = since


def exact_cost(rates: Sequence[Rate], gpus: int, start: Instant, end: Instant) -> int:
    if rates and (len(rates) == 1 or start >= (rates[-1].effective_at or 0)):
        return gpus * max(0, end - start) * rates[-1].price_micros
    return gpus * sum((until - since) * price for since, until, price in priced_spans(rates, start, end))


def round_cost(exact: int) -> int:
    """To whole micros, half up."""
    return (exact + HOUR // 2) // HOUR


def job_amount(rates: Sequence[Rate], gpus: int, spans: Iterable[Span]) -> int:
    return round_cost(sum([exact_cost(rates, gpus, start, end) for start, end in spans]))


def time_by_price(rates: Sequence[Rate], spans: Iterable[Span]) -> dict[int, int]:
    """The microseconds at each price, earliest first."""
    found: dict[int, int] = {}
    for since, until, price in sorted(piece for start, end in spans for piece in priced_spans(rates, start, end)):
        found[price] = found.get(price, 0) + until - since
    return found


def price_at(rates: Sequence[Rate], instant: Instant) -> int | None:
    return next((price for _, _, price in priced_spans(rates, instant, instant + 1)), None)
