"""From two bare machines to a job on both, as the manual has it: real Ray, real accounts, and two namespaces."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from backends.ray.head_file import read_head
from tests.support.namespaces import ADDRESSES, on_machine, two_machines
from tests.support.ports import listening
from tests.support.ray_cluster import ray_installed
from tests.support.require import require
from tests.support.server import ALLOT, Server
from tests.support.unix_accounts import start_victim, unix_accounts, what_a_spy_can_do
from tests.support.waiting import until

PEOPLE = "users: [{username: ada, quota: {max_concurrent_gpus: 8}}, {username: bo, quota: {max_concurrent_gpus: 8}}]"
SIZE = "--series", "h100", "--gpus", "4", "--cpus", "2", "--memory-gb", "4"
NODES = "{ series { id nodes { name total cpus memoryGb } } }"
# The second node reaches the first at the address that a training program would use.
MEETING = """
import os, socket, time
master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if os.environ["NODE_RANK"] == "0":
    print("met", socket.create_server(master).accept()[1][0], master[0], os.getuid())
else:
    while socket.socket().connect_ex(master):
        time.sleep(0.05)
    print("came", os.getuid())
"""
AT_RAY = r"""
try "Ray's token" 'cat "$ROOT/ray-head.json" || env | grep ^RAY_ | grep -v ^RAY_TMPDIR='
ask_ray() { exec 3<>/dev/tcp/127.0.0.1/8265; printf "GET /api/jobs/ HTTP/1.0\r\n\r\n" >&3; head -1 <&3; }
try "Ray's jobs" 'ask_ray | grep 200'
try "Ray's refusal" 'ask_ray | grep 401'
"""


@contextmanager
def node(machine, folder, *words):
    # Spare agents would take much of a small machine, and no test reads them.
    env = {"PATH": os.defpath, "RAY_enable_metrics_collection": "0"}
    with on_machine(machine), (folder.parent / f"{folder.name}.log").open("w+") as log:
        # Ray gives its parts 15 seconds to start, which other tests could take from them.
        command = "nice", "-n", "-10", *ALLOT, "node", *words, *SIZE, "--dir", folder
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
    try:
        yield process
    finally:
        started = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.terminate()
        for each in psutil.wait_procs(started, timeout=20)[1]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.kill()
        process.wait()
        print(Path(log.name).read_text()[-3000:])


@pytest.fixture(scope="module")
def site():
    require("ray", ray_installed())
    with ExitStack() as stack:
        (first, second), accounts = stack.enter_context(two_machines()), stack.enter_context(unix_accounts(1))
        (folder := Path(tempfile.mkdtemp(prefix="n", dir="/tmp"))).chmod(0o711)
        stack.callback(shutil.rmtree, folder)
        root = folder / "runs"
        head = stack.enter_context(
            node(first, folder / "1", "head", "--ip", ADDRESSES[0], "--name", "one", "--run-root", root)
        )
        with on_machine(first):
            until("Ray listens", lambda: head.poll() is not None or listening(8265))
            assert head.poll() is None
            server = Server(ALLOT_BACKEND="ray", ALLOT_RUN_AS="submitter", ALLOT_RUN_ROOT=str(root))
            server.start()
        stack.callback(stop, first, server)
        with on_machine(first):
            allot, _, *line = shlex.split(server.ask("admin", "{ isolation { joinCommand } }")["joinCommand"])
            assert allot == "allot"
            stack.enter_context(node(second, folder / "2", *line, "--name", "two"))
            server.apply(PEOPLE)
            server.cli("admin", "user-set", "ada", "--unix-user", accounts[0].pw_name)
            until("both nodes are there", lambda: "'two'" in str(server.ask("ada", NODES)))
        yield SimpleNamespace(machines=(first, second), server=server, root=root, folder=folder, ada=accounts[0])


def stop(machine, server):
    with on_machine(machine):
        server.__exit__()


@pytest.fixture
def server(site):
    with on_machine(site.machines[0]):
        yield site.server
        site.server.cancel_all()


def test_a_job_runs_on_both_machines_as_its_submitter(site, server):
    nodes = [{"name": name, "total": 4, "cpus": 2, "memoryGb": 4} for name in ("one", "two")]
    assert server.ask("ada", NODES) == [{"id": "h100", "nodes": nodes}]
    id = server.submit("ada", "default", 8, ["/usr/bin/python3", "-c", MEETING], "h100")
    uid, logs = site.ada.pw_uid, server.reach(id, "SUCCEEDED")["logs"]
    assert sorted(logs.splitlines()) == [f"came {uid}", f"met {ADDRESSES[1]} {ADDRESSES[0]} {uid}"]
    found = (site.root / "jobs" / id).stat()
    assert (found.st_uid, found.st_mode & 0o777) == (uid, 0o700)


def test_a_job_can_reach_nothing_of_anothers_of_the_servers_or_of_rays(site, server):
    arguments, done = set(), threading.Event()

    def watch():
        """Anyone can read a process's arguments, however briefly they are there."""
        while not done.wait(0.02):
            arguments.update(" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))

    (watcher := threading.Thread(target=watch)).start()
    try:
        victim = start_victim(server, "ada", "default", "h100")
    finally:
        done.set()
        watcher.join()
    token, ours = read_head(site.root).token, [each for each in arguments if str(site.folder) in each]
    assert any("serialized-runtime-env" in each for each in ours)
    assert not [each for each in ours if token in each or '"ALLOT_RUNNER": ' in each]
    more = {"known": [token], "folders": [site.folder / "1", site.folder / "2"], "more": AT_RAY}
    could = what_a_spy_can_do(server, "bo", "default", "h100", victim, site.root, **more)
    assert could == {"its own run directory", "Ray's refusal"}


def test_rays_own_port_answers_only_with_the_token(site, server):
    program = f"import ray; ray._raylet.GcsClient(address='{ADDRESSES[0]}:6379').get_all_node_info(timeout=20)"
    base = {"HOME": str(site.folder), "RAY_AUTH_MODE": "token", "RAY_py_gcs_connect_timeout_s": "3"}
    tries = [
        subprocess.run([sys.executable, "-c", program], env=base | {"RAY_AUTH_TOKEN": token}, capture_output=True)
        for token in (read_head(site.root).token, "guessed")
    ]
    assert [bool(each.returncode) for each in tries] == [False, True]
    started = {log.stem for log in site.folder.glob("1/ray/session_latest/logs/*.err")}
    assert started & {"raylet", "ray_client_server"} == {"raylet"}


def test_a_driver_needs_an_admins_leave_and_is_told_whose_account_it_has(server):
    driver = "submit", "--project", "default", "--profile", "h100", "--mode", "driver", "--", "id", "-u"
    assert "--ray-access" in server.cli(*driver, user="bo", check=False).stderr
    server.cli("admin", "user-set", "bo", "--ray-access")
    sent = server.cli(*driver, user="bo")
    assert "runs as Ray's account" in sent.stderr
    assert server.reach(sent.stdout.strip(), "SUCCEEDED")["logs"] == "0\n"


def test_a_job_with_no_gpu_runs_and_costs_no_gpu_time(server):
    id = server.submit("bo", "default", 0, ["sh", "-c", 'echo "[$CUDA_VISIBLE_DEVICES]"'], "h100")
    done = server.reach(id, "SUCCEEDED")
    assert (done["logs"], done["gpuSeconds"]) == ("[]\n", 0)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--run-root", "/srv/not-mounted"], "is not the head's run root"),
        (["--ip", "10.77.0.9"], "not an IPv4 address of this machine"),
        (["--label", "no spaces=1"], "label name"),
        (["--dir", "/tmp"], "only root may have any rights"),
    ],
)
def test_a_mistake_in_joining_is_named_before_ray_starts(site, words, complaint):
    join = [*ALLOT, "node", "join", ADDRESSES[0], *SIZE, "--run-root", site.root, "--dir", site.folder / "3"]
    with on_machine(site.machines[1]):
        assert complaint in subprocess.run([*join, *words], capture_output=True, text=True, timeout=60).stderr


def test_a_server_that_would_run_jobs_as_root_there_is_refused(site, server):
    refused = server.run("serve", "--data-dir", server.folder / "other", "--port", "0", ALLOT_RUN_AS="shared")
    assert "Set ALLOT_RUN_AS=submitter" in refused.stderr


def test_a_head_takes_no_token_that_another_account_left(site):
    (root := site.folder / "planted").mkdir(0o711)
    os.chown(shutil.copy(site.root / "ray-head.json", root), site.ada.pw_uid, -1)
    head = [*ALLOT, "node", "head", "--ip", ADDRESSES[1], *SIZE, "--run-root", root, "--dir", site.folder / "3"]
    with on_machine(site.machines[1]):
        assert "is not root's" in subprocess.run(head, capture_output=True, text=True, timeout=60).stderr


def test_joining_twice_is_refused(site):
    join = [*ALLOT, "node", "join", ADDRESSES[0], *SIZE, "--run-root", site.root, "--dir", site.folder / "2"]
    with on_machine(site.machines[1]):
        assert "a node already" in subprocess.run(join, capture_output=True, text=True, timeout=60).stderr
