"""What should hold wherever systemd runs. Each check takes a server, and returns what it saw."""

import os
import pwd
import subprocess
import time
from datetime import datetime
from pathlib import Path

from tests.support.waiting import until

MINORS = 1, 0
"""Of the stand-in GPUs, in their order on the bus. As on real machines, that need not be the order of the indexes."""
GRACE_SECONDS = 20
FOR_MEMORY = "It was killed for memory: it may use 0.1 GB on a node. Ask for more with --memory-gb."
FILL = "dd if=/dev/zero of=/dev/null bs=300M count=1"
BUSY = """
import time
began, used = time.monotonic(), time.process_time()
while time.monotonic() < began + 10: pass
print((time.process_time() - used) / (time.monotonic() - began))
"""
OPEN = """
import errno, os, sys
print(f"visible={os.environ['CUDA_VISIBLE_DEVICES']}")
for name in sys.argv[1:]:
    try:
        os.close(os.open(f"/dev/{name}", os.O_RDWR))
        print(f"{name}=open")
    except OSError as error:
        print(f"{name}={errno.errorcode[error.errno]}")
"""
WAITING = 'echo "ready $$"; until [ -e go ]; do sleep 0.5; done'


def shell(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def submit(server, command, gpus=1, **more):
    command = ["sh", "-c", command] if isinstance(command, str) else command
    return server.submit("ada", "default", gpus, command, "gpu", **({"cpus": 1, "memoryGb": 0.1} | more))


def end_of(server, id):
    def ended():
        job = server.job(id)
        return job["state"] in ("SUCCEEDED", "FAILED") and job

    return until(f"job {id} ends", ended, 300)


def outcome(server, id):
    job = end_of(server, id)
    return job["state"], job["exitCode"], (job["message"] or "").partition(" Exit code ")[0]


def start_waiting(server, before=""):
    """A job that runs until there is a file `go` in its run directory, and its process."""
    server.await_output(id := submit(server, before + WAITING), "ready")
    return id, Path("/proc", server.job(id)["logs"].split()[-1])


def scopes():
    return shell("systemctl list-units --all --plain --no-legend 'allot-*.scope'")


def stand_in_for_gpus():
    """No driver is behind these files, so to open one that is allowed gives ENXIO, and one that is not, EPERM."""
    shell("mount -t tmpfs none /proc/driver")
    for place, minor in enumerate(MINORS):
        (folder := Path(f"/proc/driver/nvidia/gpus/0000:0{place}:00.0")).mkdir(parents=True)
        (folder / "information").write_text(f"Model: \t\t Stand-in\nDevice Minor: \t {minor}\n")
        shell(f"mknod -m 666 /dev/nvidia{minor} c 195 {minor}")
    # CUDA loads the driver of nvidia-uvm on first use, so that one may be unknown when a job starts.
    shell("mknod -m 666 /dev/nvidiactl c 195 255; mknod -m 666 /dev/nvidia-uvm c 510 0; mknod -m 666 /dev/blk b 240 0")


def limits_are_said_to_apply(server):
    said = server.ask("admin", "{ isolation { runsAsSubmitter limits nodesWithoutSystemd } }")
    assert said == {"runsAsSubmitter": True, "limits": "APPLIED", "nodesWithoutSystemd": []}, said
    doctor = server.run("doctor", "--data-dir", server.data_dir, timeout=300)
    assert doctor.returncode == 0 and "systemd holds each job" in doctor.stdout, doctor.stdout + doctor.stderr
    return said


def a_job_runs_as_its_submitter_in_a_scope(server):
    job = end_of(server, submit(server, "id -u; cat /proc/self/cgroup"))
    assert job["state"] == "SUCCEEDED", job
    uid, group = job["logs"].split()
    assert int(uid) == pwd.getpwnam("ada").pw_uid and Path(group).match("allot-*.scope"), job
    return uid, group


def a_busy_job_gets_its_cpus(server):
    half, whole = (
        float(end_of(server, submit(server, ["/usr/bin/python3", "-c", BUSY], cpus=cpus))["logs"]) for cpus in (0.5, 1)
    )
    assert 0.4 < half < 0.55 < whole, (half, whole)
    return f"{half:.3f} of a CPU with 0.5, {whole:.3f} with 1"


def a_job_past_its_memory_is_told_so(server):
    """Several times, since systemd hears of the kill and of the empty scope in either order."""
    seen = [outcome(server, submit(server, FILL.split())) for _ in range(5)]
    assert set(seen) == {("FAILED", 137, FOR_MEMORY)}, seen
    return seen[0]


def a_job_whose_child_is_killed_for_memory_fails(server):
    scripts = f"{FILL}; sleep 60", f"{FILL}; exit 0", f"trap 'exit 0' TERM; {FILL}; sleep 60 & wait"
    seen = [outcome(server, submit(server, script)) for script in scripts]
    assert all((state, message) == ("FAILED", FOR_MEMORY) for state, _, message in seen), seen
    return [code for _, code, _ in seen]


def a_job_that_exits_well_after_a_kill_for_memory_fails(server):
    seen = outcome(server, submit(server, f"trap '' TERM; {FILL}; exit 0"))
    assert seen == ("FAILED", 137, FOR_MEMORY), seen
    return seen


def other_ends_are_not_put_down_to_memory(server):
    commands = "exit 3", "kill -KILL $$", FILL.replace("300M", "50M"), ["no-such-program"]
    seen = [outcome(server, submit(server, command)) for command in commands]
    assert [code for _, code, _ in seen] == [3, 137, 0, 127] and "memory" not in str(seen), seen
    return seen


def a_pause_gives_the_full_grace(server):
    id = submit(server, "trap '' TERM; echo ready; sleep 600", gracePeriod=f"{GRACE_SECONDS}s")
    server.await_output(id, "ready")
    asked = time.time()
    server.act("ada", "pause", id)
    released = until("it is released", lambda: server.job(id)["attempts"][0]["releasedAt"])
    took, job = datetime.fromisoformat(released).timestamp() - asked, server.job(id)
    assert GRACE_SECONDS <= took < GRACE_SECONDS + 10 and job["state"] == "PAUSED", (took, job)
    assert "memory" not in str(job), job
    return f"released after {took:.1f} s of {GRACE_SECONDS}"


def a_job_opens_only_its_own_gpus(server):
    def tries(gpus):
        names = "nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "blk", "null"
        id = submit(server, ["/usr/bin/python3", "-c", OPEN, *names], gpus)
        job = end_of(server, id)
        assert job["state"] == "SUCCEEDED", job
        cards = [card for share in job["attempts"][0]["shares"] for card in share["cards"]]
        seen = dict(line.split("=") for line in job["logs"].split())
        wanted = {f"nvidia{minor}": "ENXIO" if card in cards else "EPERM" for card, minor in enumerate(MINORS)}
        wanted |= {"nvidiactl": "ENXIO", "nvidia-uvm": "ENXIO", "blk": "ENXIO", "null": "open"}
        assert seen == wanted | {"visible": ",".join(map(str, range(gpus)))}, (cards, seen)
        return cards, seen["nvidia0"], seen["nvidia1"]

    seen = [tries(gpus) for gpus in (0, 1, 2)]
    start_waiting(server)
    return [*seen, tries(1)]


def a_shell_is_held_as_its_job_is(server):
    start_waiting(server)
    second, process = start_waiting(server)
    words = "sh", "-c", 'id -un; cat /proc/self/cgroup; "$@"', "-", "/usr/bin/python3", "-c", OPEN, "nvidia0", "nvidia1"
    seen = server.cli("shell", second, "--", *words, user="ada", timeout=300).stdout.split()
    assert seen == ["ada", (process / "cgroup").read_text().strip(), "visible=0", "nvidia0=ENXIO", "nvidia1=EPERM"], (
        seen
    )
    return seen


def a_job_outlives_a_restart_of_the_server(server):
    id, process = start_waiting(server)
    server.stop()
    server.start()
    (process / "cwd/go").touch()
    job = end_of(server, id)
    assert (job["state"], len(job["attempts"])) == ("SUCCEEDED", 1), job


def a_job_whose_supervisor_is_killed_runs_again(server):
    id, process = start_waiting(server)
    os.kill(int((process / "stat").read_text().split()[3]), 9)
    return runs_again(server, id, process)


def runs_again(server, id, process=None):
    def settled():
        job = server.job(id)
        return (job["state"] in ("SUCCEEDED", "FAILED") or job["logs"].count("ready") > 1) and job

    job = until("it runs again", settled, 400)
    assert job["state"] in ("STARTING", "RUNNING") and job["attempts"][0]["endedBy"] == "LOST", job
    assert not (process and process.exists())
    shell("touch " + str(Path("/proc", job["logs"].split()[-1], "cwd/go")))
    assert end_of(server, id)["state"] == "SUCCEEDED"
    return job["attempts"][0]["message"]


def no_scope_is_left(server):
    time.sleep(2)
    assert not scopes(), scopes()
