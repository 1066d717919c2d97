"""`allot quota`, and the commands that set quotas."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer

from allotment.cli.api import ask, connection
from allotment.cli.options import CLEAR, clearable, finite_number, require_some, whole_number
from allotment.cli.output import AsJson, local_time, plain, print_json, print_table
from allotment.cli.sharing import STANDING, standing_notes
from allotment.cli.times import Until, service_time
from allotment.client import AllotmentError
from policy.model.errors import Invalid

commands = typer.Typer()
admin_commands = typer.Typer()

QUOTA = """maxConcurrentGpus maxConcurrentJobs dailyGpuHours storageGb allowedProfiles priority borrowLimit
    series { series maxConcurrentGpus dailyGpuHours }"""
_RAISED = f"quota {{ {QUOTA} }} raises {{ limit series value usual until }}"
_LIMITS = f"{_RAISED} meters {{ code series limit used resetsAt }} standing {{ {STANDING} }}"
_TEAM = f"key {_LIMITS} share {{ guarantee inUse borrowed lent }}"
_USER = f"username role {_LIMITS} memberships {{ role team {{ {_TEAM} }} }}"
_METERS = {
    "CONCURRENT_GPUS": "GPUs",
    "CONCURRENT_JOBS": "jobs",
    "DAILY_GPU_HOURS": "GPU-hours today",
    "STORAGE": "GB stored",
}


def _limit(help: str) -> Any:
    return typer.Option(metavar=f"N|{CLEAR}", help=help)


Gpus = Annotated[str | None, _limit("GPUs at once.")]
Jobs = Annotated[str | None, _limit("A user's unfinished jobs, or a team's running ones.")]
Hours = Annotated[str | None, _limit("GPU-hours a day.")]
Storage = Annotated[str | None, _limit("The size of their run directories.")]
Priority = Annotated[str | None, _limit("Higher goes first.")]
Borrowing = Annotated[str | None, _limit("A team's GPUs beyond its guarantee.")]
Profiles = Annotated[str | None, typer.Option(metavar=f"A,B|{CLEAR}", help="The profiles that they may ask for.")]
OneSeries = Annotated[str | None, typer.Option(help="The GPU and hour limits given are for this series alone.")]
Remove = Annotated[bool, typer.Option("--remove", help="Remove the whole quota.")]


@commands.command()
def quota(
    username: Annotated[str | None, typer.Argument(help="For admins and auditors: whose. By default your own.")] = None,
    team: Annotated[str | None, typer.Option(help="This team's alone.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show your limits and your teams', beside their use."""
    if team is not None:
        subject, variables = f"team(key: $name) {{ {_TEAM} }}", {"name": team}
    elif username is not None:
        subject, variables = f"user(username: $name) {{ {_USER} }}", {"name": username}
    else:
        subject, variables = f"me {{ {_USER} }}", {}
    answer = connection().ask_all(
        f"query{'($name: String!)' * bool(variables)} {{ it: {subject} settings {{ enforce }} }}", **variables
    )
    if (found := answer["it"]) is None:
        raise AllotmentError(f"There is no {'user' if team is None else 'team'} {variables['name']!r}.")
    if found["meters"] is None:
        raise AllotmentError("Only an admin or an auditor may see someone else's quota.")
    if as_json:
        print_json(found)
        return
    holders = [found, *(membership["team"] for membership in found.get("memberships", ()))]
    rows = (row for holder in holders for row in _meter_rows(holder))
    print_table(("QUOTA OF", "WHAT", "USED", "LIMIT", "NOTE"), rows, ("USED", "LIMIT"))
    for holder in holders:
        _print_raises(holder, holder.get("username") or f"team {holder['key']}")
    if found.get("role") == "ADMIN":
        print("Admins are exempt from personal quota, but not from their teams'.")
    elif found.get("role") == "AUDITOR":
        print("Auditors submit no jobs, so no personal quota applies.")
    elif team is None and found["quota"] is None:
        print("There is no personal quota, and submitting needs one. Ask an admin, or `allot approvals request`.")
    elif team is None and found["quota"]["allowedProfiles"]:
        print(f"Allowed profiles: {', '.join(found['quota']['allowedProfiles'])}")
    if found["standing"]:
        teams = [holder["standing"] for holder in holders if "key" in holder]
        print(*map(plain, standing_notes(teams, None if team else found["standing"])), sep="\n")
    if not answer["settings"]["enforce"]:
        print("Quotas are not enforced at present.")


