"""The command and the Python client alone, as a wheel that the server makes of its own files."""

import hashlib
import io
from base64 import urlsafe_b64encode
from functools import cache
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import policy

_OWN = "*.py", "py.typed", "cli/**/*", "client/*.py"
_NEEDS = "certifi", "pathspec", "rich", "typer", "tzdata", "urllib3>=2", "websockets>=15"


@cache
def _sources() -> dict[str, bytes]:
    top, rules = Path(__file__).parents[1], Path(policy.__file__).parent
    paths = {f"allotment/{path.relative_to(top)}": path for pattern in _OWN for path in top.glob(pattern)}
    paths |= {f"allotment/lib/policy/{path.relative_to(rules)}": path for path in rules.rglob("*.py")}
    return {name: path.read_bytes() for name, path in sorted(paths.items()) if path.is_file() and path.suffix != ".pyc"}


@cache
def _version() -> str:
    """It changes with the files, or pip would keep an older client."""
    return f"{version('allotment')}+h{hashlib.sha256(b''.join(_sources().values())).hexdigest()[:8]}"


def wheel_path() -> str:
    return f"/files/allotment_client-{_version()}-py3-none-any.whl"


@cache
def wheel() -> bytes:
    info = f"allotment_client-{_version()}.dist-info"
    about = "Metadata-Version: 2.1", "Name: allotment-client", f"Version: {_version()}", "Requires-Python: >=3.11"
    texts = {
        "METADATA": (*about, "License: Apache-2.0", *(f"Requires-Dist: {name}" for name in _NEEDS)),
        "WHEEL": ("Wheel-Version: 1.0", "Generator: allotment", "Root-Is-Purelib: true", "Tag: py3-none-any"),
        "entry_points.txt": ("[console_scripts]", "allot = allotment.__main__:main"),
    }
    files = _sources() | {f"{info}/{name}": "\n".join([*lines, ""]).encode() for name, lines in texts.items()}
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            (entry := ZipInfo(name)).external_attr = 0o100644 << 16
            archive.writestr(entry, data, ZIP_DEFLATED)
    return packed.getvalue()


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
