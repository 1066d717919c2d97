"""Raises, grants and bookings in a cluster file, read and written."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from policy.config.complaints import check_known
from policy.config.quotas import merge_quota, plain
from policy.config.raises import Holder, changed_beneath, changed_until, lowered
from policy.config.values import InputValue, Readers, optional, read_fields
from policy.model.config import Config, Team, User
from policy.model.dated import BUDGET, Booking, Grant
from policy.model.units import Instant, format_instant, format_money
from services.config.cluster_file.items import named_items
from services.config.edits.dated import next_booking_id

_GRANT: Readers = {
    "team": optional(InputValue.text),
    "project": optional(InputValue.text),
    "amount": InputValue.money,
    "from": InputValue.day,
    "to": InputValue.day,
}
_GRANT_FIELDS = {"amount": "amount_micros", "from": "first_day", "to": "last_day"}
_BOOKING_NEEDS = "team", "series", "gpus", "from", "to"


def merge_limits(holder: Holder, entries: dict[str, InputValue], zone: ZoneInfo, now: Instant) -> Holder:
    """The file states the usual quota and budget. Raises that are in force go on, unless it lists them."""
    if "raises" not in entries:
        return changed_beneath(holder, partial(_with_limits, entries=entries))
    holder = _with_limits(lowered(holder), entries)
    for item in entries["raises"].items():
        own = item.keys(["until", "quota", *["monthly_budget"] * isinstance(holder, Team)], required=["until"])
        if (until := own["until"].instant(zone)) > now:
            _with_limits(holder, own)  # Its own complaints name their places.
            with item.blamed():
                holder = changed_until(holder, partial(_with_limits, entries=own), until)
    return holder


def _with_limits(holder: Holder, entries: dict[str, InputValue]) -> Holder:
    changes: dict[str, Any] = {"quota": merge_quota(holder.quota, entries["quota"])} if "quota" in entries else {}
    if "monthly_budget" in entries:
        changes[BUDGET] = optional(InputValue.money)(entries["monthly_budget"])
    return replace(holder, **changes)


def merge_grants(config: Config, section: InputValue) -> Config:
    grants = dict(config.grants)
    for name, item, entries in named_items(section, "name", _GRANT):
        fields = {_GRANT_FIELDS.get(key, key): value for key, value in read_fields(entries, _GRANT).items()}
        if name not in grants:
            item.keys(["name", *_GRANT], required=_GRANT_FIELDS)
        elif fields.keys() & {"team", "project"}:
            fields = {"team": None, "project": None} | fields
        grants[name] = replace(grants[name], **fields) if name in grants else Grant(name, **fields)
    return replace(config, grants=grants)


def merge_bookings(config: Config, section: InputValue, now: Instant) -> Config:
    """A booking is known by its team, series and start. One that was cancelled stays so, unless the file says not."""
    zone, lines = config.settings.zone, dict[object, int | None]()
    known = {(b.team, b.series, b.starts_at): b for b in sorted(config.bookings.values(), key=lambda b: b.until)}
    for item in section.items():
        entries = item.keys([*_BOOKING_NEEDS, "note", "cancelled"], required=_BOOKING_NEEDS)
        key = team, series, starts_at = entries["team"].text(), entries["series"].text(), entries["from"].instant(zone)
        if key in lines:
            raise item.invalid(f"that booking is already on line {lines[key]}.")
        lines[key], gpus, ends_at = item.raw.line, entries["gpus"].whole_number(), entries["to"].instant(zone)
        if key not in known:
            _check_names(config, item, team, series)
        booking = known.get(key) or Booking(next_booking_id(config), team, series, gpus, starts_at, ends_at)
        changes = read_fields(entries, {"note": optional(InputValue.text)})
        if "cancelled" in entries and ends_at > now:
            changes["cancelled_at"] = (booking.cancelled_at or now) if entries["cancelled"].flag() else None
        booking = replace(booking, gpus=gpus, ends_at=ends_at, **changes)
        config = replace(config, bookings={**config.bookings, booking.id: booking})
    return config


def _check_names(config: Config, item: InputValue, team: str, series: str) -> None:
    with item.blamed():
        check_known(team, config.teams, "team", "team")
        check_known(series, config.series, "series", "series")


def raises_as_text(holder: User | Team) -> list[dict[str, Any]]:
    found = []
    for until, raises in groupby(holder.raises, key=lambda each: each.until):
        entry: dict[str, Any] = {"until": format_instant(until)}
        for each in raises:
            if each.limit == BUDGET:
                entry["monthly_budget"] = None if each.value is None else format_money(int(each.value))
            else:
                quota = entry.setdefault("quota", {})
                part = quota.setdefault("series", {}).setdefault(each.series, {}) if each.series else quota
                part[each.limit] = plain(each.value)
        found.append(entry)
    return found


def grants_as_text(config: Config) -> Iterator[dict[str, object]]:
    for name, grant in sorted(config.grants.items()):
        holder = {"team": grant.team} if grant.team else {"project": grant.project}
        days = {"from": grant.first_day.isoformat(), "to": grant.last_day.isoformat()}
        yield {"name": name, **holder, "amount": format_money(grant.amount_micros), **days}


def bookings_as_text(config: Config, now: Instant) -> Iterator[dict[str, object]]:
    """Those that are neither over nor cancelled."""
    for each in sorted(config.bookings_after(now), key=lambda each: int(each.id)):
        times = {"from": format_instant(each.starts_at), "to": format_instant(each.ends_at)}
        note = {"note": each.note} if each.note else {}
        yield {"team": each.team, "series": each.series, "gpus": each.gpus, **times, **note}
