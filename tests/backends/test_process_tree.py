import subprocess
import sys

import pytest

from backends.local import process_tree


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("lists_children", sorted({False, process_tree._KERNEL_LISTS_CHILDREN}))
def test_descendants_are_found_parents_first_whether_or_not_the_kernel_lists_children(monkeypatch, lists_children):
    monkeypatch.setattr(process_tree, "_KERNEL_LISTS_CHILDREN", lists_children)
    command = ["sh", "-c", "setsid sh -c 'echo $$; read line'; true"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        groups = [child.pid, int(child.stdout.readline())]
        assert [group for group in process_tree.descendant_groups() if group in groups] == groups
        assert set(groups).isdisjoint(process_tree.descendant_groups(sparing=[child.pid]))
