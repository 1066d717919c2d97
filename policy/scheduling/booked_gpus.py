"""The stage of a plan that gives booked GPUs to their teams' jobs, and keeps the rest of them free."""

from collections import Counter
from heapq import heapify, heappop, heappush

from policy.model.dated import Booking
from policy.model.jobs import EndedBy, Job
from policy.model.units import FOREVER, SECOND
from policy.scheduling.bookings import is_for
from policy.scheduling.decisions import Decisions
from policy.scheduling.hosts import Room
from policy.scheduling.job_classes import JobClass
from policy.scheduling.lead_up import LeadUp
from policy.scheduling.order import Phase, Rank
from policy.scheduling.placement import Pool, Shape, fits, less
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import PlanState
from policy.scheduling.preemption.cost import loss
from policy.scheduling.preemption.search import Searches, pick
from policy.scheduling.tally import Tally

_SLACK_US = 5 * SECOND
"""A plan comes a little after the instant for which it was woken."""


class BookedGpus:
    def __init__(self, state: PlanState, queue: PlanQueue) -> None:
        self._state, self._queue, self._bookings = state, queue, state.bookings
        self.lead_up = LeadUp(state)
        self._active = [booking for booking in state.bookings.active if state.is_open(booking.series)]

    def keep(self) -> None:
        for booking in self._active:
            self._keep(booking.series)

    def serve(self) -> None:
        """Before any other waiting job is looked at."""
        for booking in self._active:
            self._state.keep_booked(booking.series, None)
        for booking in self._active:
            self._start_covered(booking)
        for booking in self._active:
            self._clear(booking)
            self._keep(booking.series)

    def offer_rest(self, phase: Phase) -> None:
        """A job that is larger than what is left of its booking may have that, and competes for the remainder."""
        state, queue = self._state, self._queue
        for booking in self._active if phase is not Phase.DUE else ():
            if (unused := self._bookings.unused(booking)) and (waiting := self._waiting(booking)):
                self._keep(booking.series, but=unused)
                decisions = Decisions(state, queue)
                for *_, position, job_class in sorted(waiting):
                    if job_class.demand.gpus > unused and decisions.consider(
                        job_class, job_class.jobs[position], phase
                    ):
                        queue.remove(job_class, position)
                        break
                self._keep(booking.series)

    def pause_early(self) -> None:
        """A job with a long grace gets all of it, so it is signalled before the start."""
        state, lead_up, settings = self._state, self.lead_up, self._state.settings
        for booking in self._bookings.coming if settings.max_grace_period_us > settings.grace_period_us else ():
            if (first := booking.starts_at - settings.max_grace_period_us + settings.grace_period_us) > state.now:
                return state.wake(first)
            if state.starts:
                state.wake(state.now)  # Only the next plan could signal them.
            start, jobs = booking.starts_at, self._pausable(booking.series, booking)
            for victim in self._victims(booking, lead_up.lack(booking), [j for j in jobs if lead_up.stays(j, start)]):
                if (at := lead_up.pause_by(victim, start)) > state.now:
                    state.wake(at)
                elif at >= state.now - _SLACK_US:
                    state.stop(victim, EndedBy.BOOKED, booking=booking)
        return None

    def _waiting(self, booking: Booking) -> list[tuple[Rank, int, int, JobClass]]:
        queue = self._queue
        groups = (each for each in queue.groups[booking.series] if booking.team in each.path and not each.takes_no_gpu)
        classes = (each for group in groups if not queue.is_barred(group) for each in group.classes.values())
        return [self._entry(each, position) for each in classes if (position := queue.first(each)) is not None]

    def _entry(self, job_class: JobClass, position: int) -> tuple[Rank, int, int, JobClass]:
        return *self._queue.order.key(job_class.jobs[position]), position, job_class

    def _start_covered(self, booking: Booking) -> None:
        heapify(heap := self._waiting(booking) if self._bookings.unused(booking) else [])
        while heap:
            *_, position, job_class = heappop(heap)
            job, shape = job_class.jobs[position], job_class.shape
            may_start = shape and self._bookings.covers(job.demand) and not self._state.limits(job)
            if shape and may_start and self._take(booking, job, shape):
                self._queue.remove(job_class, position)
                if (following := self._queue.first(job_class, position + 1)) is not None:
                    heappush(heap, self._entry(job_class, following))

    def _take(self, booking: Booking, job: Job, shape: Shape) -> bool:
        state, pool = self._state, self._state.pools[booking.series]
        if fits(pool.open_now(), shape):
            state.start(job, pool.fullest(pool.open_now(), shape))
            return True
        everyone = sorted(map(state.snapshot.as_running, self._pausable(booking.series)), reverse=True)
        prompt = [each for each in everyone if each.job.grace_under(state.settings) <= state.settings.grace_period_us]
        # As for a move, work within a guarantee may be paused too, but only where nothing else gives the shape.
        for rights, candidates in (EndedBy.BOOKED, prompt), (EndedBy.BOOKED, everyone), (EndedBy.MOVED, everyone):
            picks = Searches(state).picks(job, shape, pool.open_soon(), rights)
            if picks.suffice or pick(state, picks, candidates):
                for victim in picks.victims.values():
                    state.stop(victim.job, EndedBy.BOOKED, booking=booking)
                state.hold(job, picks.nodes)
                return True
        return False

    def _clear(self, booking: Booking) -> None:
        """Until what is unused of the series' bookings is open there. GPUs held for other jobs are given up first."""
        state, series = self._state, booking.series
        while (lack := self._unused(series) - self._open_soon(series)) > 0:
            waiting = (job for job in state.takers.values() if job.demand.series == series and not job.run)
            borrowers = [
                job for job in waiting if not self._bookings.of(job.demand) and self._is_spare(job, state.tally)
            ]
            if borrowers:
                state.release_hold(borrowers[-1])
                self._queue.add(borrowers[-1])
            elif victims := self._victims(booking, lack, self._pausable(series)):
                for victim in victims:
                    state.stop(victim, EndedBy.BOOKED, booking=self._short_one(series))
            else:
                return state.wake(state.now if state.starts else None)
        return None

    def _is_spare(self, job: Job, tally: Tally) -> bool:
        """Whether no guarantee covers it."""
        state, demand = self._state, job.demand
        own = state.snapshot.guarantees(demand.path, demand.series) if state.settings.lending else ()
        return not own or (not demand.no_borrow and own[-1].excess(tally) > 0)

    def _pausable(self, series: str, coming: Booking | None = None) -> list[Job]:
        """Not a job whose pause would only leave more of its own team's booking to keep free."""
        bookings, covered = self._bookings, self._bookings.covered(self._state.stops)
        short = [*filter(bookings.unused, bookings.active), *filter(None, [coming])]
        return [
            job
            for job in self._state.running(series)
            if job.demand.gpus and job.id not in covered and not any(is_for(each, job.demand) for each in short)
        ]

    def _victims(self, booking: Booking, lack: int, jobs: list[Job]) -> list[Job]:
        """Work beyond a guarantee first, and node by node, so that the GPUs come free together."""
        state, tally, picked = self._state, self._state.tally.copy(), dict[int, Job]()
        losses = {job.id: FOREVER if job.interactive else loss(state.snapshot, job, state.now) for job in jobs}
        on_node: Counter[str] = Counter()
        for job in jobs:
            on_node.update(dict.fromkeys(job.run.nodes if job.run else (), losses[job.id]))

        def order(job: Job) -> tuple[bool, tuple[int, str], int, int]:
            pause_by = self.lead_up.pause_by(job, booking.starts_at)
            is_too_late = pause_by < min(booking.starts_at, state.now - _SLACK_US)
            return (
                is_too_late,
                max((on_node[name], name) for name in (job.run.nodes if job.run else ())),
                losses[job.id],
                -job.id,
            )

        for only_spare in True, False:
            for job in sorted(jobs, key=order) if lack > 0 else ():
                if lack > 0 and job.id not in picked and (not only_spare or self._is_spare(job, tally)):
                    picked[job.id], lack = job, lack - job.demand.gpus
                    tally.add(job.demand, -1)
        for job in sorted(picked.values(), key=lambda job: -losses[job.id]):
            if lack + job.demand.gpus <= 0:
                lack += picked.pop(job.id).demand.gpus
        return list(picked.values())

    def _short_one(self, series: str) -> Booking:
        """The latest to begin, since the others had their GPUs before."""
        on_series = (each for each in self._active if each.series == series)
        return max(on_series, key=lambda each: (self._bookings.unused(each) > 0, each.starts_at))

    def _unused(self, series: str) -> int:
        return sum(self._bookings.unused(each) for each in self._active if each.series == series)

    def _open_soon(self, series: str) -> int:
        self._state.keep_booked(series, None)
        pool = self._state.pools[series]
        return sum(gpus for gpus in pool.gpus_in(pool.open_soon()) if gpus > 0)

    def _keep(self, series: str, *, but: int = 0) -> None:
        self._state.keep_booked(series, None)
        self._state.keep_booked(series, _together(self._state.pools[series], self._unused(series) - but))


def _together(pool: Pool, gpus: int) -> Room:
    """So many of the open GPUs, on the fewest nodes. Those that are still being released come last."""
    kept = [0] * len(pool.usable)
    for open_gpus in pool.open_now(), pool.open_soon():
        room = pool.gpus_in(less(open_gpus, kept))
        emptiest = sorted(range(len(room)), key=room.__getitem__)
        while gpus > 0 and emptiest and room[emptiest[-1]] > 0:
            at = emptiest.pop() if room[emptiest[-1]] < gpus else next(at for at in emptiest if room[at] >= gpus)
            kept[at] += (taken := min(gpus, room[at]))
            gpus -= taken
    return kept
