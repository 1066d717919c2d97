import pytest

from allotment.cli.sweep import read_sweep
from policy.model.errors import Invalid

FOR_A_SHELL = ["a >out.log", "a;b", "a|b", "a $HOME", "a ~/d", "a #note", "VAR=1 a", "a `b`", "a &", "a 2>&1"]


def read(tmp_path, line, shell=False):
    (path := tmp_path / "sweep.txt").write_text(f"# first\n{line}\n")
    return list(read_sweep(path, shell=shell).values())


@pytest.mark.parametrize("line", FOR_A_SHELL)
def test_what_only_a_shell_understands_is_refused_or_given_to_one(tmp_path, line):
    with pytest.raises(Invalid, match="line 2"):
        read(tmp_path, line)
    assert read(tmp_path, line, shell=True) == [["sh", "-c", line]]
    assert read(tmp_path, f"echo '{line}'") == [["echo", line]]


@pytest.mark.parametrize("line", ["a \u201cb c\u201d", "a \u2013lr 1", "a\u00a0b", "a 'b", "a \\"])
@pytest.mark.parametrize("shell", [False, True])
def test_a_slip_is_refused_either_way(tmp_path, line, shell):
    with pytest.raises(Invalid, match="line 2"):
        read(tmp_path, line, shell)
