"""Reading a script. What is called Slurm's was seen with Slurm 22.05."""

import os
import re
from datetime import datetime, timedelta

import pytest

from allotment.cli.slurm.runtime.flags import Diagnostics, UsageError
from allotment.cli.slurm.runtime.job import file_name
from allotment.cli.slurm.runtime.placement import hostnames
from allotment.cli.slurm.script import SBATCH, check_steps, directives, read_script
from allotment.cli.slurm.translation import Site, translate

SITE = Site("ada", {"h100": "h100", "a100": "a100", "large": "h100"}, lambda _: 8)


@pytest.fixture(autouse=True)
def _no_project_file(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def read(text, first="-A detector -p h100"):
    diagnostics = Diagnostics()
    flags = [*SBATCH.read(first.split())[0], *directives(f"#!/bin/sh\n{text}\ntrue\n", diagnostics)]
    return *translate(SBATCH.honoured(flags, diagnostics), "s.sh", [], SITE, diagnostics), diagnostics


def options(flags, **more):
    found, _, diagnostics = read(f"#SBATCH {flags}", **more)
    assert not diagnostics.refusals
    return found


def test_time_limits_are_slurms():
    slurms = {"5": 5, "90": 90, "1:30": 2, "0:01": 1, "1:90": 3, "1:00:00": 60, "1:2:3": 63, "100:00:00": 6000}
    slurms |= {"2-0": 2880, "1-12": 2160, "1-2:30": 1590, "1-2:3:4": 1564}
    assert {text: options(f"-t {text}")["time_limit"] for text in slurms} == {k: f"{v}m" for k, v in slurms.items()}
    assert {options(f"-t {text}")["time_limit"] for text in ("0", "0:0", "-1", "UNLIMITED", "infinite")} == {None}


def test_memory_is_slurms():
    slurms = {"100": "100", "4G": "4096", "4g": "4096", "4GB": "4096", "1T": "1048576", "2048K": "2"}
    assert {text: read(f"#SBATCH --mem={text}")[1]["variables"]["SLURM_MEM_PER_NODE"] for text in slurms} == slurms


def test_times_to_begin_are_slurms():
    def begin(text):
        return options(f"--begin={text}")["begin"]

    clocks = {"16:00": "16:00", "4:30PM": "16:30", "teatime": "16:00", "noon": "12:00", "tomorrow": "00:00"}
    assert {text: f"{begin(text):%H:%M}" for text in clocks} == clocks
    assert begin("2027-02-01T08:30") == datetime(2027, 2, 1, 8, 30).astimezone()
    for text, seconds in ("now+60", 60), ("now+1hour", 3600), ("now+2days", 172_800):
        before = datetime.now().astimezone()
        assert before <= begin(text) - timedelta(seconds=seconds) <= datetime.now().astimezone()


@pytest.mark.parametrize(
    ("text", "slurms_name", "is_noted"),
    [
        ("#SBATCH-J a", "a", False),
        ("#SBATCH\t-Ja", "a", False),
        ("#SBATCH -J a # it's", "a", False),
        ("#SBATCH -J a#c", "a", False),
        ('#SBATCH -J "a #b"', "a #b", False),
        ("#SBATCH -J a\\\\#b", "a\\", False),
        ("#SBATCH --job-name 'a b' -t 5", "a b", False),
        ("#SBATCH --job=a", "a", False),
        ("#SBATCH -J=a", "=a", False),
        ("#SBATCH -J $USER", "$USER", False),
        ("#SBATCH -J a\n#SBATCH\n#SBATCH -J b", "b", False),
        ("\n  \n  # x\n#SBATCH -J a", "a", False),
        ("# SBATCH -J a\n##SBATCH -J a", "s.sh", False),
        (" #SBATCH -J a", "s.sh", True),
        ("#sbatch -J a", "s.sh", True),
        ("set -e\n#SBATCH -J a", "s.sh", True),
    ],
)
def test_directives_are_read_as_by_slurm(text, slurms_name, is_noted):
    found, _, diagnostics = read(text)
    assert (found["name"], bool(diagnostics.notes), diagnostics.refusals) == (slurms_name, is_noted, [])


@pytest.mark.parametrize(
    ("flags", "nodes", "gpus", "cpus", "memory_gb"),
    [
        ("", 1, 0, None, None),
        ("-n 4", 1, 0, 4, None),
        ("--gres=gpu", 1, 1, None, None),
        ("-N 2 --gres=gpu:h100:8 --exclusive", 2, 16, None, None),
        ("--gpus=16", 2, 16, None, None),
        ("--gpus=16 --gpus-per-node=4", 4, 16, None, None),
        ("-N 2-4 --tasks-per-node=4 --gpus-per-task=1 -c 8 --mem-per-cpu=1G", 2, 8, 32, 34.36),
        ("-n 3 --gpus-per-task=4", 3, 12, None, None),
        ("-n 8 --ntasks-per-node=4 --gres=gpu:4", 2, 8, None, None),
        ("-N 2 -n 1 --gres=gpu:4", 1, 4, None, None),
        ("-G 2 --cpus-per-gpu=6 --mem=1T --mem-per-gpu=1000", 1, 2, 12, 2.098),
    ],
)
def test_a_job_gets_the_size_that_it_asks_for(flags, nodes, gpus, cpus, memory_gb):
    found = options(flags)
    assert [found[key] for key in ("nodes", "gpus", "cpus", "memory_gb")] == [nodes, gpus, cpus, memory_gb]


@pytest.mark.parametrize(
    ("flags", "profile"),
    [
        ("", "a100"),
        ("-p gpu", "a100"),
        ("-p gpu,large", "large"),
        ("-p gpu --gres=gpu:H100:2", "h100"),
        ("-p large --gpus=h100:2", "large"),
        ("--gres=gpu:v100:2 --profile large", "large"),
        ("--profile=task", "a100"),
    ],
)
def test_the_profile_comes_from_a_flag_a_type_a_partition_or_the_project(tmp_path, flags, profile):
    (tmp_path / "allotment.toml").write_text('project = "asr"\nprofile = "a100"')
    found = options(flags, first="")
    assert (found["project"], found["profile"]) == ("asr", profile)


def test_dependencies_signals_and_requeueing_become_options():
    found = options("-d afterok:1:2_3,afterany:4,5 --signal=B:SIGTERM@120 --no-requeue")
    assert [found[key] for key in ("after", "after_any", "grace", "no_borrow")] == [
        ["1", "2_3"],
        ["4", "5"],
        "120s",
        True,
    ]


@pytest.mark.parametrize(
    "line",
    [
        "#SBATCH --gres=gpu:1,nvme:1",
        "#SBATCH --gres=gpu:v100:1",
        "#SBATCH --gres=gpu:4 --exclusive",
        "#SBATCH -d singleton",
        "#SBATCH -d afterok:1?afterok:2",
        "#SBATCH --signal=USR1@90",
        "#SBATCH -m cyclic",
        "#SBATCH --export=ALL,ALLOT_TOKEN",
        "#SBATCH --bogus 3 -N 1",
        "#SBATCH --ti=5",
        "#SBATCH hetjob",
        "#PBS -l nodes=2",
    ],
)
def test_what_would_change_the_job_is_refused_with_its_line(line):
    (refusal,) = read(line)[2].refusals
    assert refusal.startswith("line 2: ")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        *((f"-t {text}", f"line 2: --time={text} is none of") for text in ("1h", "1.5", "1:2:3:4", "1:", ":5")),
        ("--mem=1.5G", "not a whole amount"),
        ("-J a b", "'b' is not a flag"),
        ('-J "a', "not closed"),
        ("-J", "needs a value"),
        ("-N two", "whole number"),
        ("-N 2 --gpus=3", "same number of GPUs"),
        ("--gres=gpu:1 -n 2 --gpus-per-task=1", "same number of GPUs"),
        ("-a 5-1", "holds no index"),
        ("-d afterok:", "does not name jobs"),
        ("-b 25:00", "not a time"),
        ("-p gpu", "--partition=gpu names no profile. Say where it runs with --profile"),
        ("--account=", "Say which project pays"),
    ],
)
def test_a_faulty_directive_is_explained(flags, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        options(flags)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"", "must begin"), ("#!/bin/sh\n".encode("utf-16"), "not UTF-8"), (b"#!/bin/sh\rtrue\r", "carriage return")],
)
def test_a_file_that_is_no_script_is_explained(tmp_path, content, complaint):
    (tmp_path / "s.sh").write_bytes(content)
    with pytest.raises(UsageError, match=complaint):
        read_script("s.sh")


