"""The cluster with a plan's decisions so far applied. The snapshot underneath is never changed."""

from collections.abc import Hashable
from operator import add
from typing import NamedTuple

from policy.model.config import Role
from policy.model.dated import Booking
from policy.model.jobs import FREE_STOPS, Demand, EndedBy, Job, Placement, Size
from policy.model.reasons import GateCode, Reason, Remedy
from policy.model.transitions import Placed
from policy.model.units import Instant
from policy.scheduling.bars import Bar, bar_of
from policy.scheduling.bookings import Bookings
from policy.scheduling.gates import Gates
from policy.scheduling.hosts import Room
from policy.scheduling.job_classes import ClassGroup
from policy.scheduling.maintenance import drains_in_the_way
from policy.scheduling.placement import Shape, fits, less, pools_around
from policy.scheduling.snapshot import Snapshot

_STARTS_PER_PLAN = 200
_TAKERS_PER_PLAN = 25


class Start(NamedTuple):
    job: Job
    nodes: Placement
    overlooked: tuple[Reason, ...] = ()
    """With `enforce` off, the limits that would otherwise have blocked it."""
    is_guest: bool = False
    sizes: tuple[Size, ...] = ()

    @property
    def placed(self) -> Placed:
        return Placed(self.nodes, is_guest=self.is_guest, sizes=self.sizes)


class Stop(NamedTuple):
    job: Job
    ended_by: EndedBy
    taker: Job | None = None
    booking: Booking | None = None

    @property
    def reclaimed_for(self) -> str | None:
        """The team that gets its guarantee back."""
        return self.taker.demand.team if self.taker and self.ended_by is EndedBy.RECLAIMED else None


class Reservation(NamedTuple):
    holder: Job
    nodes: Placement
    gpus: Room


class Decided(NamedTuple):
    starts: int
    stops: int
    takers: int


