"""What a reader of a bill must be told."""

from collections import Counter

from policy.model.text import count
from policy.model.units import HOUR, format_cents, to_cents
from policy.model.wording import local_time
from services.billing.statements import Statement


def bill_notes(statement: Statement) -> list[str]:
    selection, total = statement.selection, statement.total
    settings, notes = statement.config.settings, _period_notes(statement)
    if total.unfinished_jobs:
        notes.append(
            f"The total includes {format_cents(total.unfinished_micros)} {settings.currency} for "
            f"{count(total.unfinished_jobs, 'unfinished job')}, as of {local_time(selection.now, settings)}. "
            "Each is billed in the month in which it ends."
        )
    if total.carried_in_micros:
        notes.append(
            f"The total includes {format_cents(total.carried_in_micros)} {settings.currency} carried in: "
            "time that these jobs ran in earlier months."
        )
    late: Counter[str] = Counter()
    for origin, _, sums in statement.late_lines():
        late[origin] += sums.amount_micros
    notes += (
        f"Of what is carried in, {format_cents(micros)} {settings.currency} came for {origin} after it was closed."
        for origin, micros in late.items()
        if micros
    )
    if total.adjustments:
        notes.append(
            f"The total includes {format_cents(total.adjusted_micros)} {settings.currency} "
            f"in {count(total.adjustments, 'adjustment')}."
        )
    for series, gpu_us in sorted(statement.unpriced_gpu_us.items()):
        lack = (
            "had no price at the close" if statement.is_closed or series in statement.config.rates else "has no price"
        )
        notes.append(f"The series {series} {lack}, so its {count(gpu_us / HOUR, 'GPU-hour')} count as 0.")
    notes += (
        f"The team {team} has moved. Each of its jobs counts under the parent that it had at submission."
        for team in statement.moved_teams()
    )
    lines = statement.lines(include_parents=False)
    if sum(to_cents(line.own.amount_micros) for line in lines) != to_cents(total.amount_micros):
        notes.append("The total is the sum of the exact amounts, so the lines as rounded to the cent differ from it.")
    if statement.is_partial:
        notes.append(f"Only the jobs whose cost {selection.caller.username} may see are included.")
    return notes


def _period_notes(statement: Statement) -> list[str]:
    months, notes = statement.selection.months, []
    if len(months) > 1:
        notes.append(f"It is the sum of the bills of the {len(months)} months from {months[0]} to {months[-1]}.")
    for month, closed in statement.closed.items():
        when = local_time(closed.closed_at, closed.terms.applied_to(statement.selection.config).settings)
        notes.append(f"{month} is statement {closed.number}, closed by {closed.closed_by} at {when}.")
    return notes
