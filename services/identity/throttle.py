"""Token buckets, one for each key, in bounded memory. Each server keeps its own."""

import math
import time
from collections.abc import Callable

from policy.model.errors import OverLimit

_MAX_KEYS = 50_000


class Throttled(OverLimit):
    def __init__(self, what: str, wait_seconds: float) -> None:
        self.retry_after_seconds = math.ceil(wait_seconds)
        super().__init__(f"{what} Try again in {self.retry_after_seconds} s.")


class Throttle:
    def __init__(self, per_second: float, burst: int, refusal: str, clock: Callable[[], float] = time.monotonic):
        self._interval = 1 / per_second
        self._allowance = (burst - 1) / per_second
        self._refusal = refusal
        self._clock = clock
        # When each bucket will be full again, least recently used first.
        self._full_at: dict[str, float] = {}

    def take(self, key: str) -> None:
        now = self._clock()
        full_at = max(now, self._full_at.pop(key, now))
        wait = full_at - now - self._allowance
        self._full_at[key] = full_at if wait > 0 else full_at + self._interval
        if len(self._full_at) > _MAX_KEYS:
            del self._full_at[next(iter(self._full_at))]
        if wait > 0:
            raise Throttled(self._refusal, wait)

    def give_back(self, key: str) -> None:
        if key in self._full_at:
            self._full_at[key] -= self._interval
