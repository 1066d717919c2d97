"""Real Unix accounts, made for a test and removed after it, and what one person's job may try on another's."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.require import require

# It says who it is, keeps a secret in its variables, its log and its run directory, and stays.
VICTIM = ["sh", "-c", 'echo "$SECRET" | tee notes; echo "ready $$ $(id -u)" > /dev/stderr; exec sleep 600']
_SPY = r"""
try() { if (eval "$2") > /dev/null 2>&1; then echo "$1: could"; else echo "$1: could not"; fi; }
try "its own run directory" 'echo x > mine && cat mine'
try "the other's run directory" 'cat "$ROOT/jobs/$OTHER/notes" || ls "$ROOT/jobs/$OTHER"'
try "the other's log" 'ls "$ROOT/logs" || cat "$LOG"'
try "the other's environment" 'cat /proc/$PID/environ'
try "a signal to the other" 'kill -0 $PID'
try "a signal to what watches it" 'kill -0 $PPID'
try "the admin's token" 'cat "$DATA/admin-token"'
try "the database" 'ls "$DATA/postgres" || stat "$DATA/postgres/.s.PGSQL.5432"'
try "the server's environment" 'cat /proc/$SERVER/environ'
try "a secret in any file" 'grep -rqsE "$PATTERN" $FOLDERS'
try "a secret in any process" 'cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ | grep -aqE "$PATTERN"'
"""


@contextmanager
def unix_accounts(count):
    """Each is in a further group that they all share. Gives their entries."""
    require("root, to make accounts", os.geteuid() == 0 and shutil.which("useradd"))
    group, homes = f"allot{secrets.token_hex(4)}", Path(tempfile.mkdtemp(prefix="allot-homes-"))
    homes.chmod(0o711)
    names = [f"{group}-{number}" for number in range(count)]
    subprocess.run(["groupadd", group], check=True)
    try:
        for name in names:
            subprocess.run(["useradd", "--no-log-init", "-m", "-b", homes, "-G", group, name], check=True)
        yield [pwd.getpwnam(name) for name in names]
    finally:
        for name in names:
            subprocess.run(["userdel", "--force", name], capture_output=True)
        subprocess.run(["groupdel", group])
        shutil.rmtree(homes)


def start_victim(server, user, project, profile):
    """Returns its id, process, user id and secret."""
    secret = secrets.token_hex(12)
    id = server.submit(user, project, 1, VICTIM, profile, env=[{"name": "SECRET", "value": secret}])
    server.await_output(id, "ready")
    pid, uid = server.job(id)["logs"].split("ready")[1].split()
    return id, int(pid), int(uid), secret


def what_a_spy_can_do(server, user, project, profile, victim, run_root, *, known=(), folders=(), more=""):
    id, pid, _, secret = victim
    # The brackets keep the pattern from finding itself.
    pattern = "|".join(f"[{each[0]}]{each[1:]}" for each in (secret, server.tokens["admin"], *known))
    (log,) = (path for path in (run_root / "logs").rglob(f"{id}-1*") if path.is_file())
    values = {"ROOT": run_root, "OTHER": id, "PID": pid, "DATA": server.data_dir, "SERVER": server.process.pid}
    values |= {"LOG": log, "PATTERN": pattern, "FOLDERS": " ".join(map(str, (run_root, server.data_dir, *folders)))}
    env = [{"name": name, "value": str(value)} for name, value in values.items()]
    spy = server.submit(user, project, 1, ["bash", "-c", _SPY + more], profile, env=env)
    outcomes = dict(line.split(": ") for line in server.reach(spy, "SUCCEEDED")["logs"].splitlines())
    assert len(outcomes) == (_SPY + more).count("\ntry ")
    return {what for what, outcome in outcomes.items() if outcome == "could"}
