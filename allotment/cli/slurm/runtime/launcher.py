"""The job's command. The first node runs the script, and each of the others runs the tasks that srun sends it."""

from __future__ import annotations

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from . import mailbox
from .flags import UsageError
from .job import (
    BUNDLE,
    RESUMED,
    Submitted,
    attempt_folder,
    devices,
    file_name,
    is_node_variable,
    open_output,
    say,
    submitted,
)
from .processes import ERR, EXIT, OUT, Processes, ProcessSpec, catch_signals
from .steps import RemoteShare


def launch() -> int:
    folder, terminated = attempt_folder(), catch_signals(signal.SIGTERM)
    # Slurm sets neither, and srun would carry the first node's rank to the others.
    rank, nodes = int(os.environ.pop("NODE_RANK")), int(os.environ.pop("NNODES"))
    os.environ.update(ALLOT_SBATCH_PYTHON=sys.executable, ALLOT_SBATCH_RANK=str(rank))
    os.environ["ALLOT_SBATCH_GPUS"] = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    folder.mkdir(exist_ok=True)
    try:
        if rank:
            mailbox.write(folder / f"address-{rank}", _own_address())
            return _serve(rank, folder, terminated)
        with suppress(PermissionError):
            (BUNDLE / "job.json").chmod(0o600)  # it holds the submitter's environment
        while not {f"address-{other}" for other in range(1, nodes)} <= mailbox.names(folder):
            if terminated:
                return 128 + signal.SIGTERM
            time.sleep(mailbox.POLL_SECONDS)
        addresses = [os.environ["MASTER_ADDR"], *(mailbox.take(folder / f"address-{n}") for n in range(1, nodes))]
        mailbox.write(folder / "nodes", names := _distinct(addresses))
        return _run_script(submitted(), names, folder, terminated)
    finally:
        if terminated:
            (folder / "stopping").touch()
        (folder / f"gone-{rank}").touch()


def _own_address() -> str:
    """The one from which the first node is reached. Connecting a datagram socket sends nothing."""
    family, kind, _, _, first = socket.getaddrinfo(os.environ["MASTER_ADDR"], 9, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(first)
        return str(probe.getsockname()[0])


def _distinct(addresses: list[str]) -> list[str]:
    """Nodes are named by address. Where they are all one host, each gets a loopback address of its own."""
    names: list[str] = []
    spare = (f"127.0.{n // 250}.{n % 250 + 1}" for n in count())
    for address in addresses:
        is_taken = address in names and address.startswith("127.")
        names.append(next(name for name in spare if name not in names + addresses) if is_taken else address)
    return names


def _serve(rank: int, folder: Path, terminated: list[int]) -> int:
    shares: list[RemoteShare] = []
    while shares or not terminated:
        listed = mailbox.names(folder)
        # In a pause the script may go first, while the tasks here are still saving.
        if "gone-0" in listed and not (shares and (terminated or "stopping" in listed)):
            break
        if terminated:
            (folder / "stopping").touch()
        shares += [RemoteShare(rank, mailbox.take(folder / name)) for name in listed if name.startswith(f"for-{rank}.")]
        if not shares:
            time.sleep(mailbox.POLL_SECONDS)
        shares = [share for share in shares if share.poll(mailbox.POLL_SECONDS / len(shares))]
    return 0


def _run_script(job: Submitted, nodes: list[str], folder: Path, terminated: list[int]) -> int:
    began = BUNDLE / f"began-{os.environ['ALLOT_JOB_ID']}"
    if any(BUNDLE.glob("began-*")):
        os.environ[RESUMED] = "1"
    env = _environment(job, nodes)
    output, error = (file_name(pattern, env) for pattern in (job["output"], job["error"] or job["output"]))
    files = {OUT: open_output(output, job["append"])}
    files[ERR] = files[OUT] if error == output else open_output(error, job["append"])
    if not job["requeue"] and began.exists():
        raise UsageError("The script was interrupted, and --no-requeue keeps it from running again.")
    began.touch()
    command, input = [str(BUNDLE / "script"), *job["arguments"]], file_name(job["input"], env)
    script, code = Processes([ProcessSpec(0, command, env, os.getcwd(), input, one_stream=error == output)]), 0
    is_stopping = False
    while script:
        if terminated and not is_stopping:
            is_stopping = True
            (folder / "stopping").touch()
        for _, kind, text in script.poll():
            if kind == EXIT:
                code = int(text)
                continue
            sys.stdout.buffer.write(data := text.encode("latin-1"))
            sys.stdout.buffer.flush()
            if file := files.get(kind):
                try:
                    file.write(data)
                    file.flush()
                except OSError as failure:
                    files = {each: other for each, other in files.items() if other is not file}
                    say("sbatch", f"The rest of this output is in the job's log alone: {failure.strerror}.")
    if terminated and (file := files.get(ERR)):
        id = env["SLURM_JOB_ID"]
        with suppress(OSError):
            file.write(f"sbatch: Job {id} was paused, cancelled or out of time. `allot why {id}` says more.\n".encode())
            file.flush()
    return code


def _environment(job: Submitted, nodes: list[str]) -> dict[str, str]:
    here = os.environ
    env = {**here, **{name: value for name, value in job["environment"].items() if not is_node_variable(name)}}
    # The node's own PATH comes last, for an image whose programs lie where the submitter has none.
    paths = str(BUNDLE / "bin"), env.get("PATH", ""), here.get("PATH", os.defpath)
    env["PATH"] = ":".join(dict.fromkeys(filter(None, ":".join(paths).split(":"))))
    env.update(SUBMITTED_BASH_ENV=env.get("BASH_ENV", ""), BASH_ENV=str(BUNDLE / "bash_env"), PWD=os.getcwd())
    env.update(job["variables"], SLURM_JOB_UID=str(os.getuid()), SLURM_JOB_GID=str(os.getgid()))
    env.update(SLURM_JOB_ID=here["ALLOT_JOB_ID"], SLURM_JOBID=here["ALLOT_JOB_ID"], SLURMD_NODENAME=nodes[0])
    env.update(SLURM_JOB_NODELIST=",".join(nodes), SLURM_NODELIST=",".join(nodes))
    env.update(SLURM_PROCID="0", SLURM_LOCALID="0", SLURM_NODEID="0", SLURM_GTIDS="0")
    if devices():
        env["SLURM_JOB_GPUS"] = ",".join(devices())
    if "ALLOT_ARRAY_ID" in here:
        env.update(SLURM_ARRAY_JOB_ID=here["ALLOT_ARRAY_ID"], SLURM_ARRAY_TASK_ID=here["ALLOT_ARRAY_INDEX"])
    if restarts := int(here["ALLOT_ATTEMPT"]) - 1:
        env["SLURM_RESTART_COUNT"] = str(restarts)
    return env
