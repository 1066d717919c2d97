import re
import signal
import subprocess
from pathlib import Path

import httpx
import psutil

from tests.support.server import ALLOT
from tests.support.waiting import until


def test_the_demo_shows_a_borrow_a_reclaim_a_turn_an_approval_and_an_idle_job_and_leaves_nothing_behind(tmp_path):
    output = tmp_path / "output"
    with output.open("w") as file, subprocess.Popen([*ALLOT, "demo", "--port", "0"], stdout=file, stderr=file) as demo:
        try:
            until("the links are printed", lambda: demo.poll() is not None or "Ctrl-C" in output.read_text(), 120)
            links = re.findall(r"\((\w+)\)\n +(http://\S+)/sign-in#link=(\S+)", output.read_text())
            assert [name for name, _, _ in links] == ["bo", "olga", "vera", "admin"], output.read_text()
            visitors = {name: httpx.Client(base_url=url, headers={"Origin": url}, timeout=60) for name, url, _ in links}
            for name, _, secret in links:
                visitors[name].post("/auth/link", json={"link": secret}).raise_for_status()

            def ask(name, query):
                return next(iter(visitors[name].post("/graphql", json={"query": query}).json()["data"].values()))

            assert int(ask("admin", "{ bill { total } }")["total"]) > 0
            assert ask("vera", "{ me { role audits memberships { role } } }") == {
                "role": "AUDITOR",
                "audits": True,
                "memberships": [],
            }
            assert ask("olga", "{ approvals(filter: {toDecide: true}) { nodes { kind } } }")["nodes"] == [
                {"kind": "EXCEPTION"}
            ]
            told = "{ myNotifications { nodes { kind job { logs(tail: 1000) } } } }"
            until("a resume", lambda: "Resumed from" in str(ask("bo", told)), 120)
            notices = until("bo hears of it", lambda: len(found := ask("bo", told)["nodes"]) > 1 and found)
            assert [notice["kind"] for notice in notices][-2:] == ["JOB_RESUMED", "JOB_RECLAIMED"]
            until("the terminal shows it", lambda: re.search("bo is told: .*vision", output.read_text()))
            turns = '{ jobs(filter: {search: "vocoder-search"}) { nodes { checkpointAt attempts { endedBy } } } }'
            until("a turn", lambda: "YIELDED" in str(ask("vera", turns)), 120)
            idle = "{ usage { idleJobs { name gpuUse { idleAmount } } } }"
            (job,) = until("an idle job", lambda: ask("vera", idle)["idleJobs"])
            assert job["name"] == "notebook-left-open" and int(job["gpuUse"]["idleAmount"]) > 0
            folder = re.search(r"in (\S+)/admin-token", output.read_text())[1]
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert not Path(folder).exists()
    until(
        "its processes are gone",
        lambda: not any(folder in str(p.info) for p in psutil.process_iter(["cmdline", "cwd"])),
    )
