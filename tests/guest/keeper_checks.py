"""A Ray node's half of a job. Ray cannot start on an emulated CPU, so this process stands in for its worker."""

import os
import pwd
import signal
from itertools import count
from pathlib import Path

from backends.ray import bundle
from tests.guest.checks import FILL, FOR_MEMORY, scopes
from tests.support.waiting import until

_numbers = count()


def start(script):
    from backends.ray.remote.rank import Rank

    ada, rank, number = pwd.getpwnam("ada"), Rank(), next(_numbers)
    env = {"CUDA_VISIBLE_DEVICES": "0", "ALLOT_JOB_ID": str(number), "ALLOT_ATTEMPT": "1"}
    order = {"command": ["sh", "-c", script], "env": env, "grace_us": 5_000_000}
    order |= {"run_dir": f"/srv/keeper-{number}", "workdir": f"/srv/keeper-{number}"}
    order["account"] = {"uid": ada.pw_uid, "gid": ada.pw_gid, "groups": []}
    order["limits"] = [{"unit": f"allot-keeper-{number}.scope", "millicpus": 1000, "memory_mb": 100}]
    rank.start(bundle._program(bundle._KEEPER) + "main()", order)
    return rank


def end_of(rank):
    output, news = b"", {"gone": False}
    while not news["gone"]:
        more, news = rank.poll()
        output += more
    return output.decode(), news


def it_runs_the_job_as_its_submitter_in_a_scope():
    output, news = end_of(start("id -un; cat /proc/self/cgroup"))
    name, group = output.split()
    assert (name, news["exit_code"]) == ("ada", 0) and Path(group).match("allot-*.scope"), (output, news)
    return name, group


def it_tells_of_a_kill_for_memory():
    news = end_of(start(f"trap '' TERM; {FILL}; exit 0"))[1]
    assert (news["exit_code"], news["verdict"]) == (137, FOR_MEMORY), news


def it_ends_the_job_when_the_nodes_service_stops():
    rank = start("trap '' TERM; echo $$ $PPID; sleep 600")
    job, keeper = map(int, until("it runs", lambda: rank.poll()[0]).split())
    os.kill(keeper, signal.SIGTERM)
    until("the job and its scope are gone", lambda: not Path(f"/proc/{job}").exists() and not scopes())
