"""`allot sbatch` on a real server, with any backend."""

import subprocess
import sys
import tempfile
from pathlib import Path

TWO_NODE_SCRIPT = """#!/bin/bash
#SBATCH --job-name=two-nodes
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --time=0-00:10
set -euo pipefail

nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
export MASTER_ADDR=$(srun --nodes=1 --ntasks=1 -w "${nodes[0]}" hostname --ip-address)
export GREETING="from the script"
echo "once, for ${#nodes[@]} nodes"
srun "$PYTHON" meet.py
"""

# It meets as torchrun does, at MASTER_ADDR and MASTER_PORT.
MEET = """
import os, socket, time
env = os.environ
place, me = (env["MASTER_ADDR"], int(env["MASTER_PORT"])), env["SLURM_PROCID"]
print(f"task {me} of {env['SLURM_NTASKS']} on node {env['SLURM_NODEID']}",
      f"has {len(env['CUDA_VISIBLE_DEVICES'].split())} GPU,", env["GREETING"])
if me == "0":
    with socket.create_server(place) as server:
        server.settimeout(60)
        print("met task", server.accept()[0].recv(9).decode())
else:
    for _ in range(600):
        try:
            socket.create_connection(place).sendall(me.encode())
            break
        except ConnectionRefusedError:
            time.sleep(0.1)
"""


def sbatch(server, user, folder, *words, input="", **env):
    """Run in `folder`, with `env` added to the server's environment."""
    env = server.env | {"ALLOT_URL": server.url, "ALLOT_TOKEN": server.token(user)} | env
    env["PYTHONPATH"] = str(Path(__file__).parents[2])
    command = [*server.allot, "sbatch", *map(str, words)]
    return subprocess.run(command, cwd=folder, env=env, input=input, capture_output=True, text=True, timeout=300)


def check_two_node_script(server, user, project, profile, *, parent=None, python=sys.executable):
    """The profile needs two nodes with a free GPU. Both must see `python`, and the temporary folders in `parent`."""
    with tempfile.TemporaryDirectory(dir=parent) as name:
        (folder := Path(name)).chmod(0o777)
        (folder / "train.sh").write_text(TWO_NODE_SCRIPT)
        (folder / "meet.py").write_text(MEET)
        run = sbatch(server, user, folder, "--wait", "-A", project, "-p", profile, "train.sh", PYTHON=python)
        assert run.stdout.startswith("Submitted batch job "), run.stderr
        job = server.job(id := run.stdout.split()[-1])
        assert (run.returncode, job["state"], job["gpus"]) == (0, "SUCCEEDED", 2), job
        assert len(job["attempts"][-1]["shares"]) == 2
        expected = [
            "met task 1",
            "once, for 2 nodes",
            "task 0 of 2 on node 0 has 1 GPU, from the script",
            "task 1 of 2 on node 1 has 1 GPU, from the script",
        ]
        assert sorted((folder / f"slurm-{id}.out").read_text().splitlines()) == expected
        assert sorted(job["logs"].splitlines()) == expected
