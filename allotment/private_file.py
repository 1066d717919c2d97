import os
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    """For its owner's eyes from the first byte, and on disk when this returns."""
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        print(text, file=file, flush=True)
        os.fsync(file.fileno())
