"""`allot usage` and `allot bill`."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, connection
from allotment.cli.gpu_use import GPU_USE, IDLE_HEADERS, idle_cells
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table, say, working
from policy.model.errors import Invalid
from policy.model.units import format_cents

commands = typer.Typer()


class By(StrEnum):
    TEAM = "team"
    PROJECT = "project"
    USER = "user"
    COST_CENTRE = "cost-centre"


Period = Annotated[
    str | None,
    typer.Option(
        metavar="YYYY-MM",
        help="A month, or 2026-Q4, 2026, FY2026, FY2026-Q1 or 2026-01..2026-06. [default: this month]",
    ),
]
Grouping = Annotated[By, typer.Option(case_sensitive=False, help="What the lines are.")]
Team = Annotated[str | None, typer.Option(help="Only this team's jobs, and those of the teams below it.")]
Project = Annotated[str | None, typer.Option(help="Only this project's jobs.")]
User = Annotated[str | None, typer.Option(help="Only this submitter's jobs.")]
Series = Annotated[str | None, typer.Option(help="Only this series' jobs.")]
Days = Annotated[bool, typer.Option("--daily", "--days", help="List the days in place of the lines.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=500, metavar="N", help="List N jobs: unfinished, then largest.")]

_QUERY = """query($period: String, $by: GroupBy!, $team: String, $project: String, $user: String, $series: String) {
    %s(period: $period, groupBy: $by, team: $team, project: $project, user: $user, series: $series) { %s } }"""
_TIME = "period jobCount gpuSeconds unfinishedGpuSeconds carriedInGpuSeconds"
_LINE_TIME = "key parent jobCount gpuSeconds unfinishedGpuSeconds subtreeGpuSeconds"
_USE = f"gpuUse {{ {GPU_USE} }}"
_USAGE = f"{_TIME} {_USE} lines(includeParents: true) {{ {_LINE_TIME} {_USE} }}"
_IDLE_JOBS = f" idleJobs(first: %d) {{ id name gpus series user {{ username }} team {{ key }} {_USE} }}"
ADJUSTMENT = "id at period kind amount reason author origin teamKey jobId credit reverses reversedBy"
BILL = f"""{_TIME} currency total unfinishedAmount carriedInAmount partial notes unpricedSeries {{ series gpuSeconds }}
    lines(includeParents: true) {{ {_LINE_TIME} amount unfinishedAmount carriedInAmount subtreeAmount costCentre
        adjustedAmount }}
    months closed closedMonths {{ period number closedAt closedBy }} adjustedAmount
    lateLines {{ origin key jobCount gpuSeconds amount }}
    adjustments(first: 20) {{ totalCount nodes {{ {ADJUSTMENT} }} }}"""
_JOBS = """ jobs(first: %d) { nodes { gpuSeconds amount unfinished
    job { id name project series gpus endedAt user { username } team { key } } } }"""
_NO_TEAM = "(no team)"


@commands.command()
def usage(
    period: Period = None,
    by: Grouping = By.TEAM,
    team: Team = None,
    project: Project = None,
    user: User = None,
    series: Series = None,
    days: Days = False,
    jobs: Jobs = None,
    idle_jobs: Annotated[int | None, typer.Option(min=1, max=500, metavar="N", help="List the N idlest jobs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a period's GPU-hours, and those held and idle. A job counts in the month in which it ended."""
    fields = _USAGE + " days { date gpuSeconds }" * days + (_JOBS % jobs if jobs else "")
    fields += _IDLE_JOBS % idle_jobs if idle_jobs else ""
    found = ask(
        _QUERY % ("usage", fields), period=period, by=by.name, team=team, project=project, user=user, series=series
    )
    if as_json:
        print_json(found)
        return
    print(f"Usage in {found['period']}\n")
    columns = {"JOBS": "jobCount", "GPU-HOURS": "gpuSeconds", "UNFINISHED": "unfinishedGpuSeconds"}
    if any(line["parent"] for line in found["lines"]):
        columns["WITH SUB-TEAMS"] = "subtreeGpuSeconds"
    _print(found, by, columns)
    if found["gpuSeconds"] and (idle_jobs or not (days or jobs)):
        _print_idle(found, by)


def _print_idle(found: dict[str, Any], by: By) -> None:
    if found["gpuUse"] is None:
        say("Held and idle: not measured.")
        return
    print("\nHow busy the GPUs were. Times are GPU-hours.\n")
    if "idleJobs" in found:
        rows = (
            [
                job["id"],
                job["name"],
                job["user"]["username"],
                job["team"]["key"] if job["team"] else _NO_TEAM,
                *idle_cells(job["gpuUse"]),
            ]
            for job in found["idleJobs"]
        )
        print_table(["ID", "NAME", "USER", "TEAM", *IDLE_HEADERS], rows, ["ID", *IDLE_HEADERS])
    else:
        named = [*((_name(line, by), line) for line in found["lines"] if line["gpuSeconds"]), ("Total", found)]
        rows = ([name, *idle_cells(line["gpuUse"])] for name, line in named)
        print_table([_title(by), *IDLE_HEADERS], rows, IDLE_HEADERS)


