"""`from allotment import Client`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self, Unpack

from allotment.client.connection import Connection
from allotment.client.errors import AllotmentError
from allotment.client.job import FIELDS, Job
from allotment.client.reports import BILL, METERS, Bill, Meter, Summary
from allotment.client.saved_login import find_login
from allotment.client.submission import JobOptions, job_input, send
from allotment.client.uploads import files_to_send, upload
from allotment.client.waiting import summary_of, wait_for


class Client:
    """Finds the server as the command does: in ALLOT_URL and ALLOT_TOKEN, or in what `allot login` saved."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.connection = Connection(find_login(url, token))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def submit(self, command: str | Sequence[str], **options: Unpack[JobOptions]) -> Job:
        """A list is a program and its arguments. A single string is run by sh."""
        words = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        job = job_input(options) | {"command": words}
        if folder := options.get("upload"):
            top = Path("." if folder is True else folder)
            job["upload"] = upload(self.connection, top, files_to_send(self.connection, top))
        ((found,),) = send(self.connection, [job], FIELDS)
        return Job(self.connection, found, is_array="array" in job)

    def job(self, id: str | int) -> Job:
        """A job or an array, such as 42, or a task, such as 42_7."""
        return Job.find(self.connection, str(id))

    def cancel(self, job: Job | str | int) -> Job:
        return (job if isinstance(job, Job) else self.job(job)).cancel()

    def wait(self, *, label: str, timeout: float | None = None) -> Summary:
        """For all of one's own jobs that have the label. One that was retried is counted as its retry."""
        return wait_for(self.connection, self.labelled(label), timeout)

    def labelled(self, label: str, user: str | None = None) -> dict[str, Any]:
        """A filter as GraphQL takes it. Raises if no job matches, as a typing mistake must not pass for success."""
        wanted = {"label": label, "user": user or self.connection.ask("{ me { username } }")["username"]}
        if not summary_of(self.connection, wanted).total:
            raise AllotmentError(f"No job of {wanted['user']} has the label {label!r}.", "NOT_FOUND")
        return wanted | {"latestTries": True}

    def quota(self) -> list[Meter]:
        """One's own limits and one's teams', beside their use."""
        me = self.connection.ask(f"{{ me {{ {METERS} memberships {{ team {{ key {METERS} }} }} }} }}")
        holders = [me, *(membership["team"] for membership in me["memberships"])]
        return [Meter(holder.get("key"), **meter) for holder in holders for meter in holder["meters"] or ()]

    def bill(
        self,
        period: str | None = None,
        *,
        by: Literal["team", "project", "user", "cost-centre"] = "team",
        team: str | None = None,
        project: str | None = None,
        user: str | None = None,
    ) -> Bill:
        """For a month such as 2026-09, by default the present one."""
        query = f"""query($period: String, $by: GroupBy!, $team: String, $project: String, $user: String) {{
            bill(period: $period, groupBy: $by, team: $team, project: $project, user: $user) {{ {BILL} }} }}"""
        group = by.upper().replace("-", "_")
        return Bill.of(self.connection.ask(query, period=period, by=group, team=team, project=project, user=user))

    def graphql(self, operation: str, /, **variables: object) -> dict[str, Any]:
        """The data of any query or mutation."""
        return self.connection.ask_all(operation, **variables)
