"""Reading flags as sbatch and srun do, and sorting out those that are not honoured."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

IGNORE_FLAG = "--ignore-unsupported"


class UsageError(Exception):
    """Its text is for the user."""


class Flag(NamedTuple):
    name: str
    """The long one, without dashes."""
    value: str
    where: str

    def __str__(self) -> str:
        text = "-" * min(2, len(self.name)) + self.name + (f"={self.value}" if self.value else "")
        text = text if text.isprintable() and len(text) < 100 else repr(text[:100])
        return f"{self.where}: {text}" if self.where else text

    def count(self, least: int = 1) -> int:
        if not re.fullmatch("[0-9]{1,7}", self.value) or int(self.value) < least:
            raise UsageError(f"{self} takes a whole number, from {least}.")
        return int(self.value)


class Diagnostics:
    """Notes are about what makes no difference to the job's work. Refusals are about what would."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.refusals: list[str] = []

    def note(self, flag: Flag, why: str) -> None:
        self.notes.append(f"{flag} is not applied: {why}.")

    def refuse(self, flag: Flag, why: str) -> None:
        self.refusals.append(f"{flag} cannot be honoured: {why}.")


class FlagTable:
    """Flags are written as `N:nodes=`: a letter if there is one, the name, and = if a value must follow."""

    def __init__(self, honoured: str, harmless: Mapping[str, str], refused: Mapping[str, str]) -> None:
        self._letters: dict[str, str] = {}
        self._takes_value: dict[str, bool] = {}
        self._honoured = self._add(honoured)
        self._harmless = {name: why for flags, why in harmless.items() for name in self._add(flags)}
        self._refused = {name: why for flags, why in refused.items() for name in self._add(flags)}

    def _add(self, flags: str) -> list[str]:
        names = []
        for each in flags.split():
            letter, _, name = each.rstrip("=").rpartition(":")
            self._letters[letter], self._takes_value[name] = name, each.endswith("=")
            names.append(name)
        return names

    def __contains__(self, name: str) -> bool:
        return name in self._takes_value

    def read(self, words: Sequence[str], where: str = "") -> tuple[list[Flag], list[str]]:
        """The flags, and the words from the first one that is none."""
        flags, rest = [], list(words)
        while rest and rest[0].startswith("-") and rest[0] != "-":
            word = rest.pop(0)
            if word == "--":
                break
            if word.startswith("--"):
                name, attached, value = word[2:].partition("=")
                name = self._whole(name)
            else:
                name, attached, value = self._letters.get(word[1], word[1]), word[2:], word[2:]
                if self._takes_value.get(name) is False and value[:1].isalpha():  # as in -lu
                    rest.insert(0, f"-{value}")
                    value = ""
            name = "ntasks-per-node" if name == "tasks-per-node" else name
            if self._takes_value.get(name) and not attached:
                if not rest:
                    raise UsageError(f"{Flag(name, '', where)} needs a value.")
                value = rest.pop(0)
            flags.append(Flag(name, value, where))
        return flags, rest

    def _whole(self, name: str) -> str:
        """A name may be cut short as long as it is the only one that begins so."""
        fitting = [each for each in self._takes_value if each.startswith(name)]
        return fitting[0] if len(fitting) == 1 else name

    def honoured(self, flags: Iterable[Flag], diagnostics: Diagnostics) -> dict[str, Flag]:
        """Each as it was last given, and in that order. The others go into `diagnostics`."""
        honoured: dict[str, Flag] = {}
        for flag in flags:
            if flag.name in self._honoured:
                honoured.pop(flag.name, None)
                honoured[flag.name] = flag
            elif flag.name in self._harmless:
                diagnostics.note(flag, self._harmless[flag.name])
            else:
                diagnostics.refuse(flag, self._refused.get(flag.name, "Allotment knows no such flag"))
        return honoured


def last_of(given: Mapping[str, Flag], *names: str) -> Flag | None:
    return next((flag for flag in reversed(list(given.values())) if flag.name in names), None)


def count_of(given: Mapping[str, Flag], name: str) -> int | None:
    return given[name].count() if name in given else None


