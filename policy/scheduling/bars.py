"""Limits that hold whole groups of jobs for long, and that a plan need not work out again each time."""

from typing import NamedTuple

from policy.model.config import Config
from policy.model.jobs import Demand
from policy.model.reasons import GateCode, Reason
from policy.model.units import FOREVER, MINUTE, Instant, Span
from policy.scheduling.tally import Scope, grant_scope, scopes_of, user_scope

GPU_AND_JOB_LIMITS = (GateCode.CONCURRENT_JOBS, GateCode.MEMBER_GPUS, GateCode.CONCURRENT_GPUS, GateCode.BORROW_LIMIT)
_TRUSTED_US = MINUTE


class Bar(NamedTuple):
    """A limit that blocks jobs of any size, and that no decision of a plan lifts: a spent budget, a lost right."""

    code: GateCode
    scope: Scope
    about: str | None
    clears_at: Instant | None


def bar_of(limit: Reason, demand: Demand) -> Bar | None:
    if (inner := limit.inner or limit).code in GPU_AND_JOB_LIMITS:
        return None
    return Bar(inner.code, limit.team or user_scope(demand.user), inner.series or inner.note, inner.clears_at)


class StandingBars:
    """Under one configuration. Hours and money only grow, until an attempt turns out to have ended earlier."""

    def __init__(self) -> None:
        self._spans: dict[Bar, Span] = {}
        self._by_spender: dict[Scope, set[Bar]] = {}

    def confirm(self, bar: Bar, now: Instant, config: Config) -> None:
        grant = config.grants.get(bar.about or "") if bar.code is GateCode.GRANT else None
        self._spans[bar] = now, min(now + _TRUSTED_US, bar.clears_at or FOREVER)
        self._by_spender.setdefault(grant_scope(grant) if grant else bar.scope, set()).add(bar)

    def stands(self, bar: Bar, now: Instant) -> bool:
        return (span := self._spans.get(bar)) is not None and span[0] <= now < span[1]

    def doubt(self, demand: Demand) -> None:
        """When an attempt of such a job has changed."""
        for scope in scopes_of(demand) if self._spans else ():
            for bar in self._by_spender.pop(scope, ()):
                self._spans.pop(bar, None)
