"""The GPUs that a starving job reserves, and the guests that use them until it can."""

from policy.model.jobs import Job, Placement
from policy.model.units import DAY, Instant
from policy.scheduling.placement import Shape
from policy.scheduling.plan_state import PlanState, Reservation
from policy.scheduling.snapshot import Running

LONGEST_STAY_US = DAY
"""Of a guest that will not yield. Time limits are the submitters' own word, and may be far too long."""


def nodes_to_reserve(state: PlanState, series: str, shape: Shape) -> Placement:
    """The emptiest. Guests count as gone, or each would drive the reservation to other nodes."""
    pool = state.pools[series]
    room = pool.open_soon()
    for job in state.snapshot.guests[series].values():
        if job.id not in state.stops:
            pool.add_run(room, job)
    for start in state.starts.values():
        if start.is_guest and start.job.demand.series == series:
            pool.add(room, start.job.demand, start.nodes, 1, start.sizes)
    return pool.emptiest(room, shape)


def yielding_guests(state: PlanState, series: str) -> list[Running]:
    """Even one now within its guarantee, or a short job beside it would buy it the GPUs for good."""
    guests = state.snapshot.guests[series].values()
    safe = state.bookings.covered(state.stops, partly=True).keys() | state.stops.keys() if guests else ()
    return [state.snapshot.as_running(job) for job in guests if job.demand.gives_way and job.id not in safe]


def earliest_start(state: PlanState, reservation: Reservation) -> Instant:
    """Of its holder on its nodes, by the time limits of the jobs there. One with no limit may end at any moment."""
    snapshot, series = state.snapshot, reservation.holder.demand.series
    pool = state.pools[series]
    room = pool.open_soon()
    missing = {name: reservation.gpus[pool.index[name]] - room[pool.index[name]] for name in reservation.nodes}
    gone = snapshot.guests[series]  # Or each guest's time limit would let in the next.

    def end_of(job: Job) -> Instant:
        return state.now if job.id in gone else snapshot.deadlines.get(job.id, state.now)

    there = [
        (end_of(job), job.run.nodes, job.demand.gpus)
        for job in state.running(series)
        if job.run and not missing.keys().isdisjoint(job.run.nodes)
    ]
    # Jobs that are only about to start count as ending now, since the snapshot has no deadline for them.
    for name in missing:
        in_use = sum(gpus // len(nodes) for _, nodes, gpus in there if name in nodes)
        missing[name] -= pool.usable[pool.index[name]] - room[pool.index[name]] - in_use
    at = state.now
    for end, nodes, gpus in sorted(there):
        for name in missing.keys() & nodes:
            if missing[name] > 0:
                at, missing[name] = end, missing[name] - gpus // len(nodes)
    return at
