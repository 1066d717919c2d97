"""A server whose clock, and that of its supervisors, libfaketime can set. The jobs keep the true time.

Its GPUs are those of the stand-in for NVML, so that they can be broken.
"""

import sys
from pathlib import Path

from tests.support.nvml import FakeNvml
from tests.support.server import Server

LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)

# The launcher gets few of the server's variables, so it starts through the same script. libfaketime breaks `sleep`.
_ALLOT = """
import select, sys, time
sys.executable, time.sleep = "{python}", lambda seconds: select.select([], [], [], seconds)
from allotment.cli import main
main()
"""


class ServerWithAClock(Server):
    def __init__(self):
        super().__init__()
        self.nvml = FakeNvml(self.folder / "nvml", [])
        self.env |= self.nvml.env
        self.days_off, self._offset, python = 0, self.folder / "clock", self.folder / "python"
        self.set_clock(0)
        settings = f"FAKETIME_TIMESTAMP_FILE={self._offset} FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1"
        # libfaketime's change to timed waits stalls a Python with several threads, for up to a minute.
        settings += " FAKETIME_FORCE_MONOTONIC_FIX=0"
        python.write_text(f'#!/bin/sh\nLD_PRELOAD={LIBRARY} {settings} NO_FAKE_STAT=1 exec {sys.executable} "$@"\n')
        python.chmod(0o755)
        self.allot = [python, "-c", _ALLOT.format(python=python)]

    def set_clock(self, days_off):
        """Whole days, so that an auditor can tell the true time of any that the server wrote."""
        self.days_off, new = days_off, self._offset.with_suffix(".new")
        new.write_text(f"{days_off:+d}d\n")
        new.chmod(0o644)
        new.replace(self._offset)
