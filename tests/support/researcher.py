"""What a researcher does on any backend, from a folder of their own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.ports import free_port
from tests.support.waiting import until


class Researcher:
    def __init__(self, server, user, folder):
        self.server, self.folder = server, folder
        self.env = server.env | {"ALLOT_URL": server.url, "ALLOT_TOKEN": server.token(user), "TERM": "xterm"}
        # The checkout that is under test, wherever the command is run.
        self.env |= {"PYTHONPATH": str(Path(__file__).parents[2]), "PATH": with_this_python()}

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def command(self, *words):
        return [*self.server.allot, *map(str, words)]

    def run(self, *words, code=0, input="", **env):
        options = {"env": self.env | env, "cwd": self.folder, "capture_output": True, "text": True, "timeout": 240}
        done = subprocess.run(self.command(*words), input=input, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def submit(self, *words):
        return self.run("submit", *words).stdout.strip()

    @contextmanager
    def forwarding(self, job, port):
        """A client of that port."""
        words = self.command("forward", job, port, "--local-port", 0)
        with subprocess.Popen(words, env=self.env, stdout=subprocess.PIPE, text=True) as forward:
            try:
                with httpx.Client(base_url=forward.stdout.readline().split()[-1], timeout=90, trust_env=False) as web:
                    yield web
            finally:
                forward.terminate()


def with_this_python():
    return f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def upload_reach_and_copy_back(server, user, project, profile, folder):
    """One job, as each costs seconds on Ray."""
    me, port = Researcher(server, user, folder), free_port()
    script = f"""#!/bin/sh
        mkdir results; echo "task $ALLOT_ARRAY_INDEX" > results/own; head -c 3000000 /dev/urandom > results/large
        echo more >> notes; exec python3 -u -m http.server --bind 127.0.0.1 {port}"""
    me.write({"allotment.toml": f'project = "{project}"\nprofile = "{profile}"', "run": script, "notes": "sent\n"})
    (folder / "run").chmod(0o755)
    job = me.submit(
        "--upload", "--array", "7", "--output", "logs/%A_%a.out", "--env", "PATH=/usr/bin:/bin", "--", "./run"
    )
    server.await_output(job, "Serving HTTP")

    asked = 'cat notes -; echo "$ALLOT_JOB_ID on $CUDA_VISIBLE_DEVICES" > results/seen; exit 3'
    assert me.run("shell", job, "--", "sh", "-c", asked, input="typed\n", code=3).stdout == "sent\nmore\ntyped\n"
    with me.forwarding(job, port) as web:
        large = web.get("/results/large").content
    until("the request is logged", lambda: "GET /results/large" in server.job(job)["logs"])
    me.run("cp", f"{job}_7:", "back")

    assert (folder / "back/results/large").read_bytes() == large and len(large) == 3_000_000
    assert (folder / "back/results/own").read_text() == "task 7\n"
    assert (folder / "back/results/seen").read_text().removeprefix(f"{job} on ").strip().isdigit()
    assert "Serving HTTP" in (folder / f"back/logs/{job}_7.out").read_text()
    assert sorted(os.listdir(folder / "back")) == ["allotment.toml", "logs", "notes", "results", "run"]
    server.act(user, "cancel", job)
    return job
