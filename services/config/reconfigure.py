"""The one way in which the configuration changes: check the new value, write the difference, audit each part."""

import asyncio
from collections.abc import Callable

from sqlalchemy import ColumnElement, delete, exists, func, insert, select, update
from sqlalchemy.dialects.postgresql import insert as upsert

from policy.config.change_checks import check_change
from policy.config.settings import SETTINGS, with_settings
from policy.config.validation import check_config
from policy.model.config import Config
from policy.reports.clashes import clash_of
from services.config import pins
from services.config.announcements import announce_booking
from services.config.differences import Difference, differences, refuse_if_changed_since
from services.core.access import Caller
from services.core.change import AuditSource, Change, Topic
from services.core.cluster import Site
from services.core.config_rows import CLOSURES, KINDS, STORED_SETTINGS
from services.core.credentials import end_sign_ins
from services.core.errors import Conflict
from services.core.job_records import ATTEMPT_COLUMNS, shares_in
from services.core.ledger import apply_first_price, check_adjustments_kept
from services.core.unix_accounts import check_unix_users
from store import tables

_jobs = tables.jobs.c
_HISTORY: dict[str, Callable[[str], ColumnElement[bool]]] = {
    "user": lambda username: _jobs.username == username,
    "team": lambda key: _jobs.team_path.contains([key]),
    "project": lambda name: _jobs.project == name,
    "series": lambda id: _jobs.series == id,
}


async def reconfigure(
    caller: Caller, edit: Callable[[Config], Config], *, dry_run: bool = False, source: AuditSource | None = None
) -> list[Difference]:
    """`edit` runs under the lock, so permission checks inside it see the latest roles."""
    async with caller.cluster.change(caller.username) as change:
        new, site = edit(change.config), caller.cluster.site
        return await save_config(change, site, new, dry_run=dry_run, source=source, seen_revision=caller.seen_revision)


async def save_config(
    change: Change,
    site: Site,
    new: Config,
    *,
    dry_run: bool = False,
    source: AuditSource | None = None,
    seen_revision: int | None = None,
) -> list[Difference]:
    old = change.config
    found = list(differences(old, new))
    if not found:
        return found
    await _check(change, site, new, found)
    if dry_run:
        return found
    if seen_revision is not None:
        await refuse_if_changed_since(change, found, seen_revision)
    await _write(change, site, new, found)
    for difference in found:
        noun, name, before, after = difference
        change.audit(f"{noun}.{difference.verb}", name, difference.summary, before=before, after=after, source=source)
        if noun == "user" and name and (after or {}).get("enabled") is False:
            await end_sign_ins(change, name)
        if noun == "booking" and name and source is not AuditSource.APPROVAL:
            announce_booking(change, new, new.bookings[name])
    change.config = new
    change.touch(Topic.CONFIG)
    return found


async def _check(change: Change, site: Site, new: Config, found: list[Difference]) -> None:
    for key, value in site.pinned_settings.items():
        if with_settings(new.settings, {key: value}) != new.settings:
            raise Conflict(
                f"{key} is pinned to {value} by {SETTINGS[key].variable}.", field=key, place=("settings", key)
            )
    check_config(new)
    if any("unix_user" in (difference.after or ()) for difference in found):
        await asyncio.to_thread(check_unix_users, change.config, new, site.isolation)
    metered = set()
    for noun, name, _, after in found:
        if noun == "rate" and name:
            ran = exists().where(_jobs.series == name, tables.attempts.c.job_id == _jobs.id)
            if await change.connection.scalar(select(ran.where(tables.attempts.c.started_at.is_not(None)))):
                metered.add(name)
        is_deleted = after is None and noun in _HISTORY
        if name and is_deleted and await change.connection.scalar(select(exists().where(_HISTORY[noun](name)))):
            instead = "Remove its nodes" if noun == "series" else "Archive it"
            raise Conflict(f"The {noun} {name} has jobs in the ledger, so it cannot be deleted. {instead} instead.")
    await check_adjustments_kept(change.connection, change.config, new)
    check_change(change.config, new, now=change.now, metered_series=metered, places_slices=site.backend.places_slices)
    for booking in new.bookings_after(change.now):
        was = change.config.bookings.get(booking.id)
        takes_more = was is None or booking.gpus > was.gpus or booking.until > was.until
        if takes_more and (clash := clash_of(new, booking, change.now)):
            raise Conflict(clash.message, field="gpus", place=("booking",))
    if any(difference.noun == "series" for difference in found):
        await _check_busy_gpus(change, new)


async def _check_busy_gpus(change: Change, new: Config) -> None:
    """GPUs are counted by node, so one that moved to another node while in use would be given out again."""
    home = {gpu: (s.id, node.name) for s in new.series.values() for node in s.nodes for gpu in node.devices}
    busy = select(_jobs.id, _jobs.series, *ATTEMPT_COLUMNS).join_from(tables.jobs, tables.attempts)
    for row in await change.connection.execute(busy.where(tables.attempts.c.released_at.is_(None))) if home else ():
        for share in shares_in(row):
            if any(home.get(gpu) not in (None, (row.series, share.node)) for gpu in share.devices):
                message = f"Job {row.id} has GPUs on {share.node} that this would give to another node. Drain it first."
                raise Conflict(message, field="nodes")


async def _write(change: Change, site: Site, new: Config, found: list[Difference]) -> None:
    execute = change.connection.execute
    for kind in KINDS:
        names, entities = [d.name for d in found if d.noun == kind.noun and d.name is not None], kind.of(new)
        if rows := [kind.row(entities[name]) for name in names if name in entities]:
            statement = upsert(kind.table)
            replace = {column: statement.excluded[column] for column in rows[0]}
            await execute(statement.on_conflict_do_update(index_elements=[kind.key], set_=replace), rows)
        if gone := [name for name in names if name not in entities]:
            await execute(delete(kind.table).where(kind.table.c[kind.key].in_(gone)))
    for series, rates in new.rates.items():
        known = len(change.config.rates.get(series, ()))
        for rate in rates[known:]:
            number = select(func.count() + 1).where(tables.rates.c.series == series).scalar_subquery()
            row = {"series": series, "number": number, "price_micros": rate.price_micros}
            added = {"effective_at": rate.effective_at, "added_at": change.now, "added_by": change.actor}
            await execute(insert(tables.rates).values(row | added))
        if rates and not known:
            await apply_first_price(change.connection, series, rates[0].price_micros, change.now, new.settings.zone)
    stored = await pins.stored_settings(change.connection)
    settings = STORED_SETTINGS.dump_python(pins.without_pins(new, stored, site.pinned_settings), mode="json")
    closures = {name: adapter.dump_python(getattr(new, name), mode="json") for name, adapter in CLOSURES.items()}
    await execute(update(tables.cluster).values(settings=settings, **closures))
