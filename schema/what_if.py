"""Past jobs replayed under today's configuration and under a changed one."""

from enum import StrEnum
from typing import Any

import strawberry

from policy.model.jobs import EndedBy
from schema.base import Micros, Time, about, filled_from, object_type, publish_enum, resolver
from schema.context import Info
from services.planning.what_if.runs import WhatIfRun, WhatIfState, what_if_result


class WhatIfMeasure(StrEnum):
    MEAN_WAIT = "MEAN_WAIT"
    P99_WAIT = "P99_WAIT"
    REFUSED = "REFUSED"
    WAITING = "WAITING"
    COST = "COST"


publish_enum(WhatIfState, "Where a what-if stands.")
publish_enum(
    WhatIfMeasure,
    "A way to be worse or better off. Waits (by more than a second) and cost are of the jobs that finish in both"
    " replays. REFUSED and WAITING: a job that finishes in one is refused, or never finishes, in the other.",
)


_OLDER = "Null for a what-if stored without it."


@object_type
class PauseCount:
    """The pauses of one cause."""

    cause: EndedBy = about("Which.")
    count: int = about("How many.")


@object_type
class SimulationSummary:
    """What became of some jobs in one replay. A wait is the time from submission to end, less the time running."""

    finished: int = about("Jobs that finished. The waits are of those that finished in the other replay too.")
    refused: int = about("Jobs that were refused.")
    waiting: int = about("Jobs that could never finish.")
    gpu_seconds: float = about("GPUs times metered seconds.")
    mean_wait_seconds: float = about("The mean wait.")
    p99_wait_seconds: float = about("The shortest wait that 99% did not exceed.")
    max_wait_seconds: float = about("The longest wait.")
    reclaims: int = about("How often one of them was paused for another team.")
    amount: Micros = about("What they cost.")
    repeated_gpu_seconds: float | None = about(f"Those of gpuSeconds that were lost to pauses. {_OLDER}", default=None)
    pauses: list[PauseCount] | None = about(f"How often the system paused one, by cause. {_OLDER}", default=None)

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "SimulationSummary":
        fields = {name.removesuffix("_micros"): value for name, value in stored.items()}
        if "pauses" in stored:
            fields["pauses"] = [PauseCount(cause=EndedBy(cause), count=n) for cause, n in stored["pauses"].items()]
        return cls(**fields)


@object_type
class SameJobs:
    """Which jobs the waits compare, and the others."""

    compared: int = about("Jobs that finish in both replays.")
    gained: int = about("Jobs that finish only with the changes.")
    lost: int = about("Jobs that finish only without them.")


_SAME_JOBS = "Null for a what-if stored without these counts, whose waits are of each replay's own finished jobs."


@object_type
class WhatIfTeam:
    """One team's own jobs, side by side."""

    team_key: str | None = about("Null for the projects with no team.")
    current: SimulationSummary = about("Under today's configuration.")
    proposed: SimulationSummary = about("With the changes.")
    current_use: list[float] = about("Its mean GPUs in use from each of the result's times, as things are.")
    proposed_use: list[float] = about("The same with the changes.")
    worse_in: list[WhatIfMeasure] = about("How the changes leave it worse off. Empty if they do not.")
    better_in: list[WhatIfMeasure] = about("How they leave it better off. It may be both.")
    same_jobs: SameJobs | None = about(_SAME_JOBS)


@object_type
class WhatIfResult:
    """The two replays, side by side."""

    replayed: int = about("How many jobs. Those that never ran have no duration, and are left out.")
    current: SimulationSummary = about("Under today's configuration.")
    proposed: SimulationSummary = about("With the changes.")
    same_jobs: SameJobs | None = about(_SAME_JOBS)
    current_gpus: int = about("All GPUs, as things are.")
    proposed_gpus: int = about("All GPUs, with the changes.")
    times: list[Time] = about("The beginning of each of the span's 120 equal parts.")
    current_use: list[float] = about("The mean GPUs in use in each part, as things are.")
    proposed_use: list[float] = about("The same with the changes.")
    teams: list[WhatIfTeam] = about("Each team that has jobs, by key.")

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "WhatIfResult":
        teams = [
            WhatIfTeam(
                team_key=team["team"],
                worse_in=list(map(WhatIfMeasure, team["worse_in"])),
                better_in=list(map(WhatIfMeasure, team.get("better_in", ()))),
                **_sides(team),
            )
            for team in stored["teams"]
        ]
        whole = {name: stored[name] for name in ("replayed", "current_gpus", "proposed_gpus", "times")}
        return cls(teams=teams, **whole, **_sides(stored))


def _sides(stored: dict[str, Any]) -> dict[str, Any]:
    summaries = {side: SimulationSummary.of(stored[side]) for side in ("current", "proposed")}
    counts = {name: stored[name] for name in ("compared", "gained", "lost") if name in stored}
    uses = {use: stored[use] for use in ("current_use", "proposed_use")}
    return summaries | uses | {"same_jobs": SameJobs(**counts) if counts else None}


@object_type
class WhatIf:
    """A replay of the jobs submitted in a span, as things are and with some changes."""

    id: strawberry.ID = about("Ids rise.")
    requested_by: str = about("The admin who started it.")
    created_at: Time = about("When it was started.")
    changes: str = about("The partial cluster file.")
    resumable_share: float | None = about("The share of jobs taken to be resumable, if one was given.")
    since: Time = about("The span's first instant.", name="from")
    until: Time = about("The instant after the span.", name="to")
    submitted: int = about("How many jobs were submitted in the span.")
    state: WhatIfState = about("Ask again while it is RUNNING.")
    progress: float = about("From 0 to 1.")
    error: str | None = about("With FAILED: why.")

    @classmethod
    def of(cls, run: WhatIfRun) -> "WhatIf":
        return filled_from(run, cls)

    @resolver
    async def result(self, info: Info) -> WhatIfResult | None:
        """Null until it is DONE."""
        stored = await what_if_result(info.context.caller, int(self.id)) if self.state is WhatIfState.DONE else None
        return WhatIfResult.of(stored) if stored else None
