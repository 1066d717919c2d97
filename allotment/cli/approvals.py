"""`allot approvals`."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from allotment.cli import quotas
from allotment.cli.api import ask, currency, pages
from allotment.cli.bookings import BOOKING
from allotment.cli.options import clearable, whole_number
from allotment.cli.output import AsJson, local_time, plain, print_json
from allotment.cli.times import Until, service_time
from policy.model.errors import Invalid
from policy.model.units import SECOND, format_duration, format_money

commands = typer.Typer()

RequestId = Annotated[str, typer.Argument(metavar="REQUEST", help="The request's id, from `allot approvals`.")]
Note = Annotated[str | None, typer.Option("--reason", "--note", help="For the requester.")]

_FIELDS = f"""id kind state summary reason createdAt expiresAt note canDecide costPerHour timeLimitSeconds
    requester {{ username }} decidedBy {{ username }} deciders {{ username }} team {{ key }}
    job {{ id name gpus series }} limits {{ teamKey inner {{ code }} }} requestedBudget until booking {{ {BOOKING} }}
    currentQuota {{ {quotas.QUOTA} }} requestedQuota {{ {quotas.QUOTA} }}"""
_LIST = f"""query($filter: ApprovalFilter, $after: String) {{
    approvals(filter: $filter, after: $after) {{ nodes {{ {_FIELDS} }} pageInfo {{ hasNextPage endCursor }} }} }}"""
_EXCEPTION = "mutation($reason: String!, $job: ID!) { requestException(jobId: $job, reason: $reason) { %s } }"
_QUOTA = """mutation($reason: String!, $team: String, $quota: QuotaInput!, $until: DateTime) {
    requestQuota(team: $team, quota: $quota, until: $until, reason: $reason) { %s } }"""
_BUDGET = """mutation($reason: String!, $team: String!, $budget: Micros, $until: DateTime) {
    requestBudget(team: $team, budget: $budget, until: $until, reason: $reason) { %s } }"""
_DECIDE = """mutation($id: ID!, $approve: Boolean!, $note: String) {
    decideApproval(id: $id, approve: $approve, note: $note) { %s } }"""
_LIMITS = {
    "CONCURRENT_GPUS": "GPU limit",
    "BORROW_LIMIT": "borrow limit",
    "CONCURRENT_JOBS": "job limit",
    "DAILY_GPU_HOURS": "daily hours",
    "MONTHLY_BUDGET": "monthly budget",
    "GRANT": "grant",
    "MEMBER_GPUS": "cap on the member",
}


@commands.callback(invoke_without_command=True)
def approvals(
    context: typer.Context,
    closed_too: Annotated[bool, typer.Option("--all", help="Closed requests too.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List open requests, newest first; or ask, approve or reject."""
    if context.invoked_subcommand:
        return
    found = list(islice(pages(_LIST, filter=None if closed_too else {"states": ["PENDING"]}), limit))
    if as_json:
        print_json(found)
    elif found:
        _print(found)
    else:
        print("There are no requests." if closed_too else "There are no open requests.")


@commands.command()
def request(
    reason: Annotated[str, typer.Option(help="Why, for the person who decides.")],
    job: Annotated[str | None, typer.Argument(help="A queued job of yours, to ask for an exception.")] = None,
    team: Annotated[str | None, typer.Option(help="A team that you own. By default the quota is your own.")] = None,
    budget: Annotated[str | None, typer.Option(metavar="AMOUNT|none", help="The team's monthly budget.")] = None,
    max_concurrent_gpus: quotas.Gpus = None,
    max_concurrent_jobs: quotas.Jobs = None,
    daily_gpu_hours: quotas.Hours = None,
    storage_gb: quotas.Storage = None,
    allowed_profiles: quotas.Profiles = None,
    priority: quotas.Priority = None,
    borrow_limit: quotas.Borrowing = None,
    series: quotas.OneSeries = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Ask for one job to pass its team's limits, or for a quota or a budget to change."""

    def current() -> Any:
        holder = "query($key: String!) { team(key: $key)" if team else "{ me"
        found = ask(f"{holder} {{ quota {{ {quotas.QUOTA} }} }} }}", key=team)
        return found and found["quota"]

    limits = quotas.limit_flags(max_concurrent_gpus, max_concurrent_jobs, daily_gpu_hours)
    limits |= quotas.personal_limit_flags(storage_gb, allowed_profiles, priority)
    limits |= clearable(whole_number, borrowLimit=borrow_limit)
    if [job is not None, budget is not None, bool(limits)].count(True) != 1:
        raise Invalid("Ask for one thing: name a job, or give --budget, or limits such as --max-concurrent-gpus.")
    if job is not None and until is not None:
        raise Invalid("--until goes with a quota or a budget. An exception lasts as long as its job.")
    if job is not None:
        made = ask(_EXCEPTION % _FIELDS, reason=reason, job=job)
    elif limits:
        made = ask(
            _QUOTA % _FIELDS, reason=reason, team=team, **quotas.quota_arguments(limits, series, False, current, until)
        )
    elif team is None:
        raise Invalid("--budget needs --team.")
    else:
        amount = clearable(lambda written: str(written.money()), budget=budget)
        made = ask(_BUDGET % _FIELDS, reason=reason, team=team, until=service_time(until, "--until"), **amount)
    _show(made, as_json)


@commands.command()
def approve(id: RequestId, note: Note = None, as_json: AsJson = False) -> None:
    """Approve someone else's request."""
    _show(ask(_DECIDE % _FIELDS, id=id, approve=True, note=note), as_json)


@commands.command()
def reject(id: RequestId, note: Note = None, as_json: AsJson = False) -> None:
    """Reject a request, or withdraw your own."""
    _show(ask(_DECIDE % _FIELDS, id=id, approve=False, note=note), as_json)


def _show(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        _print([found])


def _print(requests: list[dict[str, Any]]) -> None:
    unit = currency()
    for position, each in enumerate(requests):
        state = "yours to decide" if each["canDecide"] else each["state"].lower()
        title = f"Request {each['id']} ({state}): {each['requester']['username']} asks for {each['summary']}"
        print("\n" * bool(position) + plain(title))
        for label, text in _details(each, unit):
            print(f"  {label:<9}{plain(' '.join(text.split()))}")


def _details(request: dict[str, Any], unit: str) -> Iterator[tuple[str, str]]:
    yield "Why", request["reason"]
    if job := request["job"]:
        cost, limit = request["costPerHour"], request["timeLimitSeconds"]
        price = "no price" if cost is None else f"{format_money(int(cost))} {unit} an hour"
        length = f"at most {format_duration(round(limit * SECOND))}" if limit else "no time limit"
        yield "Job", f"{job['name']}, {job['gpus']} {job['series']}, {price}, {length}"
        passed = (f"the {_LIMITS[each['inner']['code']]} of {each['teamKey']}" for each in request["limits"])
        yield "Passes", ", ".join(dict.fromkeys(passed))
    if request["requestedQuota"]:
        yield "Now", quotas.quota_in_words(request["currentQuota"])
        yield "Wanted", quotas.quota_in_words(request["requestedQuota"])
    if request["state"] == "PENDING":
        if clash := request["booking"] and request["booking"]["clash"]:
            yield "Clash", clash["message"]
        names = ", ".join(each["username"] for each in request["deciders"]) or "nobody until there is another admin"
        yield "Decides", f"{names}, before {local_time(request['expiresAt'])}"
    elif request["decidedBy"]:
        yield "By", request["decidedBy"]["username"] + (f": {request['note']}" if request["note"] else "")
