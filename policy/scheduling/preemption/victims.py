"""Who may be a victim of one taker, alone and together."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from policy.model.config import TeamPath
from policy.model.jobs import EndedBy, Job
from policy.model.reasons import GateCode
from policy.model.units import Instant
from policy.scheduling.bookings import Bookings
from policy.scheduling.gates import is_waived
from policy.scheduling.guarantees import Guarantee
from policy.scheduling.snapshot import Running, Snapshot
from policy.scheduling.tally import Scope, Tally, TallyKey
from policy.scheduling.turns import turn_us


def reclaimable_from(snapshot: Snapshot, job: Job, now: Instant) -> Instant | None:
    """The instant from which a running job can be reclaimed, or None while it is not borrowing."""
    settings, run = snapshot.config.settings, job.run
    if (
        not settings.lending
        or run is None
        or run.started_at is None
        or run.stopped_at is not None
        or not job.demand.gpus
    ):
        return None
    guarantees = snapshot.guarantees(job.demand.path, job.demand.series)
    if not guarantees or (nearest := guarantees[-1]).excess(snapshot.tally) <= 0:
        return None
    is_safe = never_borrows(job, nearest.team) and _no_borrow_excess(snapshot, nearest) <= 0
    if is_safe:
        return None
    bookings = Bookings(snapshot, now)
    booking = bookings.of(job.demand) and bookings.covered().get(job.id)
    return max(run.started_at + settings.min_runtime_us, booking.until if booking else 0)


def turn_ends_at(snapshot: Snapshot, job: Job, now: Instant) -> Instant | None:
    """The instant from which a running job gives way to one that is due a turn, or None while it need not."""
    settings = snapshot.config.settings
    if settings.takes_turns and job.demand.resumable and (safe_until := reclaimable_from(snapshot, job, now)):
        return max(safe_until, ((job.run and job.run.started_at) or 0) + turn_us(job, settings))
    return None


def never_borrows(job: Job, team: str) -> bool:
    """One that an exception took past its team's guarantee has borrowed after all."""
    return job.demand.no_borrow and not is_waived(job, team, GateCode.CONCURRENT_GPUS)


def _no_borrow_excess(snapshot: Snapshot, guarantee: Guarantee, stopped: Collection[int] = ()) -> int:
    """Positive if a team's jobs that never borrow exceed its guarantee by themselves, as when it has been lowered."""
    used: Counter[TallyKey] = Counter()
    for job in snapshot.placed_in[guarantee.team].values():
        is_running = job.run and job.run.stopped_at is None and job.id not in stopped
        if is_running and never_borrows(job, guarantee.team) and snapshot.as_running(job).team == guarantee.team:
            used.update({(guarantee.team, series): job.demand.gpus for series in (None, job.demand.series)})
    return -guarantee.room(used)


def ceilings(snapshot: Snapshot, job: Job) -> list[tuple[TallyKey, int]]:
    """The most GPUs that each team on a job's path may use: its guarantee plus its borrow limit."""
    return [
        (key, limit + guarantee.borrow_limit)
        for guarantee in snapshot.guarantees(job.demand.path, job.demand.series)
        if guarantee.borrow_limit is not None and not is_waived(job, guarantee.team, GateCode.BORROW_LIMIT)
        for key, limit in guarantee.limits
    ]


class Terms(NamedTuple):
    """On which one job may be paused for the taker."""

    cause: EndedBy
    counts_in: tuple[Scope, ...]
    """The scopes whose use falls when it is paused."""
    over: tuple[Scope, ...] = ()
    """Each of these must be over its guarantee when the job is picked."""
    within: tuple[str, ...] = ()
    """The taker must fit the guarantee of each of these."""