@commands.command()
def bill(
    period: Period = None,
    by: Grouping = By.TEAM,
    team: Team = None,
    project: Project = None,
    user: User = None,
    series: Series = None,
    days: Days = False,
    jobs: Jobs = None,
    xlsx: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as an Excel workbook.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a row for each job and adjustment.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a period's bill, for the jobs whose cost you may see."""
    fields = BILL + " days { date gpuSeconds amount }" * days + (_JOBS % jobs if jobs else "")
    fields = "workbookPath csvPath" if xlsx or csv else fields
    found = ask(
        _QUERY % ("bill", fields), period=period, by=by.name, team=team, project=project, user=user, series=series
    )
    for target, field in (xlsx, "workbookPath"), (csv, "csvPath"):
        if target:
            _download(found[field], target)
            say(f"Wrote {target}")
    if xlsx or csv:
        return
    if as_json:
        print_json(found)
        return
    print_bill(found, by)


def print_bill(found: dict[str, Any], by: By) -> None:
    print(f"Bill for {found['period']}, in {found['currency']}\n")
    columns = {"JOBS": "jobCount", "GPU-HOURS": "gpuSeconds", "AMOUNT": "amount"}
    for title, field in (
        ("UNFINISHED", "unfinishedAmount"),
        ("CARRIED IN", "carriedInAmount"),
        ("ADJUSTED", "adjustedAmount"),
    ):
        if int(found[field]):
            columns[title] = field
    for title, field, sign in (
        ("WITH SUB-TEAMS", "subtreeAmount", "parent"),
        ("COST CENTRE", "costCentre", "costCentre"),
    ):
        if by is By.TEAM and any(line[sign] for line in found["lines"]):
            columns[title] = field
    _print(found | {"amount": found["total"]}, by, columns)
    _print_corrections(found, by)
    if found["notes"]:
        print("", *map(plain, found["notes"]), sep="\n")


def _print_corrections(found: dict[str, Any], by: By) -> None:
    if late := found["lateLines"]:
        print("\nIncluded, for months that were closed:")
        fields = "jobCount", "gpuSeconds", "amount"
        rows = ([each["origin"], _name(each, by), *(_cell(each, field) for field in fields)] for each in late)
        numbers = "JOBS", "GPU-HOURS", "AMOUNT"
        print_table(["ORIGIN", _title(by), *numbers], rows, numbers)
    if made := found["adjustments"]["nodes"]:
        all_count = found["adjustments"]["totalCount"]
        more = f" (the last {len(made)} of {all_count:,}; --csv has them all)" * (all_count > len(made))
        print(f"\nIncluded adjustments{more}:")
        headers = "ID", "MONTH", "KIND", "TEAM", "JOB", "ORIGIN", "AMOUNT", "BY", "REASON"
        print_table(headers, map(_adjustment_row, made), ["ID", "JOB", "AMOUNT"])


def _adjustment_row(made: dict[str, Any]) -> Sequence[object]:
    kind = f"{made['kind'].lower().replace('_', ' ')} {made['credit'] or ''}".strip()
    kind = f"reverses {made['reverses']}" if made["reverses"] else kind
    what = made["id"], made["period"], kind, made["teamKey"] or _NO_TEAM, made["jobId"], made["origin"]
    return *what, _cell(made, "amount"), made["author"], made["reason"]


def _title(by: By) -> str:
    return by.replace("-", " ").upper()


def _name(line: dict[str, Any], by: By) -> str:
    return line["key"] or f"(no {_title(by).lower()})"


def _print(found: dict[str, Any], by: By, columns: dict[str, str]) -> None:
    if "days" in found:
        shown = {title: field for title, field in columns.items() if field in ("gpuSeconds", "amount")}
        rows = ([day["date"], *(_cell(day, field) for field in shown.values())] for day in found["days"])
        print_table(["DAY", *shown], rows, shown)
    if "jobs" in found:
        headers = "ID", "NAME", "USER", "PROJECT", "TEAM", "GPUS", "ENDED", "GPU-HOURS", "AMOUNT"
        print_table(headers, map(_job_row, found["jobs"]["nodes"]), ["ID", "GPU-HOURS", "AMOUNT"])
    if "days" not in found and "jobs" not in found:
        named = [*_indented(found["lines"], by), ("Total", found)]
        rows = ([name, *(_cell(line, field) for field in columns.values())] for name, line in named)
        print_table([_title(by), *columns], rows, columns.keys() - {"COST CENTRE"})


def _indented(lines: Sequence[dict[str, Any]], by: By) -> Iterator[tuple[str, dict[str, Any]]]:
    depths: dict[str | None, int] = {}
    for line in lines:
        depth = depths[line["key"]] = depths.get(line["parent"], -1) + 1 if line["parent"] else 0
        yield "  " * depth + _name(line, by), line


def _cell(row: dict[str, Any], field: str) -> str | None:
    value, name = row.get(field), field.lower()
    if value is None:
        return None
    if name.endswith("amount"):
        return format_cents(int(value))
    return f"{value / 3600:,.2f}" if name.endswith("seconds") else f"{value:,}" if name.endswith("count") else value


def _job_row(charge: dict[str, Any]) -> Sequence[object]:
    job = charge["job"]
    who = job["user"]["username"], job["project"], job["team"]["key"] if job["team"] else _NO_TEAM
    gpus, ended = f"{job['gpus']} {job['series']}", local_time(job["endedAt"]) or "unfinished"
    return job["id"], job["name"], *who, gpus, ended, _cell(charge, "gpuSeconds"), _cell(charge, "amount")


def _download(path: str, target: Path) -> None:
    """A download that fails leaves whatever was at `target` as it was."""
    partial = target.parent / f".{target.name}.partial"
    try:
        with partial.open("wb") as file, working(f"Making {target.name}"), connection().transfer("GET", path) as reply:
            file.writelines(reply.stream())
        partial.replace(target)
    except OSError as error:
        raise Invalid(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        if partial.exists():
            partial.unlink()
