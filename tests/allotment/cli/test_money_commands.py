"""Bills, import and approvals from the command line, against a real server with a webhook receiver on loopback."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from openpyxl import load_workbook
from standardwebhooks import Webhook

from allotment.server.settings.webhook import configured_webhook
from policy.model.errors import Invalid
from tests.support.books import DEPARTMENT, HEADER
from tests.support.require import require
from tests.support.server import Server
from tests.support.waiting import until

SECRET = "whsec_" + "dGVzdCBvbmx5" * 3


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        """The specification's own library checks each signature."""
        message = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        status = self.server.status
        self.server.heard.append({"id": self.headers["webhook-id"], "status": status, **message})
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as listener:
        listener.heard, listener.status = [], 204
        threading.Thread(target=listener.serve_forever).start()
        yield listener
        listener.shutdown()


@pytest.fixture(scope="module")
def server(receiver):
    url = f"http://127.0.0.1:{receiver.server_port}/hook"
    webhook = {"ALLOT_WEBHOOK_URL": url, "ALLOT_WEBHOOK_SECRET": SECRET, "ALLOT_WEBHOOK_NOTIFICATIONS": "budget_spent"}
    with Server(**webhook, no_proxy="127.0.0.1") as running:
        running.apply(DEPARTMENT)
        yield running


def test_a_quarter_is_imported_priced_and_exported(server, tmp_path):
    history, workbook = tmp_path / "history.csv", tmp_path / "bill.xlsx"
    history.write_text(HEADER + "1,ada,detector,test,2,2020-03-02 10:00,3600\n2,eve,=1+1,old,1,2020-03-02,1800\n")
    assert "Would import 2 jobs" in server.cli("import", history, "--dry-run").stdout
    report = json.loads(server.cli("import", "-", "--json", input=history.read_text()).stdout)
    assert report["months"] == [{"period": "2020-03", "jobCount": 2, "gpuSeconds": 9000, "amount": "2000000"}]
    assert "The series old has no price" in server.cli("bill", "--period", "2020-03").stdout
    assert "2020-03     1       0.50          2.00" in server.cli("admin", "price-add", "old", "4").stdout

    rows = [line.split() for line in server.cli("usage", "--period", "2020-03", "--by", "user").stdout.splitlines()]
    assert rows[3:] == [["ada", "1", "2.00", "0.00"], ["eve", "1", "0.50", "0.00"], ["Total", "2", "2.50", "0.00"]]
    assert "Held and idle: not measured." in server.cli("usage", "--period", "2020-03").stderr
    days = json.loads(server.cli("bill", "--period", "2020-03", "--daily", "--json").stdout)["days"]
    assert sum(int(day["amount"]) for day in days) == 4_000_000
    server.cli("bill", "--period", "2020-03", "--by", "project", "--xlsx", workbook)
    sheets = load_workbook(workbook)
    assert sheets.sheetnames == ["Bill 2020-03", "Jobs", "Prices"]
    assert [(row[0], row[3]) for row in list(sheets.active.values)[1:4]] == [("=1+1", 2), ("detector", 2), ("Total", 4)]

    server.cli("bill", "--period", "2020-03", "--xlsx", workbook, user="bo")
    assert [len(list(sheet.values)) for sheet in load_workbook(workbook)][1] == 1


def test_libreoffice_shows_the_workbook_with_names_as_text_and_amounts_to_the_cent(server, tmp_path):
    require("LibreOffice", shutil.which("soffice"))
    (history := tmp_path / "june.csv").write_text(HEADER + "j,ada,=2+2,test,8,2019-06-01 10:00,555553\n")
    server.cli("import", history)
    server.cli("bill", "--period", "2019-06", "--by", "project", "--xlsx", tmp_path / "bill.xlsx")
    every_sheet_as_shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,true,false,false,-1"
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run([*command, "--convert-to", every_sheet_as_shown, "bill.xlsx"], cwd=tmp_path, check=True)

    bill, jobs = ((tmp_path / f"bill-{name}.csv").read_text().splitlines() for name in ("Bill 2019-06", "Jobs"))
    assert bill[1:3] == [f'{name},1,"1,234.56","1,234.56",0.00,0.00' for name in ("=2+2", "Total")]
    assert ",=2+2,ada,test,8,2019-06-07 20:19" in jobs[1]
    entry = server.ask("admin", '{ auditLog(filter: {action: "jobs.imported"}) { nodes { summary } } }')["nodes"][0]
    assert entry["summary"] == "Imported 1 job, adding 1,234.56 USD to the bills of 2019-06, from 'june.csv'"


