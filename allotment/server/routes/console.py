"""The built console. Any path that is not one of its files is one of its pages."""

import gzip
import hashlib
import mimetypes
import os
from functools import lru_cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

BUILT_CONSOLE = Path(__file__).resolve().parents[2] / "console"


class Console:
    def __init__(self, folder: Path = BUILT_CONSOLE) -> None:
        self._folder = folder

    def answer(self, request: Request) -> Response:
        """Blocks, so Starlette calls it in a thread."""
        path: str = request.path_params["path"]
        file, is_asset = self._folder / path, path.startswith("assets/")
        if any(not part or part.startswith(".") for part in path.split("/")) or not os.path.isfile(file):
            if is_asset:
                return PlainTextResponse("There is no such file.", 404)
            file = self._folder / "index.html"
        try:
            plain, packed, tag = _contents(file, file.stat().st_mtime_ns)
        except FileNotFoundError:
            return PlainTextResponse("The console is not built. In the checkout, run: scripts/setup console", 503)
        # An asset's name holds the hash of its contents. The page that names them is checked on every visit.
        caching = "public, max-age=31536000, immutable" if is_asset else "no-cache"
        headers = {"Cache-Control": caching, "ETag": tag, "Vary": "Accept-Encoding"}
        if request.headers.get("if-none-match") == tag:
            return Response(None, 304, headers)
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        if "gzip" in request.headers.get("accept-encoding", "") and len(packed) < len(plain):
            return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, kind)
        return Response(plain, 200, headers, kind)


@lru_cache(maxsize=256)
def _contents(file: Path, _version: int) -> tuple[bytes, bytes, str]:
    plain = file.read_bytes()
    return plain, gzip.compress(plain, 6), f'W/"{hashlib.sha256(plain).hexdigest()[:20]}"'
