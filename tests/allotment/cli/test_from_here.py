"""A project's defaults, its files on their way up and down, and waiting."""

import os
import subprocess

import pytest

from tests.support.researcher import Researcher

DEFAULTS = 'project = "detector"\nprofile = "test"\n'


@pytest.fixture
def ada(two_teams, tmp_path):
    me = Researcher(two_teams, "ada", tmp_path)
    me.write({"allotment.toml": DEFAULTS})
    return me


def test_here_is_this_directory_and_environment_without_the_token(ada):
    ada.write({"venv/bin/tool": '#!/bin/sh\necho "$PWD $COLOUR $KEPT [$ALLOT_TOKEN] $CUDA_VISIBLE_DEVICES" >&2'})
    ada.write({"allotment.toml": f'{DEFAULTS}here = true\noutput = "logs/%x.out"\nenv = {{KEPT = "kept"}}'})
    (ada.folder / "venv/bin/tool").chmod(0o755)
    env = {"PATH": f"{ada.folder}/venv/bin:{os.defpath}", "COLOUR": "red", "CUDA_VISIBLE_DEVICES": "5"}
    said = f"{ada.folder} red kept [] 0\n"
    for _ in range(2):
        assert ada.run("submit", "--follow", "--", "tool", **env).stdout.endswith(said)
    assert (ada.folder / "logs/tool.out").read_text() == 2 * said
    failed = ada.run("submit", "--follow", "--output", "venv", "--", "true", code=126)
    assert f"The output file '{ada.folder}/venv' cannot be written: Is a directory." in failed.stderr


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["--", "python", "train.py"], "'train.py' is here, but the job starts in an empty directory."),
        (["--", "sh", "-c", "python ./train.py"], "'train.py' is here"),
        (["--here", "--", "bash", "job.sh"], "'job.sh' has #SBATCH lines"),
        (["--upload", "--", "python", "train.py", "--data=big.bin"], "'big.bin' is not in the upload"),
        (["--here", "--", "python", "train.py"], None),
    ],
)
def test_a_likely_mistake_gets_a_hint(ada, words, hint):
    ada.write({"train.py": "", "job.sh": "#!/bin/sh\n#SBATCH --gpus=16\n", "big.bin": "", ".gitignore": "*.bin"})
    said = ada.run("submit", "--dry-run", *words).stderr
    assert hint in said if hint else said == ""


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("gpu = 2", "Did you mean 'gpus'?"), ("gpus = true", "gpus must be a whole number"), ("gpus =", "line 3")],
)
def test_a_fault_in_the_defaults_names_the_file(ada, text, complaint):
    ada.write({"allotment.toml": f"{DEFAULTS}{text}\n"})
    said = ada.run("submit", "--", "true", code=1).stderr
    assert "allotment.toml" in said and complaint in said


def test_an_upload_has_what_git_would_add(ada):
    ada.write({".gitignore": "*.log\n!keep.log\n/top\nbuild/\ndeep/**/x\n", "src/.gitignore": "!*.log\nlocal\n"})
    names = "a.log keep.log top sub/top build/a sub/build deep/1/2/x src/b.log src/local local é\u00e8 excluded"
    ada.write(dict.fromkeys(names.split(), ""))
    (ada.folder / "data").symlink_to("/datasets")
    subprocess.run(["git", "init", "-q"], cwd=ada.folder, check=True)
    ada.write({".git/info/exclude": "excluded"})
    listing = ["git", "-c", "core.excludesFile=", "ls-files", "-z", "--others", "--exclude-standard"]
    by_git = subprocess.check_output(listing, cwd=ada.folder, text=True).split("\0")[:-1]
    sent = ada.run("submit", "--upload", "--follow", "--", "find", ".", "!", "-type", "d").stdout.split()[1:]
    assert sorted(name.removeprefix("./") for name in sent) == sorted(by_git) and len(by_git) == 10


def test_too_large_an_upload_is_refused_before_it_is_read(ada):
    ada.write({"checkpoints/model": ""})
    os.truncate(ada.folder / "checkpoints/model", 10**12)
    said = ada.run("submit", "--upload", "--", "true", code=1).stderr
    assert "20,000 files of 250 MB" in said and "'checkpoints'" in said


