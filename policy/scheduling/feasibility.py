"""Beyond its limits, what a waiting job must leave to others."""

from functools import cached_property
from operator import add

from policy.model.jobs import Job
from policy.model.reasons import Reason
from policy.model.units import Instant
from policy.scheduling.held_room import HeldRoom, held_under
from policy.scheduling.hosts import Room
from policy.scheduling.order import Phase
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import PlanState
from policy.scheduling.preemption.claims import Claims
from policy.scheduling.reservations import LONGEST_STAY_US, earliest_start
from policy.scheduling.tally import tally_keys


class Feasibility:
    """For one pass. Each part is worked out only when a job could otherwise go ahead."""

    def __init__(self, state: PlanState, queue: PlanQueue) -> None:
        self._state, self._queue = state, queue
        self.held_room = HeldRoom(state, queue)
        self._holder_starts: dict[str, Instant] = {}

    @cached_property
    def claims(self) -> Claims:
        return Claims(self._state, self._queue, self.is_behind_its_own)

    def is_behind_its_own(self, job: Job) -> bool:
        return bool(self.held_room.under_a_limit(job) or self.held_room.on_nodes(job))

    def under_a_claim(self, job: Job) -> Reason | None:
        """Why a borrower may not take the room under a guarantee that another job needs in order to reclaim."""
        demand, used = job.demand, self._state.tally.gpus
        for key in tally_keys(demand.user, demand.path, demand.series):
            if (cap := self.claims.caps.get(key)) and used[key] + demand.gpus > cap.most:
                return held_under(key, cap.limit, used[key], job, cap.claimant)
        return None

    def kept_from(self, job: Job, phase: Phase) -> Room | None:
        """The GPUs that it may not use even as a guest."""
        own = self.held_room.on_nodes(job)
        claimed = None if phase is Phase.GUARANTEED else self.claims.kept.get(job.demand.series)
        return list(map(add, own[1], claimed)) if own and claimed else own[1] if own else claimed

    def guest_time_us(self, job: Job) -> int:
        """The longest time limit with which a job would be gone before a reservation's holder could start."""
        state, series = self._state, job.demand.series
        if series not in self._holder_starts:
            self._holder_starts[series] = earliest_start(state, state.reservations[series])
        return min(LONGEST_STAY_US, self._holder_starts[series] - state.now - job.grace_under(state.settings))