def _meter_rows(holder: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    name = holder.get("username") or f"team {holder['key']}"
    for meter in holder["meters"]:
        what, note = f"{meter['series'] or ''} {_METERS[meter['code']]}".strip(), ""
        if meter["resetsAt"] and meter["limit"] is not None:
            note = f"resets {local_time(meter['resetsAt'])}"
        elif what == "GPUs" and "share" in holder:
            note = ", ".join(f"{holder['share'][how]} {how}" for how in ("borrowed", "lent") if holder["share"][how])
        yield name, what, _number(meter["used"]), "-" if meter["limit"] is None else _number(meter["limit"]), note


def _print_raises(holder: dict[str, Any], name: str) -> None:
    for each in holder["raises"]:
        limit = f"{each['series'] or ''} {each['limit']}".strip()
        print(plain(f"The {limit} of {name} falls back to {_number(each['usual'])} at {local_time(each['until'])}."))


def _number(value: float) -> str:
    return f"{round(value, 2):.12g}"


def quota_in_words(quota: dict[str, Any] | None) -> str:
    if quota is None:
        return "none"
    parts = [*_in_words(quota), *(f"{its['series']}: {part}" for its in quota["series"] for part in _in_words(its))]
    if quota["allowedProfiles"]:
        parts.append(f"only {'/'.join(quota['allowedProfiles'])}")
    return ", ".join(parts) or "no limits"


def _in_words(limits: dict[str, Any]) -> Iterator[str]:
    counts = {"maxConcurrentGpus": "{} GPU{}", "maxConcurrentJobs": "{} job{}", "borrowLimit": "may borrow {}"}
    for name, words in counts.items():
        if (count := limits.get(name)) is not None:
            yield words.format(count, "s" * (count != 1))
    amounts = {"dailyGpuHours": "{:.12g} GPU-hours a day", "storageGb": "{:.12g} GB", "priority": "priority {}"}
    yield from (words.format(limits[name]) for name, words in amounts.items() if limits.get(name))


@admin_commands.command()
def set_quota(
    username: str,
    max_concurrent_gpus: Gpus = None,
    max_concurrent_jobs: Jobs = None,
    daily_gpu_hours: Hours = None,
    storage_gb: Storage = None,
    allowed_profiles: Profiles = None,
    priority: Priority = None,
    series: OneSeries = None,
    remove: Remove = False,
    until: Until = None,
) -> None:
    """Change a personal quota: only the flags given."""

    def current() -> Any:
        user = ask(f"query($name: String!) {{ user(username: $name) {{ quota {{ {QUOTA} }} }} }}", name=username)
        return user and user["quota"]

    flags = limit_flags(max_concurrent_gpus, max_concurrent_jobs, daily_gpu_hours)
    flags |= personal_limit_flags(storage_gb, allowed_profiles, priority)
    mutation = f"""mutation($name: String!, $quota: QuotaInput, $until: DateTime) {{
        setUserQuota(username: $name, quota: $quota, until: $until) {{ {_RAISED} }} }}"""
    saved = ask(mutation, name=username, **quota_arguments(flags, series, remove, current, until))
    print(plain(f"Quota of {username}: {quota_in_words(saved['quota'])}"))
    _print_raises(saved, username)


@admin_commands.command()
def set_team_quota(
    team: str,
    max_concurrent_gpus: Gpus = None,
    max_concurrent_jobs: Jobs = None,
    daily_gpu_hours: Hours = None,
    borrow_limit: Borrowing = None,
    series: OneSeries = None,
    remove: Remove = False,
    until: Until = None,
) -> None:
    """Change a team's quota: only the flags given."""

    def current() -> Any:
        found = ask(f"query($key: String!) {{ team(key: $key) {{ quota {{ {QUOTA} }} }} }}", key=team)
        return found and found["quota"]

    flags = limit_flags(max_concurrent_gpus, max_concurrent_jobs, daily_gpu_hours)
    flags |= clearable(whole_number, borrowLimit=borrow_limit)
    mutation = f"""mutation($key: String!, $quota: QuotaInput, $until: DateTime) {{
        setTeamQuota(team: $key, quota: $quota, until: $until) {{ {_RAISED} }} }}"""
    saved = ask(mutation, key=team, **quota_arguments(flags, series, remove, current, until))
    print(f"Quota of team {team}: {quota_in_words(saved['quota'])}")
    _print_raises(saved, f"team {team}")


@admin_commands.command()
def raise_end(
    team: Annotated[str | None, typer.Option(help="Its quota and budget.")] = None,
    user: Annotated[str | None, typer.Option(help="Their quota.")] = None,
) -> None:
    """Take raised limits back to the usual ones before their time."""
    if (team is None) == (user is None):
        raise Invalid("Give --team or --user.")
    field = "endUserRaises(username: $name)" if team is None else "endTeamRaises(team: $name)"
    saved = ask(f"mutation($name: String!) {{ {field} {{ quota {{ {QUOTA} }} }} }}", name=team or user)
    print(plain(f"Quota of {user or f'team {team}'}: {quota_in_words(saved['quota'])}"))


@admin_commands.command()
def set_default_quota(
    max_concurrent_gpus: Gpus = None,
    max_concurrent_jobs: Jobs = None,
    daily_gpu_hours: Hours = None,
    storage_gb: Storage = None,
    allowed_profiles: Profiles = None,
    priority: Priority = None,
    series: OneSeries = None,
    remove: Remove = False,
) -> None:
    """Change the quota that new accounts get: only the flags given."""

    def current() -> Any:
        return ask(f"{{ settings {{ defaultQuota {{ {QUOTA} }} }} }}")["defaultQuota"]

    flags = limit_flags(max_concurrent_gpus, max_concurrent_jobs, daily_gpu_hours)
    flags |= personal_limit_flags(storage_gb, allowed_profiles, priority)
    mutation = f"""mutation($quota: QuotaInput) {{
        updateSettings(input: {{defaultQuota: $quota}}) {{ defaultQuota {{ {QUOTA} }} }} }}"""
    saved = ask(mutation, quota=quota_input(flags, series, remove, current))
    print(f"Default quota: {quota_in_words(saved['defaultQuota'])}")


def limit_flags(gpus: str | None, jobs: str | None, hours: str | None) -> dict[str, Any]:
    counts = clearable(whole_number, maxConcurrentGpus=gpus, maxConcurrentJobs=jobs)
    return counts | clearable(finite_number, dailyGpuHours=hours)


def personal_limit_flags(storage: str | None, profiles: str | None, priority: str | None) -> dict[str, Any]:
    return (
        clearable(finite_number, storageGb=storage)
        | clearable(whole_number, priority=priority)
        | clearable(lambda written: written.text().replace(",", " ").split(), allowedProfiles=profiles)
    )


def quota_arguments(
    flags: dict[str, Any], series: str | None, remove: bool, current: Callable[[], Any], until: str | None
) -> dict[str, Any]:
    """A raise names only what it raises, so the other series' limits are not sent with it."""
    quota = quota_input(flags, series, remove, current if until is None else lambda: None)
    return {"quota": quota, "until": service_time(until, "--until")}


def quota_input(flags: dict[str, Any], series: str | None, remove: bool, current: Callable[[], Any]) -> Any:
    if remove and (flags or series):
        raise Invalid(f"--remove takes no other flag. To remove one limit, give it as {CLEAR}.")
    if remove:
        return None
    require_some(flags)
    if series is None:
        return flags
    own = {name: flags.pop(name) for name in ("maxConcurrentGpus", "dailyGpuHours") if name in flags}
    if flags:
        raise Invalid("--series goes only with --max-concurrent-gpus and --daily-gpu-hours.")
    limits = {its["series"]: its for its in (current() or {"series": []})["series"]}
    limits[series] = limits.get(series, {"series": series}) | own
    return {"series": list(limits.values())}
