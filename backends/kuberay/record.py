"""What is kept of an attempt on the run root, where whichever server leads next will find it."""

import os
import secrets
import shutil
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from backends.interface import AttemptId, Launch, Report
from backends.kuberay.site import Site
from backends.log_file import DEFAULT_LIMIT_BYTES
from policy.model.units import Instant

_RECORD = "record.json"


class Record(BaseModel):
    token: str = Field(default_factory=lambda: secrets.token_hex(32))
    """For the Jobs API of this attempt's Ray cluster, and no other."""
    log_path: Path | None = None
    log_limit_bytes: int = DEFAULT_LIMIT_BYTES
    resource: str = ""
    nodes: tuple[str, ...] = ()
    grace_us: int = 0
    start_by: Instant | None = None
    created: bool = False
    """The RayJob is known to have existed, so its absence means that somebody deleted it."""
    stop_by: Instant | None = None
    """When the grace of a requested stop ends."""
    verdict: Report | None = None
    """Written before anything is deleted, and reported once the pods are gone."""


def transcript_path(site: Site, attempt: AttemptId) -> Path:
    return site.records / str(attempt) / "transcript"


def attempts(site: Site) -> list[AttemptId]:
    _make_passable(site.records)
    return sorted(filter(None, map(AttemptId.parse, os.listdir(site.records))))


def load(site: Site, attempt: AttemptId) -> Record | None:
    try:
        return Record.model_validate_json((site.records / str(attempt) / _RECORD).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def save(site: Site, attempt: AttemptId, text: str) -> None:
    folder = site.records / str(attempt)
    _make_passable(folder)
    with open(os.open(folder / "draft", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(folder / "draft", folder / _RECORD)


def prepare_mounts(site: Site, launch: Launch) -> None:
    """Otherwise the kubelet would create both, as folders owned by root."""
    transcript, run_dir, account = transcript_path(site, launch.attempt), launch.run_dir, launch.account
    transcript.touch(0o600)
    run_dir.mkdir(0o700, exist_ok=True)
    if os.geteuid() == 0:
        for path in (transcript, run_dir):
            os.chown(path, *((account.uid, account.gid) if account else (site.user_id, -1)), follow_symlinks=False)


def remove(site: Site, attempt: AttemptId) -> None:
    shutil.rmtree(site.records / str(attempt), ignore_errors=True)


def _make_passable(folder: Path) -> None:
    """The kubelet must pass through to mount a file, and over NFS it is often not root."""
    if not folder.is_dir():
        _make_passable(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o711)
