"""Tries jobs' limits under a real systemd, in a QEMU guest with no network: python -m tests.guest

Run it as root on Debian, from the project's virtual environment, with qemu-system-x86 and debootstrap installed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PARTS = "local", "node", "service"
# Debian's python3 brings the libraries that any other build of Python needs.
PACKAGES = "systemd,systemd-sysv,udev,dbus,linux-image-cloud-amd64,postgresql,python3,procps"
NOT_COPIED = ".git", ".venv", ".tools", "node_modules", ".*_cache", ".hypothesis"
# None of these is needed, and emulation makes each slow.
MASKED = (
    *("postgresql.service", "postgresql@15-main.service", "timers.target", "getty.target", "e2scrub_reap.service"),
    *("systemd-udevd.service", "systemd-udev-trigger.service", "systemd-binfmt.service", "systemd-logind.service"),
    *("systemd-udevd-control.socket", "systemd-udevd-kernel.socket", "proc-sys-fs-binfmt_misc.automount"),
)
UNIT = """[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff

[Service]
ExecStartPre=tar -xf /dev/vdb -C {checkout}
ExecStart={python} -u -m tests.guest.trial $PARTS
WorkingDirectory={checkout}
StandardOutput=tty
TTYPath=/dev/ttyS0
"""


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def apts_mirror():
    wanted = "Origin: Debian", "Codename: bookworm"
    found = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).split()
    return found[0] if found else sys.exit("apt knows no mirror of Debian 12. Name one with --mirror.")


def make_disk(folder, mirror):
    """Debian, with this Python and its packages at the paths that they have here."""
    tree = folder / "tree"
    if not (tree / "vmlinuz").exists() or (tree / "debootstrap").exists():
        print("Installing Debian.", flush=True)
        run("debootstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", tree, mirror or apts_mirror())
    print("Making the disk.", flush=True)
    for prefix, left_out in (sys.prefix, ()), (sys.base_prefix, ("site-packages", "test")):
        if prefix != "/usr" and not (copy := tree / prefix.lstrip("/")).exists():
            shutil.copytree(prefix, copy, symlinks=True, ignore=shutil.ignore_patterns(*left_out))
    (tree / CHECKOUT.relative_to("/")).mkdir(parents=True, exist_ok=True)
    (tree / "etc/hostname").write_text("guest\n")
    (tree / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    (tree / "etc/resolv.conf").write_text("")
    (tree / "etc/systemd/system/trial.service").write_text(UNIT.format(checkout=CHECKOUT, python=sys.executable))
    run("mke2fs", "-q", "-F", "-t", "ext4", "-d", tree, folder / "disk.new", "8G")
    (folder / "disk.new").rename(folder / "disk")


def boot(folder, parts, accelerator, seconds):
    """Whether every check passed. The checkout is copied anew each time, and the disk is left as it was."""
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".tar") as checkout:
        run("tar", "-cf", checkout.name, *(f"--exclude={name}" for name in NOT_COPIED), "-C", CHECKOUT, ".")
        options = ["root=/dev/vda rw console=ttyS0 quiet loglevel=1 panic=-1 systemd.wants=trial.service"]
        options += [f"systemd.setenv=PARTS={','.join(parts)}", *(f"systemd.mask={unit}" for unit in MASKED)]
        command = [
            *("timeout", "--foreground", str(seconds), "qemu-system-x86_64", "-accel", accelerator),
            *("-smp", "2", "-m", "6G", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"),
            *("-cpu", "Nehalem", "-kernel", folder / "tree/vmlinuz", "-initrd", folder / "tree/initrd.img"),
            *("-append", " ".join(options)),
            *("-drive", f"file={folder / 'disk'},format=raw,if=virtio,snapshot=on"),
            *("-drive", f"file={checkout.name},format=raw,if=virtio,readonly=on"),
        ]
        print("Booting, which may take minutes.", flush=True)
        passed = False
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace") as guest:
            for line in guest.stdout:
                print(line.rstrip(), flush=True)
                passed |= line.strip() == "Every check passed."
    return passed


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.guest", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="by default all")
    folder = Path.home() / ".cache/allotment-guest"
    parser.add_argument("--dir", type=Path, default=folder, help="keeps the guest; remove it when packages change")
    parser.add_argument("--mirror", help="of Debian; by default apt's")
    parser.add_argument("--accel", choices=("tcg", "kvm"), default="tcg")
    parser.add_argument("--seconds", type=int, default=5400, help="after which the guest is ended")
    given = parser.parse_args()
    folder = given.dir.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "disk").exists():
        make_disk(folder, given.mirror)
    sys.exit(not boot(folder, given.part or PARTS, given.accel, given.seconds))


if __name__ == "__main__":
    main()
