"""Where the directories that people have sent are kept: a folder for each person, and a zip file for each upload."""

import asyncio
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from services.core.errors import NotFound

DEFAULT_LIMIT_BYTES = 250 * 10**6


@dataclass(frozen=True)
class UploadStore:
    root: Path
    limit_bytes: int = DEFAULT_LIMIT_BYTES
    """For each upload, unpacked."""

    def folder(self, username: str) -> Path:
        return self.root / hashlib.sha256(username.encode()).hexdigest()[:32]

    def path(self, username: str, id: str) -> Path:
        return self.folder(username) / f"{id}.zip"

    async def touch(self, username: str, id: str) -> None:
        """Marks it as just used."""
        try:
            await asyncio.to_thread(os.utime, self.path(username, id))
        except FileNotFoundError:
            raise NotFound("Its upload is no longer kept. Submit it anew, with --upload.", field="upload") from None
