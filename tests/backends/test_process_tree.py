import subprocess
import sys

import pytest

from backends.local import process_tree


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_descendants_are_found_on_a_kernel_that_does_not_list_children(monkeypatch):
    monkeypatch.setattr(process_tree, "_KERNEL_LISTS_CHILDREN", False)
    command = ["sh", "-c", "setsid sh -c 'echo $$; read line'; true"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        groups = {child.pid, int(child.stdout.readline())}
        assert len(groups & process_tree.descendant_groups()) == 2
        assert not groups & process_tree.descendant_groups(sparing=[child.pid])
