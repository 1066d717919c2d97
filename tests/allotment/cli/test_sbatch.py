"""Scripts on a real server. What is called Slurm's was seen with Slurm 22.05."""

from functools import partial

import pytest

from tests.support.sbatch import check_two_node_script, sbatch
from tests.support.server import Server
from tests.support.waiting import until

CLUSTER = """
settings: {enforce: true, min_runtime: 0s, grace_period: 60s}
series: [{id: h100, nodes: 2, gpus_per_node: 4}]
teams: [{key: vision, quota: {max_concurrent_gpus: 8}, members: {ada: member}, projects: [detector]}]
users: [{username: ada, quota: {max_concurrent_gpus: 8}}]
"""


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.apply(CLUSTER)
        yield server


@pytest.fixture
def run(server, tmp_path):
    (tmp_path / "allotment.toml").write_text('project = "detector"\nprofile = "h100"\n')
    yield partial(sbatch, server, "ada", tmp_path, "--parsable")
    server.cancel_all()


def lines(path):
    return path.read_text().splitlines()


def test_an_unchanged_script_runs_on_two_nodes(server):
    check_two_node_script(server, "ada", "detector", "h100")


def test_a_script_keeps_slurms_habits(server, run, tmp_path):
    (script := tmp_path / "train.sh").write_bytes(
        "\ufeff#!/bin/bash\r\n#SBATCH -N1 --ntasks-per-node=2 -c 3 --gres=gpu:2 --mem=4G -t 1:30 -J early\r\n"
        "#SBATCH --mail-type=END\r\n"
        'module load "$@"; echo "$PWD $MINE ${ALLOT_TOKEN-none}" >&2; env > seen; exit 7\r\n'.encode()
    )
    first = server.submit("ada", "detector", 0, profile="h100")
    function = {"BASH_FUNC_module%%": '() { printf "%s|" "$@"; echo; }'}
    sent = run("-J", "late", f"-dafterany:{first}", "train.sh", "a b", "$(id)", "--help", MINE="mine", **function)
    assert "line 3: --mail-type=END is not applied" in sent.stderr
    script.write_text("#!/bin/sh\necho changed since\n")
    server.act("ada", "cancel", first)
    job = server.reach(id := sent.stdout.strip(), "FAILED")
    assert (job["name"], job["gpus"], job["exitCode"]) == ("late", 2, 7)
    output = ["load|a b|$(id)|--help|", f"{tmp_path} mine none"]
    assert lines(tmp_path / f"slurm-{id}.out") == job["logs"].splitlines() == output
    slurms = f"""CPUS_ON_NODE=6 CPUS_PER_TASK=3 GPUS_ON_NODE=2 GTIDS=0 JOBID={id} JOB_ACCOUNT=detector JOB_ID={id}
        JOB_CPUS_PER_NODE=6 JOB_NAME=late JOB_NUM_NODES=1 JOB_PARTITION=h100 JOB_USER=ada LOCALID=0 MEM_PER_NODE=4096
        NNODES=1 NODEID=0 NPROCS=2 NTASKS=2 NTASKS_PER_NODE=2 PROCID=0 SUBMIT_DIR={tmp_path} TASKS_PER_NODE=2"""
    assert {f"SLURM_{each}" for each in slurms.split()} <= set(lines(tmp_path / "seen"))
    assert server.token("ada") not in (tmp_path / "seen").read_text()


def test_an_array_from_standard_input_is_waited_for(run, tmp_path):
    script = "#!/bin/sh\n#SBATCH -a 1-7:3%2 -e logs/%x-%3a.err\nenv | grep ^SLURM_ARRAY | sort\necho oops >&2\n"
    sent = run("--wait", input=script + "exit $((SLURM_ARRAY_TASK_ID % 7))")
    assert sent.returncode == 4
    id = sent.stdout.strip()
    slurms = f"JOB_ID={id} TASK_COUNT=3 TASK_ID=4 TASK_MAX=7 TASK_MIN=1 TASK_STEP=3"
    assert lines(tmp_path / f"slurm-{id}_4.out") == [f"SLURM_ARRAY_{each}" for each in slurms.split()]
    assert [lines(tmp_path / f"logs/sbatch-00{index}.err") for index in (1, 4, 7)] == [["oops"]] * 3


