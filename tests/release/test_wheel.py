"""The wheel, built from a copy of the source and used from outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from tests.support.require import require
from tests.support.server import Server
from tests.support.two_teams import TWO_TEAMS

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The programs of an environment that has the wheel, and borrows this one's libraries but not its checkout."""
    require("npm", shutil.which("npm"))
    source, environment = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("environment")
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=CHECKOUT, text=True)
    for name in filter(None, listed.split("\0")):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, source / name)
    if (modules := CHECKOUT / "web/node_modules").exists():
        (source / "web/node_modules").symlink_to(modules)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel], check=True)
    shutil.rmtree(source)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return environment / "bin"


def test_it_serves_the_console_and_runs_a_job(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server([installed / "allot"]) as server:
        server.apply(TWO_TEAMS)
        words = "submit", "--project", "detector", "--profile", "test", "--follow", "--", "echo", "from the wheel"
        assert server.cli(*words, user="ada").stdout.endswith("from the wheel\n")
        assert "<script" in server.http.get("/").text
        version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
        assert server.run("--version").stdout == f"allot {version}\n"


def test_importing_it_leaves_the_importers_own_packages_alone(installed, tmp_path):
    for name in "services", "schema":
        (tmp_path / f"{name}.py").write_text("OWN = True")
    program = """
import importlib.util, sys
before = list(sys.path)
import allotment, schema, services
print(sys.path == before, schema.OWN, services.OWN, importlib.util.find_spec("policy"))
"""
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.check_output([installed / "python", "-c", program], cwd="/", env=env, text=True)
    assert said == "True True True None\n"