def test_bad_input_gets_one_line(server, tmp_path):
    for words, text, user, message in (
        (["import", "-"], HEADER + "9,ada,p,test,1,03/04/2020,1", "admin", "line 2: submitted_at '03/04/2020' is amb"),
        (["import", "-"], HEADER, "ada", "Only an admin"),
        (["admin", "price-add", "test", "-1"], "", "admin", "price: -1 is negative"),
        (["admin", "price-add", "test", "0.0000001"], "", "admin", "more than six decimal places"),
        (["bill", "--xlsx", tmp_path / "absent/bill.xlsx"], "", "admin", "Cannot write"),
    ):
        run = server.cli(*words, input=text, user=user, check=False)
        assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
        assert message in run.stderr


def test_the_file_routes_check_the_caller_and_the_query(server):
    def status(user, method, path):
        headers = {"Authorization": f"Bearer {server.token(user)}"} if user else {}
        return server.http.request(method, path, headers=headers, content=HEADER * (method == "POST")).status_code

    assert [status(user, "GET", "/files/bill.xlsx?team=vision") for user in (None, "bo", "ada")] == [401, 403, 200]
    assert [status(user, "POST", "/files/import") for user in (None, "olga", "admin")] == [401, 403, 200]
    assert status("admin", "POST", "/files/import?dry_run=true") == 400


def test_a_job_over_budget_runs_once_an_owner_approves(server, receiver):
    server.apply('teams: [{key: vision, monthly_budget: "0.000001"}]')
    server.reach(server.submit("ada", "detector", 8, ["sleep", "0.1"]), "SUCCEEDED")
    held = server.submit("ada", "detector", 2, ["true"])
    request = json.loads(server.cli("approvals", "request", held, "--reason", "截稿", "--json", user="ada").stdout)
    inbox = server.cli("approvals", user="olga").stdout
    assert all(text in inbox for text in ("yours to decide", "截稿", "2.00 USD an hour", "monthly budget of vision"))
    server.cli("approvals", "approve", request["id"], user="olga")
    server.reach(held, "SUCCEEDED")
    wanted = {"notification.budget_spent", "approval.requested", "approval.approved"}
    until("the receiver has heard", lambda: {message["type"] for message in receiver.heard} >= wanted)
    posted = {message["type"]: message["data"] for message in receiver.heard}
    assert (posted["approval.requested"]["reason"], posted["approval.approved"]["decidedBy"]) == ("截稿", "olga")
    assert "notification.budget_warning" not in posted


def test_a_message_outlives_a_refusal_and_a_crash_and_arrives_under_one_id(server, receiver):
    def tries():
        return [message for message in receiver.heard if message["data"].get("kind") == "USER_QUOTA"]

    receiver.status = 503
    server.cli("approvals", "request", "--max-concurrent-gpus", "32", "--reason", "a sweep", user="bo")
    until("the receiver has refused it", tries)
    until("admins can see that", lambda: "HTTP 503" in server.cli("admin", "tasks").stdout)
    server.kill()
    receiver.status = 204
    server.start()
    until("it has arrived", lambda: tries()[-1]["status"] == 204)
    assert len({message["id"] for message in tries()}) == 1
    assert tries()[-1]["data"]["quotaChanges"] == {"max_concurrent_gpus": 32}


@pytest.mark.parametrize(("name", "value"), [("URL", "ftp://x"), ("SECRET", "short"), ("NOTIFICATIONS", "GOSSIP")])
def test_a_bad_webhook_setting_is_named(monkeypatch, name, value):
    for key, text in ({"URL": "http://127.0.0.1/hook", "SECRET": SECRET} | {name: value}).items():
        monkeypatch.setenv(f"ALLOT_WEBHOOK_{key}", text)
    with pytest.raises(Invalid, match=f"ALLOT_WEBHOOK_{name}"):
        configured_webhook()
