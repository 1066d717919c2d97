"""What a reader of a bill must be told."""

from policy.model.units import HOUR, format_cents, to_cents
from policy.model.wording import count, local_time
from services.billing.statements import Statement


def bill_notes(statement: Statement) -> list[str]:
    selection, total = statement.selection, statement.total
    settings, notes = selection.config.settings, []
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
    notes += (
        f"The series {series} has no price, so its {count(gpu_us / HOUR, 'GPU-hour')} count as 0."
        for series, gpu_us in sorted(statement.unpriced_gpu_us.items())
    )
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