class Rights:
    """One taker's. Its victims are all on its series, so each guarantee comes down to one number."""

    def __init__(
        self,
        snapshot: Snapshot,
        tally: Tally,
        stopped: Collection[int],
        taker: Job,
        cause: EndedBy,
        guests: Collection[int] = (),
    ) -> None:
        """`guests` are those that must yield to this taker, whatever the cause for other victims."""
        self._snapshot, self._tally, self._stopped, self._cause, self._guests = snapshot, tally, stopped, cause, guests
        self._demand = demand = taker.demand
        self._guarantees = snapshot.guarantees(demand.path, demand.series)
        self._terms: dict[tuple[TeamPath, bool, bool], Terms | None] = {}
        self._terms_by_id: dict[int, Terms | None] = {}
        self.spares_no_borrow = True
        self.excess: dict[Scope, int] = {}
        """For each scope in the `over` of any terms given so far."""
        self.lack = {own.team: demand.gpus - own.room(tally.gpus) for own in self._guarantees}
        """How many GPUs must be freed under each of the taker's teams for it to fit that guarantee."""
        self.over_ceiling: dict[str, int] = {}
        """The same for the borrow limits that it would pass."""
        for key, limit in ceilings(snapshot, taker) if cause is EndedBy.RECLAIMED else ():
            if (over := tally.gpus[key] + demand.gpus - limit) > self.over_ceiling.get(key[0], 0):
                self.over_ceiling[key[0]] = over

    def terms(self, victim: Running) -> Terms | None:
        if victim.id not in self._terms_by_id:
            demand = victim.job.demand
            key = demand.path, demand.no_borrow and never_borrows(victim.job, victim.team), victim.id in self._guests
            if key not in self._terms:
                self._terms[key] = self._find_terms(*key)
            self._terms_by_id[victim.id] = self._terms[key]
        return self._terms_by_id[victim.id]

    def _find_terms(self, path: TeamPath, is_no_borrow: bool, is_guest: bool) -> Terms | None:
        cause = EndedBy.YIELDED if is_guest else self._cause
        theirs = self._snapshot.guarantees(path, self._demand.series)
        if is_guest or cause is EndedBy.MOVED or not (theirs and self._snapshot.config.settings.lending):
            return Terms(cause, path)
        # Paths are recorded at submission, so after a reorganisation the teams they share need not be a prefix.
        nearest, ours = theirs[-1], tuple(own.team for own in self._guarantees if own.team not in path)
        over = [other for other in theirs if other is nearest or other.team not in self._demand.path]
        if cause is EndedBy.BOOKED:
            over = [nearest]
        self.excess |= {other.team: other.excess(self._tally) for other in over}
        terms = Terms(cause, path, tuple(other.team for other in over))
        if is_no_borrow and self.spares_no_borrow:
            own = f"!{nearest.team}"
            self.excess[own] = _no_borrow_excess(self._snapshot, nearest, self._stopped)
            terms = Terms(cause, (*path, own), (*terms.over, own))
        if cause is not EndedBy.RECLAIMED:
            return terms
        # Neither job's nearest guarantee may cover the other job too.
        are_separate = self._guarantees[-1].team in ours and nearest.team not in self._demand.path
        return terms._replace(within=ours) if are_separate else None

    def allow(self, victims: Iterable[Running]) -> bool:
        """Whether these can be picked in some order, with each one's teams still borrowing when its turn comes."""
        picks = [(terms, victim.job.demand.gpus) for victim in victims if (terms := self.terms(victim))]
        freed: defaultdict[Scope, int] = defaultdict(int)
        for terms, gpus in picks:
            for scope in terms.counts_in:
                freed[scope] += gpus
        # Work backwards: giving any possible last pick back only makes the others easier to allow.
        while picks:
            earlier = []
            for terms, gpus in picks:
                for scope in terms.over:
                    if freed[scope] - gpus >= self.excess[scope]:
                        earlier.append((terms, gpus))
                        break
                else:
                    for scope in terms.counts_in:
                        freed[scope] -= gpus
            if len(earlier) == len(picks):
                return False
            picks = earlier
        return True