class PlanState:
    def __init__(self, snapshot: Snapshot, now: Instant, *, is_bounded: bool = True) -> None:
        self.snapshot, self.now, self.settings = snapshot, now, snapshot.config.settings
        self.tally = snapshot.tally.copy()
        """Unlike the snapshot's tally, this also counts takers: jobs for which GPUs are held."""
        self.pools = {series: pool.copy() for series, pool in snapshot.pools.items()}
        self.gates = Gates(snapshot, now, self.tally)
        self.bookings = Bookings(snapshot, now, self.tally)
        self.booked: dict[str, Room] = {}
        """By series, the GPUs that are kept free for bookings. They are not in their pool's `unheld`."""
        self.windows = {series: snapshot.window(series, now) for series in snapshot.pools}
        self.failed_searches = snapshot.failed_searches.copy()
        self.starts: dict[int, Start] = {}
        self.stops: dict[int, Stop] = {}
        self.takers: dict[int, Job] = {}
        self.reservations: dict[str, Reservation] = {}
        """By series. They last for one pass."""
        self.effort = 0
        """How many possible victims it has looked at."""
        self.jobs_considered = 0
        self._is_bounded, self._new_takers = is_bounded, 0
        self.wake_at: Instant | None = None
        self._unheld: dict[str, dict[Hashable, tuple[Room, list[int]]]] = {}
        """By series and reservation, what is free and not held for a taker, and its GPUs, fewest first."""
        self._still_blocking: dict[Bar, bool] = {}

    @property
    def decisions(self) -> Decided:
        return Decided(len(self.starts), len(self.stops), len(self.takers))

    @property
    def has_done_enough(self) -> bool:
        """Requests wait while a plan is made and written, so it leaves the rest to the next, which follows at once."""
        return self._is_bounded and (len(self.starts) >= _STARTS_PER_PLAN or self._new_takers >= _TAKERS_PER_PLAN)

    def wake(self, instant: Instant | None) -> None:
        if instant is not None and (self.wake_at is None or instant < self.wake_at):
            self.wake_at = instant

    def start(self, job: Job, nodes: Placement, *, is_guest: bool = False) -> None:
        overlooked = () if self.settings.enforce else tuple(self._quotas(job))
        own, reserved = self.pools[job.demand.series], None if is_guest else self.reserved(job.demand.series)
        sizes = own.sizes(job.demand, nodes, less(own.open_now(), reserved)) if own.hosts else ()
        self.starts[job.id] = Start(job, nodes, overlooked, is_guest, sizes)
        for pool in pools_around(self.pools, job.demand.series):
            pool.add(pool.free, job.demand, nodes, -1, sizes)
            pool.add(pool.unheld, job.demand, nodes, -1, sizes)
        self._unheld.clear()
        self.tally.add(job.demand, 1)

    def stop(self, job: Job, ended_by: EndedBy, taker: Job | None = None, booking: Booking | None = None) -> None:
        self.stops[job.id] = Stop(job, ended_by, taker, booking)
        for pool in pools_around(self.pools, job.demand.series):
            pool.add_run(pool.releasing, job)
        if ended_by in FREE_STOPS:
            self.tally.add(job.demand, -1)
        else:
            self.tally.add_leaving(job.demand)

    def hold(self, job: Job, nodes: Placement) -> None:
        self.takers[job.id] = job._replace(hold=nodes, held_since=job.held_since if job.hold else self.now)
        self._new_takers += not job.hold
        self._add_held(job.demand, nodes, 1)
        self.tally.add(job.demand, 1)

    def release_hold(self, job: Job) -> None:
        self._add_held(job.demand, self.takers.pop(job.id).hold or (), -1)
        self.tally.add(job.demand, -1)

    def reserve(self, job: Job, nodes: Placement) -> None:
        series = job.demand.series
        self.reservations[series] = Reservation(job, nodes, self.pools[series].spread(job.demand, nodes))

    def keep_booked(self, series: str, gpus: Room | None) -> None:
        """In place of those that were kept there before."""
        pool = self.pools[series]
        if (earlier := self.booked.pop(series, None)) is not None:
            pool.unheld = list(map(add, pool.unheld, earlier))
        if gpus is not None:
            self.booked[series], pool.unheld = gpus, less(pool.unheld, gpus)
        self._unheld.clear()

    def begin_pass(self) -> None:
        self.reservations.clear()
        self.wake_at = None

    def _add_held(self, demand: Demand, nodes: Placement, sign: int) -> None:
        for pool in pools_around(self.pools, demand.series):
            pool.add(pool.unheld, demand, nodes, -sign)
        self._unheld.clear()

    def is_open(self, series: str) -> bool:
        return series in self.windows and self.windows[series][0]

    def shape(self, job: Job) -> Shape | None:
        """Where and how it could be placed at this instant."""
        pool = self.pools.get(job.demand.series)
        if pool is None or (shape := pool.shape(job.demand)) is None:
            return None
        drains = drains_in_the_way(pool, job, self.now, self.settings) if pool.planned else 0
        return shape._replace(barred=pool.under_planned(drains)) if drains else shape

    def running(self, series: str) -> list[Job]:
        """The snapshot's jobs that have GPUs there, and that nobody has told to stop."""
        placed = self.snapshot.placed[series].values()
        return [job for job in placed if job.run and job.run.stopped_at is None and job.id not in self.stops]

    def reserved(self, series: str) -> Room | None:
        return self.reservations[series].gpus if series in self.reservations else None

    def fits_now(self, series: str, shape: Shape, *, unreserved: bool = False) -> bool:
        """Claimed GPUs included, and by default reserved ones."""
        known = self._unheld.setdefault(series, {})
        reservation = self.reservations.get(series) if unreserved else None
        if (key := reservation and (reservation.holder.id, reservation.nodes)) not in known:
            room = less(self.pools[series].open_now(), reservation.gpus if reservation else None)
            known[key] = room, sorted(self.pools[series].gpus_in(room))
        room, gpus = known[key]
        if not shape.each or shape.barred:
            return fits(room, shape)
        return len(gpus) >= shape.nodes and gpus[-shape.nodes] >= shape.each and (not shape.needs or fits(room, shape))

    def limits(self, job: Job) -> list[Reason]:
        """The quotas, budgets and rights that block a job. Capacity, windows and drains are not included."""
        found = self._quotas(job) if self.settings.enforce else []
        config, path = self.snapshot.config, job.demand.path
        if user := config.users.get(job.demand.user):
            if not user.enabled:
                found.append(Reason(GateCode.ACCOUNT_DISABLED, Remedy.ASK_ADMIN))
            if self.snapshot.checks_membership and user.role is Role.AUDITOR:
                found.append(Reason(GateCode.SUBMITTER_IS_AUDITOR, Remedy.ASK_ADMIN))
            elif path and self.snapshot.checks_membership and not config.may_submit_for(user, path[-1]):
                found.append(Reason(GateCode.NOT_A_MEMBER, Remedy.ASK_ADMIN, note=path[-1]))
        return found

    def _quotas(self, job: Job) -> list[Reason]:
        return self.bookings.beyond(job.demand, self.gates.limits(job))

    def still_blocks(self, bar: Bar, group: ClassGroup) -> bool:
        """Whether a limit that held this group in an earlier plan still does. All whom it held share the answer."""
        if self.snapshot.bars.stands(bar, self.now):
            return True
        if bar not in self._still_blocking:
            job = group.any_job
            self._still_blocking[bar] = any(bar_of(each, job.demand) == bar for each in self.limits(job))
            if self._still_blocking[bar]:
                self.snapshot.bars.confirm(bar, self.now, self.snapshot.config)
        return self._still_blocking[bar]

    def within_guarantee(self, demand: Demand) -> bool:
        guarantees = self.snapshot.guarantees(demand.path, demand.series)
        return bool(guarantees and demand.gpus) and guarantees[-1].admits(self.tally.gpus, demand.gpus)

    def is_guaranteed(self, demand: Demand) -> bool:
        """Without lending, a GPU limit is only a limit."""
        return self.settings.lending and self.within_guarantee(demand)


def only_borrow_limits(reasons: list[Reason]) -> bool:
    return all(reason.inner and reason.inner.code is GateCode.BORROW_LIMIT for reason in reasons)
