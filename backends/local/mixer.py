"""Makes one log of several nodes' output, without mixing their lines. Supervisors and Ray's runner import this."""

import math

HOLD_SECONDS = 2
"""How long half a line waits for its end. A progress bar or a prompt may never get one."""

_LONGEST_LINE = 1 << 16


class Mixer:
    """`now` is by any steady clock. With one node there is nothing to mix, and nothing waits."""

    def __init__(self, nodes: int) -> None:
        self._nodes = nodes
        self._unfinished: dict[int, tuple[float, bytes]] = {}
        """Each rank's half line, and when it is due."""
        self._in_mid_line: int | None = None

    @property
    def due_at(self) -> float:
        return min((due_at for due_at, _ in self._unfinished.values()), default=math.inf)

    def add(self, rank: int, output: bytes, now: float) -> bytes:
        """What can go into the log at once."""
        due_at, held = self._unfinished.pop(rank, (now + HOLD_SECONDS, b""))
        output = held + output
        end = output.rfind(b"\n") + 1
        if self._nodes == 1 or len(output) - end > _LONGEST_LINE:
            end = len(output)
        if output[end:]:
            self._unfinished[rank] = now + HOLD_SECONDS if end else due_at, output[end:]
        return self._on_own_line(rank, output[:end])

    def due(self, now: float = math.inf) -> bytes:
        """The half lines that have waited long enough, or all of them."""
        ranks = sorted(rank for rank, (due_at, _) in self._unfinished.items() if due_at <= now)
        return b"".join(self._on_own_line(rank, self._unfinished.pop(rank)[1]) for rank in ranks)

    def _on_own_line(self, rank: int, output: bytes) -> bytes:
        if not output:
            return b""
        line_break = b"" if self._in_mid_line in (None, rank) else b"\n"
        self._in_mid_line = None if output.endswith(b"\n") else rank
        return line_break + output
