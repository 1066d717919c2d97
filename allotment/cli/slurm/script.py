"""A batch script's text, and the flags in it."""

import codecs
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress

from allotment.cli.slurm.runtime.flags import (
    BY_PROFILE,
    CONTAINER_FLAGS,
    NO_BINDING,
    NO_CONTAINER,
    SRUN,
    Diagnostics,
    Flag,
    FlagTable,
    UsageError,
    check_layout,
)
from policy.model.text import quoted

_MAX_BYTES = 4 << 20
_OTHER_COMMANDS = r"\s*(sbatch|salloc|sbcast|scancel|squeue|sacct|sinfo|mpirun|mpiexec|scontrol(?! +show +hostname))\s"

SBATCH = FlagTable(
    "A:account= p:partition= J:job-name= t:time= N:nodes= n:ntasks= ntasks-per-node= tasks-per-node= c:cpus-per-task="
    " cpus-per-gpu= gres= G:gpus= gpus-per-node= gpus-per-task= gpu-bind= m:distribution= mem= mem-per-cpu="
    " mem-per-gpu= exclusive a:array= d:dependency= b:begin= D:chdir= i:input= o:output= e:error= open-mode= export="
    " requeue no-requeue signal= wrap= parsable W:wait test-only Q:quiet ignore-pbs h:help"
    " project= profile= image= ignore-unsupported",
    {
        "mail-type= mail-user=": "choose what you are told with `allot notifications`",
        "q:qos= nice priority=": "your team's and your own quota decide when it runs",
        "comment= wckey= acctg-freq= v:verbose": "Allotment does not record that",
        "time-min=": "it gets all of --time",
        "hint= threads-per-core= ntasks-per-core= mem-bind= gres-flags=": NO_BINDING,
        "s:oversubscribe O:overcommit use-min-nodes switches= spread-job contiguous": BY_PROFILE,
        "wait-all-nodes=": "the script starts once all of its nodes have",
        "kill-on-invalid-dep=": "a job whose dependency has failed is cancelled",
    },
    {
        "C:constraint= prefer= w:nodelist= x:exclude= F:nodefile= reservation= M:clusters=": BY_PROFILE,
        "B:extra-node-info= sockets-per-node= cores-per-socket= mincpus= S:core-spec=": "use --cpus-per-task",
        "ntasks-per-gpu= ntasks-per-socket= gpus-per-socket=": "use --ntasks-per-node and --gpus-per-node",
        "L:licenses= tmp= bb= bbf= network=": "Allotment gives out GPUs, CPUs and memory alone",
        "cpu-freq= gpu-freq=": "Allotment sets no clock rates",
        "H:hold": "use --begin or --dependency, or `allot pause`",
        "deadline=": "use --time",
        "k:no-kill": "a job that loses a node starts again",
        "get-user-env export-file= propagate uid= gid=": "it gets this environment, and its node's account and limits",
        CONTAINER_FLAGS: NO_CONTAINER,
    },
)


def read_script(path: str | None) -> str:
    """From standard input if there is no path. Bytes that are not UTF-8 reach the job as they are."""
    name = "The script on standard input" if path is None else quoted(path)
    try:
        with open(sys.stdin.fileno() if path is None else path, "rb", closefd=path is not None) as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{name} may have {_MAX_BYTES:,} bytes.")
    if b"\0" in data:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8 and try again.")
    text = data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape").replace("\r\n", "\n")
    if not text.startswith("#!"):
        raise UsageError(f"{name} must begin with a line such as #!/bin/bash.")
    if "\r" in text.partition("\n")[0]:
        raise UsageError(f"{name} has lines that end in a carriage return. Save it with Unix line ends.")
    return text


def directives(text: str, diagnostics: Diagnostics, *, ignore_pbs: bool = False) -> Iterator[Flag]:
    is_head = True
    for number, line in enumerate(text.split("\n"), 1):
        where = f"line {number}"
        if is_head and line.startswith("#SBATCH"):
            yield from _flags(line.removeprefix("#SBATCH"), where, diagnostics)
        elif line.lstrip().upper().startswith("#SBATCH"):
            why = "#SBATCH must begin its line, in capitals" if is_head else "it comes after the first command"
            diagnostics.notes.append(f"{where}: {quoted(line.strip())} is passed over, as by Slurm: {why}.")
        elif is_head and re.match(r"#SLURM\s+-" if ignore_pbs else r"#(SLURM|PBS|BSUB)\s+-", line):
            diagnostics.refusals.append(f"{where}: {quoted(line)} cannot be honoured: only #SBATCH lines are read.")
        is_head &= line.lstrip()[:1] in ("", "#")


def _flags(line: str, where: str, diagnostics: Diagnostics) -> list[Flag]:
    try:
        flags, rest = SBATCH.read(shlex.split(line, comments=True), where)
    except ValueError:
        raise UsageError(f"{where}: a quotation is not closed, or the line ends in a backslash.") from None
    if rest[:1] in (["hetjob"], ["packjob"]):
        diagnostics.refusals.append(f"{where}: {rest[0]} cannot be honoured: all of a job's nodes are alike.")
    elif rest and flags and flags[-1].name not in SBATCH:
        return flags + _flags(shlex.join(rest[1:]), where, diagnostics)  # The word is the unknown flag's value.
    elif rest:
        raise UsageError(f"{where}: {quoted(rest[0])} is not a flag such as --time=10.")
    return flags


def check_steps(text: str, diagnostics: Diagnostics) -> None:
    """Says now what srun would refuse after the wait in the queue, where a line shows that plainly."""
    for found in re.finditer(r"^[ \t]*(?:(?:time|exec) +)?srun +((?:\\\n|.)*)", text, re.MULTILINE):
        lexer, words, here = shlex.shlex(found[1].replace("\\\n", " "), posix=True), [], Diagnostics()
        lexer.whitespace_split = True
        with suppress(ValueError):  # a quoted command that goes on in the next line
            for word in lexer:
                words.append(word)
        with suppress(UsageError):
            flags = SRUN.read(words, f"line {text.count(chr(10), 0, found.start()) + 1}, srun")[0]
            check_layout(SRUN.honoured((flag for flag in flags if not re.search("[$`]", str(flag))), here), here)
        diagnostics.refusals += here.refusals
    for number, line in enumerate(text.split("\n"), 1):
        if found_other := re.match(_OTHER_COMMANDS, line):
            diagnostics.notes.append(f"line {number}: {found_other[1]} will find no Slurm to talk to in the job.")