def node_count(given: Mapping[str, Flag]) -> int | None:
    """Of a range such as 2-4, the least."""
    flag = given.get("nodes")
    return flag._replace(value=re.sub("-[0-9]+$", "", flag.value)).count() if flag else None


def gpus_in(flag: Flag | None, diagnostics: Diagnostics) -> tuple[int | None, str]:
    """The number and the type in --gres=gpu:h100:4, or in --gpus=h100:4 and its like."""
    if flag is None:
        return None, ""
    parts = [flag.value]
    if flag.name == "gres":
        named = [re.sub("^gres[:/]", "", part) for part in flag.value.split(",") if part.lower() != "none"]
        parts = [part[4:] or "1" for part in named if part.split(":")[0] == "gpu"]
        if len(parts) < len(named):
            diagnostics.refuse(flag, "GPUs are the only such resource")
        if not parts:
            return None, ""
    found = re.fullmatch(r"(?:([^:,$]+):)?([0-9]{1,7})|([A-Za-z][^:,]*)", parts[0])
    if not found or len(parts) > 1:
        raise UsageError(f"{flag} is not a number of GPUs of one type, such as --gres=gpu:4 or --gpus=h100:4.")
    return int(found[2] or 1), found[1] or found[3] or ""


def exported(flag: Flag | None, environment: Mapping[str, str]) -> dict[str, str]:
    """What --export leaves of an environment, and adds to it."""
    parts = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", flag.value) if flag else ["ALL"]
    chosen = dict(environment) if "ALL" in map(str.upper, parts) else {}
    for name, equals, value in (part.partition("=") for part in parts):
        if equals and name:
            chosen[name] = re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
        elif name in environment:
            chosen[name] = environment[name]
    return chosen


def appends(given: Mapping[str, Flag]) -> bool:
    flag = given.get("open-mode")
    if flag and flag.value not in ("append", "truncate"):
        raise UsageError(f"{flag} is neither append nor truncate.")
    return bool(flag and flag.value == "append")


def check_layout(given: Mapping[str, Flag], diagnostics: Diagnostics) -> None:
    """These flags are accepted only with the value that describes what Allotment does anyway."""
    for name, usual, why in (
        ("distribution", "block", "tasks are numbered node by node, as with block"),
        ("gpu-bind", "none", "a task sees all of its node's GPUs, or those of --gpus-per-task"),
        ("mpi", "none", "srun does not set up MPI"),
    ):
        if name in given and given[name].value.split(":")[0] != usual:
            diagnostics.refuse(given[name], why)


NO_BINDING = "tasks are not bound to cores"
BY_PROFILE = "Allotment chooses the nodes, from the profile's series"
NO_CONTAINER = "give `allot sbatch` an --image, on Kubernetes"
CONTAINER_FLAGS = "container= container-image= container-mounts= container-name= container-workdir="

SRUN = FlagTable(
    "N:nodes= n:ntasks= ntasks-per-node= tasks-per-node= w:nodelist= x:exclude= r:relative= c:cpus-per-task= gres="
    " G:gpus= gpus-per-node= gpus-per-task= gpu-bind= m:distribution= mpi= l:label o:output= e:error= open-mode="
    " D:chdir= export= K:kill-on-bad-exit W:wait= jobid= overlap exclusive exact whole u:unbuffered Q:quiet",
    {
        "cpu-bind= cpu_bind= mem-bind= hint= threads-per-core= accel-bind= cpus-per-gpu=": NO_BINDING,
        "mem= mem-per-cpu= mem-per-gpu=": "steps share the job's memory",
        "J:job-name= A:account= p:partition= q:qos= comment= v:verbose": "steps are not recorded",
    },
    {
        "t:time=": "a step has no limit of its own, but `timeout` can give it one",
        "pty": "use `allot shell`",
        "multi-prog het-group=": "a step runs one command",
        "i:input=": "redirect srun's input with <",
        "C:constraint=": BY_PROFILE,
        "ntasks-per-gpu=": "use --ntasks-per-node",
        "prolog= epilog= task-prolog= task-epilog=": "run it as part of the command",
        CONTAINER_FLAGS: NO_CONTAINER,
    },
)
