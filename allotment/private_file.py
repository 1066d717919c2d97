import os
from pathlib import Path

from policy.model.errors import Invalid


def write_private(path: Path, text: str) -> None:
    """Only its owner can read it, from its creation on. It is on disk when this returns."""
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        print(text, file=file, flush=True)
        os.fsync(file.fileno())


def require_root_only(path: Path, others_rights: int = 0o022) -> None:
    """Root runs what it finds there, so anyone else who could write there could run anything as root."""
    if path.exists() and ((found := path.stat()).st_uid or found.st_mode & others_rights):
        raise Invalid(
            f"Where jobs run as their submitters only root may write to {path}, or one person could swap another's"
            f" files. Run: chown root {path} && chmod go-{'w' if others_rights == 0o022 else 'rwx'} {path}"
        )
