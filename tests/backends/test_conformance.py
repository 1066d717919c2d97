"""What every backend must do, tried with real processes."""

import asyncio
import json
import sys
import time

from backends.interface import AttemptId, Phase
from backends.run_dir import extend
from policy.model.units import SECOND
from tests.support.backend_bench import alive, until

WAIT = "(echo ready; exec sleep 300) & wait"


def now() -> int:
    return time.time_ns() // 1000


async def test_a_job_runs_once_with_no_input_and_its_log_is_its_own_output(bench):
    script = r"date +%s%N >> began; cat; echo out; echo err >&2; printf '\377\303\251 no newline'; sleep 0.3; exit 3"
    launch = await bench.start(script)
    await asyncio.gather(bench.backend.start(launch), bench.backend.start(launch))
    end = await bench.ended(launch)
    await bench.backend.start(launch)

    assert (end.exit_code, end.stopped, end.timed_out) == (3, False, False)
    assert launch.log_path.read_bytes() == b"out\nerr\n\xff\xc3\xa9 no newline"
    (began_ns,) = (launch.run_dir / "began").read_text().split()
    assert abs(end.started_at - int(began_ns) // 1000) < 5 * SECOND
    assert end.started_at < end.ended_at <= now()
    assert bench.heard(launch)[-1] == end

    await bench.backend.forget(launch.attempt)
    await bench.backend.start(launch)
    assert bench.heard(launch)[-1] == end
    assert launch.log_path.exists()


async def test_each_node_gets_the_standard_variables_and_can_reach_the_first(bench, monkeypatch):
    monkeypatch.setenv("ALLOT_DATABASE_URL", "postgresql://allot:hunter2@db/allot")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    await bench.backend.close()
    await bench.open()
    program = """
import json, os, socket, sys, time
master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if os.environ["NODE_RANK"] == "0":
    socket.create_server(master).accept()
else:
    while socket.socket().connect_ex(master):
        time.sleep(0.05)
json.dump([dict(os.environ), os.getcwd(), sys.argv[1:]], open(os.environ["NODE_RANK"], "w"))
"""
    words = ["two words", "$HOME; `id` 'é\"", ""]
    own = {"GREETING": "a b\n${PATH} 'é'"}
    launch = await bench.start(
        [sys.executable, "-c", program, *words], nodes=2, gpus=2, env=own, attempt=AttemptId(900_001, 2)
    )
    assert (await bench.ended(launch)).exit_code == 0, bench.log(launch)

    for rank in "01":
        env, cwd, arguments = json.loads((launch.run_dir / rank).read_text())
        standard = {"ALLOT_JOB_ID": "900001", "ALLOT_ATTEMPT": "2", "ALLOT_RUN_DIR": str(launch.run_dir), "NNODES": "2"}
        standard["ALLOT_CHECKPOINT_FILE"] = str(launch.run_dir / ".checkpointed")
        assert env.items() >= (standard | own | {"NODE_RANK": rank}).items()
        assert len(set(env["CUDA_VISIBLE_DEVICES"].split(","))) == 2
        assert (cwd, arguments) == (str(launch.run_dir.resolve()), words)
        assert "hunter2" not in json.dumps(env)
        assert "RAY_AUTH_TOKEN" not in env


async def test_the_lines_of_two_nodes_are_not_mixed(bench):
    script = """meet() { touch $1$NODE_RANK; until [ -f ${1}0 -a -f ${1}1 ]; do sleep 0.02; done; }
        meet here; printf "node $NODE_RANK"; meet begun; printf " is whole\nlast of $NODE_RANK" """
    launch = await bench.start(script, nodes=2)
    await bench.ended(launch)
    # A line that a slow machine leaves unfinished for seconds may be broken in two, but is never joined to another.
    lines = bench.log(launch).splitlines()
    assert {line.removesuffix(" is whole") for line in lines} - {""} == {"node 0", "node 1", "last of 0", "last of 1"}
    assert bench.log(launch).count(" is whole\n") == 2


async def test_a_stop_reaches_every_node_and_the_next_attempt_finds_the_checkpoint(bench):
    # Longer than the three seconds that Ray allows by default.
    script = f"""[ -f saved0 ] && cat saved0 saved1 && exit
        trap 'sleep 3.5; echo step $NODE_RANK > saved$NODE_RANK; exit 0' TERM; {WAIT}"""
    first = await bench.start(script, nodes=2)
    running = await bench.reach(first, Phase.RUNNING)
    await bench.says(first, "ready", times=2)
    await bench.stop(first)
    await bench.stop(first)
    end = await bench.ended(first)
    assert (end.stopped, end.exit_code, end.started_at) == (True, 0, running.started_at)

    second = await bench.start(script, attempt=AttemptId(first.attempt.job_id, 2))
    await bench.ended(second)
    assert bench.log(second) == "step 0\nstep 1\n"


async def test_what_ignores_the_signal_is_killed_after_the_grace_children_included(bench):
    child = (
        "import os, time; os.setsid(); print(os.getpid(), file=open('pids', 'a')); print('detached'); time.sleep(300)"
    )
    script = f"""trap '' TERM; echo $$ >> pids; ({sys.executable} -uc "{child}" &); {WAIT}"""
    launch = await bench.start(script, grace_us=SECOND)
    await bench.says(launch, "detached")
    asked_at = now()
    await bench.stop(launch)
    end = await bench.ended(launch)
    assert (end.stopped, end.exit_code) == (True, 137)
    assert now() - asked_at >= SECOND
    assert [alive(pid) for pid in bench.pids(launch)] == [False, False]


async def test_a_time_limit_can_be_extended_and_a_copy_of_the_log_has_each_nodes_last_words(bench):
    launch = bench.launch(f"trap 'echo saved $NODE_RANK; exit' TERM; {WAIT}", nodes=2, time_left_us=1, output="%u/%j")
    launch.run_dir.mkdir()
    extend(str(launch.run_dir), str(launch.attempt), 2 * SECOND)
    await bench.backend.start(launch)
    end = await bench.ended(launch)

    assert end.timed_out and end.ended_at - end.started_at >= 2 * SECOND
    copy = (launch.run_dir / f"ada/{launch.attempt.job_id}").read_text()
    assert (
        sorted(copy.splitlines()) == sorted(bench.log(launch).splitlines()) == ["ready", "ready", "saved 0", "saved 1"]
    )


async def test_one_node_failing_ends_the_others(bench):
    script = f"""if [ $NODE_RANK = 0 ]; then echo $$ > pids; {WAIT}; fi
        until [ -s pids ]; do sleep 0.05; done; sleep 300 & echo $! >> pids; exit 7"""
    launch = await bench.start(script, nodes=2)
    end = await bench.ended(launch)
    assert (end.exit_code, end.stopped) == (7, False)
    assert [alive(pid) for pid in bench.pids(launch)] == [False, False]


async def test_a_missing_command_fails_and_says_so(bench):
    launch = await bench.start(["no-such-trainer", "--epochs", "3"])
    end = await bench.ended(launch)
    assert (end.exit_code, end.stopped) == (127, False)
    assert "'no-such-trainer' was not found" in end.message
    assert bench.log(launch) == ""


async def test_jobs_outlive_the_server_and_are_found_with_their_true_ends(bench):
    script = "echo $$ > pids; echo before; until [ -f go ]; do sleep 0.05; done; echo after; exit 5"
    ends, stays = await bench.start(script), await bench.start(script)
    for launch in ends, stays:
        await bench.says(launch, "before")
    started = {launch.attempt: (await bench.reach(launch, Phase.RUNNING)).started_at for launch in (ends, stays)}
    await bench.backend.close()
    released_at = now()
    (ends.run_dir / "go").touch()
    await until("the job exits", lambda: not alive(bench.pids(ends)[0]))
    await asyncio.sleep(2)
    reopened_at = now()

    await bench.open()
    assert {report.attempt for report in bench.reports} == started.keys()
    await bench.backend.start(stays)
    await bench.stop(ends)
    end = await bench.ended(ends)
    assert (end.exit_code, end.stopped, end.started_at) == (5, False, started[ends.attempt])
    assert released_at < end.ended_at < reopened_at
    assert (await bench.reach(stays, Phase.RUNNING)).started_at == started[stays.attempt]
    (stays.run_dir / "go").touch()
    await bench.ended(stays)
    assert bench.log(ends) == bench.log(stays) == "before\nafter\n"


async def test_stopping_an_unknown_attempt_ends_it_and_a_late_start_runs_nothing(bench):
    launch = bench.launch("touch ran")
    await bench.stop(launch)
    end = await bench.ended(launch)
    await bench.backend.start(launch)
    assert (end.stopped, end.started_at) == (True, None)
    assert bench.heard(launch)[-1] == end
    assert not launch.run_dir.exists()


async def test_a_stop_right_after_the_start_leaves_nothing_running(bench):
    launch = await bench.start("echo $$ > pids; exec sleep 300")
    await bench.stop(launch)
    assert (await bench.ended(launch)).stopped
    assert not (launch.run_dir / "pids").exists() or not any(map(alive, bench.pids(launch)))


async def test_an_attempt_that_vanishes_is_lost_at_the_time_last_seen(bench):
    launch = await bench.start(f"echo $$ > pids; {WAIT}")
    running = await bench.reach(launch, Phase.RUNNING)
    await bench.says(launch, "ready")
    await asyncio.to_thread(bench.rig.make_vanish, bench, launch)
    lost = await bench.reach(launch, Phase.LOST)
    assert running.started_at == lost.started_at <= lost.ended_at <= now()
    assert lost.message
    await until("its processes are gone", lambda: not alive(bench.pids(launch)[0]))
    assert bench.log(launch) == "ready\n"