def test_export_chooses_from_the_environment_and_the_token_is_never_in_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {"FOO": "1", "BAR": "2", "MASTER_PORT": "5", "ALLOT_TOKEN": "secret"})
    assert read("")[1]["environment"] == {"FOO": "1", "BAR": "2", "MASTER_PORT": "5"}
    assert read("#SBATCH --export=FOO,X=3")[1]["environment"] == {"FOO": "1", "X": "3"}
    assert read("#SBATCH --export=NONE")[1]["environment"] == {}


def test_file_names_and_lists_of_nodes_are_slurms():
    env = {"SLURM_JOB_ID": "69", "SLURM_JOB_NAME": "nm", "SLURM_JOB_USER": "amara", "SLURMD_NODENAME": "gpu001"}
    env |= {"SLURM_NODEID": "0", "SLURM_PROCID": "0"}
    assert (
        file_name("%j-%J-%x-%u-%A-%a-%N-%n-%t-%s-%%-%4j-%12j-%5x-%z", env)
        == "69-69-nm-amara-69-4294967294-gpu001-0-0-batch-%-0069-0000000069-nm-%z"
    )
    assert file_name("p-\\%j", env) == "p-%j"
    assert file_name("%J-%s", env | {"SLURM_STEP_ID": "6"}) == "69.6-6"
    assert hostnames("n[01-03,7],x") == ["n01", "n02", "n03", "n7", "x"]


def test_the_scripts_own_slurm_commands_are_checked_before_it_waits():
    script = (
        "srun -l \\\n  --pty bash -c 'open\nsrun --mpi=$MPI a --pty\nscontrol show hostnames\n  scontrol requeue 1\n"
    )
    check_steps(script, diagnostics := Diagnostics())
    assert diagnostics.refusals == ["line 1, srun: --pty cannot be honoured: use `allot shell`."]
    assert diagnostics.notes == ["line 5: scontrol will find no Slurm to talk to in the job."]