def test_srun_lays_out_tasks_and_gpus(run, tmp_path):
    script = """#!/bin/bash -l
#SBATCH -N 2 --ntasks-per-node=2 --gpus-per-node=2 -o out
export MASTER_PORT=29511
srun -l sh -c 'echo $SLURM_NODEID $SLURM_LOCALID $SLURM_NTASKS $SLURM_STEP_TASKS_PER_NODE $MASTER_PORT \
${NODE_RANK-unset} $CUDA_VISIBLE_DEVICES' | sort > layout
export NODE_RANK=9
last=$(scontrol show hostnames | tail -1)
echo 'echo $NODE_RANK $SLURM_NNODES $(hostname)' | srun -N1 -n1 -w $last sh > last
srun --gpus-per-task=1 -o gpu-%t sh -c 'echo $CUDA_VISIBLE_DEVICES'
mkdir met
for step in 1 2 3 4; do
  srun -N1 -n1 -G1 sh -c 'touch met/$SLURMD_NODENAME-$CUDA_VISIBLE_DEVICES-$0
    until [ $(ls met | wc -l) = 4 ]; do sleep 0.05; done' $step &
done
wait
srun sh -c 'exit $((SLURM_PROCID + 3))'; echo $? > codes
srun -K sh -c '[ $SLURM_PROCID = 3 ] && exit 5; sleep 600'; echo $? >> codes
flag=--mpi=pmix; srun $flag touch ran; echo $? >> codes
srun -N3 true; echo $? >> codes
srun no-such-program; echo $? >> codes
"""
    assert run("--wait", input=script).returncode == 0
    layout = [line.rsplit(" ", 1) for line in lines(tmp_path / "layout")]
    assert [line for line, _ in layout] == [f"{n}: {n // 2} {n % 2} 4 2(x2) 29511 unset" for n in range(4)]
    assert lines(tmp_path / "last") == ["9 1 127.0.0.2"]
    assert [lines(tmp_path / f"gpu-{n}") for n in range(4)] == [[layout[n][1].split(",")[n % 2]] for n in range(4)]
    assert len({path.name.rpartition("-")[0] for path in (tmp_path / "met").iterdir()}) == 4
    assert lines(tmp_path / "codes") == ["6", "5", "1", "1", "127"]
    assert "--mpi=pmix cannot be honoured" in (tmp_path / "out").read_text()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("redirect", ["", ">> log 2>&1"])
def test_a_paused_script_lets_its_tasks_save_and_then_adds_to_its_output(server, run, tmp_path, redirect):
    (tmp_path / "log").touch()
    (tmp_path / "out").write_text("from an earlier job\n")
    (tmp_path / "task.sh").write_text(
        "[ -f saved-$SLURM_PROCID ] && echo resumed $SLURM_RESTART_COUNT && exit\n"
        # Longer than srun and the launcher wait for a job that is not being paused.
        'trap "echo signalled; sleep 2.5 && touch saved-$SLURM_PROCID; echo saved; exit 0" TERM\n'
        "sleep 600 & echo ready; wait\n"
    )
    id = run("-N2", "-G2", "-o", "out", "--wrap", f"srun sh task.sh {redirect}; echo done").stdout.strip()
    until("both tasks are ready", lambda: lines(tmp_path / ("log" if redirect else "out")) == ["ready"] * 2)
    server.act("ada", "pause", id)
    until("it has stopped", lambda: server.job(id)["attempts"][0]["releasedAt"])
    server.act("ada", "resume", id)
    server.reach(id, "SUCCEEDED")
    twice = [line for line in ("ready", "signalled", "saved", "resumed 1") for _ in range(2)]
    stopped = f"sbatch: Job {id} was paused, cancelled or out of time. `allot why {id}` says more."
    assert lines(tmp_path / "out") == ([stopped] if redirect else [*twice[:6], stopped, *twice[6:]]) + ["done"]
    assert not redirect or lines(tmp_path / "log") == twice


def test_a_script_that_is_continued_adds_to_its_output_even_if_it_is_never_requeued(server, run, tmp_path):
    script = 'echo "job $SLURM_JOB_ID"; [ -e saved ] || { touch saved; exit 3; }'
    first = run("--no-requeue", "--wait", "-o", "out", "--wrap", script).stdout.strip()
    second = server.ask("ada", "mutation($id: ID!) { retryJob(id: $id, keepRunDir: true) { id } }", id=first)["id"]
    assert run("--wait", f"--dependency=afterok:{second}", "--wrap", "true").returncode == 0
    assert lines(tmp_path / "out") == [f"job {first}", f"job {second}"]


def test_what_cannot_be_honoured_is_all_named_and_nothing_is_submitted(server, run, tmp_path):
    script = "#!/bin/sh\n#SBATCH -C ib\n#SBATCH --gpus=8 --licenses=x\nsrun --mpi=pmix echo ran\n"
    jobs = partial(server.ask, "admin", "{ jobs { totalCount } }")
    before, refused = jobs(), run(input=script)
    assert (refused.returncode, refused.stdout) == (1, "")
    named = [line.partition(" cannot be honoured")[0] for line in refused.stderr.splitlines()[:-1]]
    assert named == ["line 2: --constraint=ib", "line 3: --licenses=x", "line 4, srun: --mpi=pmix"]
    assert "would start at once" in run("--ignore-unsupported", "--test-only", input=script).stdout
    assert jobs() == before
    job = server.job(run("--ignore-unsupported", "--wait", input=script).stdout.strip())
    assert (job["gpus"], job["logs"].splitlines()[1:]) == (8, ["ran", "ran"])
