"""What makes a change from one configuration to the next acceptable."""

from collections.abc import Collection, Sequence

from policy.config.complaints import about, invalid
from policy.config.dated_checks import check_dated_change
from policy.model.approvals import enabled_admins
from policy.model.config import Config, Rate, Series
from policy.model.units import Instant, format_instant


def check_change(
    old: Config, new: Config, *, now: Instant, metered_series: Collection[str], places_slices: bool
) -> None:
    """The rules that depend on what was there before. `new` has passed `check_config`."""
    if (admins := enabled_admins(old)) and not enabled_admins(new):
        field = "role" if admins[0] in new.users and new.users[admins[0]].enabled else "enabled"
        with about("user", admins[0]):
            raise invalid(field, "the last enabled admin cannot be disabled or demoted. Make another admin first.")
    if new.settings.currency != old.settings.currency and any(old.rates.values()):
        with about("settings"):
            raise invalid("currency", f"prices exist in {old.settings.currency}, so it can no longer be changed.")
    for series_id in sorted({*old.rates, *new.rates}):
        before, after = old.rates.get(series_id, ()), new.rates.get(series_id, ())
        with about("prices of", series_id):
            _check_added_rates(before, after, earliest=now if series_id in metered_series else 0)
    _check_closed_gpus(old, new)
    check_dated_change(old, new, now)
    for series in new.series.values():
        was = old.series.get(series.id)
        if not places_slices and _is_slice(series) and (was is None or was.k8s_resource != series.k8s_resource):
            with about("series", series.id):
                raise invalid(
                    "k8s_resource", f"{series.k8s_resource} is a slice; only the kuberay backend places those."
                )


def _check_added_rates(before: Sequence[Rate], after: Sequence[Rate], *, earliest: Instant) -> None:
    if tuple(after[: len(before)]) != tuple(before):
        raise invalid("price", "a price cannot be changed or removed. Add a later one.")
    for rate in after[max(len(before), 1) :]:
        if rate.effective_at is not None and rate.effective_at < earliest:
            problem = "is in the past and the series has metered hours, so bills already shown would change."
            raise invalid("effective_from", f"{format_instant(rate.effective_at)} {problem}")


def _check_closed_gpus(old: Config, new: Config) -> None:
    """A drain or a cordon names a node, so its GPUs would take jobs again under another node's name."""
    were, are = _closed_gpus(old, new), _closed_gpus(new, new)
    for series in new.series.values() if were else ():
        for node in series.nodes:
            if moved := next((were[gpu] for gpu in node.devices if gpu in were and gpu not in are), None):
                name, state = moved
                with about("series", series.id):
                    raise invalid("nodes", f"{node.name} would get GPUs of {name}, which is {state}. End that first.")


def _closed_gpus(registry: Config, config: Config) -> dict[int, tuple[str, str]]:
    places = [(drain.node or "", None, "drained") for drain in (*config.drains, *config.planned_drains)]
    return {
        gpu: (name, state)
        for name, device, state in (*places, *((each.node, each.device, "cordoned") for each in config.cordons))
        for node in registry.nodes.get(name, ())
        for gpu in node.devices
        if device in (None, gpu)
    }


def _is_slice(series: Series) -> bool:
    return series.k8s_resource is not None and not series.k8s_resource.endswith("/gpu")
