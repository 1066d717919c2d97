import shlex
import subprocess
import sys
import sysconfig
from decimal import Decimal
from importlib.metadata import distribution, distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from allotment import AllotmentError, Client
from allotment.client import Meter
from tests.support.ports import free_port

OURS = {"project": "detector", "profile": "test"}


@pytest.fixture
def client(two_teams):
    with Client(two_teams.url, two_teams.token("ada")) as made:
        yield made


def test_jobs_are_submitted_awaited_read_cancelled_and_billed(client, two_teams, tmp_path):
    (tmp_path / "words").write_text("sent\n")
    first = client.submit("cat words | tee copy; exit 3", upload=tmp_path, **OURS)
    echo = ["sh", "-c", "echo $ALLOT_ARRAY_INDEX $(cat copy)"]
    array = client.submit(echo, array="1-3", inside=first, after_any=first, labels="from-python", **OURS)
    assert (first.wait().state, first.exit_code, first.logs()) == ("FAILED", 3, "sent\n")
    assert array.wait().succeeded and array.logs() == "1 sent\n2 sent\n3 sent\n"
    assert client.wait(label="from-python").succeeded == 3 and client.job(f"{array.id}_2").logs() == "2 sent\n"

    held = client.submit(["true"], gpus=5, **OURS)
    with pytest.raises(TimeoutError):
        held.wait(timeout=0)
    assert [reason.code for reason in held.reasons] == ["TEAM_QUOTA"]
    assert client.cancel(held.id).state == held.cancel().state == "CANCELLED"
    assert Meter("vision", "CONCURRENT_GPUS", None, 4, 0) in client.quota()
    micros = int(two_teams.ask("ada", "{ bill { total } }")["total"])
    bill = client.bill(by="project")
    assert bill.total == Decimal(micros) / 10**6 == sum(line.amount for line in bill.lines) > 0
    assert client.bill(by="cost-centre").total == bill.total


def test_errors_carry_their_codes(client, two_teams, monkeypatch, tmp_path):
    def failure(doing):
        with pytest.raises(AllotmentError) as caught:
            doing()
        return caught.value.code, caught.value.field, [reason.code for reason in caught.value.reasons]

    assert failure(lambda: client.submit("true", gpus=9, **OURS)) == ("REFUSED", None, ["CONCURRENT_GPUS", "TOO_LARGE"])
    assert failure(lambda: client.submit("true", project="asr", profile="test")) == ("FORBIDDEN", "project", [])
    assert failure(lambda: client.job(10**9))[0] == "NOT_FOUND"
    assert failure(Client(two_teams.url, "wrong").quota)[0] == "UNAUTHENTICATED"
    assert failure(Client(f"http://127.0.0.1:{free_port()}", "any").quota)[0] == "UNREACHABLE"
    with pytest.raises(TypeError, match="no option gpu"):
        client.submit("true", gpu=1, **OURS)
    for name, value in {"ALLOT_URL": two_teams.url, "ALLOT_TOKEN": "secret", "XDG_CONFIG_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    assert failure(lambda: Client("http://127.0.0.1:1"))[0] == "UNAUTHENTICATED"


def lend(requirements, packages):
    """From this environment, in place of a registry: what is required, and nothing else."""
    for needed in map(Requirement, requirements or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            for top in {file.parts[0] for file in distribution(needed.name).files} - {"..", "__pycache__"}:
                if not (packages / top).exists():
                    (packages / top).symlink_to(Path(sysconfig.get_path("purelib"), top))
            lend(distribution(needed.name).requires, packages)


def test_the_line_on_the_account_page_installs_a_command_and_client_that_work_alone(two_teams, tmp_path):
    def run(program, *words, code=0):
        env = {"ALLOT_URL": two_teams.url, "ALLOT_TOKEN": two_teams.token("ada")}
        done = subprocess.run([programs / program, *words], env=env, cwd=project, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    programs, project = tmp_path / "env/bin", tmp_path / "project"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    pip, *line = shlex.split(two_teams.ask("ada", "{ client { installLine } }")["installLine"])
    offline = "--no-deps", "--no-index", "--no-compile"
    subprocess.run([sys.executable, "-m", pip, "--python", programs / "python", *line, *offline], check=True)
    (packages,) = programs.parent.glob("lib/*/site-packages")
    lend(next(distributions(path=[str(packages)])).requires, packages)
    assert not {"strawberry", "sqlalchemy", "starlette", "policy"} & {path.name for path in packages.iterdir()}

    project.mkdir()
    (project / "allotment.toml").write_text('project = "detector"\nprofile = "test"\nupload = true')
    assert "allotment.toml" in run("allot", "submit", "--follow", "--", "ls")
    assert "vision" in run("allot", "quota") and "+h" in run("allot", "--version")
    assert "Only its client is installed" in run("allot", "serve", code=1)
    program = (
        "from allotment import Client; print(Client().submit('echo 7', project='detector', profile='test').wait())"
    )
    assert "SUCCEEDED" in run("python", "-c", program)
