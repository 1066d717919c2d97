"""The text of the node's unit. `python -m tests.guest` has a real systemd run it."""

import pytest

from allotment.node.unit import unit_text
from policy.model.errors import Invalid


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("two words", '"two words"'),
        ("", '""'),
        (";", '";"'),
        ('say "so"', r'"say \"so\""'),
        ("ends\\", r'"ends\\"'),
        ("$HOME ${USER}", '"$$HOME $${USER}"'),
        ("100%h", '"100%%h"'),
        ("two\r\nlines", r'"two\r\nlines"'),
    ],
)
def test_a_word_reaches_the_command_as_it_was_given(word, written):
    assert f'ExecStart="/bin/allot" {written}' in unit_text(["/bin/allot", word], "/").splitlines()


def test_the_directory_is_not_quoted_and_has_no_specifier():
    assert "WorkingDirectory=/srv/a $b 5%%h" in unit_text(["/bin/allot"], "/srv/a $b 5%h").splitlines()


@pytest.mark.parametrize("directory", ["/two\nlines", "/ends\\", "/ends "])
def test_a_directory_that_systemd_would_misread_is_refused(directory):
    with pytest.raises(Invalid, match="Run this from another"):
        unit_text(["/bin/allot"], directory)
