"""The day with which the manual opens, typed into a terminal as it stands. The training is a stand-in for PyTorch."""

import re
from pathlib import Path

from tests.support.mail import Mailbox
from tests.support.researcher import Researcher, with_this_python
from tests.support.server import Server
from tests.support.terminal import Terminal
from tests.support.waiting import until

MANUAL = Path(__file__).parents[3] / "docs/jobs.md"
CLUSTER = """
settings: {enforce: true, preemption: true, min_runtime: 0s}
series: [{id: h100, nodes: 2, gpus_per_node: 8}]
teams:
  - {key: vision, quota: {max_concurrent_gpus: 8}, members: {ada: member}, projects: [detector]}
  - {key: speech, quota: {max_concurrent_gpus: 8}, members: {bo: member}, projects: [asr]}
users: [{username: ada, quota: {max_concurrent_gpus: 16}}, {username: bo, quota: {max_concurrent_gpus: 8}}]
"""
PROJECT = {
    ".gitignore": "secrets/\n",
    "secrets/key": "stays on the laptop",
    "raw.txt": "1 2 3 4 5 6",
    "prepare.py": """
import os
assert not os.path.exists("secrets") and os.environ["CUDA_VISIBLE_DEVICES"] == ""
for rank in 0, 1:
    open(f"shard{rank}", "w").write(" ".join(open("raw.txt").read().split()[rank::2]))
""",
    "train.py": """
import os, signal, socket, sys, time
rank, master = int(os.environ["NODE_RANK"]), (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
assert os.environ["NNODES"] == "2" and len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) == 8
if rank == 0:
    peer = socket.create_server(master).accept()[0]
else:
    while (peer := socket.socket()).connect_ex(master):
        time.sleep(0.05)
own = sum(map(int, open(f"shard{rank}").read().split()))
peer.sendall(bytes([own]))
total = own + peer.recv(1)[0]
if os.path.exists(f"checkpoint{rank}"):
    open(f"model{rank}", "w").write(str(int(open(f"checkpoint{rank}").read()) + total))
    sys.exit(print(f"rank {rank} resumed"))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(f"rank {rank} is training")
signal.sigwait([signal.SIGTERM])
open(f"checkpoint{rank}", "w").write(str(total))
""",
    "evaluate.py": """
import os
index = int(os.environ["ALLOT_ARRAY_INDEX"])
os.makedirs("results", exist_ok=True)
open(f"results/{index}", "w").write(str(index * int(open(f"model{index % 2}").read())))
""",
}
JOBS = "{ jobs(first: 100) { nodes { id name state gpuSeconds attempts { endedBy startedAt endedAt } } } }"


def most_at_once(jobs):
    spans = [(run["startedAt"], run["endedAt"]) for job in jobs for run in job["attempts"]]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def test_a_researchers_day(tmp_path):
    day = re.search(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert len(day.splitlines()) <= 20
    with Mailbox() as mailbox, Server(**mailbox.env, PATH=with_this_python()) as server:
        server.apply(CLUSTER)
        ada = Researcher(server, "ada", tmp_path)
        ada.write(PROJECT)
        with Terminal(["bash", "-e", "-c", day], ada.env | {"COLUMNS": "250"}, tmp_path) as terminal:
            terminal.shows("It waits for job 2 to succeed.")
            terminal.shows("rank 0 is training")
            terminal.shows("rank 1 is training")
            server.reach(server.submit("bo", "asr", 8, ["true"], "h100"), "SUCCEEDED")
            terminal.shows("team speech needed the h100 GPUs that it had borrowed")
            terminal.shows("rank 1 resumed")
            terminal.shows("Array 3 (python evaluate.py): 20 succeeded.")

            terminal.shows("It ends when you leave.")
            until("the terminal is the shell's", lambda: not terminal.is_cooked())
            terminal.type('echo "size $(stty size), model $(cat model0), GPU $CUDA_VISIBLE_DEVICES."\n')
            terminal.shows("size 24 80, model 42, GPU 0.")
            terminal.resize(50, 132)
            terminal.type('until [ "$(stty size)" = "50 132" ]; do sleep 0.1; done; echo "now $(stty size)"\n')
            terminal.shows("now 50 132")
            terminal.type("sh -c 'echo $((6 * 7)) asleep; exec sleep 600'\n")
            terminal.shows("42 asleep")
            terminal.type("\x03")
            terminal.shows("^C")
            terminal.type('echo "woken with $?"; exit 0\n')
            terminal.shows("woken with 130")
            assert terminal.exit_code() == 0 and terminal.is_cooked()

        results = {path.name: path.read_text() for path in (tmp_path / "results").iterdir()}
        assert results == {str(index): str(index * 42) for index in range(20)}
        server.cancel_all()
        jobs = sorted(server.ask("ada", JOBS)["nodes"], key=lambda job: int(job["id"]))
        prep, train, *evals, _, shell = jobs
        assert {job["state"] for job in jobs} == {"SUCCEEDED"}
        assert [job["name"] for job in (prep, train, evals[7])] == [
            *("python prepare.py", "python train.py", "python evaluate.py[7]")
        ]
        assert [run["endedBy"] for run in train["attempts"]] == ["RECLAIMED", "FINISHED"]
        assert most_at_once(evals) <= 4 and most_at_once([prep, train, evals[0]]) == 1
        assert shell["gpuSeconds"] > 0
        mailbox.wait_for("ada@example.com", "Array 3 (python evaluate.py) has ended: 20 succeeded.")
        mailed = "".join(mail.get_content() for mail in mailbox.to("ada@example.com"))
        assert "Job 2 (python train.py) succeeded." in mailed and mailed.count("evaluate.py") == 1
