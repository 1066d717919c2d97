"""The local backend under faults. Everything is real, but for a full disk, which is a limit on file size."""

import asyncio
import os
import pwd
import resource
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from backends.interface import BackendUnavailable, Phase, Share
from backends.local import record
from backends.local.backend import LocalBackend
from backends.local.orders import Orders
from policy.model.units import SECOND
from tests.support.backend_bench import alive, open_bench, until

WAITS = "echo $$ >> pids; (echo ready; exec sleep 300) & wait"
HIDES = f"""env -i {sys.executable} -uc "import os, time; os.setsid(); print(os.getpid(), file=open('pids', 'a')); \
print('hidden'); time.sleep(300)" & """


@pytest.fixture
def rig(local_rig):
    return local_rig


async def waiting(bench, script=WAITS, **more):
    """A running attempt, with its supervisor and the launcher."""
    launch = await bench.start(script, **more)
    await bench.reach(launch, Phase.RUNNING)
    await bench.says(launch, "ready")
    with record.Record(str(bench.folder / "state"), str(launch.attempt)) as found:
        supervisor = psutil.Process(found.status()["supervisor"])
    return launch, supervisor, supervisor.parent()


@contextmanager
def limited(kind, value):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


async def test_each_share_sees_its_own_gpus_whatever_the_job_asks(bench):
    shares = Share("one", (2, 3)), Share("two", (4, 7))
    launch = await bench.start(
        "echo $NODE_RANK $CUDA_VISIBLE_DEVICES", shares=shares, env={"CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    )
    await bench.ended(launch)
    assert sorted(bench.log(launch).splitlines()) == ["0 2,3", "1 4,7"]


async def test_a_job_inherits_no_descriptor_and_no_ignored_signal(bench):
    await bench.backend.close()
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        await bench.open()
        pipes = await bench.start("yes | head -1; kill -HUP $$")
        assert (await bench.ended(pipes)).exit_code == 128 + signal.SIGHUP
    finally:
        signal.signal(signal.SIGHUP, before)
    assert bench.log(pipes) == "y\n"
    program = "import os; print([fd for fd in range(256) if os.path.exists(f'/dev/fd/{fd}')], repr(os.read(0, 1)))"
    launch = await bench.start([sys.executable, "-c", program])
    await bench.ended(launch)
    assert bench.log(launch) == "[0, 1, 2] b''\n"


async def test_reopening_standard_error_does_not_truncate_the_log(bench):
    launch = await bench.start("echo first; echo second > /dev/stderr; head -c 3000000 /dev/zero")
    await bench.ended(launch)
    assert launch.log_path.read_bytes() == b"first\nsecond\n" + bytes(3_000_000)


@pytest.mark.parametrize(
    ("command", "more", "exit_code", "complaint"),
    [
        (["./train.sh"], {}, 127, "The command './train.sh' was not found"),
        (["/etc/passwd"], {}, 126, "The command '/etc/passwd' cannot be run: Permission denied."),
        (["true"], {"workdir": "/no/such/folder"}, 126, "The working directory '/no/such/folder' cannot be entered"),
        (["true"], {"run_dir": Path("/dev/null/run")}, 126, "The run directory /dev/null/run cannot be made"),
        (["true"], {"log_path": Path("/dev/null/log")}, 126, "/dev/null/log"),
        (["true", "a\0b"], {}, 126, "null byte"),
    ],
)
async def test_a_start_that_cannot_work_says_why_and_is_not_metered(bench, command, more, exit_code, complaint):
    end = await bench.ended(await bench.start(command, **more))
    assert (end.started_at, end.exit_code) == (None, exit_code)
    assert complaint in end.message


async def test_the_time_limit_holds_with_no_server(bench):
    launch, supervisor, _ = await waiting(bench, f"trap '' TERM; {WAITS}", time_left_us=2 * SECOND, grace_us=SECOND)
    await bench.backend.close()
    await until("the supervisor ends", lambda: not alive(supervisor.pid))
    await bench.open()
    (end,) = bench.reports
    assert (end.phase, end.timed_out, end.stopped, end.exit_code) == (Phase.ENDED, True, False, 137)
    assert end.ended_at - end.started_at >= 2 * SECOND
    assert not alive(bench.pids(launch)[0])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a daemon below its supervisor")
async def test_what_a_finished_job_leaves_behind_is_ended(bench):
    launch = await bench.start(f"({HIDES}); until [ -s pids ]; do sleep 0.02; done")
    assert (await bench.ended(launch)).exit_code == 0
    assert not alive(bench.pids(launch)[0])


async def test_a_child_has_the_whole_grace_although_its_shell_dies_at_once(bench):
    launch, _, _ = await waiting(bench, f"""sh -c 'trap "sleep 0.3; echo saved; exit" TERM; {WAITS}'; true""")
    await bench.stop(launch)
    assert (await bench.ended(launch)).stopped
    assert bench.log(launch).endswith("saved\n")


async def test_a_job_that_exited_before_the_signal_has_simply_finished(bench):
    launch, supervisor, _ = await waiting(bench, "echo $$ > pids; echo ready; until [ -f go ]; do sleep 0.02; done")
    supervisor.suspend()
    (launch.run_dir / "go").touch()
    await until("the job exits", lambda: not alive(bench.pids(launch)[0]))
    await bench.stop(launch)
    supervisor.resume()
    end = await bench.ended(launch)
    assert (end.exit_code, end.stopped) == (0, False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a daemon below its supervisor")
async def test_a_killed_supervisors_processes_are_killed_with_no_server_and_no_others(bench):
    launch, supervisor, _ = await waiting(bench, f"({HIDES}); {WAITS}")
    bystander, _, _ = await waiting(bench)
    await bench.says(launch, "hidden")
    await bench.backend.close()
    killed_at = record.now_us()
    supervisor.kill()
    await until("its processes are gone", lambda: not any(map(alive, bench.pids(launch))))
    await bench.open()
    assert (await bench.reach(launch, Phase.LOST)).ended_at > killed_at - SECOND
    assert alive(bench.pids(bystander)[0])


async def test_closing_while_the_launcher_starts_leaves_it_its_socket(tmp_path, monkeypatch):
    """The start is held back until the backend has closed. A closed descriptor's number would go to another file."""
    starting, closed, is_socket, run = threading.Event(), threading.Event(), [], subprocess.run

    def run_late(*arguments, stdin, **options):
        starting.set()
        closed.wait()
        try:
            is_socket.append(stat.S_ISSOCK(os.fstat(stdin).st_mode))
        except OSError:
            is_socket.append(False)
            raise
        return run(*arguments, stdin=stdin, **options)

    monkeypatch.setattr(subprocess, "run", run_late)
    backend = LocalBackend(tmp_path / "state", None)
    await backend.open(lambda report: None)
    await asyncio.to_thread(starting.wait)
    await backend.close()
    closed.set()
    await asyncio.get_running_loop().shutdown_default_executor()
    assert is_socket == [True]


async def test_jobs_go_on_and_start_when_the_launcher_is_killed(bench):
    orphan, supervisor, launcher = await waiting(bench, f"{HIDES} {WAITS}")
    await bench.says(orphan, "hidden")
    launcher.suspend()
    asked = await bench.start("echo ran")
    launcher.kill()
    await bench.ended(asked)
    assert bench.log(asked) == "ran\n"
    assert all(map(alive, bench.pids(orphan)))

    supervisor.kill()
    await bench.reach(orphan, Phase.LOST)
    assert not any(map(alive, bench.pids(orphan)))


async def test_a_host_that_shuts_down_lets_the_job_save_and_loses_the_attempt(bench):
    launch, supervisor, _ = await waiting(bench, f"trap 'echo saved; exit 1' TERM; {WAITS}")
    supervisor.terminate()
    assert (await bench.reach(launch, Phase.LOST)).exit_code is None
    assert bench.log(launch).endswith("saved\n")


async def test_after_a_reboot_the_attempt_is_lost_and_whoever_has_its_process_ids_is_left_alone(bench):
    await bench.backend.close()
    launch, state = bench.launch("touch ran"), bench.folder / "state"
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as stranger:
        try:
            seen = record.now_us() - 600 * SECOND
            status = {"supervisor": stranger.pid, "ranks": [stranger.pid], "started_at": seen - 60 * SECOND}
            record.create(str(state), str(launch.attempt), Orders(state, None).write(launch, {}), status)
            os.utime(state / "attempts" / str(launch.attempt), ns=(seen * 1000, seen * 1000))
            await bench.open()
            await bench.stop(launch)
            await bench.backend.start(launch)
            assert {(report.phase, report.ended_at) for report in bench.reports} == {(Phase.LOST, seen)}
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_an_attempt_is_last_seen_by_the_clock_of_its_start_although_that_has_been_set_since(tmp_path):
    started_at = record.now_us() - 3600 * SECOND
    status = {"started_at": started_at, "clock_offset_us": started_at - time.monotonic_ns() // 1000}
    os.mkdir(record.records_dir(str(tmp_path)))
    record.create(str(tmp_path), "1.1", None, status)
    with record.Record(str(tmp_path), "1.1") as found:
        found.mark_seen(found.status())
        assert 0 <= found.last_seen() - started_at < 600 * SECOND


async def test_a_start_cut_short_by_a_crash_runs_once_when_repeated(bench):
    _, _, old_launcher = await waiting(bench)
    old_launcher.suspend()
    launch = await bench.start("echo ran >> count")
    await asyncio.sleep(0)
    await bench.backend.close()
    await bench.open()
    assert bench.heard(launch) == []
    await bench.backend.start(launch)
    old_launcher.resume()
    await bench.ended(launch)
    await until("the old launcher has only its first job", lambda: len(old_launcher.children()) == 1)
    assert (launch.run_dir / "count").read_text() == "ran\n"


async def test_two_servers_that_start_the_same_attempts_run_each_once(bench, rig):
    deposed = rig.make_backend(bench.folder)
    await deposed.open(lambda report: None)
    launches = [bench.launch("echo ran >> count") for _ in range(20)]
    for launch in launches:
        await deposed.start(launch)
        await bench.backend.start(launch)
    await asyncio.sleep(0.1)
    await deposed.close()
    for launch in launches:
        await bench.ended(launch)
        assert (launch.run_dir / "count").read_text() == "ran\n"


async def test_a_full_disk_holds_new_jobs_back_and_loses_no_end(bench):
    running, _, _ = await waiting(bench)
    launch = bench.launch("true")
    with limited(resource.RLIMIT_FSIZE, 100):
        with pytest.raises(BackendUnavailable, match="No job can start"):
            await bench.backend.start(launch)
        assert "No job can start" in bench.backend.problem
        await bench.stop(running)
    assert (await bench.ended(running)).stopped
    await bench.backend.start(launch)
    assert (await bench.ended(launch)).exit_code == 0
    await until("the problem is over", lambda: bench.backend.problem is None)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
async def test_a_job_goes_on_when_its_log_cannot_be_written(bench):
    end = await bench.ended(await bench.start("echo one && echo two", log_path=Path("/dev/full")))
    assert (end.exit_code, end.message) == (0, "Some of its output could not be logged: No space left on device.")


async def test_live_attempts_cost_no_descriptors_and_nothing_is_left_afterwards(bench):
    await bench.backend.close()
    with limited(resource.RLIMIT_NOFILE, psutil.Process().num_fds() + 30):
        await bench.open()
        _, _, launcher = await waiting(bench)
        launches = [await bench.start(["sleep", "300"]) for _ in range(200)]
        for launch in launches:
            await bench.reach(launch, Phase.RUNNING)
    await bench.clear()
    for attempt in {report.attempt for report in bench.reports}:
        await bench.backend.forget(attempt)
    await bench.backend.close()
    await until("the launcher leaves", lambda: not alive(launcher.pid))
    assert list((bench.folder / "state/attempts").iterdir()) == []
    assert (bench.folder / "state/launcher.log").read_text() == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a job as another account")
async def test_jobs_of_another_account_own_their_run_directory_and_cannot_read_the_records(rig):
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    try:
        as_nobody = replace(rig, make_backend=lambda folder: LocalBackend(folder / "state", "nobody"))
        async with open_bench(as_nobody, folder) as bench:
            account = (await bench.backend.diagnose(folder / "runs", []))[0]
            assert (account.ok, "ALLOT_RUN_ROOT" in account.remedy) == (False, True)
            folder.chmod(0o711)
            assert (await bench.backend.diagnose(folder / "runs", []))[0].ok

            launch = await bench.start("id -u > me; echo $USER > /dev/stdout; test -r ../state || echo private")
            await bench.ended(launch)
            assert int((launch.run_dir / "me").read_text()) == pwd.getpwnam("nobody").pw_uid
            assert bench.log(launch) == "nobody\nprivate\n"
    finally:
        shutil.rmtree(folder)