def test_a_copy_follows_no_link_out_and_names_what_it_leaves(ada, two_teams):
    script = f"mkdir out; echo 1 > out/a; ln -s a out/latest; ln -s {two_teams.data_dir} out/server; mkfifo out/pipe"
    ada.run("wait", id := ada.submit("--", "sh", "-c", script))
    assert "'out/pipe', 'out/server'" in ada.run("cp", f"{id}:out", "got", code=1).stderr
    assert (
        sorted(os.listdir(ada.folder / "got")) == ["a", "latest"] and (ada.folder / "got/latest").read_text() == "1\n"
    )
    ada.run("cp", f"{id}:out/a", "renamed")
    assert (ada.folder / "renamed").read_text() == "1\n"

    def status(path, user="ada"):
        headers = {"Authorization": f"Bearer {two_teams.token(user)}"}
        return two_teams.http.get(f"/files/jobs/{id}/files", params={"path": path}, headers=headers).status_code

    assert [status(path) for path in ("out/server/admin-token", "out/server", "../1", "/etc")] == [404, 404, 400, 400]
    assert [status("out", user) for user in ("ada", "olga", "admin")] == [200, 403, 403]


def test_an_array_is_one_row_and_is_waited_for_retried_and_cancelled_by_its_id(ada):
    script = f"[ $ALLOT_ARRAY_INDEX != 1 ] || [ -e {ada.folder}/mended ] || exit 3; echo $ALLOT_ARRAY_INDEX > own"
    id = ada.submit("--array", "0-2", "--name", "eval", "--label", label := ada.folder.name, "--", "sh", "-c", script)
    assert ada.run("wait", id, code=1).stdout.splitlines() == [
        f"Array {id} (eval): 2 succeeded, 1 failed.",
        f"  Job {int(id) + 1} (eval[1]): failed with exit code 3.",
    ]
    ada.run("wait", f"{id}_1", code=3)
    assert f"'{id}_1:own'" in ada.run("cp", f"{id}:own", "all", code=1).stderr
    assert (ada.folder / "all/2/own").read_text() == "2\n"
    ada.write({"mended": ""})
    assert ada.run("retry", id).stdout.count("is a retry") == 1
    ada.run("wait", "--label", label)
    ada.run("wait", "--label", "misspelt", code=1)

    late = ada.submit("--array", "1-50", "--begin", "+1h", "--", "true")
    (row,) = ada.run("queue").stdout.splitlines()[1:]
    assert "true (50 jobs)" in row and "50 queued" in row and "not to begin before" in row
    ada.run("wait", late, "--timeout", "0s", code=124)
    assert ada.run("cancel", late).stdout.count("cancelled") == 50


def test_a_job_begins_at_its_time_outlives_its_old_limit_and_goes_on_from_its_run_directory(ada, two_teams):
    script = (
        '[ -e saved ] && exit; touch saved; until [ -e "$0" ]; do sleep 0.1; done; sleep 9; echo outlived; sleep 600'
    )
    id = ada.submit("--begin", "+1s", "--time-limit", "8s", "--", "sh", "-c", script, ada.folder / "extended")
    two_teams.reach(id, "RUNNING")
    extending = 'mutation($id: ID!) { extendJobs(ids: [$id], timeLimit: "1h") { id } }'
    two_teams.ask("ada", extending, id=id)
    ada.write({"extended": ""})
    two_teams.await_output(id, "outlived")
    assert ada.run("extend", id, "--time-limit", "2h").stdout == f"Job {id} may run for 2h in all.\n"
    assert len(two_teams.job(id)["attempts"]) == 1
    ada.run("cancel", id)
    two_teams.cancel_all()
    retry = ada.run("retry", id, "--continue", "--time-limit", "5m").stdout.split()[1]
    ada.run("wait", retry)
    assert two_teams.job(retry, fields="timeLimitSeconds runDirOf") == {"timeLimitSeconds": 300, "runDirOf": id}


def test_a_sweeps_id_is_its_first_job_and_with_all_the_whole_of_it(ada):
    ada.write({"lines.txt": "true\n" * 3})
    first = ada.submit("--from", "lines.txt", "--begin", "+1h").split()[0]
    assert ada.run("queue").stdout.splitlines()[1].split()[:2] == [f"{first}_all", "lines.txt"]
    assert f"{first}_all means all of it" in ada.run("cancel", first).stderr
    assert ada.run("cancel", f"{first}_all").stdout.count("cancelled") == 2
    assert ada.run("wait", f"{first}_all", code=1).stdout.startswith(f"Sweep {first}_all (lines.txt): 3 cancelled.")
