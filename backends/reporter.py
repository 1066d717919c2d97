"""Remembers what a backend has said of each attempt, so that its listener hears each change once."""

from collections import OrderedDict
from collections.abc import Callable

from backends.interface import AttemptId, Phase, Report

_FORGOTTEN_KEPT = 10_000


class Reporter:
    def __init__(self, listener: Callable[[Report], None]) -> None:
        self._listener = listener
        self.live: dict[AttemptId, Report] = {}
        self._over: dict[AttemptId, Report] = {}
        self._forgotten: OrderedDict[AttemptId, None] = OrderedDict()
        """The latest only: enough to turn away a start that was already on its way."""

    def knows(self, attempt: AttemptId) -> bool:
        return attempt in self.live or attempt in self._over or attempt in self._forgotten

    def has_forgotten(self, attempt: AttemptId) -> bool:
        return attempt in self._forgotten

    def report(self, report: Report) -> None:
        """Reports that follow an attempt's end are dropped."""
        attempt = report.attempt
        if attempt in self._over or attempt in self._forgotten or self.live.get(attempt) == report:
            return
        if report.phase.is_over:
            self.live.pop(attempt, None)
            self._over[attempt] = report
        else:
            self.live[attempt] = report
        self._listener(report)

    def repeat_end(self, attempt: AttemptId) -> None:
        """Answer a request to stop an attempt that is over."""
        self._listener(self._over.get(attempt) or Report(attempt, Phase.ENDED, stopped=True))

    def forget(self, attempt: AttemptId) -> None:
        self.live.pop(attempt, None)
        self._over.pop(attempt, None)
        self._forgotten[attempt] = None
        if len(self._forgotten) > _FORGOTTEN_KEPT:
            self._forgotten.popitem(last=False)
