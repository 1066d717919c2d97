"""A submitted job, or a whole array."""

import os
from pathlib import Path
from typing import Any, Self

from allotment.client.connection import Connection
from allotment.client.control import control
from allotment.client.downloads import download
from allotment.client.errors import AllotmentError
from allotment.client.reports import Reason, Summary
from allotment.client.waiting import UNFINISHED, summary_of, wait_for

FIELDS = "id name state exitCode message arrayIndex runDirOf array { id name } gateReasons { code message }"

_LIST = """query($f: JobFilter, $after: String) { jobs(filter: $f, first: 500, after: $after) {
    nodes { %s } pageInfo { hasNextPage endCursor } } }"""
_ONE = f"query($id: ID!) {{ job(id: $id) {{ {FIELDS} }} }}"


class Job:
    """Its attributes are as of the last `refresh` or `wait`. An array's state is the worst of its tasks'."""

    id: str
    """Such as 42, 42_7 for a task of array 42, or 42_all for a whole sweep."""
    name: str
    state: str
    exit_code: int | None
    message: str | None
    reasons: list[Reason]
    """Why it waits."""

    def __init__(self, connection: Connection, found: dict[str, Any], *, is_array: bool = False) -> None:
        self._connection, self.is_array, self._found = connection, is_array, found
        if found["arrayIndex"] is None:
            self.id = f"{found['array']['id']}_all" if is_array else found["id"]
        else:
            self.id = found["array"]["id"] + ("" if is_array else f"_{found['arrayIndex']}")
        self._take(found)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id} {self.name!r} {self.state}>"

    @classmethod
    def find(cls, connection: Connection, id: str) -> Self:
        id, is_all = id.removesuffix("_all"), id.endswith("_all")
        if "_" in id:
            found = next(connection.pages(_LIST % FIELDS, f=_filter_for(id)), None)
        else:
            found = connection.ask(_ONE, id=id)
        is_first = found and found["array"] and found["array"]["id"] == id
        if found is None or (is_all and not is_first):
            raise AllotmentError(f"There is no {'array or sweep' if is_all else 'job'} {id}.", "NOT_FOUND")
        job = cls(connection, found, is_array=is_all or bool(is_first and found["arrayIndex"] is not None))
        return job.refresh() if job.is_array else job

    @property
    def number(self) -> str:
        """The id that GraphQL knows it by. For an array, that of its first task."""
        return str(self._found["id"])

    @property
    def kind(self) -> str:
        return "Job" if not self.is_array else "Sweep" if self.id.endswith("_all") else "Array"

    @property
    def succeeded(self) -> bool:
        return self.state == "SUCCEEDED"

    def refresh(self) -> Self:
        self._take(self._connection.ask(_ONE, id=self.number))
        if self.is_array:
            counts = vars(self.summary())
            worst_first = "running", "queued", "paused", "failed", "cancelled", "succeeded"
            self.state, self.exit_code = next(state.upper() for state in worst_first if counts[state]), None
        return self

    def wait(self, timeout: float | None = None) -> Self:
        """Until it has ended, well or not. Raises TimeoutError after `timeout` seconds."""
        wait_for(self._connection, self.filter, timeout)
        return self.refresh()

    def logs(self, tail: int | None = None) -> str:
        """Its output so far, or the last lines. An array's is that of each task in turn."""
        if self.is_array:
            return "".join(task.logs(tail) for task in self.tasks())
        query = {} if tail is None else {"tail": tail}
        with self._connection.transfer("GET", f"/files/jobs/{self.number}/log", params=query) as reply:
            return reply.read().decode(errors="replace")

    def cancel(self) -> Self:
        """What has ended already stays as it is."""
        unfinished = self._connection.pages(_LIST % "id", f=self.filter | {"states": UNFINISHED})
        list(control(self._connection, "CANCEL", [job["id"] for job in unfinished]))
        return self.refresh()

    def summary(self) -> Summary:
        return summary_of(self._connection, self.filter)

    def tasks(self) -> list["Job"]:
        """An array's, by index, each as its latest try. Of any other job, that job alone."""
        found = sorted(
            self._connection.pages(_LIST % FIELDS, f=self.filter),
            key=lambda job: (job["arrayIndex"] or 0, int(job["id"])),
        )
        return [Job(self._connection, each) for each in found]

    def download(self, path: str, destination: str | Path) -> list[str]:
        """Copies from its run directory. Tasks that have their own each get a folder, named by the index.

        Returns what could not be copied, such as a link that leads outside.
        """
        if not self.is_array or self._found["runDirOf"]:
            into = str(destination).endswith(("/", os.sep))
            return download(self._connection, self.number, path, Path(destination), into=into)
        left_out = []
        for task in self.tasks():
            folder = Path(destination, task.id.rpartition("_")[2])
            try:
                missed = download(self._connection, task.number, path, folder, into=True)
            except AllotmentError as error:
                if error.code != "NOT_FOUND":
                    raise
                missed = [path]
            left_out += [f"{task.id}:{name}" for name in missed]
        return left_out

    @property
    def filter(self) -> dict[str, Any]:
        """As GraphQL takes it."""
        return _filter_for(self.id) if self.is_array else {"id": self.number}

    def _take(self, found: dict[str, Any]) -> None:
        self.name = found["array"]["name"] if self.is_array else found["name"]
        self.state, self.exit_code, self.message = found["state"], found["exitCode"], found["message"]
        self.reasons = [Reason(**each) for each in found["gateReasons"]]


def _filter_for(id: str) -> dict[str, Any]:
    return {"named": id, "latestTries": True}
