"""The jobs that are paused for bookings."""

from collections import Counter

from policy.model.jobs import EndedBy, Job
from policy.model.units import FOREVER, SECOND, Instant
from policy.scheduling.lead_up import pause_by
from policy.scheduling.placement import Shape
from policy.scheduling.plan_state import PlanState
from policy.scheduling.preemption.cost import loss
from policy.scheduling.preemption.picks import Picks
from policy.scheduling.preemption.search import Searches, pick
from policy.scheduling.tally import Tally

SLACK_US = 5 * SECOND
"""A plan comes a little after the instant for which it was woken."""


def pausable(state: PlanState, series: str, at: Instant) -> list[Job]:
    """For the bookings that hold then. Not a job whose pause would only leave more of its team's to keep free."""
    bookings = state.bookings
    then = [each for each in (*bookings.active, *bookings.coming) if each.series == series and each.holds_at(at)]
    short = {each.team for each in then if each.starts_at > state.now or bookings.unused(each)}
    covered = {id for id, booking in bookings.covered(state.stops).items() if booking.holds_at(at)}
    running = (job for job in state.running(series) if job.demand.gpus and job.id not in covered)
    return [job for job in running if short.isdisjoint(job.demand.path)]


def is_spare(state: PlanState, job: Job, tally: Tally) -> bool:
    """Whether no guarantee covers it."""
    own = state.snapshot.guarantees(job.demand.path, job.demand.series) if state.settings.lending else ()
    return not own or (not job.demand.no_borrow and own[-1].excess(tally) > 0)


def victims_by_count(state: PlanState, jobs: list[Job], lack: int, start: Instant) -> list[Job]:
    """Work beyond a guarantee first, and node by node, so that the GPUs come free together."""
    tally, picked, on_node = state.tally.copy(), dict[int, Job](), Counter[str]()
    losses = {job.id: FOREVER if job.interactive else loss(state.snapshot, job, state.now) for job in jobs}
    for job in jobs:
        for name in job.run.nodes if job.run else ():
            on_node[name] += losses[job.id]

    def order(job: Job) -> tuple[bool, tuple[int, str], int, int]:
        is_too_late = pause_by(job, start, state.settings) < min(start, state.now - SLACK_US)
        node = max((on_node[name], name) for name in (job.run.nodes if job.run else ()))
        return is_too_late, node, losses[job.id], -job.id

    in_order = sorted(jobs, key=order)
    for only_spare in True, False:
        for job in in_order:
            if lack > 0 and job.id not in picked and (not only_spare or is_spare(state, job, tally)):
                picked[job.id], lack = job, lack - job.demand.gpus
                tally.add(job.demand, -1)
    for job in sorted(picked.values(), key=lambda job: -losses[job.id]):
        if lack + job.demand.gpus <= 0:
            lack += picked.pop(job.id).demand.gpus
    return list(picked.values())


def victims_by_shape(state: PlanState, taker: Job, shape: Shape, jobs: list[Job], *, only_spare: bool) -> Picks | None:
    """Those with an ordinary grace first. Work within a guarantee comes last, on the terms of a move: none."""
    everyone = sorted(map(state.snapshot.as_running, jobs), reverse=True)
    prompt = [each for each in everyone if each.job.grace_under(state.settings) <= state.settings.grace_period_us]
    tries = [(EndedBy.BOOKED, prompt)] * (len(prompt) < len(everyone)) + [(EndedBy.BOOKED, everyone)]
    for terms, candidates in tries + [(EndedBy.MOVED, everyone)] * (not only_spare):
        picks = Searches(state).picks(taker, shape, state.pools[taker.demand.series].open_soon(), terms)
        if pick(state, picks, candidates):
            return picks
    return None
