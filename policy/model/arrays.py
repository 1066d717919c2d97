"""An array's indexes, and how people name a job, an array or one of its tasks."""

import re
from typing import NamedTuple

from policy.model.errors import Invalid, OverLimit
from policy.model.text import quoted

MAX_TASKS = 10_000

_RANGE = r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?"


class JobReference(NamedTuple):
    """An array has the id of its first task, and that id alone means all of its tasks. A sweep's needs `_all`."""

    id: int
    task: int | None = None
    """Its index."""
    is_all: bool = False

    @classmethod
    def read(cls, text: str) -> "JobReference | None":
        found = re.fullmatch("([0-9]{1,18})(?:_([0-9]{1,9})|(_all))?", text)
        return cls(int(found[1]), None if found[2] is None else int(found[2]), bool(found[3])) if found else None

    def covers(self, id: int, array_id: int | None, index: int | None) -> bool:
        if self.is_all:
            return array_id == self.id
        is_its_task = array_id == self.id and index is not None
        return (id == self.id or is_its_task) if self.task is None else is_its_task and index == self.task


def parse_array(text: str) -> tuple[tuple[int, ...], int | None]:
    """The indexes, rising, and the throttle, in a text such as `0-199%8` or `1,5,10-20:2`."""
    listed, percent, throttle = text.strip().partition("%")
    indexes: set[int] = set()
    if len(parts := listed.split(",", MAX_TASKS)) > MAX_TASKS:
        raise too_many_tasks()
    total = 0
    for part in parts:
        found = re.fullmatch(_RANGE, part)
        if not found or (percent and not re.fullmatch("[0-9]{1,9}", throttle)):
            raise Invalid(f"array: {quoted(text)} is not indexes such as 0-199, 0-199%8 or 1,5,10-20:2.", field="array")
        first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
        if last < first or not step:
            raise Invalid(f"array: {part} holds no index.", field="array")
        if (total := total + len(span := range(first, last + 1, step))) > MAX_TASKS:
            raise too_many_tasks()
        indexes.update(span)
    if percent and not int(throttle):
        raise Invalid("array: with %0 no task would ever start.", field="array")
    return tuple(sorted(indexes)), int(throttle) if percent else None


def too_many_tasks() -> OverLimit:
    return OverLimit(f"array: at most {MAX_TASKS:,} tasks can be submitted at once.", field="array")


def task_name(array_name: str, index: int) -> str:
    return f"{array_name}[{index}]"


def array_name(first_name: str, is_sweep: bool) -> str:
    """From that of its first job. A sweep's jobs are named after their lines, such as commands.txt:12."""
    return re.sub(r":[0-9]+$" if is_sweep else r"\[[0-9]+\]$", "", first_name)
