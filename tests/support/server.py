"""A real `allot serve` on loopback, used from outside as a script would use it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml
from websockets.sync.client import connect

from store.private_postgres import PrivatePostgres
from tests.support.forked import ForkedAllot
from tests.support.ports import free_port
from tests.support.postgres import copy_migrated
from tests.support.waiting import until

ALLOT = [sys.executable, "-m", "allotment"]
FOREVER = ["sleep", "600"]
CHECKPOINTING = [
    "sh",
    "-c",
    '[ -f saved ] && echo resumed && exit; trap "touch saved; exit" TERM; echo ready; sleep 600 & wait',
]
UNFINISHED = ["QUEUED", "STARTING", "RUNNING", "PAUSED"]
JOB = """id name state gpus gpuSeconds logs message exitCode pausedBy autoResume reclaimableFrom team { key }
    attempts { number startedAt endedAt releasedAt endedBy exitCode message reclaimedFor shares { node cards } }
    gateReasons { code message detail teamKey clearsAt inner { code } }"""


class Server:
    """`env` adds to the server's environment. Use it in a `with`, which starts it and cleans up after it."""

    forks = False
    """Whether `with` may start it as a fork. `start` always runs the command itself."""

    def __init__(self, allot=ALLOT, **env):
        self.allot = allot
        self.folder = Path(tempfile.mkdtemp(prefix="allot-test-"))
        self.folder.chmod(0o711)
        self.data_dir, self.log_path = self.folder / "data", self.folder / "server.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {key: value for key, value in os.environ.items() if not key.startswith("ALLOT_")} | env
        self.http = httpx.Client(base_url=self.url, timeout=60, verify=False, trust_env=False)
        self.tokens = {}
        self.process = None

    def __enter__(self):
        # Copies have one installation id, which must differ between servers that share a Ray or Kubernetes cluster.
        is_plain = self.allot is ALLOT and not {"ALLOT_DATABASE_URL", "ALLOT_BACKEND"} & self.env.keys()
        if is_plain:
            copy_migrated(self.data_dir)
        # Other variables, such as LD_PRELOAD, are read before a fork could set them.
        adds_only_settings = all(name.startswith("ALLOT_") for name, _ in self.env.items() - os.environ.items())
        try:
            if self.forks and is_plain and adds_only_settings:
                self._fork()
            else:
                self.launch()
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            if self.process.poll() is None and "admin" in self.tokens:
                with suppress(httpx.HTTPError, AssertionError):
                    self.cancel_all()
        finally:
            self.stop()
            self.http.close()
            if "ALLOT_DATABASE_URL" not in self.env:
                PrivatePostgres(self.data_dir).stop()
            print(self.log()[-5000:])
            shutil.rmtree(self.folder, ignore_errors=True)

    def _serve_words(self):
        return ["serve", "--data-dir", self.data_dir, "--port", str(self.port)]

    def _fork(self):
        self.log_path.touch()
        self.process = ForkedAllot(self._serve_words(), self.env, self.log_path)

    def launch(self):
        command = [*self.allot, *self._serve_words()]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env)

    def start(self):
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, f"The server exited: {self.log()[-3000:]}"
            with suppress(httpx.HTTPError):
                return self.http.get("/readyz").status_code == 200
            return False

        until("the server is ready", ready, 120)
        if (token := self.data_dir / "admin-token").exists():
            self.tokens["admin"] = token.read_text().strip()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def token(self, user):
        if user not in self.tokens:
            mutation = 'mutation($user: String) { createToken(username: $user, name: "test") { secret } }'
            self.tokens[user] = self.ask("admin", mutation, user=user)["secret"]
        return self.tokens[user]

    def post(self, user, query, /, **variables):
        headers = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        body = json.dumps({"query": query, "variables": variables})
        return self.http.post("/graphql", content=body, headers=headers | {"Content-Type": "application/json"})

    def ask(self, user, query, /, **variables):
        """The value of the operation's first field."""
        body = self.post(user, query, **variables).json()
        assert not body.get("errors"), body["errors"]
        return next(iter(body["data"].values()))

    def error(self, user, query, /, **variables):
        """The first error's extensions, with its `message` and the HTTP `status`."""
        reply = self.post(user, query, **variables)
        assert reply.json().get("errors"), reply.text
        first = reply.json()["errors"][0]
        return first["extensions"] | {"message": first["message"], "status": reply.status_code}

    def cli(self, *words, user="admin", check=True, input=None, timeout=120):
        run = self.run(*words, input=input, timeout=timeout, ALLOT_URL=self.url, ALLOT_TOKEN=self.token(user))
        assert not check or run.returncode == 0, run.stderr
        return run

    def run(self, *words, input=None, timeout=120, **env):
        """`allot` in the server's environment, with no address or token."""
        command, env = [*self.allot, *map(str, words)], self.env | env
        return subprocess.run(command, env=env, input=input or "", capture_output=True, text=True, timeout=timeout)

    def apply(self, cluster_file):
        """YAML text, or what it would load as."""
        text = cluster_file if isinstance(cluster_file, str) else yaml.safe_dump(cluster_file)
        self.ask("admin", "mutation($text: String!) { applyClusterFile(text: $text) { __typename } }", text=text)

    def import_jobs(self, text):
        self.ask("admin", "mutation($text: String!) { importJobs(text: $text) { __typename } }", text=text)

    def submit(self, user, project, gpus=1, command=FOREVER, profile="test", **more):
        job = {"project": project, "profile": profile, "gpus": gpus, "command": command} | more
        return self.ask(user, "mutation($job: SubmitJobInput!) { submitJob(input: $job) { id } }", job=job)["id"]

    def act(self, user, verb, id):
        return self.ask(user, f"mutation($id: ID!) {{ {verb}Job(id: $id) {{ id state }} }}", id=id)

    def job(self, id, user="admin", fields=JOB):
        return self.ask(user, f"query($id: ID!) {{ job(id: $id) {{ {fields} }} }}", id=id)

    def reach(self, id, state):
        return until(f"job {id} is {state}", lambda: (job := self.job(id))["state"] == state and job)

    def await_output(self, id, text):
        until(f"job {id} prints {text}", lambda: text in self.job(id, fields="logs")["logs"])

    def cancel_all(self):
        """Leaves every GPU free."""
        listing = "query($s: [JobState!]) { jobs(first: 500, filter: {states: $s}) { nodes { id } } }"
        cancel = "mutation($ids: [ID!]!) { controlJobs(action: CANCEL, ids: $ids) { id } }"
        for states in ["QUEUED", "PAUSED"], UNFINISHED:
            while jobs := self.ask("admin", listing, s=states)["nodes"]:
                self.ask("admin", cancel, ids=[job["id"] for job in jobs])
        latest = "{ jobs(first: 500) { nodes { attempts { releasedAt } } } }"
        until(
            "all GPUs are released",
            lambda: all(a["releasedAt"] for job in self.ask("admin", latest)["nodes"] for a in job["attempts"]),
        )

    @contextmanager
    def subscribe(self, user, query, /, **variables):
        address = f"ws://127.0.0.1:{self.port}/graphql"
        with connect(address, subprotocols=["graphql-transport-ws"], proxy=None) as ws:
            ws.send(json.dumps({"type": "connection_init", "payload": {"authorization": f"Bearer {self.token(user)}"}}))
            assert json.loads(ws.recv(60))["type"] == "connection_ack"
            yield Subscription(ws, query, variables)


class Subscription:
    def __init__(self, ws, query, variables):
        self.ws, self.early_messages = ws, []
        ws.send(json.dumps({"id": "1", "type": "subscribe", "payload": {"query": query, "variables": variables}}))
        # The protocol does not acknowledge a subscription, but a later query that waits for the database follows it.
        ws.send(json.dumps({"id": "2", "type": "subscribe", "payload": {"query": "{ unreadNotificationCount }"}}))
        while (message := json.loads(ws.recv(60))) != {"id": "2", "type": "complete"}:
            if message.get("id") == "1":
                self.early_messages.append(message)

    def message(self):
        return self.early_messages.pop(0) if self.early_messages else json.loads(self.ws.recv(60))

    def next(self):
        """The next event's value."""
        message = self.message()
        assert message["type"] == "next" and not message["payload"].get("errors"), message
        return next(iter(message["payload"]["data"].values()))

    def until(self, wanted):
        while not wanted(event := self.next()):
            pass
        return event
