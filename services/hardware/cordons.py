"""Cordons: those that admins make, and those that the server makes for a fault."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from backends.interface import Fault
from policy.model.approvals import enabled_admins
from policy.model.config import Config, Cordon
from policy.model.errors import Invalid
from policy.model.health import FaultKind
from policy.model.observed import NodeState
from policy.model.text import MAX_NOTE_LENGTH, first_few, on_one_line
from policy.model.units import MINUTE, format_duration
from policy.scheduling.placement import Pool
from policy.scheduling.snapshot import Snapshot
from services.config.administration import as_admin
from services.config.edits import closures
from services.config.reconfigure import save_config
from services.core.access import Caller
from services.core.change import Change, NotificationKind
from services.core.cluster import Cluster, Site
from services.core.observed_rows import save_node_states

_REST_US = 5 * MINUTE
_MOST_ON_JOBS_WORD = 16
_DETAIL_LENGTH = 200
_PROBLEMS = {
    FaultKind.SILENT: "does not answer",
    FaultKind.ECC: "has uncorrectable memory errors",
    FaultKind.XID: "had a fatal Xid",
    FaultKind.MIG: "is divided by MIG, and registered whole",
    FaultKind.DRIVER: "has a broken GPU driver",
}


async def cordon(caller: Caller, node: str, device: int | None, note: str | None) -> Cordon:
    cluster, made = caller.cluster, []

    def edit(config: Config) -> Config:
        if device is not None and (backend := cluster.site.backend).discovers_nodes:
            message = (
                f"gpu: the {backend.name} backend picks a job's GPUs itself, so only a whole node can be cordoned."
            )
            raise Invalid(message, field="gpu")
        config = closures.start_cordon(config, node, device, note, cluster.now())
        made.append(config.cordons[-1])
        return config

    await as_admin(caller, edit)
    return made[0]


def cordons_for(cluster: Cluster, faults: Iterable[Fault]) -> list[Cordon]:
    """Those that are missing. An admin's own cordon of the place does not say that it is unwell."""
    snapshot, now = cluster.snapshot, cluster.now()
    known = {(each.node, each.device) for each in snapshot.config.cordons if each.fault}
    found: dict[tuple[str, int | None], Cordon] = {}
    for fault in faults:
        witness = snapshot.jobs.get(fault.seen_by.job_id) if fault.seen_by else None
        seen_by = witness.demand.user if witness else None
        # The report of its end has told of it, under its submitter's name.
        for place in () if fault.seen_by and not witness else places_of(snapshot.config, fault):
            if place not in known and place not in found:
                found[place] = Cordon(*place, _note(fault, place[0]), now, fault.kind, seen_by=seen_by)
    return list(found.values())


def places_of(config: Config, fault: Fault) -> Iterator[tuple[str, int | None]]:
    """A backend that discovers its nodes picks the GPUs too, and would give the bad one to the next job."""
    if fault.node is not None:
        yield from [(fault.node, None)] * (fault.node in config.nodes)
        return
    for name, parts in config.nodes.items():
        if any(part.gpus and fault.device in (None, *part.indexes) for part in parts):
            yield name, fault.device


def _note(fault: Fault, node: str) -> str:
    detail = on_one_line(fault.detail[:_DETAIL_LENGTH]).rstrip(". ")
    subject = node if fault.kind is FaultKind.DRIVER else "A GPU" if fault.device is None else f"GPU {fault.device}"
    return f"{subject} {_PROBLEMS[fault.kind]} ({detail})."


def _quarter(pool: Pool) -> int:
    return max(1, min(_MOST_ON_JOBS_WORD, len(pool.index) // 4))


def may_add(snapshot: Snapshot, cordons: Collection[Cordon], new: Cordon) -> bool:
    """What rests on jobs' word takes only a part of a series: one person's jobs, or failed starts together."""
    is_guess = new.fault is FaultKind.FAILED_STARTS
    if not (is_guess or new.seen_by):
        return True
    alike = {each.node for each in cordons if (each.fault is new.fault if is_guess else each.seen_by == new.seen_by)}
    closed = {each.node for each in (*cordons, new) if each.device is None}
    return not any(
        len(pool.index.keys() & alike) >= _quarter(pool)
        or (is_guess and not any(pool.usable[at] and name not in closed for name, at in pool.index.items()))
        for pool in snapshot.pools.values()
        if new.node in pool.index
    )


def may_rest(snapshot: Snapshot, node: str) -> bool:
    """For a fault that was one too many to cordon."""
    states = snapshot.observed.nodes
    return all(
        sum(state.resting_until is not None for state in states[id].values()) < _quarter(pool)
        for id, pool in snapshot.pools.items()
        if node in pool.index
    )


async def add_cordons(change: Change, site: Site, wanted: Iterable[Cordon]) -> list[Cordon]:
    """Tells the admins. Returns those that were one too many."""
    cordons, added, refused = {(each.node, each.device): each for each in change.config.cordons}, [], []
    for new in wanted:
        if may_add(change.snapshot, cordons.values(), new):
            added.append(new)
            if own := cordons.get((new.node, new.device)):
                note = f"{new.note} {own.note}".strip()
                new = replace(new, note=own.note if len(note) > MAX_NOTE_LENGTH else note, by_admin=own.by_admin)
            cordons[new.node, new.device] = new
        else:
            refused.append(new)
    if added:
        await save_config(change, site, replace(change.config, cordons=tuple(cordons.values())))
        tell_admins(change, "CORDONED", added)
    return refused


def tell_admins(change: Change, done: str, cordons: Sequence[Cordon]) -> None:
    places, first = first_few([each.place for each in cordons], 5), cordons[0]
    message = {
        "CORDONED": f"Cordoned {places}: {first.note} Once it is mended, lift that with `allot admin uncordon`.",
        "LEFT_OPEN": f"Did not cordon {places}, as too much would be out of service on jobs' word alone: {first.note}",
        "LIFTED": f"Lifted the cordon of {places}: none of the jobs that failed there has worked elsewhere.",
    }[done]
    named = [{"node": each.node, "gpu": each.device} for each in cordons[:5]]
    data = {"done": done, "places": named, "count": len(cordons), "fault": first.fault, "note": first.note}
    change.notify(enabled_admins(change.config), NotificationKind.NODE_UNWELL, message, data)


async def rest_nodes(change: Change, failures: Sequence[tuple[str, int]]) -> None:
    """Each with the job that could not start there. Otherwise the next plan would send the whole queue after it."""
    names = {name for name, _ in failures}
    for series in change.config.series.values() if names else ():
        until = change.now + _REST_US
        if resting := {node.name: NodeState(node.gpus, until) for node in series.nodes if node.name in names}:
            await save_node_states(change, series.id, {**change.snapshot.observed.nodes[series.id], **resting})
            for name, job_id in (each for each in failures if each[0] in resting):
                summary = f"Rested node {name} for {format_duration(_REST_US)}: job {job_id} could not start there"
                change.audit("series.node_rested", series.id, summary)
