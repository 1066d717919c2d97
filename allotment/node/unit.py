"""The systemd unit that runs this same command at each boot."""

import os
import subprocess
import sys
from pathlib import Path

from backends.local.units import can_limit
from policy.model.errors import Invalid

_NAME = "allotment-node.service"
_UNIT = """[Unit]
Description=Allotment's node of Ray
Wants=network-online.target
After=network-online.target remote-fs.target

[Service]
ExecStart={command}
WorkingDirectory={directory}
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "$": "$$", "%": "%%", "\n": "\\n", "\r": "\\r"})


def unit_text(words: list[str], directory: str) -> str:
    # WorkingDirectory knows no quotes or escapes.
    if not directory.isprintable() or directory.endswith(("\\", " ")):
        raise Invalid(f"--systemd: a unit cannot name the folder {directory!r}. Run this from another.")
    command = " ".join(f'"{word.translate(_ESCAPES)}"' for word in words)
    return _UNIT.format(command=command, directory=directory.replace("%", "%%"))


def install_unit(run_root: Path) -> None:
    if not can_limit():
        raise Invalid("--systemd: systemd does not run here. Leave it out, and the node runs in the foreground.")
    words = [sys.executable, "-P", "-m", "allotment", *(word for word in sys.argv[1:] if word != "--systemd")]
    # The run root may have come from a variable, which the unit will not have.
    Path("/etc/systemd/system", _NAME).write_text(unit_text([*words, f"--run-root={run_root}"], os.getcwd()))
    for verb in ["daemon-reload"], ["enable", _NAME], ["restart", _NAME]:
        if (done := subprocess.run(["systemctl", *verb], capture_output=True, text=True)).returncode:
            raise Invalid(f"systemctl {' '.join(verb)} failed: {done.stderr.strip()}")
    print(f"Installed and started {_NAME}. Its log: journalctl -u {_NAME}")
